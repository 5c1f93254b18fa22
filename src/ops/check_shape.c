/* A node that passes its operand on, and refuses another shape when shapes are bound. */
#include "ops/ops.h"

#include <stdio.h>

/* The words around the shape that was found. */
typedef struct {
    char subject[64], demand[16];
} complaint;

static surd_status infer_check(const sd_node *node, sd_type *type) {
    SD_TRY(sd_infer_window(node, type));
    if (!sd_shapes_differ(node->in[0]->shape, &type->shape)) return SURD_OK;
    const complaint *words = node->attrs.settings;
    return sd_fail(SURD_E_SHAPE, "%s has shape %s, but %s shape %s", words->subject,
                   sd_value_text(node->in[0]).s, words->demand,
                   sd_dims_text(&node->graph->dims, &type->shape).s);
}

static const sd_op check_shape = {.info = {.name = "check_shape"},
                                  .infer = infer_check,
                                  .vjp = sd_reshape_vjp,
                                  .lower = sd_lower_to_operand};

static surd_value *checked(surd_value *x, const sd_shape *shape, complaint words) {
    sd_attrs attrs = {.window = &(sd_window){.shape = *shape}, SD_SETTINGS(words)};
    return sd_emit_on(&check_shape, 1, &x, &attrs);
}

surd_value *sd_expect_shape(const char *call, const char *role, surd_value *x,
                            const sd_shape *shape) {
    if (!x || sd_shape_equal(x->shape, shape)) return x;
    complaint words = {.demand = "must have"};
    (void)snprintf(words.subject, sizeof words.subject, "%s: '%s'", call, role);
    return checked(x, shape, words);
}

surd_value *sd_expect_seed(surd_value *x, const surd_value *like) {
    if (!x || x->shape == like->shape) return x;
    return checked(x, like->shape, (complaint){"grad: the seed", "the output has"});
}
