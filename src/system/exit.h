/* The end of the process. Only libsurd-mpi needs this. */
#ifndef SD_SYSTEM_EXIT_H
#define SD_SYSTEM_EXIT_H

#include <stdbool.h>

/* Has `finish` called when this process, and not a fork of it, exits with status 0; or with any,
 * where the C library does not tell. It may be called once. */
bool sd_on_success(void (*finish)(void));

#endif
