/* A gradient, from C and from text, at two shapes. Never edit this file. */
#include "check.h"

#include <string.h>

static float xs[] = {1, 2, 3, 4, 5, 6}, ps[] = {2, 3, 0.5F};

static surd_graph *with_inputs(void) {
    surd_graph *g = surd_graph_new();
    surd_input(g, "x", SURD_F32, "(n, 3)");
    surd_input(g, "p", SURD_F32, "(3,)");
    return g;
}

/* dp and ddp are the first and second derivatives of sum(sqrt(x ** p)) by each p. */
static void run_and_check(surd_graph *g, const surd_options *options) {
    surd_program *program = surd_compile(g, options);
    surd_graph_free(g);
    CHECK(surd_program_needs(program, "x") && !strcmp(surd_program_output(program, 0), "dp"));
    surd_run *run = surd_run_new(program);
    surd_tensor *p = surd_tensor_wrap(NULL, ps, SURD_F32, 1, (int64_t[]){3}, NULL);
    OK(surd_bind(run, "p", p));
    CHECK(surd_execute(run, NULL) == SURD_E_NAME);
    for (int64_t rows = 1; rows <= 2; rows++) {
        surd_tensor *x = surd_tensor_wrap(NULL, xs, SURD_F32, 2, (int64_t[]){rows, 3}, NULL);
        float dp[3], ddp[3];
        OK(surd_bind(run, "x", x));
        OK(surd_execute(run, NULL));
        OK(surd_tensor_read(surd_result(run, "dp"), dp, sizeof dp));
        OK(surd_tensor_read(surd_result(run, "ddp"), ddp, sizeof ddp));
        for (int k = 0; k < 3; k++) {
            double first = 0, second = 0;
            for (int64_t i = 0; i < rows; i++) {
                double base = xs[3 * i + k], half_log = log(base) / 2;
                first += pow(base, ps[k] / 2.0) * half_log;
                second += pow(base, ps[k] / 2.0) * half_log * half_log;
            }
            CHECK(near(dp[k], first, 1e-5) && near(ddp[k], second, 1e-5));
        }
        surd_tensor_free(x);
    }
    surd_tensor_free(p);
    surd_run_free(run);
    surd_program_free(program);
}

int main(void) {
    surd_graph *g = with_inputs();
    surd_value *x = surd_graph_find(g, "x"), *p = surd_graph_find(g, "p");
    surd_value *dp = surd_grad(surd_sum_all(surd_sqrt(surd_pow(x, p))), p);
    surd_output("dp", dp);
    surd_output("ddp", surd_grad(dp, p));
    run_and_check(g, NULL);

    g = with_inputs();
    surd_parse(g, "dp = grad(sum(sqrt(x ** p)), p); ddp = grad(dp, p); return dp, ddp", NULL);
    surd_options options = {.size = sizeof options, .threads = 1, .no_fusion = 1};
    run_and_check(g, &options);

    g = with_inputs();
    surd_output("y", surd_add(surd_graph_find(g, "x"), surd_ones(g, SURD_F32, "(4,)")));
    CHECK(!surd_compile(g, NULL) && surd_last_status() == SURD_E_SHAPE && surd_graph_error(g));
    surd_graph_free(g);
    return 0;
}
