/* Freezing turns variables into Const nodes like any other, so what may train is told from how
 * each is used. */
#include "import/tensorflow/tensorflow.h"

/* What a value is but for its dtype and shape. The bound is for a cyclic graph. */
static const sd_tf_node *origin_of(const sd_tf_node *node) {
    enum { MOST_STEPS = 8 };
    for (int i = 0; i < MOST_STEPS; i++)
        if (sd_tf_is(node, "Identity") || sd_tf_is(node, "Cast") || sd_tf_is(node, "Reshape"))
            node = sd_tf_producer(node, 0);
    return node;
}

static void make_state(const sd_tf_node *node) {
    const sd_tf_node *origin = origin_of(node);
    if (origin && origin->constant && origin->constant->weight.role != SURD_ROLE_NONE)
        origin->constant->weight.role = SURD_ROLE_STATE;
}

/* The variance, if the node is rsqrt(variance + epsilon) or that times a scale. */
static const sd_tf_node *variance_in(const sd_tf_node *factor) {
    if (sd_tf_is(factor, "Mul")) factor = sd_tf_producer(factor, 0);
    const sd_tf_node *sum = sd_tf_is(factor, "Rsqrt") ? sd_tf_producer(factor, 0) : NULL;
    if (!sd_tf_is(sum, "Add") && !sd_tf_is(sum, "AddV2")) return NULL;
    const sd_tf_node *variance = origin_of(sd_tf_producer(sum, 0));
    return variance && variance->constant ? variance : NULL;
}

/* Unfused, a batch norm is x * factor + (offset - mean * factor). */
static void mark_statistics(const sd_tf_node *node) {
    enum { MEAN = 3, VARIANCE = 4 };
    if (sd_tf_is(node, "FusedBatchNorm") || sd_tf_is(node, "FusedBatchNormV2") ||
        sd_tf_is(node, "FusedBatchNormV3")) {
        make_state(sd_tf_producer(node, MEAN));
        make_state(sd_tf_producer(node, VARIANCE));
    }
    const sd_tf_node *shift = sd_tf_is(node, "Sub") ? sd_tf_producer(node, 1) : NULL;
    if (!sd_tf_is(shift, "Mul")) return;
    const sd_tf_node *variance = variance_in(sd_tf_producer(shift, 1));
    if (!variance) return;
    make_state(variance);
    make_state(sd_tf_producer(shift, 0));
}

static surd_role usual_role(const sd_model_weight *weight) {
    if (weight->problem) return SURD_ROLE_NONE;
    if (weight->was_variable && sd_is_float(weight->dtype)) return SURD_ROLE_PARAM;
    return sd_usual_role(weight->dtype, &weight->shape);
}

/* Freezing leaves an Identity where a variable was read: "dense/kernel/read" in TensorFlow 1, and
 * "dense/MatMul/ReadVariableOp" in TensorFlow 2. */
static bool was_a_read(const sd_tf_node *node) {
    const char *slash = strrchr(node->name, '/'), *last = slash ? slash + 1 : node->name;
    return sd_tf_is(node, "Identity") &&
           (strcmp(last, "read") == 0 || strstr(last, "ReadVariableOp"));
}

/* Gives whether there were any. An embedding's table is gathered from without being read. */
static bool mark_variables(const sd_tf_node *nodes, size_t count) {
    bool has_reads = false;
    for (const sd_tf_node *node = nodes; node < nodes + count; node++) {
        if (!was_a_read(node) && !sd_tf_is(node, "GatherV2")) continue;
        const sd_tf_node *source = origin_of(sd_tf_producer(node, 0));
        if (!source || !source->constant) continue;
        sd_model_weight *weight = &source->constant->weight;
        weight->was_variable |= was_a_read(node);
        weight->role = usual_role(weight);
        has_reads |= weight->was_variable;
    }
    return has_reads;
}

/* Beside variables, what was written as a constant is meant to stay one. */
static surd_role role_of_other(const sd_tf_tensor *tensor, bool had_variables) {
    enum { MOST_REPEATS = 1 << 14 };
    int64_t repeats = sd_shape_count(&tensor->weight.shape) - tensor->stored;
    if (repeats > (had_variables ? 0 : MOST_REPEATS)) return SURD_ROLE_NONE;
    surd_role role = usual_role(&tensor->weight);
    return had_variables && role == SURD_ROLE_PARAM ? SURD_ROLE_FROZEN : role;
}

void sd_tf_assign_roles(const sd_tf_node *nodes, size_t count) {
    bool had_variables = mark_variables(nodes, count);
    for (size_t i = 0; i < count; i++) {
        sd_tf_tensor *tensor = nodes[i].constant;
        if (tensor && tensor->weight.role == SURD_ROLE_NONE)
            tensor->weight.role = role_of_other(tensor, had_variables);
    }
    for (size_t i = 0; i < count; i++) mark_statistics(&nodes[i]);
}
