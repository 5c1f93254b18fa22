/* sd_write_whole, with the file's name in any error. */
#ifndef SD_IO_OUTPUT_H
#define SD_IO_OUTPUT_H

#include "io/system.h"
#include "system/replace.h"

static inline surd_status sd_write_file(const char *path, sd_file_writer writer,
                                        const void *context) {
    return sd_blame_file(path, sd_write_whole(path, SD_REPLACE_EXISTING, writer, context));
}

static inline surd_status sd_write_new_file(const char *path, sd_file_writer writer,
                                            const void *context) {
    return sd_blame_file(path, sd_write_whole(path, SD_KEEP_EXISTING, writer, context));
}

#endif
