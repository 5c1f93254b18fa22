/* --profile and --trace. */
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include "options.h"

#include <surd/profile.h>

/* Gives NULL if the command line asks for neither. */
surd_status profile_take(const command_line *line, surd_run *run, surd_profile **profile);
surd_status profile_save_trace(const char *path, const surd_profile *profile);
/* Adds the rows to the report, or without --json prints them on standard error. */
surd_status profile_report(const command_line *line, const surd_profile *profile, json_t *report);

#endif
