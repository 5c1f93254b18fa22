/* The memory that generated code runs in. */
#include "jit/trial.h"

static const trial softmax = {"y = softmax(a * b); return y", SURD_F32, 2, {5, 100}, {0}, 10};

static void is_never_writable_and_executable_at_once(void **state) {
    (void)state;
    mappings = (struct mappings){0};
    expect_agreement(&softmax);
    assert_true(mappings.made_executable > 0);
    assert_int_equal(mappings.writable_and_executable, 0);
    assert_int_equal(mappings.open, 0);
}

static void the_interpreter_takes_over_when_it_is_refused(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        mappings = (struct mappings){.refuses_mapping = i == 0, .refuses_execution = i == 1};
        expect_agreement(&softmax);
        assert_int_equal(mappings.made_executable, 0);
        assert_int_equal(mappings.open, 0);
    }
}

static void a_plan_past_the_budget_is_interpreted_in_part(void **state) {
    (void)state;
    mappings = (struct mappings){0};
    expect_agreement(
        &(trial){"y = a\nfor i in range(2000): y = tanh(y) + b\nreturn y, c[:3] * d[:3]",
                 SURD_F32,
                 1,
                 {9},
                 {0},
                 0});
}

int main(void) {
    if (!has_jit()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_never_writable_and_executable_at_once),
        cmocka_unit_test(the_interpreter_takes_over_when_it_is_refused),
        cmocka_unit_test(a_plan_past_the_budget_is_interpreted_in_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
