/* The ranks that a launcher has started to run this command together. Without one, the team is this
 * process, and nothing here waits or fails.
 *
 * A rank may fail anywhere, while the others go on to their next exchange. So each exchange comes
 * right after a meeting, and all meetings look alike: a rank that has failed calls team_settle, and
 * finds the others at whichever meeting they have reached. */
#ifndef CLI_TEAM_H
#define CLI_TEAM_H

#include "options.h"

#include <jansson.h>
#include <surd/parallel.h>

/* Joins the others if the command is for a team, and refuses if it would only do their work again.
 * On the ranks that follow rank 0 it takes the files to be written off the line. */
surd_status team_join(command_line *line);
/* Waits until rank 0 has had its say, since a launcher ends all ranks once one has failed. */
void team_leave(void);

/* From now on there are no meetings. All ranks must come to this. */
void team_disband(void);

/* NULL without a launcher. */
surd_group *team_group(void);
/* Whether this process prints and saves. */
bool team_leads(void);
/* Sets this rank's group, its share of the host's cores, and its own GPU. */
surd_status team_place(const command_line *line, surd_options *options);

/* Fails on all ranks if `own` is a failure on any, with the lowest such rank's message. From then
 * on it fails at once. If the others do not come soon, a rank that has failed ends the job. */
surd_status team_settle(surd_status own);
static inline surd_status team_meet(void) { return team_settle(SURD_OK); }
/* Whether any rank had noted a signal by the latest meeting. */
bool team_is_stopping(void);

/* Gives a copy of rank 0's `value`, which is borrowed; NULL after a failure. */
json_t *team_share(const json_t *value);

#endif
