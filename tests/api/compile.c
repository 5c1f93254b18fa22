/* What the compiler makes of a program: how many kernels, and how much memory. */
#include "api/harness.h"

#include <stdlib.h>
#include <string.h>

/* Prepares a text program on float32 inputs x and y of (512, 384), and w of (384,). */
static surd_run *prepare(const char *source) {
    surd_graph *g = surd_graph_new();
    surd_input(g, "x", SURD_F32, "(512, 384)");
    surd_input(g, "y", SURD_F32, "(512, 384)");
    surd_input(g, "w", SURD_F32, "(384,)");
    assert_ok(surd_parse(g, source, NULL));
    surd_run *run = start(g);
    give(run, "x", surd_tensor_new(NULL, SURD_F32, DIMS(512, 384)));
    give(run, "y", surd_tensor_new(NULL, SURD_F32, DIMS(512, 384)));
    give(run, "w", surd_tensor_new(NULL, SURD_F32, DIMS(384)));
    assert_ok(surd_prepare(run));
    return run;
}

static int count_in_plan(const surd_run *run, const char *part) {
    char *text = surd_run_describe(run, SURD_FORMAT_TEXT);
    int count = 0;
    for (const char *at = text; (at = strstr(at, part)); at++) count++;
    surd_string_free(text);
    return count;
}

static void programs_fuse_into_few_kernels(void **state) {
    (void)state;
    static const struct {
        const char *source;
        size_t kernels;
    } cases[] = {
        {"z = x / w; dx, dw = grad(z, [x, w], y); return z, dx, dw", 1},
        {"z = x * rsqrt(mean(x * x, axis=-1, keepdims=True) + 1e-6) * w\n"
         "dx, dw = grad(z, [x, w], y); return z, dx, dw",
         1},
        {"z = (x - mean(x, 1, True)) / sqrt(var(x, 1, True)); d = grad(z, x, y); return z, d", 1},
        {"p = softmax(x); d = grad(p, x, y); return p, d", 1},
        {"a = exp(x); b = exp(y); c = a + b; return a, b, c", 1},
        {"a = sum(x, axis=0); b = max(x, axis=1); c = sum(x); return a, b, c", 1},
        {"sum(square(exp(w)[:, None] - exp(w)[None, :]))", 1},
        {"astype(astype(x, 'float16') * 2 + 1, 'float32').T[::2]", 1},
        {"(x * y + w).T", 1},
        {"softmax(x).T", 1},
        {"z = reshape(exp(x) * w, (512, 12, 32)); d = z - mean(z, -1, True); return d", 1},
        {"(x @ y[:384]).T", 1},
        {"x / sum(x)", 2},
        {"sqrt(sum(exp(x), axis=0))", 2},
        {"grad(reshape(x, (8, 64, 384)) @ y.T, y, reshape(x[:, :1] * x[:, 0], (8, 64, 512)))", 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_run *run = prepare(cases[i].source);
        if (surd_run_kernels(run) != cases[i].kernels)
            fail_msg("%s took %zu kernels", cases[i].source, surd_run_kernels(run));
        surd_run_free(run);
    }
}

static void work_is_done_once_and_at_its_own_shape(void **state) {
    (void)state;
    static const struct {
        const char *source, *part;
        int count;
    } cases[] = {
        {"exp(x + y) * exp(y + x)", "exp(", 1},
        {"unused = tanh(x); z = x + 1; return z", "tanh", 0},
        {"x * sum(tanh(array([1.0, 2.0], 'float32')))", "tanh", 0},
        {"z = w ** x; a, b = grad(z, [w, x]); return z, a, b", "float32[j] = log_parts", 1},
        {"z = w ** x; a, b = grad(z, [w, x]); return z, a, b", "log_parts", 1},
        {"2.0 ** x", "log_parts", 0},
        {"z = x ** 2; d = grad(z, x); return z, d", "pow", 0},
        {"exp(broadcast_to(w, (512, 384))) + x", "float32[j] = exp", 1},
        {"a = softmax(x); b = log_softmax(x); c = logsumexp(x, 1); return a, b, c", "exp(", 1},
        {"b = reshape(x, (4, 128, 384)); a = y[:64, :128]; grad(a @ b, a, b[:, :64])", "copy", 0},
        {"b = y[:128]; grad(matmul(reshape(x, (4, 128, 384)), b, trans_a=True), b)", "copy", 0},
        {"d = x - y; z = d / sum(d * d); return z", "sub(", 2},
        {"h = tanh(x); a = h + h; b = 1 - h * h; z = (a + b) / sum(a * b); return z", "\n  temp#",
         4},
        {"z = exp(x); a = z.T * 2; b = z[::2] * 3; return a, b", "exp(", 1},
        {"z = x @ y.T; t = z.T * 2; return z, t", "dot ", 1},
        {"x / 3", "div(", 1},
        {"x / 4", "div(", 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_run *run = prepare(cases[i].source);
        int count = count_in_plan(run, cases[i].part);
        if (count != cases[i].count)
            fail_msg("%s has %d of %s", cases[i].source, count, cases[i].part);
        surd_run_free(run);
    }
}

static void buffers_are_reused(void **state) {
    (void)state;
    surd_run *run = prepare("h = x\nfor i in range(20):\n  h = tanh(h @ y[:384])\nreturn h");
    assert_int_equal(surd_run_kernels(run), 40);
    assert_int_equal(count_in_plan(run, "memory: 1572864 bytes"), 1); /* two of x's size */
    surd_run_free(run);
}

static void long_sums_do_not_keep_all_their_terms(void **state) {
    (void)state;
    static const char *const sources[] = {
        "t = 0\nfor i in range(400):\n  t = t + sum(x[i:] * x[i:])\nreturn grad(t, x)",
        "t = 0\nfor i in range(400):\n  t = t + (x * i) @ y[:384]\nreturn t",
    };
    for (size_t i = 0; i < COUNT(sources); i++) {
        surd_run *run = prepare(sources[i]);
        assert_in_range(surd_run_workspace_bytes(run) / (sizeof(float) * 512 * 384), 1, 40);
        surd_run_free(run);
    }
}

static void state_is_updated_in_place(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *w = surd_state(g, "w", SURD_F64, "(n,)"), *m = surd_state(g, "m", SURD_F64, "(n,)");
    surd_value *momentum = surd_add(surd_mul(m, surd_float(g, 0.5)), surd_grad(surd_square(w), w));
    surd_update(m, momentum);
    surd_update(w, surd_sub(w, surd_mul(momentum, surd_float(g, 0.25))));
    surd_run *run = start(g);
    surd_tensor *weights = give(run, "w", ramp(SURD_F64, DIMS(100000), 0, 8));
    give(run, "m", ramp(SURD_F64, DIMS(100000), 0, 8));
    assert_ok(surd_execute(run, NULL));
    assert_int_equal(surd_run_kernels(run), 1);
    assert_int_equal(count_in_plan(run, "temp"), 0);
    for (int i = 0; i < 100000; i++) assert_true(element(weights, i) == 3 * i);
    surd_run_free(run);
}

static void a_long_chain_needs_no_recursion(void **state) {
    (void)state;
    int length = is_quick() ? 20000 : 200000;
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(2,)"), *y = x;
    for (int i = 0; i < length; i++) y = surd_add(surd_abs(y), x);
    surd_output("y", y);
    surd_output("dx", surd_grad(y, x));
    surd_run *run = start(g);
    give(run, "x", vector(SURD_F64, NUMBERS(1, 3)));
    assert_ok(surd_execute(run, NULL));
    expect(surd_result(run, "y"), length + 1, 3 * (length + 1));
    expect(surd_result(run, "dx"), length + 1, length + 1);
    surd_run_free(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_fuse_into_few_kernels),
        cmocka_unit_test(work_is_done_once_and_at_its_own_shape),
        cmocka_unit_test(buffers_are_reused),
        cmocka_unit_test(long_sums_do_not_keep_all_their_terms),
        cmocka_unit_test(state_is_updated_in_place),
        cmocka_unit_test(a_long_chain_needs_no_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
