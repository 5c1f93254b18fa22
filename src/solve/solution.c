/* What a solver hands back. */
#include "solve/problem.h"

#include <stdarg.h>
#include <stdio.h>

sd_solution *sd_solution_new(void) {
    sd_solution *solution = sd_calloc(1, sizeof *solution);
    if (solution) solution->shown.message = solution->message;
    return solution;
}

void surd_solution_free(surd_solution *solution) {
    if (solution) sd_arena_free(&((sd_solution *)solution)->arena);
    sd_free(solution);
}

void sd_solution_stop(sd_solution *solution, surd_stop stop, const char *format, ...) {
    solution->shown.stop = stop;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(solution->message, sizeof solution->message, format, arguments);
    va_end(arguments);
}

surd_status sd_solution_deliver(sd_solution *solution, sd_problem *problem, double *x) {
    solution->shown.evaluations = problem->evaluations;
    SD_TRY(sd_problem_move(problem, x));
    for (size_t i = 0; i < problem->unknowns.count; i++) {
        const sd_unknown *u = &problem->unknowns.items[i];
        SD_TRY(surd_store_set(problem->store, u->name, u->tensor));
    }
    surd_stop stop = solution->shown.stop;
    if (stop == SURD_STOP_CONVERGED) return SURD_OK;
    return sd_fail(stop == SURD_STOP_NOT_FINITE ? SURD_E_NOT_FINITE : SURD_E_NO_SOLUTION, "%s: %s",
                   problem->call, solution->message);
}

surd_status sd_solution_finish(sd_solution *solution, surd_status status, surd_solution **given) {
    bool has_ended =
        status == SURD_OK || status == SURD_E_NOT_FINITE || status == SURD_E_NO_SOLUTION;
    if (solution && !(given && has_ended && solution->message[0])) {
        surd_solution_free(&solution->shown);
        solution = NULL;
    }
    if (given) *given = solution ? &solution->shown : NULL;
    return status;
}
