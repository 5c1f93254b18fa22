/* Signals and the terminal. Only the command has this, since a library must leave them alone. */
#ifndef SD_SYSTEM_PROCESS_H
#define SD_SYSTEM_PROCESS_H

#include <stdbool.h>
#include <stdio.h>

/* A closed pipe, or a file past its size limit, then fails a write and no longer ends the process.
 */
void sd_survive_failed_writes(void);

/* From now on Ctrl-C, SIGTERM, SIGHUP and SIGUSR1 are only noted. With `once`, a second one is
 * not. */
void sd_signals_hold(bool once);
/* The latest one's number, or 0. */
int sd_signals_noted(void);
/* As if that signal had come. */
void sd_signals_note(int number);
/* Ends the process by the signal that was noted, if one was. */
void sd_signals_release(void);

typedef struct {
    const char *error, *output; /* the second is a line without its end, or NULL */
} sd_last_words;

/* After so many seconds the process writes `words`, which must last, and ends with status 1,
 * whatever it is doing. 0 and NULL call that off. */
void sd_fail_in(unsigned seconds, const sd_last_words *words);

/* Waits until a line can be written without blocking. False if a signal is noted before that. */
bool sd_await_room(FILE *stream);

/* The width of the terminal that standard error goes to; 0 if it goes elsewhere. */
int sd_terminal_columns(void);

#endif
