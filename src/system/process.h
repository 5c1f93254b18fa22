/* Signals and the terminal. Only the command has this, since a library must leave them alone. */
#ifndef SD_SYSTEM_PROCESS_H
#define SD_SYSTEM_PROCESS_H

#include <stdbool.h>

/* A closed pipe, or a file past its size limit, then fails a write and no longer ends the process.
 */
void sd_survive_failed_writes(void);

/* From now on Ctrl-C, SIGTERM and SIGHUP are only noted. With `once`, a second one is not. */
void sd_signals_hold(bool once);
bool sd_signals_noted(void);
/* Ends the process by the signal that was noted, if one was. */
void sd_signals_release(void);

/* The width of the terminal that standard error goes to; 0 if it goes elsewhere. */
int sd_terminal_columns(void);

#endif
