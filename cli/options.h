/* The command line. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/memory.h"
#include "train_options.h"
#include "tuning_options.h"

typedef enum {
    COMMAND_NONE = 0,
    COMMAND_EVAL = 1,
    COMMAND_SHOW = 2,
    COMMAND_INFO = 4,
    COMMAND_TRAIN = 8,
    COMMAND_FIT = 16,
    COMMAND_MERGE = 32
} command_kind;

/* NAME=SOURCE */
typedef struct {
    const char *name, *source;
} input_option;

typedef SD_ARRAY(input_option) input_options;

/* As they were written. */
typedef struct {
    const char *data, *sigma, *loss, *loss_scale, *tolerance, *fix;
    input_options bounds, columns;
    int iterations;
    bool absolute_sigma, single_search;
} fit_options;

/* A string is NULL, and a number 0, if it was not given. */
typedef struct {
    command_kind command;
    const char *program, *then, *weights, *output, *trace, *device, *only, *log, *plot;
    input_options inputs, validation;
    SD_ARRAY(const char *) outputs;
    int threads, repeat;
    uint64_t seed;
    train_options train;
    fit_options fit;
    tuning_options tuning;
    const char *save_model;
    const char *output_as_given; /* within a team, where only rank 0 keeps `output` */
    bool external_data;
    bool help, version, json, graphviz, profile, has_seed, resume, force, alone;
    bool ieee_gradients, no_fusion, no_jit, onednn, tf32, no_replay;
    sd_arena arena;
} command_line;

/* `line` needs command_line_free even after a failure. */
surd_status command_line_parse(int count, char **arguments, command_line *line);
void command_line_free(command_line *line);
/* Whether it is train, or show with an option of training. */
bool command_line_trains(const command_line *line);
surd_status command_line_options(const command_line *line, surd_options *options);

/* In fit_options.c. */
surd_status fit_options_check(const command_line *line);

surd_status option_read_whole(const char *name, const char *text, uint64_t least, uint64_t most,
                              uint64_t *number);
/* Ignores letter case. */
bool has_extension(const char *path, const char *extension);

#endif
