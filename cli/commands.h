/* A command prints text, or with --json adds to `report`, which the caller prints. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "options.h"

#include <jansson.h>

surd_status run_eval(const command_line *line, json_t *report);
surd_status run_train(const command_line *line, json_t *report);
surd_status run_fit(const command_line *line, json_t *report);
surd_status run_show(const command_line *line, json_t *report);
surd_status run_merge(const command_line *line, json_t *report);
surd_status run_info(const command_line *line, json_t *report);

#endif
