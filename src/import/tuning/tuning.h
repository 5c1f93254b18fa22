/* What is known about a model's weights: who uses them, which train, and how. */
#ifndef SD_IMPORT_TUNING_H
#define SD_IMPORT_TUNING_H

#include "import/import.h"
#include "io/checkpoint.h"

#include <surd/tune.h>

typedef struct {
    const sd_model_node *node;
    size_t input;
} sd_reader;

typedef struct {
    sd_reader *items;
    size_t count;
} sd_readers;

typedef struct {
    /* The nodes that compute with it, past those that only rearrange it. */
    sd_readers users;
    const char *disguise;            /* why it is taken for a constant, as in "a mask"; else NULL */
    const sd_model_weight *original; /* that it is tied to, which is itself tied to none */
    bool is_transposed, has_copies;
    bool has_lora, has_outputs_first; /* as a matrix of shape (out, in) */
} sd_weight_notes;

/* It lives in the model's arena. */
typedef struct sd_survey {
    sd_readers *readers;    /* by tensor; without those that only ask for a shape or a dtype */
    sd_weight_notes *notes; /* by weight */
    int64_t lora_rank;
    double lora_scale;
    const char *record[SD_RECORD_FIELDS]; /* for checkpoints; NULL for what was not given */
} sd_survey;

static inline sd_weight_notes *sd_notes_on(const surd_model *model, const sd_model_weight *weight) {
    return &model->survey->notes[weight - model->weights.items];
}

/* survey.c */

/* Finds the readers and the users in a linked model. */
surd_status sd_survey_model(surd_model *model);
sd_readers sd_readers_of(const surd_model *model, const char *tensor);
/* NULL if the tensor is none. */
const sd_model_weight *sd_weight_named(const surd_model *model, const char *name);
/* `list` is as in "Gather:0 MatMul Clip:12": operators, and perhaps which of their inputs. */
bool sd_reader_is(sd_reader reader, const char *list);
bool sd_any_reader_is(sd_readers readers, const char *list);
bool sd_only_rearranges(sd_reader reader);

/* disguises.c */

/* The readers of true weights. */
#define SD_LAYERS                                                                                  \
    "MatMul Gemm Conv:12 ConvTranspose:12 PRelu:1 LayerNormalization:12 RMSNormalization:1 "       \
    "GroupNormalization:12 InstanceNormalization:12 BatchNormalization:12 BiasAdd:1 Conv2D:1 "     \
    "DepthwiseConv2dNative:1 FusedBatchNorm:12 FusedBatchNormV3:12"
#define SD_LONE_NUMBER "a lone number"
#define SD_NOT_FLOATS "not floats"

/* Notes the constants that look like weights, and keeps them from training. */
surd_status sd_find_disguises(surd_model *model);

/* elements.c */

/* Those at the row-major places from `first` on. */
surd_status sd_read_numbers(const surd_model *model, const sd_model_weight *weight, int64_t first,
                            int64_t count, double *numbers);
/* Whether its elements are all the same. */
surd_status sd_is_uniform(const surd_model *model, const sd_model_weight *weight, bool *is_uniform);
/* What training has made of the weight, on the CPU. It is NULL if that is what the file holds. */
surd_status sd_tuned_weight(const surd_model *model, const surd_store *store,
                            const sd_model_weight *weight, surd_tensor **tensor);

/* choice.c */

/* Is called with each weight that a pattern matches, and says whether that had an effect. */
typedef surd_status (*sd_chooser)(void *context, const sd_model_weight *weight, const char *pattern,
                                  bool *has_effect);

/* `what` names what a pattern has to match, as in "weight that can train". `patterns` may be NULL.
 * With `knows_auto`, the pattern SD_AUTO matches all, and need have no effect. */
typedef struct {
    const char *option, *what, *patterns;
    bool knows_auto;
} sd_choice;

#define SD_AUTO "auto"

surd_status sd_choose_weights(const surd_model *model, const sd_choice *choice, sd_chooser choose,
                              void *context);
bool sd_weight_matches(const surd_model *model, const sd_model_weight *weight, const char *pattern);

/* sharing.c */

#define SD_COPY ".copy"

/* Gives `tuned`, whose lists are still those of `model`, its copies. */
surd_status sd_untie(const surd_model *model, const char *patterns, surd_model *tuned);
surd_status sd_tie(surd_model *tuned, const char *patterns);

/* lora.c */

#define SD_LORA_A ".lora_a"
#define SD_LORA_B ".lora_b"

surd_status sd_choose_lora(surd_model *tuned, const char *patterns);
/* The weight's name with a suffix, for sd_free. */
char *sd_factor_name(const sd_model_weight *weight, const char *suffix);
surd_value *sd_lora_merged(const surd_model *model, const sd_model_weight *weight, surd_value *base,
                           surd_value *a, surd_value *b);
/* Has the import follow its model's ties and LoRA. */
void sd_hook_tuning(surd_import *import);

/* trained.c */

typedef struct {
    bool has_weights, has_factors;
} sd_trained_kinds;

/* Fails for an array that is meant for the model, but would be left out. It adds to `found`. */
surd_status sd_check_trained_array(const surd_model *model, const char *name,
                                   sd_trained_kinds *found);
/* That for each of a file's arrays, and sd_check_record. */
surd_status sd_check_trained(const surd_model *model, const surd_archive *weights);
/* The same for Python. The names end with NULL. */
SURD_API surd_status surd_internal_model_check(const surd_model *model, const char *const *names,
                                               const char *const *record);
/* What was trained before has to be in the store, whether it trains now or not. */
void sd_keep_trained(surd_model *tuned, const surd_archive *weights);

/* record.c */

surd_status sd_record_options(surd_model *tuned, const surd_tune_options *given);
/* Fills in those that are left out from what `options->weights` records. */
surd_status sd_inherit_options(surd_tune_options *options);
/* Fails if the weights that a checkpoint's record came with would give wrong results here. */
surd_status sd_check_record(const surd_model *model, const char *const *record,
                            sd_trained_kinds found);
/* Of a sample of each weight. */
surd_status sd_model_checksum(const surd_model *model, unsigned long *sum);

#endif
