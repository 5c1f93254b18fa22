/* A file does not say which of its float tensors were trained. These rules tell the others by where
 * they go, by their names and by their first numbers. */
#include "import/tuning/tuning.h"

#include "base/dtype.h"

#include <math.h>
#include <string.h>

static const char statistics[] = "BatchNormalization:34 FusedBatchNorm:34 FusedBatchNormV3:34";
/* Sub and Div are those of (x - mean) / std. */
static const char settings[] =
    "Sub:1 Div:1 RealDiv:1 Pow:1 Where Select SelectV2 Clip:12 Pad:12 Resize:123 Upsample:1 Range "
    "Dropout:12 Equal Less LessOrEqual Greater GreaterOrEqual OneHot QuantizeLinear:12 "
    "DequantizeLinear:12 NegativeLogLikelihoodLoss:2 SoftmaxCrossEntropyLoss:2 Attention:3";

static const char *const running[] = {"running_mean", "running_var", "moving_mean",
                                      "moving_variance", NULL};

enum { SAMPLE = 1 << 12, LONGEST_SEARCH = 64 };

static bool is_named(const sd_model_weight *weight, const char *const *words) {
    for (; *words; words++)
        if (strstr(weight->name, *words)) return true;
    return false;
}

static bool every_user_is(sd_readers users, const char *list) {
    for (size_t i = 0; i < users.count; i++)
        if (!sd_reader_is(users.items[i], list)) return false;
    return true;
}

/* The bias of a layer with one output. */
static bool follows_product(const surd_model *model, sd_readers users) {
    for (size_t i = 0; i < users.count; i++) {
        sd_reader user = users.items[i];
        if (!sd_reader_is(user, "Add AddV2") || user.node->input_count != 2) continue;
        const sd_model_tensor *other = sd_model_find(model, user.node->inputs[1 - user.input]);
        if (!other || other->origin != SD_FROM_NODE) continue;
        sd_reader maker = {&model->nodes.items[other->index], 0};
        if (!sd_reader_is(maker, "MatMul Conv Conv2D")) continue;
        /* Scores of attention are a product too, but not with a weight. */
        for (size_t k = 0; k < maker.node->input_count; k++) {
            const sd_model_tensor *operand = sd_model_find(model, maker.node->inputs[k]);
            if (operand && operand->origin == SD_FROM_NODE &&
                sd_only_rearranges((sd_reader){&model->nodes.items[operand->index], 0}) &&
                model->nodes.items[operand->index].input_count)
                operand = sd_model_find(model, model->nodes.items[operand->index].inputs[0]);
            if (operand && operand->origin == SD_FROM_WEIGHT) return true;
        }
    }
    return false;
}

/* Whether it is only multiplied and rearranged, and then goes to nothing but sines and cosines. */
static bool becomes_angles(const surd_model *model, sd_readers readers, int *budget) {
    for (size_t i = 0; i < readers.count; i++) {
        sd_reader reader = readers.items[i];
        if (sd_reader_is(reader, "Sin Cos")) continue;
        bool passes =
            sd_only_rearranges(reader) ||
            (reader.node->output_count && sd_reader_is(reader, "Mul Div MatMul Einsum Concat"));
        if (!passes || --*budget < 0 ||
            !becomes_angles(model, sd_readers_of(model, reader.node->outputs[0]), budget))
            return false;
    }
    return readers.count > 0;
}

static bool is_vector(const sd_model_weight *weight) {
    sd_axes long_axes = sd_shape_long_axes(&weight->shape);
    return (long_axes & (long_axes - 1)) == 0;
}

static const char *disguise_by_use(const surd_model *model, const sd_model_weight *weight) {
    static const char *const rotary[] = {"inv_freq", "cos_cache", "sin_cache", NULL};
    sd_readers users = sd_notes_on(model, weight)->users;
    int budget = LONGEST_SEARCH;
    if (sd_any_reader_is(users, statistics) || is_named(weight, running)) return "statistics";
    if (!users.count) return sd_model_find(model, weight->name)->is_output ? NULL : "unused";
    if (sd_shape_count(&weight->shape) == 1 && !sd_any_reader_is(users, SD_LAYERS) &&
        !follows_product(model, users))
        return SD_LONE_NUMBER;
    if (is_named(weight, rotary) || sd_any_reader_is(users, "RotaryEmbedding:12") ||
        (is_vector(weight) && becomes_angles(model, users, &budget)))
        return "frequencies";
    return every_user_is(users, settings) ? "a setting" : NULL;
}

/* A group normalization is exported as Reshape, InstanceNormalization and Reshape. The operator in
 * the middle needs a gain and a bias, so it gets ones and zeros; the real ones come afterwards. */
static bool normalizes_groups(const surd_model *model, sd_readers users) {
    for (size_t i = 0; i < users.count; i++) {
        const sd_model_node *node = users.items[i].node;
        if (!sd_reader_is(users.items[i], "InstanceNormalization:12") || !node->output_count)
            return false;
        const sd_model_tensor *operand = sd_model_find(model, node->inputs[0]);
        sd_readers after = sd_readers_of(model, node->outputs[0]);
        if (!operand || operand->origin != SD_FROM_NODE ||
            strcmp(model->nodes.items[operand->index].op, "Reshape") != 0 || !after.count ||
            !every_user_is(after, "Reshape:0"))
            return false;
    }
    return users.count > 0;
}

/* Masks are made of -inf or a huge negative number, or of zeros and one other number. */
static bool is_mask(const sd_model_weight *weight, const double *numbers, int64_t count) {
    static const double huge = -9000; /* BERT's is -10000, which 16 bits may round */
    int64_t zeros = 0, others = 0;
    double other = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(numbers[i]) || numbers[i] <= huge) return true;
        if (other == 0) other = numbers[i];
        zeros += numbers[i] == 0;
        others += numbers[i] != 0 && numbers[i] == other;
    }
    return !is_vector(weight) && zeros && others && zeros + others == count;
}

/* A table of sines or cosines starts with position 0, and its first frequency is 1. */
static bool is_sinusoid(const sd_model_weight *weight, const double *numbers, int64_t count) {
    static const double rounding = 4e-3;
    int64_t width = weight->shape.dims[weight->shape.rank - 1];
    if (width >= count) return false;
    for (int64_t i = 0; i < width; i++)
        if (numbers[i] != 0 && numbers[i] != 1) return false;
    return fabs(numbers[width] - (numbers[0] == 0 ? sin(1) : cos(1))) < rounding;
}

/* ALiBi gives the first n heads, where n is a power of 2, the powers of 2**(-8 / n). */
static bool is_alibi(const sd_model_weight *weight, const double *numbers, int64_t count) {
    static const double rounding = 1e-2;
    int64_t heads = 2;
    while (2 * heads <= count) heads *= 2;
    bool is_so = is_vector(weight) && heads <= count;
    for (int64_t i = 0; is_so && i < heads; i++)
        is_so = fabs(numbers[i] * exp2(8 * (double)(i + 1) / (double)heads) - 1) < rounding;
    return is_so;
}

static surd_status find_disguise(const surd_model *model, const sd_model_weight *weight,
                                 double *numbers) {
    sd_weight_notes *notes = sd_notes_on(model, weight);
    if (weight->problem || !sd_is_float(weight->dtype) || !sd_shape_count(&weight->shape)) {
        notes->disguise = SD_NOT_FLOATS;
        return SURD_OK;
    }
    /* A format's reader may know better. */
    if (weight->role == SURD_ROLE_STATE) notes->disguise = "statistics";
    if (weight->role == SURD_ROLE_FROZEN) notes->disguise = "not a variable";
    if (notes->disguise || (weight->was_variable && !is_named(weight, running))) return SURD_OK;
    notes->disguise = weight->shape.rank ? disguise_by_use(model, weight) : SD_LONE_NUMBER;
    bool is_filler = false;
    if (normalizes_groups(model, notes->users)) SD_TRY(sd_is_uniform(model, weight, &is_filler));
    if (is_filler) notes->disguise = "a setting";
    if (notes->disguise || sd_any_reader_is(notes->users, SD_LAYERS)) return SURD_OK;
    int64_t count = sd_min(sd_shape_count(&weight->shape), SAMPLE);
    SD_TRY(sd_read_numbers(model, weight, 0, count, numbers));
    if (is_mask(weight, numbers, count)) notes->disguise = "a mask";
    if (is_sinusoid(weight, numbers, count)) notes->disguise = "sines and cosines";
    if (is_alibi(weight, numbers, count)) notes->disguise = "ALiBi's slopes";
    /* A mask for shifted windows hides nothing from the first of them. */
    int64_t last = sd_shape_count(&weight->shape) - count;
    if (notes->disguise || !last) return SURD_OK;
    SD_TRY(sd_read_numbers(model, weight, last, count, numbers));
    if (is_mask(weight, numbers, count)) notes->disguise = "a mask";
    return SURD_OK;
}

surd_status sd_find_disguises(surd_model *model) {
    double *numbers = sd_calloc(SAMPLE, sizeof *numbers);
    surd_status status = numbers ? SURD_OK : SURD_E_MEMORY;
    for (size_t i = 0; status == SURD_OK && i < model->weights.count; i++) {
        sd_model_weight *weight = &model->weights.items[i];
        status = find_disguise(model, weight, numbers);
        if (model->survey->notes[i].disguise && weight->role == SURD_ROLE_PARAM)
            weight->role = SURD_ROLE_NONE;
    }
    sd_free(numbers);
    return status;
}
