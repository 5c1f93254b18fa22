/* A plan, for people. */
#ifndef SD_PLAN_DESCRIBE_H
#define SD_PLAN_DESCRIBE_H

#include "base/string.h"
#include "plan/backend.h"

char *sd_plan_describe(const sd_plan *plan, const sd_executable *executable, surd_format format);
/* A few words on a step. They hold no text of the user's, and nothing that JSON would escape. */
void sd_summarise_step(sd_string *out, const sd_step *step);

#endif
