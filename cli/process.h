/* The clock, signals and standard error. */
#ifndef CLI_PROCESS_H
#define CLI_PROCESS_H

#include "base/error.h"

int64_t now_ns(void);
/* In microseconds. It sorts the times, of which there is at least one. */
double median_us(int64_t *times_ns, size_t count);

/* From now on Ctrl-C, SIGTERM and SIGHUP are only noted. With `once`, a second one is not. */
void signals_hold(bool once);
bool signals_noted(void);
/* Ends the process by the signal that was noted, if one was. */
void signals_release(void);

/* A line on standard error. It may quote a file, whose bytes then cannot control the terminal. */
void note(const char *format, ...) SD_PRINTF(1, 2);

#endif
