/* Exporters keep one of several weights that are equal, and fold the transpose of a shared weight
 * into a copy. Neither changes what a model computes, but both change how it trains. */
#include "import/tuning/tuning.h"

#include "base/dtype.h"
#include "base/string.h"

#include <stdio.h>
#include <string.h>

#define TABLE_USERS "Gather:0 GatherV2:0"

static bool is_true_weight(const surd_model *model, const sd_model_weight *weight) {
    return !sd_notes_on(model, weight)->disguise;
}

static bool is_table(const surd_model *model, const sd_model_weight *weight) {
    return weight->shape.rank == 2 &&
           sd_any_reader_is(sd_notes_on(model, weight)->users, TABLE_USERS);
}

/* Merged weights. */

/* The branches of an If know a weight by its name, which cannot be changed there. */
static bool can_part(sd_readers readers) {
    return readers.count > 1 && !sd_any_reader_is(readers, "If");
}

/* A fresh batch norm's gain equals its variance, and its bias its mean. */
static bool is_merged_with_statistics(const surd_model *model, const sd_model_weight *weight) {
    sd_readers users = sd_notes_on(model, weight)->users;
    return sd_is_float(weight->dtype) && sd_any_reader_is(users, "BatchNormalization:34") &&
           sd_any_reader_is(users, SD_LAYERS);
}

static bool holds_true_weight(const surd_model *model, const sd_model_weight *weight) {
    return is_true_weight(model, weight) || is_merged_with_statistics(model, weight);
}

/* One exporter leaves an Identity in the place of each that it drops. The other leaves no trace,
 * but trained weights are never equal by chance: such ones still hold their first zeros or ones. */
static surd_status is_plainly_merged(const surd_model *model, const sd_model_weight *weight,
                                     bool *is_merged) {
    sd_readers readers = sd_readers_of(model, weight->name);
    *is_merged = false;
    if (!can_part(readers) || !holds_true_weight(model, weight) || model->format != &sd_onnx_format)
        return SURD_OK;
    *is_merged = sd_any_reader_is(readers, "Identity");
    return *is_merged ? SURD_OK : sd_is_uniform(model, weight, is_merged);
}

typedef struct {
    const surd_model *model;
    surd_model *tuned;
    bool *is_untied; /* by weight */
} untier;

static const char *copy_name(const untier *u, const sd_model_weight *weight, size_t *serial) {
    size_t size = strlen(weight->name) + sizeof SD_COPY "18446744073709551615";
    char *name = sd_arena_alloc(&u->tuned->arena, size, 1);
    if (!name) return NULL;
    do (void)snprintf(name, size, "%s" SD_COPY "%zu", weight->name, ++*serial);
    while (sd_model_find(u->model, name));
    return name;
}

/* An Identity gives way to its copy, which so gets back the name that it once had. */
static surd_status give_copy(const untier *u, const sd_model_weight *weight, sd_reader reader,
                             size_t *serial) {
    sd_model_node *node = &u->tuned->nodes.items[reader.node - u->model->nodes.items];
    sd_model_weight copy = u->tuned->weights.items[weight - u->model->weights.items];
    if (sd_reader_is(reader, "Identity") && sd_only_rearranges(reader) && *node->outputs[0]) {
        copy.name = node->outputs[0];
        node->op = NULL;
    } else {
        const char **inputs = sd_arena_copy(&u->tuned->arena, (const void *)node->inputs,
                                            node->input_count, sizeof *inputs);
        copy.name = copy_name(u, weight, serial);
        if (!inputs || !copy.name) return SURD_E_MEMORY;
        inputs[reader.input] = copy.name;
        node->inputs = inputs;
    }
    return SD_PUSH(&u->tuned->weights, copy) ? SURD_OK : SURD_E_MEMORY;
}

static surd_status untie_one(void *context, const sd_model_weight *weight, const char *pattern,
                             bool *has_effect) {
    const untier *u = context;
    sd_readers readers = sd_readers_of(u->model, weight->name);
    *has_effect = can_part(readers) &&
                  (holds_true_weight(u->model, weight) || strcmp(pattern, weight->name) == 0);
    if (strcmp(pattern, SD_AUTO) == 0) SD_TRY(is_plainly_merged(u->model, weight, has_effect));
    bool *is_untied = &u->is_untied[weight - u->model->weights.items];
    if (!*has_effect || *is_untied) return SURD_OK;
    *is_untied = true;
    /* The next survey tells which of the copies are statistics. */
    if (is_merged_with_statistics(u->model, weight))
        u->tuned->weights.items[weight - u->model->weights.items].role = SURD_ROLE_PARAM;
    size_t keeper = 0, serial = 0;
    while (keeper + 1 < readers.count && sd_reader_is(readers.items[keeper], "Identity")) keeper++;
    for (size_t i = 0; i < readers.count; i++)
        if (i != keeper) SD_TRY(give_copy(u, weight, readers.items[i], &serial));
    return SURD_OK;
}

surd_status sd_untie(const surd_model *model, const char *patterns, surd_model *tuned) {
    untier u = {model, tuned, sd_calloc(model->weights.count, sizeof(bool))};
    if (!u.is_untied) return SURD_E_MEMORY;
    sd_choice choice = {"untie", "weight that several nodes share", patterns, true};
    surd_status status = sd_choose_weights(model, &choice, untie_one, &u);
    sd_free(u.is_untied);
    size_t kept = 0;
    for (size_t i = 0; i < tuned->nodes.count; i++)
        if (tuned->nodes.items[i].op) tuned->nodes.items[kept++] = tuned->nodes.items[i];
    tuned->nodes.count = kept;
    return status;
}

/* Split weights. */

typedef struct {
    const sd_model_weight *weight; /* NULL if there is none */
    bool is_transposed;
} twin;

static bool has_shape_of(const sd_model_weight *weight, twin other) {
    const sd_shape *a = &weight->shape, *b = &other.weight->shape;
    if (!other.is_transposed) return sd_shape_equal(a, b);
    return a->rank == 2 && b->rank == 2 && a->dims[0] == b->dims[1] && a->dims[1] == b->dims[0];
}

static int64_t place_in(twin other, int64_t at) {
    const int64_t *dims = other.weight->shape.dims;
    return other.is_transposed ? at % dims[0] * dims[1] + at / dims[0] : at;
}

/* From the end, since the first row of a table is often padding. */
static surd_status compare_samples(const surd_model *model, const sd_model_weight *weight,
                                   twin other, bool *is_equal) {
    enum { SAMPLES = 64 };
    int64_t count = sd_shape_count(&weight->shape), step = (count / SAMPLES) | 1;
    *is_equal = true;
    for (int64_t at = count - 1; *is_equal && at >= 0; at -= step) {
        double own, theirs;
        SD_TRY(sd_read_numbers(model, weight, at, 1, &own));
        SD_TRY(sd_read_numbers(model, other.weight, place_in(other, at), 1, &theirs));
        *is_equal = own == theirs;
    }
    return SURD_OK;
}

static surd_status compare_all(const surd_model *model, const sd_model_weight *weight, twin other,
                               bool *is_equal) {
    surd_tensor *own = surd_model_read_weight(model, weight->name);
    surd_tensor *theirs = own ? surd_model_read_weight(model, other.weight->name) : NULL;
    surd_status status = theirs ? SURD_OK : sd_failure();
    const char *a = surd_tensor_data(own), *b = surd_tensor_data(theirs);
    size_t size = surd_dtype_size(weight->dtype);
    int64_t count = theirs ? sd_shape_count(&weight->shape) : 0;
    for (int64_t at = 0; *is_equal && at < count; at++)
        *is_equal =
            memcmp(a + (size_t)at * size, b + (size_t)place_in(other, at) * size, size) == 0;
    surd_tensor_free(own);
    surd_tensor_free(theirs);
    return status;
}

static bool is_factor(const surd_model *model, const sd_model_weight *weight) {
    return sd_any_reader_is(sd_notes_on(model, weight)->users, "MatMul Gemm") &&
           !is_table(model, weight);
}

/* Layers that were cloned are equal without being tied, but none is another's transpose. Of two
 * factors, the first counts as the original. */
static bool is_likely_original(const surd_model *model, const sd_model_weight *weight, twin other) {
    return is_table(model, other.weight) ||
           (other.is_transposed && (other.weight < weight || !is_factor(model, other.weight)));
}

typedef enum { LIKELY_BY_SAMPLES, LIKELY, ANY_WEIGHT } search;

static surd_status find_twin(const surd_model *model, const sd_model_weight *weight, search among,
                             twin *found) {
    const sd_weight_notes *notes = sd_notes_on(model, weight);
    bool is_uniform = false;
    *found = (twin){0};
    if (notes->disguise || notes->original || notes->has_copies ||
        (among != ANY_WEIGHT && !is_factor(model, weight)))
        return SURD_OK;
    for (size_t i = 0; i < 2 * model->weights.count && !found->weight; i++) {
        twin other = {&model->weights.items[i / 2], i % 2};
        bool is_equal = false;
        if (other.weight != weight && is_true_weight(model, other.weight) &&
            other.weight->dtype == weight->dtype && has_shape_of(weight, other) &&
            !sd_notes_on(model, other.weight)->original &&
            (among == ANY_WEIGHT || is_likely_original(model, weight, other)))
            SD_TRY(compare_samples(model, weight, other, &is_equal));
        if (is_equal && among != LIKELY_BY_SAMPLES)
            SD_TRY(compare_all(model, weight, other, &is_equal));
        if (is_equal) *found = other;
    }
    /* Zeros are no sign of a common origin. */
    if (found->weight) SD_TRY(sd_is_uniform(model, weight, &is_uniform));
    if (is_uniform) *found = (twin){0};
    return SURD_OK;
}

static surd_status tie_one(void *context, const sd_model_weight *weight, const char *pattern,
                           bool *has_effect) {
    const surd_model *model = context;
    sd_weight_notes *notes = sd_notes_on(model, weight);
    twin found;
    SD_TRY(find_twin(model, weight, strcmp(pattern, SD_AUTO) == 0 ? LIKELY : ANY_WEIGHT, &found));
    if (found.weight) {
        notes->original = found.weight;
        notes->is_transposed = found.is_transposed;
        sd_notes_on(model, found.weight)->has_copies = true;
    }
    *has_effect = notes->original || notes->has_copies;
    return SURD_OK;
}

surd_status sd_tie(surd_model *tuned, const char *patterns) {
    sd_choice choice = {"tie", "weight that has the numbers of another", patterns, true};
    return sd_choose_weights(tuned, &choice, tie_one, tuned);
}

/* Warnings. */

static bool changes(const surd_model *model, const sd_model_weight *weight) {
    return weight->role == SURD_ROLE_PARAM || sd_notes_on(model, weight)->has_lora;
}

static bool trains_any(const surd_model *model) {
    for (size_t i = 0; i < model->weights.count; i++)
        if (model->weights.items[i].role == SURD_ROLE_PARAM) return true;
    return false;
}

static surd_status warn_of(const surd_model *model, const sd_model_weight *weight,
                           sd_string *text) {
    twin found;
    SD_TRY(find_twin(model, weight, LIKELY_BY_SAMPLES, &found));
    if (found.weight && (changes(model, weight) || changes(model, found.weight)))
        sd_string_printf(text,
                         "'%.200s' is a %scopy of %s'%.200s', and they would train apart; "
                         "tie 'auto' keeps them one",
                         weight->name, found.is_transposed ? "transposed " : "",
                         is_table(model, found.weight) ? "the table " : "", found.weight->name);
    sd_readers readers = sd_readers_of(model, weight->name);
    size_t sharers = readers.count;
    if (text->text.count || !can_part(readers)) return SURD_OK;
    if (!changes(model, weight)) {
        if (is_merged_with_statistics(model, weight) && trains_any(model))
            sd_string_printf(text,
                             "'%.200s' stands for weights and statistics that were equal, so none "
                             "of them would train; untie 'auto' parts them",
                             weight->name);
        return SURD_OK;
    }
    bool is_merged;
    SD_TRY(is_plainly_merged(model, weight, &is_merged));
    if (is_merged)
        sd_string_printf(text,
                         "'%.200s' stands for %zu weights that were equal, and they would train as "
                         "one; untie 'auto' parts them",
                         weight->name, sharers);
    else if (model->format == &sd_onnx_format && !is_table(model, weight))
        sd_string_printf(text,
                         "%zu nodes share '%.200s'; if their weights were only equal, untie it",
                         sharers, weight->name);
    return SURD_OK;
}

char *surd_model_warnings(const surd_model *model) {
    sd_string all = {0}, line = {0};
    surd_status status = model ? SURD_OK : sd_fail_null("model_warnings", "the model");
    for (size_t i = 0; model && status == SURD_OK && i < model->weights.count; i++) {
        line.text.count = 0;
        status = warn_of(model, &model->weights.items[i], &line);
        if (line.failed) status = SURD_E_MEMORY;
        for (size_t k = 0; k < line.text.count; k++)
            sd_string_append(&all, line.text.items[k] == '\n' ? " " : &line.text.items[k], 1);
        if (line.text.count) sd_string_append(&all, "\n", 1);
    }
    sd_free(line.text.items);
    all.failed |= status != SURD_OK;
    return sd_string_finish(&all);
}
