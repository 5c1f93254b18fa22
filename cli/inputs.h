/* The inputs that a command line gives: files, literals, weights and bare shapes. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "options.h"

typedef struct {
    const char *name;
    surd_tensor *tensor; /* NULL if there is only a dtype and a shape */
    surd_dtype dtype;
    const char *shape;
} input;

/* Starts as {0}. */
typedef struct {
    SD_ARRAY(input) all;
    sd_arena arena;
} input_set;

surd_status inputs_load(input_set *inputs, const command_line *line, surd_device *device);
void inputs_free(input_set *inputs);

#endif
