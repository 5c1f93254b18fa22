#include "api/harness.h"

#include "base/dtype.h"

#include <math.h>
#include <string.h>

surd_run *start_with(surd_graph *graph, surd_options options) {
    options.size = sizeof options;
    surd_program *program = surd_compile(graph, &options);
    surd_graph_free(graph);
    surd_run *run = surd_run_new(program);
    surd_program_free(program);
    if (!run) fail_msg("%s", surd_last_error());
    return run;
}

surd_run *start(surd_graph *graph) { return start_with(graph, (surd_options){0}); }

static char *address(const surd_tensor *tensor, int64_t index) {
    return (char *)surd_tensor_data(tensor) + index * surd_dtype_size(surd_tensor_dtype(tensor));
}

surd_tensor *ramp(surd_dtype dtype, int rank, const int64_t *shape, double first, double step) {
    surd_tensor *tensor = surd_tensor_new(NULL, dtype, rank, shape);
    assert_non_null(tensor);
    for (int64_t i = 0; i < surd_tensor_count(tensor); i++)
        sd_convert(dtype, address(tensor, i), SURD_F64, &(double){first + step * (double)i});
    return tensor;
}

surd_tensor *vector(surd_dtype dtype, size_t count, const double *numbers) {
    surd_tensor *tensor = ramp(dtype, DIMS((int64_t)count), 0, 0);
    for (size_t i = 0; i < count; i++)
        sd_convert(dtype, address(tensor, (int64_t)i), SURD_F64, &numbers[i]);
    return tensor;
}

surd_tensor *give(surd_run *run, const char *name, surd_tensor *tensor) {
    assert_ok(surd_bind(run, name, tensor));
    surd_tensor_free(tensor);
    return tensor;
}

double element(const surd_tensor *tensor, int64_t index) {
    assert_in_range(index, 0, surd_tensor_count(tensor) - 1);
    return sd_to_double(surd_tensor_dtype(tensor), address(tensor, index));
}

void expect_near(const surd_tensor *tensor, double tolerance, size_t count, const double *numbers) {
    assert_int_equal(surd_tensor_count(tensor), count);
    for (size_t i = 0; i < count; i++) {
        double got = element(tensor, (int64_t)i), want = numbers[i];
        bool is_near = isfinite(want) && fabs(got - want) <= tolerance * fabs(want);
        if (got != want && !is_near && !(isnan(got) && isnan(want)))
            fail_msg("element %zu is %.17g, not %.17g", i, got, want);
    }
}

void expect_error(surd_status status, surd_status expected, const char *part) {
    assert_int_not_equal(status, SURD_OK);
    expect_text(surd_last_error(), part);
    assert_int_equal(status, expected);
    assert_int_equal(surd_last_status(), expected);
}

void expect_refusal(surd_graph *graph, surd_status expected, const char *part) {
    assert_null(surd_compile(graph, NULL));
    expect_error(surd_last_status(), expected, part);
    surd_graph_free(graph);
}
