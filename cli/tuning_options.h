/* The options that say what of a model trains. */
#ifndef CLI_TUNING_OPTIONS_H
#define CLI_TUNING_OPTIONS_H

#include <stddef.h>

typedef enum {
    TUNING_TRAIN,
    TUNING_LORA,
    TUNING_LORA_RANK,
    TUNING_LORA_ALPHA,
    TUNING_TIE,
    TUNING_UNTIE,
    TUNING_OPTIONS
} tuning_option;

extern const char *const tuning_option_names[TUNING_OPTIONS];

/* Each option's text, or NULL. */
typedef struct {
    const char *given[TUNING_OPTIONS];
} tuning_options;

#endif
