/* What programs mean. The expected values are Python's and NumPy's. */
#include "support.h"

#include <string.h>

static void operators_have_pythons_precedence(void **state) {
    (void)state;
    expect_outputs("1 + 2 * x ** 2", "result=[3 9 19]");
    expect_outputs("-x ** 2", "result=[-1 -4 -9]");
    expect_outputs("2 ** -1, 2 ** 3 ** 2", "result=[0.5 512]");
    expect_outputs("12 / x / 2 - 1 - 1", "result=[4 1 0]");
    expect_outputs("m @ x // 5 % 4", "result=[2 2]");
    expect_outputs("(x > 1) & (x < 3) | ~(x != 1)", "result=[1 1 0]");
    expect_outputs("x + 1 >= 3", "result=[0 1 1]");
    expect_outputs("x <= 1, x == +x", "result_0=[1 0 0] result_1=[1 1 1]");
}

static void plain_numbers_follow_python(void **state) {
    (void)state;
    expect_outputs("-7 // 2, -7 % 2, 7 % -2, 7 / 2, True + True", "result=[-4 1 -1 3.5 2]");
    expect_outputs("1 // 0.1, -7.5 // 2, -7.5 % 2, 6.0 % -3", "result=[9 -4 0.5 -0]");
    expect_outputs("1 / 0, -1.0 // 0, 1e400, 10.0 ** 400", "result=[inf -inf inf inf]");
    expect_outputs("(2 ** 64 - 1) % 1000, 0 ** 0, (-1) ** (10 ** 30 + 1)", "result=[615 1 -1]");
    expect_outputs("2 ** 70 + 1 > 2 ** 70, nan == nan, ~False, 6 & 3", "result=[1 0 1 2]");
    expect_outputs("1_000, 0xff, 0b101, 0o17, .5, 5., 1.25E+2, 125e-3",
                   "result=[1000 255 5 15 0.5 5 125 0.125]");
    expect_outputs("0.1 + 0.2 == 0.30000000000000004, 5e-324 > 0", "result=[1 1]");
    expect_outputs("int(-2.7), float(3) / 2, pi", "result=[-2 1.5 3.14159265358979]");
}

static void expect_type(const char *source, surd_dtype dtype, const char *shape) {
    surd_graph *graph = graph_with_inputs();
    surd_scope *scope = surd_scope_new(graph);
    assert_ok(surd_scope_parse(scope, source, NULL));
    surd_value *value = surd_scope_value(scope, "result");
    assert_non_null(value);
    assert_string_equal(surd_dtype_name(surd_value_dtype(value)), surd_dtype_name(dtype));
    assert_string_equal(surd_value_shape(value), shape);
    surd_scope_free(scope);
    surd_graph_free(graph);
}

static void literals_are_weak_and_arrays_are_not(void **state) {
    (void)state;
    expect_type("float16(x) * (1 / 3 + pi)", SURD_F16, "(3,)");
    expect_type("x.astype(float32) / x.shape[0]", SURD_F32, "(3,)");
    expect_type("x.astype('float32') * [1.0, 2, 3]", SURD_F64, "(3,)");
    expect_type("astype(x, int)", SURD_I64, "(3,)");
    expect_type("zeros((2, 1), dtype=k.dtype)", SURD_I64, "(2, 1)");
    expect_type("[[True], [False]]", SURD_BOOL, "(2, 1)");
    expect_type("[True, 2]", SURD_I64, "(2,)");
    expect_type("2 ** 63", SURD_U64, "()");
    expect_type("[2 ** 63, -1]", SURD_F64, "(2,)");
    expect_type("array([[], []])", SURD_F64, "(2, 0)");
    expect_type("array([-128, 127], int8)", SURD_I8, "(2,)");
    expect_type("array(10 ** 30, dtype='float32')", SURD_F32, "()");
    expect_type("s[:, None]", SURD_F64, "(n, 1)");
}

static void tensors_have_indices_attributes_and_methods(void **state) {
    (void)state;
    expect_outputs("m[1, ::-1]", "result=[6 5 4]");
    expect_outputs("m[..., -1]", "result=[3 6]");
    expect_outputs("m[:, newaxis, 1:].shape", "result=[2 1 2]");
    expect_outputs("x[:k]", "result=[1 2]");
    expect_outputs("m.T", "result=[1 4 2 5 3 6]");
    expect_outputs("m[None].mT.shape", "result=[1 3 2]");
    expect_outputs("m.ndim, m.size, len(m)", "result=[2 6 2]");
    expect_outputs("m.reshape(3, 2).sum(axis=0)", "result=[9 12]");
    expect_outputs("m.transpose(1, 0).reshape(-1)[1]", "result=4");
    expect_outputs("reshape(m, (k, -1))[1]", "result=[4 5 6]");
    expect_outputs("sum(s) / len(s) + s.shape[0] + s.size", "result=10.5");
    expect_outputs("np.power(np.subtract(x, 1), 2) + np.pi * 0", "result=[0 1 4]");
    expect_outputs("sqrt([4, 9])", "result=[2 3]");
}

static void tuples_behave_as_in_python(void **state) {
    (void)state;
    expect_outputs("t = (1, 2, 3, 4); t[::-2] + t[1:2] + t[-9:1] + (0,) * 2",
                   "result=[4 2 2 1 0 0]");
    expect_outputs("a, (b, c) = 1, [2, 3]; a, b = b, a; return a, b, c", "a=2 b=1 c=3");
    expect_outputs("a = b = x[0]; a += 1; a **= 3; return a, b", "a=8 b=1");
    expect_outputs("top, bottom = m; bottom - top", "result=[3 3 3]");
    expect_outputs("array(range(5, 0, -2))", "result=[5 3 1]");
}

static void gradients_take_one_value_or_several(void **state) {
    (void)state;
    expect_outputs("grad(x * x, x)", "result=[2 4 6]");
    expect_outputs("grad(grad(x ** 3, x), wrt=x, seed=x)", "result=[6 24 54]");
    expect_outputs("dm, dx = grad(m @ x, (m, x), 2)", "dm=[2 4 6 2 4 6] dx=[10 14 18]");
    expect_outputs("grad(sum(x), [x])[0]", "result=[1 1 1]");
    expect_outputs("dx, _ = pow_grad(x, 2.0, 1.0)", "dx=[2 4 6]");
}

static void functions_and_loops_unroll(void **state) {
    (void)state;
    expect_outputs("def scale(v, by=2, plus=0):\n"
                   "    \"\"\"A docstring\n"
                   "on two lines.\"\"\"\n"
                   "    x = v * by\n"
                   "    return x + plus\n"
                   "\n"
                   "def twice(f, v): return f(f(v), plus=1) + x\n"
                   "twice(scale, x)",
                   "result=[6 11 16]");
    expect_outputs("def inner(a): return a + v\n"
                   "def outer(v):\n"
                   "\ta = 100\n"
                   "\treturn inner(1) + a + v\n"
                   "v = 10; outer(1000)",
                   "result=1111");
    expect_outputs("y = 0\n"
                   "for i in range(3):\n"
                   "  for j in range(i):\n"
                   "# a comment does not end a block\n"
                   "    y += x[j]\n"
                   "  y *= 2\n"
                   "for i in range(0): pass\n"
                   "return y, i",
                   "y=10 i=2");
    expect_outputs("y = 0; for a, b in [(1, 2), (3, 4)]: y += a * b\nreturn y", "y=14");
}

static void outputs_get_names(void **state) {
    (void)state;
    expect_outputs("x = x + 1; return x", "x=[2 3 4]");
    expect_outputs("y = x; return (y, x, y)", "y=[1 2 3] x=[1 2 3]");
    expect_outputs("y = x[0]; y", "result=1");
    expect_outputs("y = x[0]", "y=1");
    expect_outputs("return x[0]", "result=1");
    expect_outputs("result_1 = x[0]; return result_1, x[1]", "result_1=1 result_1_=2");
    expect_outputs("t = x[0], (x[1], x[2]); return t", "t_0=1 t_1_0=2 t_1_1=3");
}

static void users_names_hide_built_in_ones(void **state) {
    (void)state;
    expect_outputs("pi = 3; max = 4; e = 5; lambda = 6; α = 7; pi + max + e + lambda + α",
                   "result=25");
    expect_outputs("sum = sum(x); sum(m) + sum", "result=27");
    expect_outputs("def relu(v): return -v\nrelu(x)", "result=[-1 -2 -3]");
}

static void layout_is_forgiving(void **state) {
    (void)state;
    expect_outputs("\xEF\xBB\xBFy = (x +  # \xFF\r\n\r\n  1)\r\nreturn y;\r\n", "y=[2 3 4]");
    expect_outputs("y = x + \\\n 1\rreturn y,", "y=[2 3 4]");
    expect_outputs("\n    y = x\n    for i in [1]:\n        y += i\n    return y\n  ", "y=[2 3 4]");
}

static void a_scope_continues_programs(void **state) {
    (void)state;
    surd_graph *graph = graph_with_inputs();
    surd_scope *scope = surd_scope_new(graph);
    assert_ok(
        surd_scope_parse(scope, "def f(v): return v + h\nx = x * 2; h = x[0]; y = h + 1", NULL));
    assert_string_equal(surd_scope_returned(scope, 0), "y");
    assert_null(surd_scope_returned(scope, 1));
    assert_ok(surd_scope_parse(scope, "a = x[0]; b = value('x')[0]; c = f(y) + ~training", NULL));
    for (char name[] = "a"; name[0] <= 'c'; name[0]++)
        assert_ok(surd_output(name, surd_scope_value(scope, name)));
    surd_scope_free(scope);
    assert_string_equal(outputs_of(graph), "a=1 b=2 c=6");
}

static void inputs_that_are_not_needed_may_be_left_out(void **state) {
    (void)state;
    const char *source = "y = 2 * x\n"
                         "loss = sum((y - t[:, 0].T).reshape(t.shape))\n"
                         "for i in range(len(t)): loss += i\n"
                         "dy, dx = grad(loss, [y, x])\n"
                         "g, dt = grad(y, [x, t])";
    surd_parse_options options = {.size = sizeof options, .partial = 1, .origin = "model"};
    for (int needed = 0; needed < 2; needed++) {
        surd_graph *graph = graph_with_inputs();
        surd_scope *scope = surd_scope_new(graph);
        assert_ok(surd_scope_parse(scope, source, &options));
        assert_ok(surd_output("g", surd_scope_value(scope, "g")));
        if (needed) {
            assert_null(surd_scope_value(scope, "dx"));
            expect_text(surd_graph_error(graph),
                        "model, line 2, column 17: 'dx' needs the unknown name 't'");
            surd_graph_free(graph);
        } else {
            assert_string_equal(outputs_of(graph), "g=[2 2 2]");
        }
        surd_scope_free(scope);
    }
}

static void assigned_values_are_labelled(void **state) {
    (void)state;
    surd_graph *graph = graph_with_inputs();
    assert_ok(surd_parse(graph, "hidden = exp(x); alias = hidden; -alias", NULL));
    char *listing = surd_graph_describe(graph, SURD_FORMAT_TEXT);
    expect_text(listing, "hidden");
    assert_null(strstr(listing, "alias"));
    surd_string_free(listing);
    surd_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_have_pythons_precedence),
        cmocka_unit_test(plain_numbers_follow_python),
        cmocka_unit_test(literals_are_weak_and_arrays_are_not),
        cmocka_unit_test(tensors_have_indices_attributes_and_methods),
        cmocka_unit_test(tuples_behave_as_in_python),
        cmocka_unit_test(gradients_take_one_value_or_several),
        cmocka_unit_test(functions_and_loops_unroll),
        cmocka_unit_test(outputs_get_names),
        cmocka_unit_test(users_names_hide_built_in_ones),
        cmocka_unit_test(layout_is_forgiving),
        cmocka_unit_test(a_scope_continues_programs),
        cmocka_unit_test(inputs_that_are_not_needed_may_be_left_out),
        cmocka_unit_test(assigned_values_are_labelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
