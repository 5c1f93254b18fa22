/* The inputs that a command line gives: files, literals, weights and bare shapes. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "base/shape.h"
#include "options.h"

#include <surd/io.h>

typedef enum {
    INPUT_WHOLE,
    INPUT_BATCHED, /* by train, along its first axis */
    INPUT_WEIGHT,  /* from --weights, and an input of the program */
    INPUT_STATE    /* from --weights, and declared by the program */
} input_use;

typedef struct {
    const char *name;
    const char *path; /* NULL unless it is from a file */
    const char *key;  /* what it picks from that file, or NULL */
    int64_t dropped_rows;
    surd_tensor *tensor; /* NULL if there is only a dtype and a shape */
    surd_dtype dtype;
    const char *shape;
    input_use use;
} input;

/* Starts as {0}. */
typedef struct {
    SD_ARRAY(input) all;
    sd_arena arena;
} input_set;

/* These two leave the tensors on the CPU. */
surd_status inputs_load(input_set *inputs, const input_options *given, command_kind command);
/* Adds the arrays whose names are not taken. */
surd_status inputs_load_weights(input_set *inputs, const char *path);
/* NULL if there is none. */
input *inputs_find(const input_set *inputs, const char *name);
void inputs_free(input_set *inputs);

static inline bool input_is_bound(const input *in) {
    return in->use == INPUT_WHOLE || in->use == INPUT_WEIGHT;
}

surd_status input_move(input *in, surd_device *device);
/* The tensor must be on the CPU. */
surd_status input_convert(input *in, surd_dtype dtype);
sd_shape input_shape(const input *in);
/* As in "float32 (2, 3)". */
sd_text input_type(const input *in);

#endif
