/* The table of public operators. */
#include "ops/ops.h"

#include <string.h>

/* Each file of operators ends with a list of its public ones, closed by NULL. */
#define FAMILIES(X)                                                                                \
    X(sd_root_ops)                                                                                 \
    X(sd_divide_ops)                                                                               \
    X(sd_pow_ops)                                                                                  \
    X(sd_matmul_ops)                                                                               \
    X(sd_einsum_ops)                                                                               \
    X(sd_convolution_ops)                                                                          \
    X(sd_pooling_ops)                                                                              \
    X(sd_arithmetic_ops)                                                                           \
    X(sd_compare_ops)                                                                              \
    X(sd_cast_ops)                                                                                 \
    X(sd_elementary_ops)                                                                           \
    X(sd_trigonometry_ops)                                                                         \
    X(sd_rounding_ops)                                                                             \
    X(sd_arange_ops)                                                                               \
    X(sd_activation_ops)                                                                           \
    X(sd_reduce_ops)                                                                               \
    X(sd_product_ops)                                                                              \
    X(sd_quantifier_ops)                                                                           \
    X(sd_random_ops)                                                                               \
    X(sd_layer_ops)                                                                                \
    X(sd_norm_ops)                                                                                 \
    X(sd_attention_ops)                                                                            \
    X(sd_loss_ops)                                                                                 \
    X(sd_softmax_ops)                                                                              \
    X(sd_shape_ops)                                                                                \
    X(sd_axes_ops)                                                                                 \
    X(sd_slice_ops)                                                                                \
    X(sd_concat_ops)                                                                               \
    X(sd_pad_ops)                                                                                  \
    X(sd_gather_ops)                                                                               \
    X(sd_scan_ops)                                                                                 \
    X(sd_sort_ops)                                                                                 \
    X(sd_collective_ops)                                                                           \
    X(sd_size_ops)                                                                                 \
    X(sd_fill_ops)

#define DECLARE(list) extern const sd_op *const list[]; /* NOLINT(bugprone-macro-parentheses) */
FAMILIES(DECLARE)
#define LIST(list) list,
static const sd_op *const *const families[] = {FAMILIES(LIST)};

const surd_op_info *surd_op_at(size_t index) {
    for (size_t i = 0; i < SD_COUNT(families); i++)
        for (const sd_op *const *op = families[i]; *op; op++)
            if (index-- == 0) return &(*op)->info;
    return NULL;
}

const sd_op *sd_op_find(const char *name) {
    for (size_t i = 0; name && i < SD_COUNT(families); i++)
        for (const sd_op *const *op = families[i]; *op; op++)
            if (*name == *(*op)->info.name && strcmp(name, (*op)->info.name) == 0) return *op;
    return NULL;
}

const surd_op_info *surd_op_find(const char *name) {
    const sd_op *op = sd_op_find(name);
    return op ? &op->info : NULL;
}
