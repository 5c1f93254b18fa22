/* Writing a file so that a failure never damages the old one. Only libsurd-io has this. */
#ifndef SD_SYSTEM_REPLACE_H
#define SD_SYSTEM_REPLACE_H

#include <stdio.h>
#include <surd/core.h>

/* Writes the contents to `file`, in which it may seek. */
typedef surd_status (*sd_file_writer)(FILE *file, const void *context);

typedef enum { SD_KEEP_EXISTING, SD_REPLACE_EXISTING } sd_if_existing;

/* The contents go to a temporary file in the same folder, which takes the name once they are on
 * disk. A device or a pipe is written to instead of being replaced. Keeping a file is an error. */
surd_status sd_write_whole(const char *path, sd_if_existing policy, sd_file_writer writer,
                           const void *context);

#endif
