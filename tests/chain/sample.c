#include "chain/sample.h"

#include "api/harness.h"
#include "base/dtype.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The same numbers each time, in [-1, 1) or, as integers, in [-4, 4). */
static surd_tensor *filled(surd_dtype dtype, const operand *o, int seed) {
    surd_tensor *tensor = surd_tensor_new(NULL, dtype, (int)o->shape.rank, o->shape.dims);
    assert_non_null(tensor);
    char *at = surd_tensor_data(tensor);
    uint64_t state = (uint64_t)seed + 1;
    for (int64_t i = surd_tensor_count(tensor); i > 0; i--, at += surd_dtype_size(dtype)) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        double number = (double)(state >> 11) * 0x1p-52 - 1;
        sd_convert(dtype, at, SURD_F64, &(double){sd_is_float(dtype) ? number : floor(4 * number)});
    }
    return tensor;
}

static void release(void *tensor) { surd_tensor_free(tensor); }

static surd_tensor *column_major(surd_tensor *dense, const sd_shape *shape) {
    int64_t strides[SURD_MAX_RANK];
    for (int64_t i = 0, stride = 1; i < shape->rank; stride *= shape->dims[i++])
        strides[i] = stride;
    surd_tensor *view = surd_tensor_wrap(NULL, surd_tensor_data(dense), surd_tensor_dtype(dense),
                                         (int)shape->rank, shape->dims, strides);
    assert_ok(surd_tensor_on_free(view, release, dense));
    return view;
}

static surd_graph *graph_of(const sample *s, surd_tensor **tensors) {
    surd_graph *g = surd_graph_new();
    surd_scope *scope = surd_scope_new(g);
    for (int i = 0; s->operands[i].name[0]; i++) {
        const operand *o = &s->operands[i];
        tensors[i] = filled(s->dtype, o, i);
        if (o->role == COLUMN_MAJOR) tensors[i] = column_major(tensors[i], &o->shape);
        (o->role == STATE ? surd_state_sized : surd_input_sized)(g, o->name, s->dtype,
                                                                 (int)o->shape.rank, o->shape.dims);
    }
    assert_ok(surd_scope_parse(scope, s->source, NULL));
    const char *name;
    for (size_t i = 0; (name = surd_scope_returned(scope, i)); i++) {
        surd_value *value = surd_scope_value(scope, name);
        if (strncmp(name, "new_", 4) == 0)
            assert_ok(surd_update(surd_graph_find(g, name + 4), value));
        else
            assert_ok(surd_output(name, value));
    }
    surd_scope_free(scope);
    return g;
}

surd_run *start_sample(const sample *s, surd_options options, surd_tensor **tensors) {
    surd_run *run = start_with(graph_of(s, tensors), options);
    for (int i = 0; s->operands[i].name[0]; i++) give(run, s->operands[i].name, tensors[i]);
    assert_ok(surd_prepare(run));
    return run;
}

typedef struct {
    surd_run *run;
    const surd_tensor *results[2 * MOST_OPERANDS];
    int count;
} outcome;

/* Runs twice, so that the second run meets what the first left in its memory. */
static outcome outcome_of(const sample *s, surd_options options) {
    surd_tensor *tensors[MOST_OPERANDS];
    outcome o = {.run = start_sample(s, options, tensors)};
    for (int i = 0; i < 2; i++) assert_ok(surd_execute(o.run, NULL));
    for (int i = 0; s->operands[i].name[0]; i++)
        if (s->operands[i].role == STATE) o.results[o.count++] = tensors[i];
    const char *returned = s->source;
    for (const char *at = returned; (at = strstr(at, "return ")); at++) returned = at;
    for (const char *at = returned; (at = strchr(at, ' ')); at++) {
        char name[32];
        assert_int_equal(sscanf(at, " %31[a-z0-9_]", name), 1);
        if (strncmp(name, "new_", 4) != 0) o.results[o.count++] = surd_result(o.run, name);
    }
    return o;
}

static bool is_near(const surd_tensor *got, const surd_tensor *wanted) {
    surd_dtype dtype = surd_tensor_dtype(wanted);
    double largest = 1, error = 0;
    for (int64_t i = 0; i < surd_tensor_count(wanted); i++) {
        double difference = fabs(element(got, i) - element(wanted, i));
        if (isnan(difference)) return false;
        largest = fmax(largest, fabs(element(wanted, i)));
        error = fmax(error, difference);
    }
    return error <= largest * (dtype == SURD_F64 ? 1e-10 : dtype == SURD_F32 ? 2e-5 : 0);
}

static bool has_same_bits(const surd_tensor *a, const surd_tensor *b) {
    size_t bytes = (size_t)surd_tensor_count(a) * surd_dtype_size(surd_tensor_dtype(a));
    return memcmp(surd_tensor_data(a), surd_tensor_data(b), bytes) == 0;
}

static void compare(const sample *s, const outcome *first, surd_options options) {
    outcome other = outcome_of(s, options);
    assert_true(other.count > 0);
    for (int i = 0; i < other.count; i++)
        if (!(options.no_fusion ? is_near : has_same_bits)(first->results[i], other.results[i]))
            fail_msg("result %d differs with no_fusion=%d, threads=%d:\n%s\n%s", i,
                     options.no_fusion, options.threads, s->source,
                     surd_run_describe(first->run, SURD_FORMAT_TEXT));
    surd_run_free(other.run);
}

char *check_sample(const sample *s) {
    outcome first = outcome_of(s, (surd_options){.threads = 1});
    compare(s, &first, (surd_options){.threads = 1, .no_fusion = 1});
    compare(s, &first, (surd_options){.threads = 3});
    if (!is_quick()) compare(s, &first, (surd_options){.threads = 16});
    char *plan = surd_run_describe(first.run, SURD_FORMAT_TEXT);
    surd_run_free(first.run);
    return plan;
}
