/* Slice and StridedSlice. */
#include "import/tensorflow/tensorflow.h"

/* A length of -1 reaches the end. The reshape refuses a slice that would go beyond it. */
static surd_value *build_slice(sd_import_call *call) {
    surd_value *x = call->in[0], *zero = surd_int(call->graph, 0);
    int rank = surd_value_rank(x);
    sd_sizes starts = sd_tf_sizes(call, 1, rank), lengths = sd_tf_sizes(call, 2, rank);
    for (int axis = 0; axis < lengths.count; axis++) {
        surd_value *start = starts.at[axis], *rest = surd_sub(surd_size(x, axis), start);
        surd_value *length = surd_where(surd_less(lengths.at[axis], zero), rest, lengths.at[axis]);
        lengths.at[axis] = sd_size_in(call, length, 0);
        x = sd_sliced(x, axis, start, surd_add(start, lengths.at[axis]), 1);
    }
    return sd_reshaped(x, &lengths);
}

static bool has_bit(const sd_import_call *call, const char *mask, int item) {
    return (uint64_t)sd_tf_int(call, mask, 0) >> item & 1;
}

static surd_arg bound(const sd_import_call *call, size_t operand, const char *mask, int item) {
    return sd_value_arg(has_bit(call, mask, item) ? NULL
                                                  : sd_size_in(call, call->in[operand], item));
}

/* The operands and the masks spell out a Python index. */
static surd_value *strided(const sd_import_call *call, surd_value *x) {
    enum { BEGIN = 1, END, STRIDES };
    surd_arg index[SD_LONGEST_LIST], parts[SD_LONGEST_LIST][3];
    sd_numbers steps = sd_numbers_in(call, call->in[STRIDES]);
    if (sd_length_of(call, call->in[BEGIN], SD_LONGEST_LIST) != steps.count ||
        sd_length_of(call, call->in[END], SD_LONGEST_LIST) != steps.count)
        return sd_call_fail(call, SURD_E_SHAPE, "its begin, end and strides differ in length");
    for (int i = 0; i < steps.count; i++) {
        if (has_bit(call, "ellipsis_mask", i)) {
            index[i] = (surd_arg){.kind = SURD_ARG_ELLIPSIS};
        } else if (has_bit(call, "new_axis_mask", i)) {
            index[i] = (surd_arg){.kind = SURD_ARG_NONE};
        } else if (has_bit(call, "shrink_axis_mask", i)) {
            /* A position that the data decides, such as an argmax, is taken as the graph runs. */
            surd_value *at = sd_try_size(call, call->in[BEGIN], i);
            index[i] = sd_value_arg(at ? at : sd_picked(call->in[BEGIN], 0, i));
        } else {
            parts[i][0] = bound(call, BEGIN, "begin_mask", i);
            parts[i][1] = bound(call, END, "end_mask", i);
            parts[i][2] = sd_int_arg(steps.at[i]);
            index[i] = (surd_arg){.kind = SURD_ARG_SLICE, .as.list = {parts[i], 3}};
        }
    }
    return SD_CALL_OP(call->graph, "getitem", sd_value_arg(x),
                      sd_list_arg((size_t)steps.count, index));
}

static surd_value *build_strided_slice(sd_import_call *call) { return strided(call, call->in[0]); }

static surd_value *build_strided_slice_grad(sd_import_call *call) {
    surd_value *dy = call->in[4], *x = sd_tf_zeros_shaped(call, dy, 0);
    return sd_tf_pull_back(strided(call, x), dy, x);
}

const sd_import_rule sd_tf_slice_rules[] = {
    {"Slice", build_slice, 3, 3, NULL},
    {"StridedSlice", build_strided_slice, 4, 4, NULL},
    {"StridedSliceGrad", build_strided_slice_grad, 5, 5, NULL},
    {0},
};
