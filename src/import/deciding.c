/* The elements of operands that decide a shape or the structure. Integer arithmetic is traced, so
 * that it may stay symbolic. Whatever else depends only on what is known now is simply run. */
#include "import/call.h"

#include <math.h>

/* The operand's name in the model, as far as it has one. */
static const char *name_of(const sd_import_call *call, const surd_value *x) {
    for (size_t i = 0; i < call->node->input_count; i++)
        if (call->in[i] == x) return call->node->inputs[i];
    return "a size";
}

int sd_length_of(const sd_import_call *call, const surd_value *x, int most) {
    if (!x) return 0;
    int64_t count = 1;
    for (int axis = 0; axis < surd_value_rank(x) && count >= 0; axis++)
        count = surd_value_dim(x, axis) < 0 ? -1 : count * surd_value_dim(x, axis);
    if (count >= 0 && count <= most) return (int)count;
    sd_call_fail(call, SURD_E_SHAPE,
                 "'%.200s' has the shape %s, but must have a fixed number of elements, at most %d",
                 name_of(call, x), surd_value_shape(x), most);
    return 0;
}

surd_value *sd_try_size(const sd_import_call *call, surd_value *x, int64_t index) {
    return surd_internal_trace(x, index, &(sd_foresight){sd_import_foresee, call->import});
}

bool sd_try_number(const sd_import_call *call, surd_value *x, int64_t index, int64_t *number) {
    surd_value *size = sd_try_size(call, x, index);
    const int64_t *known = size ? surd_internal_inspect(size).data : NULL;
    *number = known ? *known : 0;
    return known != NULL;
}

static surd_status bind_foreseen(const sd_import_call *call, const surd_value *x, surd_run *run,
                                 const char *name) {
    const surd_value *input = surd_graph_find(call->graph, name);
    const void *elements = sd_import_foresee(call->import, input);
    SD_TRY(surd_internal_graph_status(call->graph));
    if (!elements)
        return sd_fail(SURD_E_SHAPE,
                       "'%.200s' decides what is built, so it cannot depend on '%.200s', which is "
                       "not known yet; give that a fixed value, or a fixed shape if that is enough",
                       name_of(call, x), name);
    int64_t shape[SURD_MAX_RANK];
    for (int axis = 0; axis < surd_value_rank(input); axis++)
        shape[axis] = surd_value_dim(input, axis);
    surd_tensor *tensor = surd_tensor_wrap(NULL, (void *)elements, surd_value_dtype(input),
                                           surd_value_rank(input), shape, NULL);
    surd_status status = tensor ? surd_bind(run, name, tensor) : sd_failure();
    surd_tensor_free(tensor);
    return status;
}

static surd_status spend_work(const sd_import_call *call, const surd_value *x, double work) {
    static const double most = 4e9;
    if (work < 0) return SURD_E_MEMORY;
    call->import->work += work;
    if (call->import->work <= most) return SURD_OK;
    return sd_fail(SURD_E_LIMIT,
                   "'%.200s' decides what is built, and such tensors take more than %.0f "
                   "operations to compute",
                   name_of(call, x), most);
}

static surd_status run_for(const sd_import_call *call, const surd_value *x, surd_run *run,
                           double *element) {
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(call->graph, i)) != NULL; i++)
        if (surd_program_needs(surd_internal_run_program(run), name))
            SD_TRY(bind_foreseen(call, x, run, name));
    SD_TRY(surd_prepare(run));
    SD_TRY(spend_work(call, x, surd_internal_run_work(run)));
    SD_TRY(surd_execute(run, NULL));
    return surd_tensor_read(surd_result(run, "element"), element, sizeof *element);
}

static double computed(const sd_import_call *call, surd_value *x, int64_t index) {
    surd_value *all = surd_reshape_sized(x, 1, (int64_t[]){-1});
    sd_output output = {"element", sd_in_dtype(sd_picked(all, 0, index), SURD_F64)};
    if (!output.value) return 0;
    surd_options options = {.size = sizeof options, .threads = 1, .no_jit = 1};
    surd_program *program = surd_internal_compile(
        call->graph, &options, &(sd_selection){.outputs = &output, .output_count = 1});
    surd_run *run = surd_run_new(program);
    double element = 0;
    if (!run || run_for(call, x, run, &element) != SURD_OK) surd_internal_keep_error(call->graph);
    surd_run_free(run);
    surd_program_free(program);
    return element;
}

double sd_real_in(const sd_import_call *call, surd_value *x, int64_t index) {
    if (!x) return 0;
    if (index >= sd_length_of(call, x, INT32_MAX)) {
        sd_call_fail(call, SURD_E_SHAPE, "'%.200s' has the shape %s, which is too short",
                     name_of(call, x), surd_value_shape(x));
        return 0;
    }
    sd_value_info info = surd_internal_inspect(x);
    const char *data = info.name ? sd_import_foresee(call->import, x) : info.data;
    surd_dtype dtype = surd_value_dtype(x);
    if (data) return sd_to_double(dtype, data + (size_t)index * surd_dtype_size(dtype));
    int64_t number;
    return sd_try_number(call, x, index, &number) ? (double)number : computed(call, x, index);
}

int64_t sd_number_in(const sd_import_call *call, surd_value *x, int64_t index) {
    int64_t number;
    if (sd_try_number(call, x, index, &number)) return number;
    double real = sd_real_in(call, x, index);
    if (real == floor(real)) return (int64_t)fmax(-0x1p61, fmin(real, 0x1p61));
    sd_call_fail(call, SURD_E_TYPE, "'%.200s' holds %g, not a whole number", name_of(call, x),
                 real);
    return 0;
}

surd_value *sd_size_in(const sd_import_call *call, surd_value *x, int64_t index) {
    surd_value *size = sd_try_size(call, x, index);
    return size ? size : surd_int(call->graph, sd_number_in(call, x, index));
}

sd_sizes sd_sizes_in(const sd_import_call *call, surd_value *x) {
    sd_sizes sizes = {.count = sd_length_of(call, x, SD_LONGEST_LIST)};
    for (int i = 0; i < sizes.count; i++) sizes.at[i] = sd_size_in(call, x, i);
    return sizes;
}

sd_numbers sd_numbers_in(const sd_import_call *call, surd_value *x) {
    sd_numbers numbers = {.count = sd_length_of(call, x, SD_LONGEST_LIST)};
    for (int i = 0; i < numbers.count; i++) numbers.at[i] = sd_number_in(call, x, i);
    return numbers;
}

sd_axes sd_axes_in(const sd_import_call *call, surd_value *x, int rank) {
    sd_numbers listed = sd_numbers_in(call, x);
    sd_axes axes = 0;
    for (int i = 0; i < listed.count; i++) {
        int axis = sd_axis_among(call, listed.at[i], rank);
        if (sd_has_axis(axes, axis))
            sd_call_fail(call, SURD_E_SHAPE, "axis %d is named twice", axis);
        axes |= sd_axis(axis);
    }
    return axes;
}
