/* Follows one element that is not finite back to the operator that made it. An infinity that is
 * meant, such as that in exp(-1 / 0), leaves its result finite, and so is never met. */
#include "solve/problem.h"

#include "base/string.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_SHOWN = 4 };

/* An element of a value. */
typedef struct {
    surd_value *value;
    int64_t index, count;
    double number;
} element;

static int64_t first_not_finite(const double *numbers, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(numbers[i])) return i;
    return -1;
}

/* The element of `value` that `user` is computed from. Where that is not plain, or there is no
 * user, it is the first that is not finite; its index is -1 if there is none. */
static surd_status look(sd_problem *problem, surd_value *value, const element *user,
                        element *found) {
    double *numbers;
    *found = (element){.value = value};
    surd_status status = sd_problem_evaluate(problem, value, &numbers, &found->count);
    if (status == SURD_OK) {
        bool is_aligned =
            user && found->count == user->count &&
            (surd_internal_inspect(user->value).is_elementwise || !isfinite(numbers[user->index]));
        found->index = is_aligned          ? user->index
                       : found->count == 1 ? 0
                                           : first_not_finite(numbers, found->count);
        found->number = found->index < 0 ? 0 : numbers[found->index];
    }
    sd_free(numbers);
    return status;
}

static void append_number(sd_string *text, double number) {
    if (isnan(number))
        sd_string_printf(text, "NaN");
    else
        sd_string_printf(text, "%g", number);
}

/* As in "pow(-2, 0.5) is NaN". */
static void describe(sd_string *text, const element *origin, const element *operands) {
    sd_value_info info = surd_internal_inspect(origin->value);
    bool shows_operands =
        info.is_elementwise && !info.is_gradient && strcmp(info.op, info.called) == 0;
    if (info.name)
        sd_string_printf(text, "'%.200s'", info.name);
    else if (info.is_constant)
        sd_string_printf(text, "a constant");
    else
        sd_string_printf(text, "%s%s", info.is_gradient ? "the derivative of " : "", info.called);
    for (int i = 0; i < info.operand_count && i < MOST_SHOWN; i++)
        shows_operands &= operands[i].index >= 0;
    for (int i = 0; shows_operands && i < info.operand_count && i < MOST_SHOWN; i++) {
        sd_string_printf(text, i ? ", " : "(");
        append_number(text, operands[i].number);
    }
    if (shows_operands) sd_string_printf(text, ")");
    if (info.line > 1) sd_string_printf(text, ", on line %d,", info.line);
    sd_string_printf(text, " is ");
    append_number(text, origin->number);
}

/* Moves to the operand that is to blame, preferring NaN to infinity. False if there is none. */
static surd_status step_back(sd_problem *problem, element *at, element *operands, bool *has_moved) {
    sd_value_info info = surd_internal_inspect(at->value);
    element worst = {0};
    int first = 0, end = strcmp(info.op, "gradient") == 0 ? 1 : info.operand_count;
    if (strcmp(info.op, "where") == 0) {
        SD_TRY(look(problem, info.operands[0], at, &operands[0]));
        if (operands[0].index >= 0) end = 1 + (first = operands[0].number != 0 ? 1 : 2);
    }
    for (int i = first; i < end; i++) {
        element operand;
        SD_TRY(look(problem, info.operands[i], at, &operand));
        if (i < MOST_SHOWN) operands[i] = operand;
        if (!isfinite(operand.number) &&
            (!worst.value || (isnan(operand.number) && !isnan(worst.number))))
            worst = operand;
    }
    *has_moved = worst.value != NULL;
    if (worst.value) *at = worst;
    return SURD_OK;
}

surd_status sd_explain_not_finite(sd_problem *problem, surd_value *value, const char *subject,
                                  bool has_rows, sd_solution *solution, int64_t *index) {
    element at, operands[MOST_SHOWN] = {{0}};
    SD_TRY(look(problem, value, NULL, &at));
    *index = isfinite(at.number) ? -1 : at.index;
    if (*index < 0) return SURD_OK;
    int64_t rows = at.count;
    for (bool has_moved = true; has_moved;) {
        SD_TRY(step_back(problem, &at, operands, &has_moved));
        if (at.count == rows) *index = at.index; /* a sum spreads one row's trouble to all */
    }
    sd_string text = {0};
    sd_string_printf(&text, "%s is not finite at the start: ", subject);
    describe(&text, &at, operands);
    if (has_rows) sd_string_printf(&text, " in row %" PRId64, *index + 1);
    char *message = sd_string_finish(&text);
    if (!message) return SURD_E_MEMORY;
    sd_solution_stop(solution, SURD_STOP_NOT_FINITE, "%s", message);
    sd_free(message);
    return SURD_OK;
}
