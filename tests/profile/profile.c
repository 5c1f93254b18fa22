/* A profile's counts are exact. Of its times, only what holds on any machine is checked. */
#include "api/harness.h"
#include "plan/cost.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    sd_shape shape;
} operand;

static surd_run *run_of(const char *text, surd_dtype dtype, operand a, operand b) {
    const operand operands[] = {a, b};
    surd_graph *g = surd_graph_new();
    for (size_t i = 0; i < COUNT(operands); i++)
        surd_input_sized(g, operands[i].name, dtype, (int)operands[i].shape.rank,
                         operands[i].shape.dims);
    assert_ok(surd_parse(g, text, NULL));
    surd_run *run = start(g);
    for (size_t i = 0; i < COUNT(operands); i++)
        give(run, operands[i].name,
             ramp(dtype, (int)operands[i].shape.rank, operands[i].shape.dims, 1, 1));
    return run;
}

static surd_profile *take(surd_run *run, int repeat, bool with_limits) {
    surd_profile_options options = {sizeof options, repeat, !with_limits};
    surd_profile *profile = surd_run_profile(run, &options);
    if (!profile) fail_msg("%s", surd_last_error());
    return profile;
}

static void expect_work(surd_run *run, double flops, double bytes, const char *summary) {
    surd_profile *profile = take(run, 1, false);
    assert_string_equal(surd_profile_at(profile, 0)->engine, surd_run_engine(run, 0));
    assert_null(surd_run_engine(run, 1));
    surd_run_free(run);
    const surd_profile_row *row = surd_profile_at(profile, 0);
    assert_null(surd_profile_at(profile, 1));
    assert_string_equal(row->summary, summary);
    assert_int_equal(row->flops, flops);
    assert_int_equal(row->bytes, bytes);
    assert_true(row->limit_flops_per_second == 0 && row->limit_bytes_per_second == 0);
    surd_profile_free(profile);
}

static void work_is_counted_at_each_values_own_shape(void **state) {
    (void)state;
    operand x = {"x", {2, {20, 30}}}, v = {"v", {1, {30}}}, batch = {"v", {3, {7, 30, 5}}};
    expect_work(run_of("x * (v + 1)", SURD_F32, x, v), 600 + 30, 4 * (600 + 30 + 600),
                "loop (20, 30) add mul");
    expect_work(run_of("sum(x * x)", SURD_F64, x, v), 600 + 600, 8 * (600 + 1),
                "loop (600,) mul sum");
    expect_work(run_of("x + v", SURD_I16, x, v), 0, 2 * (600 + 30 + 600), "loop (20, 30) add");
    expect_work(run_of("v[1:] - v[:-1]", SURD_F32, x, v), 29, 4 * (30 + 29), "loop (29,) sub");
    expect_work(run_of("x @ v", SURD_F32, x, batch), 2 * 7 * 20 * 5 * 30,
                4 * (600 + 7 * 30 * 5 + 7 * 20 * 5), "dot float32 batch=7 m=20 n=5 k=30");
}

static void what_stays_among_joined_steps_is_no_traffic(void **state) {
    (void)state;
    sd_buffer bound = {.kind = SD_BUFFER_BOUND, .dtype = SURD_F64, .shape = {2, {4, 4}}};
    sd_buffer buffers[] = {bound, bound, bound};
    buffers[1].kind = SD_BUFFER_WORKSPACE;
    buffers[1].last_step = 1;
    sd_dot_strides dense = {.row = 4, .column = 1};
    sd_dot dot = {.dtype = SURD_F64, .m = 4, .n = 4, .k = 4, .a = dense, .b = dense};
    sd_access first[] = {{0}, {0}, {.buffer = 1, .writes = true}};
    sd_access second[] = {{.buffer = 1}, {0}, {.buffer = 2, .writes = true}};
    sd_step steps[] = {{.kind = SD_STEP_DOT, .dot = dot, .accesses = first, .access_count = 3},
                       {.kind = SD_STEP_DOT, .dot = dot, .accesses = second, .access_count = 3}};
    sd_plan plan = {.buffers = {buffers, 3, 3}, .steps = {steps, 2, 2}};
    sd_cost apart = {0}, joined = {0};
    assert_true(sd_cost_of(&plan, 1, 1, &apart) && sd_cost_of(&plan, 0, 2, &joined));
    assert_true(apart.flops == 128 && apart.bytes == 3 * 128);
    assert_true(joined.flops == 256 && joined.bytes == 2 * 128 && joined.wide_flops == 256);
}

static void rows_cover_the_kernels_and_have_limits(void **state) {
    (void)state;
    surd_run *run = run_of("h = softmax(x @ w); y = sum(h @ w, 0); return y", SURD_F32,
                           (operand){"x", {2, {50, 40}}}, (operand){"w", {2, {40, 40}}});
    surd_profile *profile = take(run, 3, true);
    char *table = surd_profile_table(profile);
    size_t next = 0;
    const surd_profile_row *row;
    for (size_t i = 0; (row = surd_profile_at(profile, i)) != NULL; i++) {
        assert_int_equal(row->first_kernel, next);
        for (; next < row->first_kernel + row->kernel_count; next++)
            assert_string_equal(row->engine, surd_run_engine(run, next));
        assert_true(row->seconds > 0);
        assert_true(isnormal(row->limit_flops_per_second) && isnormal(row->limit_bytes_per_second));
        expect_text(table, row->summary);
    }
    assert_int_equal(next, surd_run_kernels(run));
    assert_true(next >= 3);
    surd_string_free(table);
    surd_profile_free(profile);
    surd_run_free(run);
}

/* Each loop has an extent of its own, and so a row. */
static void each_type_of_flop_has_its_own_limit(void **state) {
    (void)state;
    surd_run *run = run_of("return x[:10] * y[:10], float64(x[:20]) * float64(y[:20]), "
                           "float64(x[:30] * y[:30] + 1) + 1, int32(x) + 1",
                           SURD_F32, (operand){"x", {1, {40}}}, (operand){"y", {1, {40}}});
    surd_profile *profile = take(run, 1, true);
    double limits[4] = {NAN, NAN, NAN, NAN};
    const surd_profile_row *row;
    for (size_t i = 0; (row = surd_profile_at(profile, i)) != NULL; i++)
        limits[row->summary[strlen("loop (")] - '1'] = row->limit_flops_per_second;
    double mixed = 3 / (2 / limits[0] + 1 / limits[1]);
    assert_true(fabs(limits[2] / mixed - 1) < 1e-12);
    assert_true(limits[3] == 0);
    surd_profile_free(profile);
    surd_run_free(run);
}

static void each_timed_execution_is_a_real_one(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *count = surd_state(g, "count", SURD_F64, "()");
    surd_update(count, surd_add(count, surd_float(g, 1)));
    surd_run *run = start(g);
    surd_tensor *tensor = give(run, "count", ramp(SURD_F64, 0, NULL, 0, 0));
    surd_profile_free(take(run, 7, false));
    expect(tensor, 7);
    surd_profile_free(surd_run_profile(run, NULL));
    expect(tensor, 17);
    surd_run_free(run);
}

static void a_run_without_kernels_has_no_rows(void **state) {
    (void)state;
    surd_run *run = run_of("x + y", SURD_F32, (operand){"x", {1, {0}}}, (operand){"y", {1, {0}}});
    surd_profile *profile = take(run, 2, true);
    assert_null(surd_profile_at(profile, 0));
    assert_null(surd_run_engine(run, 0));
    char *trace = surd_profile_trace(profile);
    expect_text(trace, "execution 1");
    surd_string_free(trace);
    surd_profile_free(profile);
    surd_run_free(run);
}

static void mistakes_are_errors(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_output("y", surd_sqrt(surd_input(g, "x", SURD_F32, "(3,)")));
    surd_run *run = start(g);
    assert_null(surd_run_engine(run, 0));
    assert_null(
        surd_run_profile(run, &(surd_profile_options){sizeof(surd_profile_options), -1, 0}));
    expect_error(surd_last_status(), SURD_E_ARGUMENT, "repeat is negative");
    assert_null(surd_run_profile(run, &(surd_profile_options){0}));
    expect_error(surd_last_status(), SURD_E_ARGUMENT, "options.size");
    assert_null(surd_profile_table(surd_run_profile(run, NULL)));
    expect_error(surd_last_status(), SURD_E_NAME, "'x'");
    assert_null(surd_profile_trace(surd_run_profile(NULL, NULL)));
    assert_null(surd_profile_at(NULL, 0));
    surd_run_free(run);
}

int main(void) {
    if (!surd_cpu_isa()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_is_counted_at_each_values_own_shape),
        cmocka_unit_test(what_stays_among_joined_steps_is_no_traffic),
        cmocka_unit_test(rows_cover_the_kernels_and_have_limits),
        cmocka_unit_test(each_type_of_flop_has_its_own_limit),
        cmocka_unit_test(each_timed_execution_is_a_real_one),
        cmocka_unit_test(a_run_without_kernels_has_no_rows),
        cmocka_unit_test(mistakes_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
