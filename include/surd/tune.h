/* Fine-tuning an imported model, and saving it. This is libsurd-io; see docs/fine-tuning.md.
 *
 *     surd_tune_options options = {.size = sizeof options, .lora = "*query*,*value*"};
 *     surd_model *tuned = surd_model_tune(model, &options);
 *     surd_import *net = surd_import_model(graph, tuned);
 *     ... a loss, a store and a trainer ...
 *     surd_save_model("tuned.onnx", tuned, store, NULL);
 */
#ifndef SURD_TUNE_H
#define SURD_TUNE_H

#include <surd/io.h>

/* Each text is a list of patterns, as for surd_freeze. A weight matches by its name, by the name of
 * a node that uses it, or by that node's module. A pattern that has no effect is an error. Zero is
 * every field's default. */
typedef struct surd_tune_options {
    size_t size;
    /* NULL: all that do not look like constants; with `lora`, none. "none" says so too. One that
     * looks like a constant trains only if its whole name is given. */
    const char *train;
    const char *freeze; /* exceptions to `train` */
    /* Matrices that a product uses. Each gains scale * a @ b, from the parameters "NAME.lora_a", of
     * shape (in, rank), and "NAME.lora_b", which starts as zeros. The scale is alpha / rank. */
    const char *lora;
    int64_t lora_rank; /* 0: 8 */
    double lora_alpha; /* 0: the rank */
    /* Weights that several nodes share: each node gets a copy of its own. This comes first, so the
     * other patterns see the copies. "auto" stands for those that an exporter plainly merged. */
    const char *untie;
    /* Weights that hold the numbers of another, perhaps transposed: they become that other. "auto"
     * stands for transposed copies, and for any copy of an embedding table. */
    const char *tie;
    /* The file that will be loaded into the store, to resume or to predict. A checkpoint that was
     * saved with its `model` fills in the LoRA and the ties that are left out here. Weights that
     * the file has stay in the store even if they no longer train. It is an error if some would be
     * left out, or if its LoRA was trained on other weights. It may be freed after surd_model_tune.
     */
    const surd_archive *weights;
} surd_tune_options;

/* A new model, in which the chosen weights are parameters. The others become constants of a graph,
 * so they are in neither a store nor its checkpoints. `model` may be freed at once, and must not
 * itself come from here. `options` may be NULL. */
SURD_API surd_model *surd_model_tune(surd_model *model, const surd_tune_options *options);

/* Whether that weight becomes a parameter. */
SURD_API bool surd_model_trains(const surd_model *model, const char *weight);
/* What would probably not train as meant, a line for each; often empty. Free it with
 * surd_string_free. */
SURD_API char *surd_model_warnings(const surd_model *model);

/* Zero is every field's default. */
typedef struct surd_save_model_options {
    size_t size;
    int replace; /* zero: a file that exists is an error, and stays */
    /* Nonzero: large weights go to a new file beside it, as they do anyway past 2 GB. */
    int external_data;
} surd_save_model_options;

/* Writes a copy of an ONNX model with the weights that the store has, and LoRA merged into them.
 * The file appears only once it is whole and on disk. Weights that have diverged are refused, and
 * so is a store that has none of the model's, or has LoRA or untied copies that the model lacks.
 * `options` may be NULL. */
SURD_API surd_status surd_save_model(const char *path, const surd_model *model,
                                     const surd_store *store,
                                     const surd_save_model_options *options);

#endif
