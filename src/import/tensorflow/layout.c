/* surd's convolutions and poolings have their channels first, and TensorFlow's mostly last. So the
 * operators between them work with the channels first too, and give a transpose of their result.
 * Each transpose then meets its inverse, and no image is copied for it. */
#include "import/tensorflow/tensorflow.h"

bool sd_tf_is_turned(const surd_value *x) {
    int rank = surd_value_rank(x);
    const int64_t *order = rank >= 4 ? surd_internal_inspect(x).axis_order : NULL;
    if (!order || order[0] != 0) return false;
    for (int axis = 1; axis < rank - 1; axis++)
        if (order[axis] != axis + 1) return false;
    return true;
}

surd_value *sd_tf_to_first(surd_value *x) { return sd_axis_moved(x, surd_value_rank(x) - 1, 1); }

surd_value *sd_tf_to_last(surd_value *x) { return sd_axis_moved(x, 1, surd_value_rank(x) - 1); }

surd_value *sd_tf_build_elementwise(sd_import_call *call) {
    const sd_tf_node *node = call->node->source;
    size_t count = call->node->input_count;
    int rank = 0;
    bool turns = false;
    for (size_t i = 0; i < count; i++) rank = (int)sd_max(rank, surd_value_rank(call->in[i]));
    for (size_t i = 0; i < count; i++)
        turns |= surd_value_rank(call->in[i]) == rank && sd_tf_is_turned(call->in[i]);
    if (!turns) return node->build(call);

    sd_import_call turned = *call;
    turned.in = surd_internal_allocate(call->graph, count, sizeof(surd_value *));
    for (size_t i = 0; turned.in && i < count; i++) {
        surd_value *x = call->in[i];
        int added = rank - surd_value_rank(x);
        turned.in[i] = added == rank ? x : sd_tf_to_first(sd_with_axes(x, 0, added));
    }
    return sd_call_is_sound(call) ? sd_tf_to_last(node->build(&turned)) : NULL;
}
