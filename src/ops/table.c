/* The table of public operators. */
#include "ops/ops.h"

#include <string.h>

static const sd_op *const *const families[] = {
    sd_root_ops,    sd_divide_ops, sd_pow_ops,        sd_matmul_ops,     sd_arithmetic_ops,
    sd_compare_ops, sd_cast_ops,   sd_elementary_ops, sd_activation_ops, sd_reduce_ops,
    sd_softmax_ops, sd_shape_ops,  sd_slice_ops,      sd_size_ops,       sd_fill_ops,
};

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
