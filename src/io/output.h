/* Writing a file so that a failure never damages the old one. */
#ifndef SD_IO_OUTPUT_H
#define SD_IO_OUTPUT_H

#include <stdio.h>
#include <surd/core.h>

/* Writes the contents to `file`, in which it may seek. */
typedef surd_status (*sd_file_writer)(FILE *file, const void *context);

/* The contents go to a temporary file in the same folder, which takes the name once they are on
 * disk. A device or a pipe is written to instead of being replaced. */
surd_status sd_write_file(const char *path, sd_file_writer writer, const void *context);
/* The same, but a file that has the name by then stays, and that is an error. */
surd_status sd_write_new_file(const char *path, sd_file_writer writer, const void *context);

#endif
