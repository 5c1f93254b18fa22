/* A clock that never goes back. */
#ifndef SD_SYSTEM_CLOCK_H
#define SD_SYSTEM_CLOCK_H

#include <stddef.h>
#include <stdint.h>

int64_t sd_nanoseconds(void);
/* A signal may end it early. */
void sd_sleep(int64_t nanoseconds);
/* Sorts the times, of which there is at least one. */
double sd_median_nanoseconds(int64_t *times, size_t count);

#endif
