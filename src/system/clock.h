/* A clock that never goes back. */
#ifndef SD_SYSTEM_CLOCK_H
#define SD_SYSTEM_CLOCK_H

#include <stdint.h>

int64_t sd_nanoseconds(void);
/* A signal may end it early. */
void sd_sleep(int64_t nanoseconds);

#endif
