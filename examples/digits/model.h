/* A classifier of 8 x 8 images that treats their rows as tokens. */
#ifndef DIGITS_MODEL_H
#define DIGITS_MODEL_H

#include <surd/surd.h>

enum { SIDE = 8, CLASSES = 10, WIDTH = 48, FEATURES = 2 * WIDTH };

enum { EMBED, POSITION, GAIN, QUERY, KEY, VALUE, POOL_GAIN, MIX, EXPONENT, HEAD, BIAS, PARAMETERS };

typedef struct {
    const char *name, *mean_name, *square_name; /* the last two are Adam's moments */
    int64_t shape[2];
    float centre, spread; /* it starts uniformly within centre +- spread */
} parameter;

extern const parameter parameters[PARAMETERS];

/* Takes "images" (n, 8, 8) and gives "logits" (n, 10). */
surd_program *compile_prediction(surd_device *device);
/* One step of Adam. It also takes one-hot "labels" (n, 10), the learning "rate" and the state
 * "step", and gives the "loss". */
surd_program *compile_training(surd_device *device);

#endif
