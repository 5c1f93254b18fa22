/* The command line. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/memory.h"

#include <surd/program.h>

typedef enum {
    COMMAND_NONE = 0,
    COMMAND_EVAL = 1,
    COMMAND_SHOW = 2,
    COMMAND_INFO = 4
} command_kind;

/* NAME=SOURCE */
typedef struct {
    const char *name, *source;
} input_option;

/* A string is NULL, and a number 0, if it was not given. */
typedef struct {
    command_kind command;
    const char *program, *then, *weights, *output, *trace, *device, *only;
    SD_ARRAY(input_option) inputs;
    SD_ARRAY(const char *) outputs;
    int threads, repeat;
    bool help, version, json, graphviz, profile;
    bool ieee_gradients, no_fusion, no_jit, onednn, tf32, no_replay;
    sd_arena arena;
} command_line;

/* `line` needs command_line_free even after a failure. */
surd_status command_line_parse(int count, char **arguments, command_line *line);
void command_line_free(command_line *line);
surd_status command_line_options(const command_line *line, surd_options *options);

extern const char help_text[];

/* Ignores letter case. */
bool has_extension(const char *path, const char *extension);

#endif
