/* The options that say how to train. */
#ifndef CLI_TRAIN_OPTIONS_H
#define CLI_TRAIN_OPTIONS_H

#include <jansson.h>
#include <surd/train.h>

enum { MOST_TRAIN_OPTIONS = 40 };

/* A number is 0 if it was not given and has no default. */
typedef struct {
    const char *given[MOST_TRAIN_OPTIONS]; /* each option's text, until train_options_finish */
    const char *optimizer_name, *freeze;
    surd_optimizer optimizer;
    surd_schedule schedule;
    int64_t batch, epochs, steps, save_every, log_every;
    int no_shuffle, drop_last;
    double holdout;
} train_options;

typedef struct {
    const char *name;
    const char **text; /* NULL if there is no such option */
    bool is_flag;
    bool shapes_step; /* so that show takes it too */
} train_option_slot;

train_option_slot train_option_find(train_options *options, const char *name, size_t length);
/* Turns the texts into values, and checks them. */
surd_status train_options_finish(train_options *options);
/* The name of one that was given, perhaps only among those that decide the updates; or NULL. */
const char *train_options_first(const train_options *options, bool of_updates);
/* The schedule ends at `steps`, unless it has no end or was given one. */
void train_options_end_schedule(train_options *options, int64_t steps);
/* Adds each setting that decides the course of a run, under its option's name. With `extent`, it
 * adds instead those that may change when the run is resumed. */
surd_status train_options_describe(const train_options *options, bool extent, json_t *settings);

#endif
