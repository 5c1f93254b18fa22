/* What parameters and state are called, and what is refused in declaring them. */
#include "text/support.h"

#include <stdio.h>
#include <string.h>

/* Frees the graph. A frozen parameter gets a star, and plain state a tilde. */
static const char *names_in(surd_graph *graph) {
    static const char *const marks[] = {
        [SURD_ROLE_STATE] = "~", [SURD_ROLE_PARAM] = "", [SURD_ROLE_FROZEN] = "*"};
    static char text[512];
    if (surd_graph_error(graph)) fail_msg("%s", surd_graph_error(graph));
    text[0] = '\0';
    const char *name;
    enum { GIVEN = 4 }; /* by graph_with_inputs */
    for (size_t i = GIVEN; (name = surd_graph_input(graph, i)) != NULL; i++) {
        surd_role role = surd_graph_role(graph, name);
        size_t used = strlen(text);
        if (role != SURD_ROLE_INPUT)
            (void)snprintf(text + used, sizeof text - used, "%s%s%s", used ? " " : "", name,
                           marks[role]);
    }
    surd_graph_free(graph);
    return text;
}

static void expect_names(const char *source, const char *names) {
    surd_graph *graph = graph_with_inputs();
    surd_scope *scope = surd_scope_new(graph);
    surd_scope_parse(scope, source,
                     &(surd_parse_options){.size = sizeof(surd_parse_options), .partial = 1});
    surd_scope_free(scope);
    assert_string_equal(names_in(graph), names);
}

static void state_is_named_after_its_variable(void **state) {
    (void)state;
    expect_names("w = param(2); t = state(()); f = param(2, trainable=False)", "w t~ f*");
    expect_names("a, (b, c), d = param(1), (param(1), state(1)), 2", "a b c~");
    expect_names("a, b = param(1), param(1) * 2; c = d = param(1)", "a b.0 c");
    expect_names("ws = [param(1), param(1)]; ws += [param(1)]", "ws.0 ws.1 ws.2");
    expect_names("h = relu(x @ param((3, 3)) + param(3)); h = h @ param((3, 1))", "h.0 h.1 h.2");
    expect_names("w = param(1); w = param(1); v = param(1, name='fc.weight')", "w w.1 fc.weight");
    expect_names("return x * param(3)", "param.0");
}

static void loops_and_calls_number_what_they_declare(void **state) {
    (void)state;
    expect_names(
        "for i in range(2):\n  w = param(1)\n  for j in range(2): u = state(1)\nv = param(1)",
        "w.0 u.0~ u.1~ w.1 u.2~ u.3~ v");
    expect_names("def dense(v):\n  w = param((3, 3))\n  return v @ w + param(3)\n"
                 "def block(v):\n  g = param(3)\n  return dense(dense(v * g))\n"
                 "for i in range(2): x = block(x)\ny = dense(x)",
                 "block.0.g block.0.dense.0.w block.0.dense.0.param.0 block.0.dense.1.w "
                 "block.0.dense.1.param.0 block.1.g block.1.dense.0.w block.1.dense.0.param.0 "
                 "block.1.dense.1.w block.1.dense.1.param.0 dense.0.w dense.0.param.0");
}

static void an_input_that_is_left_out_renames_nothing(void **state) {
    (void)state;
    expect_names("def f(v):\n  w = param(v.shape)\n  return v * w\n"
                 "a = f(absent); b = f(x); update(value('f.1.w'), a); loss = adam(sum(a))",
                 "f.1.w");
}

static void a_second_program_goes_on_counting(void **state) {
    (void)state;
    surd_graph *graph = graph_with_inputs();
    surd_scope *scope = surd_scope_new(graph);
    surd_scope_parse(scope, "def f(v):\n  w = param(3)\n  return v * w\nb = param(3); y = f(x)",
                     NULL);
    surd_scope_parse(scope, "b = param(3); z = f(y) + b", NULL);
    surd_scope_free(scope);
    assert_string_equal(names_in(graph), "b f.0.w b.1 f.1.w");
}

static void updates_are_statements(void **state) {
    (void)state;
    expect_names("def count(v):\n  n = state(3)\n  update(n, 1)\n  return v + n\n"
                 "for i in range(2):\n  t = state(3)\n  update(t, t + float32(count(x)))\nreturn x",
                 "t.0~ count.0.n~ t.1~ count.1.n~");
    expect_error("t = state(3); update(t, t) + 1; x", SURD_E_SYNTAX, "never used");
    expect_error("t = state(3); update(t, x); x", SURD_E_TYPE, "'t' is float32 (3,), but its new");
    expect_error("update(x, x)", SURD_E_ARGUMENT, "'x' is an input");
}

static void bad_declarations_are_refused(void **state) {
    (void)state;
    expect_error("w = param(s.shape)", SURD_E_TYPE, "known when the program is read");
    expect_error("w = param((2, -1))", SURD_E_ARGUMENT, "negative");
    expect_error("w = param(init='he')", SURD_E_ARGUMENT, "give a shape");
    expect_error("w = param(2, init='kaiming')", SURD_E_ARGUMENT, "no initialiser 'kaiming'");
    expect_error("w = param(2, init=[1, 2, 3])", SURD_E_SHAPE, "(3,)");
    expect_error("w = param(2, dtype=int32)", SURD_E_TYPE, "only floats can be trained");
    expect_error("x = param(3)", SURD_E_NAME, "there is an input called 'x' too");
    expect_error("for i in range(2): w = param(1, name='w')", SURD_E_NAME, "'w' is taken");
    expect_error("t = state(1, trainable=True)", SURD_E_ARGUMENT, "no argument 'trainable'");
    expect_error("t = step(1)", SURD_E_ARGUMENT, "takes no arguments");
    expect_error("x * trainig", SURD_E_NAME, "did you mean 'training'?");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_is_named_after_its_variable),
        cmocka_unit_test(loops_and_calls_number_what_they_declare),
        cmocka_unit_test(an_input_that_is_left_out_renames_nothing),
        cmocka_unit_test(a_second_program_goes_on_counting),
        cmocka_unit_test(updates_are_statements),
        cmocka_unit_test(bad_declarations_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
