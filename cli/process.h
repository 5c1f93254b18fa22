/* The clock, signals and standard error. */
#ifndef CLI_PROCESS_H
#define CLI_PROCESS_H

#include "base/error.h"
#include "system/clock.h"
#include "system/process.h"

/* A line on standard error. It may quote a file, whose bytes then cannot control the terminal. */
void note(const char *format, ...) SD_PRINTF(1, 2);
void notes_mute(bool mute);

typedef struct {
    char s[2 * SD_ERROR_CAPACITY + 8];
} note_text;

/* That line, for writing later. */
note_text note_of(const char *message);

#endif
