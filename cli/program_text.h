/* A PROGRAM argument: the text itself, or the name of a file. */
#ifndef CLI_PROGRAM_TEXT_H
#define CLI_PROGRAM_TEXT_H

#include <surd/core.h>

typedef struct {
    char *text;       /* UTF-8; for sd_free, after a failure too */
    const char *path; /* NULL if the argument was the text */
} program_text;

surd_status program_text_read(const char *argument, program_text *program);

#endif
