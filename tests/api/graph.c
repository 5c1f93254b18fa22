/* Building graphs: errors, symbolic shapes, the operator table and listings. */
#include "api/harness.h"
#include "internal.h"

#include <stdio.h>
#include <string.h>

static surd_value *input(surd_graph *g, const char *name, const char *shape) {
    return surd_input(g, name, SURD_F32, shape);
}

static void a_failure_propagates_and_the_first_error_stays(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *a = input(g, "a", "(2, 3)"), *bad = surd_div(a, input(g, "b", "(4,)"));
    assert_null(bad);
    assert_null(surd_grad(surd_sum_all(surd_matmul(surd_sqrt(bad), a, false, true)), a));
    assert_null(surd_sum(a, 7, false));
    assert_null(surd_reshape(a, "(5,)"));
    assert_int_equal(surd_output("y", bad), SURD_E_SHAPE);
    assert_string_equal(surd_graph_error(g), "div: the shapes (2, 3) and (4,) do not broadcast");
    expect_refusal(g, SURD_E_SHAPE, "div: the shapes (2, 3) and (4,)");
}

static void null_handles_are_errors(void **state) {
    (void)state;
    assert_null(surd_input(NULL, "x", SURD_F32, "()"));
    assert_null(surd_compile(NULL, NULL));
    assert_null(surd_run_new(NULL));
    assert_int_not_equal(surd_execute(NULL, NULL), SURD_OK);
    assert_int_not_equal(surd_update(NULL, NULL), SURD_OK);
    assert_null(surd_result(NULL, "y"));
    surd_graph *g = surd_graph_new();
    assert_null(surd_add(input(g, "x", "()"), NULL));
    expect_refusal(g, SURD_E_ARGUMENT, "add: operand 2 is NULL");
}

static void graphs_do_not_mix(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new(), *h = surd_graph_new();
    assert_null(surd_add(input(g, "x", "()"), input(h, "x", "()")));
    expect_refusal(g, SURD_E_ARGUMENT, "different graphs");
    expect_refusal(h, SURD_E_ARGUMENT, "different graphs");
}

static void bad_shapes_name_their_fault(void **state) {
    (void)state;
    static const struct {
        const char *shape, *part;
    } cases[] = {
        {"(2, 3", "character 6"},
        {"(2 3)", "character 4"},
        {"(2,,)", "a number or a name"},
        {"(2) x", "the end"},
        {"(-2,)", "negative"},
        {"(n // 0,)", "divisor"},
        {"(1,1,1,1,1,1,1,1,1)", "more than 8"},
        {"(99999999999, 99999999999)", "too large"},
        {"(99999999999999999999999999,)", "too large"},
        {"((((((((((((((((((((((((((((((((((((((((1", "nesting"},
        {NULL, "NULL"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        assert_null(input(g, "x", cases[i].shape));
        expect_text(surd_graph_error(g), cases[i].part);
        surd_graph_free(g);
    }
}

static void bad_indices_and_axes_name_their_fault(void **state) {
    (void)state;
    static const struct {
        const char *index, *part;
    } cases[] = {
        {"2", "index 2 is out of range for axis 0 of the shape (2, 3)"},
        {":, -4", "index -4 is out of range for axis 1"},
        {"0, 0, 0", "3 indices are too many"},
        {"::0", "step"},
        {"..., ...", "one ellipsis"},
        {"m", "'m'"},
        {"None, None, None, None, None, None, None", "more than 8 axes"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        assert_null(surd_slice(input(g, "x", "(2, 3)"), cases[i].index));
        expect_text(surd_graph_error(g), cases[i].part);
        surd_graph_free(g);
    }
    surd_graph *g = surd_graph_new();
    surd_sum_axes(input(g, "x", "(2, 3)"), 2, (int[]){1, -1}, false);
    expect_refusal(g, SURD_E_SHAPE, "sum: axis 1 of the shape (2, 3) is named twice");
    g = surd_graph_new();
    surd_reshape(input(g, "x", "(2, 3)"), "(-1, 4)");
    expect_refusal(g, SURD_E_SHAPE, "reshape: cannot make the shape (2, 3) into (-1, 4)");
    g = surd_graph_new();
    surd_reshape(input(g, "x", "(n, 3)"), "(-1, n, -1)");
    expect_refusal(g, SURD_E_SHAPE, "reshape: cannot make the shape (n, 3) into (-1, n, -1)");
}

static void names_and_updates_are_checked(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    input(g, "x", "()");
    input(g, "x", "()");
    expect_refusal(g, SURD_E_NAME, "'x' is taken");
    g = surd_graph_new();
    surd_value *x = input(g, "x", "()");
    surd_update(x, x);
    expect_refusal(g, SURD_E_ARGUMENT, "surd_state");
    g = surd_graph_new();
    surd_update(surd_state(g, "w", SURD_F32, "(2,)"), input(g, "x", "(3,)"));
    expect_refusal(g, SURD_E_SHAPE, "'w' is float32 (2,), but its new value is float32 (3,)");
    expect_refusal(surd_graph_new(), SURD_E_ARGUMENT, "no outputs");
}

static void symbolic_shapes_are_worked_out(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = input(g, "x", "(n, 6)"), *y = input(g, "y", "(m + m, 1 + n - 1)");
    assert_string_equal(surd_value_shape(y), "(2 * m, n)");
    assert_string_equal(surd_value_shape(surd_reshape(x, "(-1, 2)")), "(3 * n, 2)");
    assert_int_equal(surd_value_dim(surd_reshape(x, "(n, 2, -1)"), -1), 3);
    assert_int_equal(surd_value_dim(x, 0), -1);
    assert_string_equal(surd_value_shape(surd_matmul(y, x, false, false)), "(2 * m, 6)");
    assert_string_equal(surd_value_shape(surd_slice(x, "None, :, 1::2")), "(1, n, 3)");
    assert_string_equal(surd_value_shape(surd_slice(x, "::-1, -1")), "(n,)");
    assert_string_equal(surd_value_shape(surd_slice_axis(x, 0, 0, INT64_MAX, 1)), "(n, 6)");
    assert_string_equal(surd_value_shape(surd_add(x, input(g, "z", "(5, 1)"))), "(5, 6)");
    assert_null(surd_graph_error(g));
    surd_graph_free(g);
}

static void promotion_follows_numpy(void **state) {
    (void)state;
    static const surd_dtype cases[][3] = {
        {SURD_BOOL, SURD_I8, SURD_I8},   {SURD_U8, SURD_I8, SURD_I16},
        {SURD_U32, SURD_I16, SURD_I64},  {SURD_U16, SURD_I32, SURD_I32},
        {SURD_U64, SURD_I8, SURD_F64},   {SURD_U8, SURD_F16, SURD_F16},
        {SURD_I16, SURD_F16, SURD_F32},  {SURD_I32, SURD_F32, SURD_F64},
        {SURD_F16, SURD_BF16, SURD_F32}, {SURD_I64, SURD_F64, SURD_F64},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        surd_value *a = surd_input(g, "a", cases[i][0], "()");
        surd_value *b = surd_input(g, "b", cases[i][1], "()");
        assert_int_equal(surd_value_dtype(surd_add(a, b)), cases[i][2]);
        assert_int_equal(surd_value_dtype(surd_add(b, a)), cases[i][2]);
        surd_graph_free(g);
    }
    surd_graph *g = surd_graph_new();
    surd_value *half = surd_input(g, "h", SURD_F16, "(n,)"), *root = surd_sqrt(surd_size(half, 0));
    assert_int_equal(surd_value_dtype(surd_div(half, root)), SURD_F16);
    surd_add(surd_input(g, "k", SURD_U64, "()"), surd_int(g, -1));
    expect_refusal(g, SURD_E_TYPE, "the integer -1 does not fit uint64");
}

static void errors_name_the_operator_that_was_written(void **state) {
    (void)state;
    static const struct {
        const char *source, *part;
    } cases[] = {
        {"(x > 0) + (x[:2] > 0)", "add: the shapes (3,) and (2,) do not broadcast"},
        {"k + 300", "add: the integer 300 does not fit int8; the shapes are () and ()"},
        {"where(x > 0, k, -300)", "where: the integer -300 does not fit int8"},
        {"x[:k + k]", "the int8 result of add cannot decide"},
        {"x[:astype(astype(k, 'int64'), 'int8')]", "the int8 result of astype cannot decide"},
        {"x[:astype(k, 'int64') % 0]", "result of mod cannot decide"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        input(g, "x", "(3,)");
        surd_input(g, "k", SURD_I8, "()");
        assert_int_not_equal(surd_parse(g, cases[i].source, NULL), SURD_OK);
        expect_text(surd_graph_error(g), cases[i].part);
        surd_graph_free(g);
    }
}

static void apply_binds_arguments_as_python_does(void **state) {
    (void)state;
    static const struct {
        const char *op, *keyword, *part;
        surd_arg_kind kind;
    } cases[] = {
        {"sum", "dim", "has no argument 'dim'", SURD_ARG_INT},
        {"sum", "x", "was given 'x' twice", SURD_ARG_INT},
        {"sum", "axis", "'axis' must be a constant integer, not a float", SURD_ARG_FLOAT},
        {"matmul", "trans_a", "lacks the argument 'b'", SURD_ARG_BOOL},
        {"sqrt", NULL, "sqrt(x) was given 2 arguments", SURD_ARG_INT},
        {"add", NULL, "'b' must be a tensor or a number, not None", SURD_ARG_NONE},
        {"top_k", NULL, "gives 2 results", SURD_ARG_INT},
        {"summ", NULL, "no operator 'summ'", SURD_ARG_INT},
        {"sum", "keepdims", NULL, SURD_ARG_BOOL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        surd_graph *g = surd_graph_new();
        surd_arg args[] = {{.kind = SURD_ARG_VALUE, .as.value = input(g, "x", "(2, 3)")},
                           {.kind = cases[i].kind, .keyword = cases[i].keyword, .as.integer = 1}};
        surd_value *result;
        surd_status status = surd_apply(g, cases[i].op, 2, args, 1, &result);
        assert_int_equal(status != SURD_OK, cases[i].part != NULL);
        if (cases[i].part)
            expect_text(surd_graph_error(g), cases[i].part);
        else
            assert_string_equal(surd_value_shape(result), "(1, 1)");
        surd_graph_free(g);
    }
}

static void the_reference_page_matches_the_table(void **state) {
    (void)state;
    static char page[1 << 16];
    FILE *file = fopen(OPERATORS_PAGE, "r");
    assert_non_null(file);
    assert_true(fread(page, 1, sizeof page - 1, file) > 0);
    fclose(file);
    size_t index = 0;
    for (const surd_op_info *op; (op = surd_op_at(index)); index++) {
        char row[512];
        snprintf(row, sizeof row, "| `%s(%s)` | %s |", op->name, op->signature, op->summary);
        if (!strstr(page, row)) fail_msg("%s lacks the row\n%s", OPERATORS_PAGE, row);
        assert_ptr_equal(surd_op_find(op->name), op);
    }
    assert_true(index > 50);
}

static void listings_keep_names_as_text(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *x = input(g, "x\"]; evil [label=\"\\N&lt;", "(3,)");
    surd_label(surd_exp(x), "unused");
    surd_value *root = surd_sqrt(x);
    surd_output("y", surd_label(surd_mul(root, surd_float(g, 0.5)), "half"));
    char *text = surd_graph_describe(g, SURD_FORMAT_TEXT);
    expect_text(text, ": float32 (3,) = mul(%2, 0.5)\noutput y = half%");
    assert_null(strstr(text, "unused"));
    surd_string_free(text);

    char *drawings[2] = {surd_graph_describe(g, SURD_FORMAT_GRAPHVIZ)};
    surd_run *run = start(g);
    give(run, "x\"]; evil [label=\"\\N&lt;", ramp(SURD_F32, DIMS(3), 0, 1));
    assert_ok(surd_prepare(run));
    drawings[1] = surd_run_describe(run, SURD_FORMAT_GRAPHVIZ);
    for (int i = 0; i < 2; i++) {
        expect_text(drawings[i], "x\\\"]; evil [label=\\\"\\\\N&amp;lt;");
        assert_null(strstr(drawings[i], "x\""));
        surd_string_free(drawings[i]);
    }
    surd_run_free(run);
}

/* The text language sets a limit, since each nested grad can multiply the nodes. */
static void a_node_limit_stops_a_gradient_partway(void **state) {
    (void)state;
    for (int limit = 40; limit < 400; limit += 7) {
        surd_graph *g = surd_graph_new();
        surd_value *x = input(g, "x", "(3,)"), *y = surd_softmax(surd_tanh(surd_sqrt(x)), 0);
        surd_internal_limit_nodes(g, limit);
        assert_non_null(y);
        for (int order = 0; order < 12; order++) y = surd_grad(y, x);
        assert_null(y);
        assert_null(surd_compile(g, NULL));
        assert_int_equal(surd_last_status(), SURD_E_LIMIT);
        expect_text(surd_last_error(), "unrolls to more than");
        surd_graph_free(g);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_propagates_and_the_first_error_stays),
        cmocka_unit_test(null_handles_are_errors),
        cmocka_unit_test(graphs_do_not_mix),
        cmocka_unit_test(bad_shapes_name_their_fault),
        cmocka_unit_test(bad_indices_and_axes_name_their_fault),
        cmocka_unit_test(names_and_updates_are_checked),
        cmocka_unit_test(symbolic_shapes_are_worked_out),
        cmocka_unit_test(promotion_follows_numpy),
        cmocka_unit_test(errors_name_the_operator_that_was_written),
        cmocka_unit_test(apply_binds_arguments_as_python_does),
        cmocka_unit_test(the_reference_page_matches_the_table),
        cmocka_unit_test(listings_keep_names_as_text),
        cmocka_unit_test(a_node_limit_stops_a_gradient_partway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
