/* The files that a command writes. */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include <surd/core.h>

/* Replaces the file once the new one is whole. */
surd_status file_save_text(const char *path, const char *text);
/* Fails if the file could not be replaced now, and changes nothing. */
surd_status file_check_writable(const char *path);
bool file_is_regular(const char *path);
/* Whether writing to one would change the other. Either may be NULL, or not exist yet. */
bool file_is_same(const char *a, const char *b);

#endif
