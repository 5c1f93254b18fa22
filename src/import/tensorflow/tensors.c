/* The values of Const nodes. */
#include "import/tensorflow/tensorflow.h"

#include "import/protobuf.h"

#include <inttypes.h>

const char *sd_tf_dtype(int64_t code, surd_dtype *dtype) {
    static const int64_t codes[SD_DTYPE_COUNT] = {
        [SURD_F32] = 1,  [SURD_F64] = 2,  [SURD_I32] = 3,   [SURD_U8] = 4,    [SURD_I16] = 5,
        [SURD_I8] = 6,   [SURD_I64] = 9,  [SURD_BOOL] = 10, [SURD_BF16] = 14, [SURD_U16] = 17,
        [SURD_F16] = 19, [SURD_U32] = 22, [SURD_U64] = 23};
    enum { STRING = 7, COMPLEX64 = 8, COMPLEX128 = 18, RESOURCE = 20 };
    for (int i = 0; i < SD_DTYPE_COUNT; i++) {
        if (codes[i] != code) continue;
        *dtype = (surd_dtype)i;
        return NULL;
    }
    if (code == STRING) return "holds strings";
    if (code == RESOURCE) return "is a variable or a table; freeze the graph first";
    return code == COMPLEX64 || code == COMPLEX128 ? "holds complex numbers"
                                                   : "has a dtype that surd lacks";
}

static surd_status read_shape(const Sd__Tf__Shape *message, sd_shape *shape) {
    int64_t dims[SURD_MAX_RANK] = {0};
    if (!message) return SURD_OK;
    if (message->unknown_rank) return sd_fail(SURD_E_FORMAT, "its shape is unknown");
    for (size_t i = 0; i < message->n_dims; i++) dims[i] = message->dims[i]->extent;
    return sd_shape_from("its value", (int)message->n_dims, dims, shape);
}

/* Narrow types are listed as int32, of which they are the low bits. */
static const void *narrowed(const int32_t *wide, size_t count, surd_dtype dtype, sd_arena *arena) {
    size_t size = surd_dtype_size(dtype);
    unsigned char *narrow = sd_arena_alloc(arena, count, size);
    for (size_t i = 0; narrow && i < count; i++) {
        uint16_t bits = dtype == SURD_BOOL ? wide[i] != 0 : (uint16_t)wide[i];
        if (size == sizeof bits)
            memcpy(narrow + i * size, &bits, size);
        else
            narrow[i] = (unsigned char)bits;
    }
    return narrow;
}

/* May be NULL for a count of 0. */
static const void *listed(const Sd__Tf__Tensor *t, surd_dtype dtype, sd_arena *arena,
                          size_t *count) {
    switch (dtype) {
    case SURD_F32: *count = t->n_floats; return t->floats;
    case SURD_F64: *count = t->n_doubles; return t->doubles;
    case SURD_I32: *count = t->n_ints; return t->ints;
    case SURD_I64: *count = t->n_int64s; return t->int64s;
    case SURD_U32: *count = t->n_uint32s; return t->uint32s;
    case SURD_U64: *count = t->n_uint64s; return t->uint64s;
    case SURD_BOOL: *count = t->n_bools; return narrowed(t->bools, *count, dtype, arena);
    case SURD_F16:
    case SURD_BF16: *count = t->n_half_bits; return narrowed(t->half_bits, *count, dtype, arena);
    default: *count = t->n_ints; return narrowed(t->ints, *count, dtype, arena);
    }
}

static surd_status find_elements(const Sd__Tf__Tensor *message, sd_arena *arena,
                                 sd_tf_tensor *tensor) {
    static const uint64_t zero = 0;
    sd_model_weight *weight = &tensor->weight;
    int64_t count = sd_shape_count(&weight->shape);
    sd_span raw = sd_span_of(&message->raw);
    if (raw.size) {
        weight->offset = raw.offset;
        tensor->stored = count;
        if (raw.size == sd_weight_bytes(weight)) return SURD_OK;
        return sd_fail(SURD_E_FORMAT, "it has %" PRIu64 " bytes, but %s %s takes %zu", raw.size,
                       surd_dtype_name(weight->dtype), sd_shape_text(&weight->shape).s,
                       sd_weight_bytes(weight));
    }
    size_t length;
    weight->data = listed(message, weight->dtype, arena, &length);
    if (length > (size_t)count)
        return sd_fail(SURD_E_FORMAT, "it lists %zu elements, but has the shape %s", length,
                       sd_shape_text(&weight->shape).s);
    if (!length) weight->data = &zero;
    tensor->stored = length ? (int64_t)length : count > 0;
    weight->listed = (size_t)tensor->stored;
    return weight->data ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_tf_read_constant(sd_tf_node *node, sd_arena *arena) {
    const Sd__Tf__Attribute *value = sd_tf_attribute(node, "value");
    if (!value || !value->tensor) return sd_fail(SURD_E_FORMAT, "it has no value");
    node->constant = sd_arena_alloc(arena, 1, sizeof *node->constant);
    if (!node->constant) return SURD_E_MEMORY;
    sd_model_weight *weight = &node->constant->weight;
    weight->name = node->name;
    weight->problem = sd_tf_dtype(value->tensor->dtype, &weight->dtype);
    if (value->tensor->shape && value->tensor->shape->n_dims > SURD_MAX_RANK)
        weight->problem = "has more than 8 axes";
    if (weight->problem) return SURD_OK;
    SD_TRY(read_shape(value->tensor->shape, &weight->shape));
    return find_elements(value->tensor, arena, node->constant);
}

/* What repeats is a broadcast, so a few bytes of a file cannot claim much memory. */
surd_value *sd_tf_build_constant(sd_import_call *call) {
    const sd_tf_tensor *tensor = ((const sd_tf_node *)call->node->source)->constant;
    const sd_shape *shape = &tensor->weight.shape;
    if (tensor->weight.problem)
        return sd_call_fail(call, SURD_E_FORMAT, "it %s", tensor->weight.problem);
    int64_t missing = sd_shape_count(shape) - tensor->stored;
    if (!missing) return sd_import_constant(call->import, &tensor->weight);
    surd_value *parts[] = {
        surd_constant(call->graph, tensor->weight.dtype, 1, &tensor->stored, tensor->weight.data),
        NULL};
    if (tensor->stored == 1)
        return surd_broadcast_to_sized(parts[0], (int)shape->rank, shape->dims);
    parts[1] = surd_broadcast_to_sized(sd_picked(parts[0], 0, -1), 1, &missing);
    return surd_reshape_sized(surd_concat(2, parts, 0), (int)shape->rank, shape->dims);
}
