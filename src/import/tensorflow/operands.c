#include "import/tensorflow/tensorflow.h"

bool sd_tf_has_rank(const sd_import_call *call, size_t operand, int least, int most) {
    int rank = surd_value_rank(call->in[operand]);
    if (rank < least || rank > most)
        sd_call_fail(call, SURD_E_SHAPE, "'%.200s' has the shape %s, but its rank must be %s%d",
                     call->node->inputs[operand], surd_value_shape(call->in[operand]),
                     least == most  ? ""
                     : rank < least ? "at least "
                                    : "at most ",
                     rank < least ? least : most);
    return sd_call_is_sound(call);
}

bool sd_tf_agree(const sd_import_call *call, size_t first, size_t end) {
    surd_dtype dtype = surd_value_dtype(call->in[first]);
    for (size_t i = first + 1; i < end; i++)
        if (surd_value_dtype(call->in[i]) != dtype)
            sd_call_fail(call, SURD_E_TYPE, "'%.200s' is %s, but '%.200s' is %s",
                         call->node->inputs[first], surd_dtype_name(dtype), call->node->inputs[i],
                         surd_dtype_name(surd_value_dtype(call->in[i])));
    return sd_call_is_sound(call);
}

static bool has_length(const sd_import_call *call, size_t operand, int count) {
    if (sd_length_of(call, call->in[operand], SD_LONGEST_LIST) != count)
        sd_call_fail(call, SURD_E_SHAPE, "'%.200s' has the shape %s, but must have %d element%s",
                     call->node->inputs[operand], surd_value_shape(call->in[operand]), count,
                     count == 1 ? "" : "s");
    return sd_call_is_sound(call);
}

int64_t sd_tf_number(const sd_import_call *call, size_t operand) {
    return has_length(call, operand, 1) ? sd_number_in(call, call->in[operand], 0) : 0;
}

surd_value *sd_tf_size(const sd_import_call *call, size_t operand) {
    return sd_tf_sizes(call, operand, 1).at[0];
}

int sd_tf_axis(const sd_import_call *call, size_t operand, int rank) {
    return sd_axis_among(call, sd_tf_number(call, operand), rank);
}

sd_sizes sd_tf_sizes(const sd_import_call *call, size_t operand, int count) {
    return has_length(call, operand, count) ? sd_sizes_in(call, call->in[operand]) : (sd_sizes){0};
}

surd_value *sd_tf_operand_of_producer(const sd_import_call *call, size_t operand, size_t its_own) {
    const sd_tf_node *producer = sd_tf_producer(call->node->source, operand);
    if (its_own >= producer->producer_count) return NULL;
    const char *name = producer->message->inputs[its_own];
    return call->import->slots[sd_model_find(call->import->model, name)->id].value;
}

bool sd_tf_is_one(const surd_value *size) {
    const int64_t *number = size ? surd_internal_inspect(size).data : NULL;
    return number && *number == 1;
}

void sd_tf_append_extents(sd_sizes *shape, surd_value *x, int first, int end) {
    for (int axis = first; axis < end && shape->count < SD_LONGEST_LIST; axis++)
        shape->at[shape->count++] = surd_size(x, axis);
}

surd_value *sd_tf_zeros(const surd_value *like, const sd_sizes *shape) {
    return sd_broadcasted(sd_scalar_like(like, 0), shape);
}

surd_value *sd_tf_zeros_shaped(const sd_import_call *call, const surd_value *like, size_t operand) {
    sd_sizes shape = sd_sizes_in(call, call->in[operand]);
    return sd_tf_zeros(like, &shape);
}

surd_value *sd_tf_pull_back(surd_value *y, surd_value *dy, surd_value *x) {
    surd_value *dx = NULL;
    (void)surd_grads(y, dy, 1, &x, &dx);
    return dx;
}
