/* Bad programs, and programs at the limits. */
#include "support.h"

#include "base/string.h"

#include <stdlib.h>
#include <string.h>

static void syntax_errors_name_their_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "returns nothing"},
        {"# only a comment", "returns nothing"},
        {"x +", "column 4: expected an expression, found the end of the line"},
        {"x x", "column 3: expected an operator"},
        {"x)", "found ')'"},
        {"(x]", "expected ',' or ')', found ']'"},
        {"y = sqrt(x\nreturn y", "line 1, column 9: this '(' is never closed"},
        {"y = sqrt(x; return y", "line 1, column 9: this '(' is never closed"},
        {"[x,", "this '[' is never closed"},
        {"(x +", "found the end of the program"},
        {"x[]", "need an index"},
        {"x ^ 2", "x ** y"},
        {"2x", "needs its '*'"},
        {"1.2.3", "malformed number"},
        {"0x", "malformed number"},
        {"x $ 2", "unexpected '$'"},
        {"x \xE2\x88\x92 1", "U+2212"},
        {"x\xC2\xA0+ 1", "U+00A0"},
        {"x + \xE9", "not UTF-8"},
        {"astype(x, 'float32)", "never closed"},
        {"0 < x < 1", "cannot be chained"},
        {"x > 0 and x < 1", "no 'and'; use '&'"},
        {"not x", "no 'not'"},
        {"x if k else m", "no 'if'; use where"},
        {"if (k):\n  y = 1", "no 'if'"},
        {"import numpy as np", "no 'import'"},
        {"[i for i in x]", "no comprehensions"},
        {"x[0] = 1", "only names can be assigned"},
        {"x[0] += 1", "needs a name"},
        {"sum(axis=0, x)", "positional argument follows a keyword"},
        {"return x; y = 1", "nothing may follow 'return'"},
        {"y = x\n+ 1\nreturn y", "line 2, column 1: this value is never used"},
        {"y = x\n  + 1", "line 2, column 3: put an expression that spans lines"},
        {"for i in range(2):\ny = 1", "expected an indented block"},
        {"for i in range(2):\n    y = 1\n  z = 2", "line 3, column 3: this line's indentation"},
        {"for i in range(2):\n        y = 1\n\tz = 2", "tabs and spaces"},
        {"for i in range(2): return x", "'return' cannot be inside 'for'"},
        {"def f(a): y = a", "does not end with 'return'"},
        {"def f(a, a): return a", "two parameters"},
        {"def f(a=1, b): return a", "without a default"},
        {"def f():\n def g(): return 1\n return g", "'def' cannot be inside"},
    };
    for (size_t i = 0; i < SD_COUNT(cases); i++)
        expect_error(cases[i][0], SURD_E_SYNTAX, cases[i][1]);
}

static void unknown_names_get_advice(void **state) {
    (void)state;
    expect_error("x + w", SURD_E_NAME, "unknown name 'w'; assign it first, or make it an input");
    expect_error("X + 1", SURD_E_NAME, "did you mean 'x'?");
    expect_error("total = x; totl", SURD_E_NAME, "did you mean 'total'?");
    expect_error("sqtr(x)", SURD_E_NAME, "unknown function 'sqtr'; did you mean 'sqrt'?");
    expect_error("x.meen()", SURD_E_NAME, "did you mean 'mean'?");
    expect_error("x.length", SURD_E_NAME, "no attribute 'length'");
    expect_error("np.nothing", SURD_E_NAME, "'np.nothing'");
    expect_error("value('nothing')", SURD_E_NAME, "unknown name 'nothing'");
    expect_error("def f(a): return g()\ndef g(): return a\nf(1)", SURD_E_NAME, "unknown name 'a'");
    expect_error("x * var", SURD_E_TYPE, "'var' is a function, and no input of that name");
}

static void misuse_is_refused(void **state) {
    (void)state;
    expect_error("x(2)", SURD_E_TYPE, "'x' is a tensor");
    expect_error("x + 'a'", SURD_E_TYPE, "not a string");
    expect_error("[1, 2] / 2", SURD_E_TYPE, "not a list");
    expect_error("1.5 & 1", SURD_E_TYPE, "'&' does not take a float");
    expect_error("m[[0, x]]", SURD_E_TYPE, "not a list");
    expect_error("x.shape[k]", SURD_E_TYPE, "plain integer");
    expect_error("range(k)", SURD_E_TYPE, "'k' is a tensor");
    expect_error("grad(x, 1.0)", SURD_E_TYPE, "a tensor to differentiate by");
    expect_error("array([x])", SURD_E_TYPE, "only plain numbers");
    expect_error("array([1, 256], uint8)", SURD_E_TYPE, "256 does not fit in uint8");
    expect_error("array(-1, uint64)", SURD_E_TYPE, "-1 does not fit in uint64");
    expect_error("x * 2 ** 64", SURD_E_TYPE, "does not fit in 64 bits");
    expect_error("int(nan)", SURD_E_TYPE, "not a number");
    expect_error("a, b = 1", SURD_E_TYPE, "has no items");
    expect_error("return None", SURD_E_TYPE, "'result' is None");
    expect_error("[[1, 2], [3]]", SURD_E_SHAPE, "rows differ");
    expect_error("[1, [2]]", SURD_E_SHAPE, "rows differ");
    expect_error("[[[[[[[[[1]]]]]]]]]", SURD_E_SHAPE, "at most 8 axes");
    expect_error("x.shape[1]", SURD_E_SHAPE, "index 1 is out of range");
    expect_error("x.mT", SURD_E_SHAPE, "(3,) has fewer than two axes");
    expect_error("len(k)", SURD_E_SHAPE, "no length");
    expect_error("a, b = s", SURD_E_SHAPE, "(n,) has no fixed number of rows");
    expect_error("a, b = x", SURD_E_ARGUMENT, "length 3 into 2 names");
    expect_error("1 % 0", SURD_E_ARGUMENT, "division by zero");
    expect_error("range(1, 2, 0)", SURD_E_ARGUMENT, "step is 0");
    expect_error("x.shape[::0]", SURD_E_ARGUMENT, "step is 0");
    expect_error("grad(x)", SURD_E_ARGUMENT, "'wrt' is not given");
    expect_error("def f(a): return a\nf(1, 2)", SURD_E_ARGUMENT, "at most 1 argument,");
    expect_error("def f(a): return a\nf(1, a=2)", SURD_E_ARGUMENT, "given twice");
    expect_error("def f(a): return a\nf(b=2)", SURD_E_ARGUMENT, "f(a) has no argument 'b'");
}

/* `head`, then `piece` many times, then `tail`. For sd_free. */
static char *repeated(const char *head, const char *piece, size_t times, const char *tail) {
    sd_string text = {0};
    sd_string_printf(&text, "%s", head);
    for (size_t i = 0; i < times; i++) sd_string_append(&text, piece, strlen(piece));
    sd_string_printf(&text, "%s", tail);
    return sd_string_finish(&text);
}

static void errors_point_at_their_place(void **state) {
    (void)state;
    expect_error("α = x\r\n\ty = α + m.T", SURD_E_SHAPE, "line 2, column 8: ");
    expect_text(surd_last_error(), "(3, 2)");
    expect_text(surd_last_error(), "\n   y = α + m.T\n         ^");
    expect_error("def f(v):\n  return v @ m\n\nf(x)", SURD_E_SHAPE, "line 2, column 12: ");
    expect_text(surd_last_error(), "(in f, called from line 4)");

    char *start = repeated("", "x + ", 5000, "oops"), *source = repeated(start, " + x", 5000, "");
    expect_error(source, SURD_E_NAME, "column 20001: unknown name 'oops'");
    const char *line = strchr(surd_last_error(), '\n'), *caret_line = strrchr(line, '\n');
    assert_int_equal(strstr(line, "oops") - line, strchr(caret_line, '^') - caret_line);
    assert_in_range(caret_line - line, 80, 120);
    sd_free(start);
    sd_free(source);
}

static void an_error_found_later_names_its_line(void **state) {
    (void)state;
    surd_graph *graph = graph_with_inputs();
    assert_ok(surd_parse(graph, "a = s * 2\nb = reshape(a, (3, -1))\nreturn b", NULL));
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    surd_tensor *tensor = surd_tensor_new(NULL, SURD_F64, 1, (int64_t[]){4});
    assert_ok(surd_bind(run, "s", tensor));
    assert_int_equal(surd_prepare(run), SURD_E_SHAPE);
    expect_text(surd_last_error(), "line 2: ");
    surd_tensor_free(tensor);
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(graph);
}

static void limits_end_runaway_programs(void **state) {
    (void)state;
    static const char *const nested[] = {"(", "[", "-", "x ** ", "sqrt(", "x[", "for i in x: "};
    for (size_t i = 0; i < SD_COUNT(nested); i++) {
        char *source = repeated("", nested[i], 100000, "x");
        expect_error(source, SURD_E_LIMIT, "nested more than 200 deep");
        sd_free(source);
    }
    expect_error("def f(a): return g(a)\ndef g(a): return f(a)\nf(1)", SURD_E_LIMIT, "call itself");
    expect_error("for i in range(10 ** 30): pass", SURD_E_LIMIT, "items");
    expect_error("(1, 2) * 10 ** 30", SURD_E_LIMIT, "items");
    expect_error("t = 1\nfor i in range(30): t = t, t", SURD_E_LIMIT, "items");
    expect_error("t = 1\nfor i in range(40): t = [t]", SURD_E_LIMIT, "more than 32 deep");
    expect_error("9 ** 9 ** 9", SURD_E_LIMIT, "too large");
    expect_error("1000000000000000000000000000000000000000000", SURD_E_SYNTAX, "too large");
    if (is_quick()) return;
    expect_error("r = range(10 ** 5)\nfor i in r:\n for j in r: pass", SURD_E_LIMIT, "steps");
}

static void long_programs_need_no_stack(void **state) {
    (void)state;
    size_t length = is_quick() ? 20000 : 1000000;
    static const char *const forms[][3] = {
        {"y = x", " + x", ""}, {"y = x\n", "y = y + x\n", ""}, {"y = m", ".T", ""}};
    for (size_t i = 0; i < SD_COUNT(forms); i++) {
        char *source = repeated(forms[i][0], forms[i][1], length, forms[i][2]);
        surd_graph *graph = graph_with_inputs();
        assert_ok(surd_parse(graph, source, NULL));
        surd_graph_free(graph);
        sd_free(source);
    }
    char *source = repeated("0", " + 1", length, length == 20000 ? " - 20000" : " - 1000000");
    expect_outputs(source, "result=0");
    sd_free(source);
}

/* Every failure must be a reported one; the sanitizers watch for the rest. */
static void damaged_programs_fail_cleanly(void **state) {
    (void)state;
    static const char original[] = "def f(a, b=2.5e0):\n"
                                   "  return a[..., ::-1].T ** b, 'c'\n"
                                   "for i, j in [(1, 0x2), (3, 4)]:\n"
                                   "  y, _ = f(m, b=-i); y += j % 2\n"
                                   "return grad(y.sum(axis=0), [m]), ~(x < 2), x.shape + (1,)";
    static const char noise[] = "()[],:;.=*-~'\\#\n 0xe_\xC3";
    surd_graph *whole = graph_with_inputs();
    assert_ok(surd_parse(whole, original, NULL));
    surd_graph_free(whole);
    for (size_t at = 0; at + 1 < sizeof original; at++) {
        for (size_t i = 0; i < sizeof noise; i++) {
            char source[sizeof original];
            memcpy(source, original, sizeof source);
            source[at] = noise[i];
            surd_graph *graph = graph_with_inputs();
            surd_status status = surd_parse(graph, source, NULL);
            assert_int_not_equal(status, SURD_E_INTERNAL);
            assert_int_equal(status == SURD_OK, surd_graph_error(graph) == NULL);
            surd_graph_free(graph);
        }
    }
}

static void the_api_checks_its_arguments(void **state) {
    (void)state;
    assert_int_not_equal(surd_parse(NULL, "1", NULL), SURD_OK);
    assert_null(surd_scope_new(NULL));
    assert_null(surd_scope_value(NULL, "x"));
    assert_null(surd_scope_returned(NULL, 0));
    surd_scope_free(NULL);

    surd_graph *graph = surd_graph_new();
    assert_int_equal(surd_parse(graph, "1", &(surd_parse_options){0}), SURD_E_ARGUMENT);
    assert_int_not_equal(surd_parse(graph, "(", NULL), SURD_OK);
    expect_text(surd_graph_error(graph), "options.size");
    surd_graph_free(graph);

    graph = surd_graph_new();
    assert_int_equal(surd_parse(graph, NULL, NULL), SURD_E_ARGUMENT);
    surd_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(syntax_errors_name_their_cause),
        cmocka_unit_test(unknown_names_get_advice),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(errors_point_at_their_place),
        cmocka_unit_test(an_error_found_later_names_its_line),
        cmocka_unit_test(limits_end_runaway_programs),
        cmocka_unit_test(long_programs_need_no_stack),
        cmocka_unit_test(damaged_programs_fail_cleanly),
        cmocka_unit_test(the_api_checks_its_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
