/* The gradient of sum(sqrt(x ** p)) by p. */
#include <stdio.h>
#include <surd/surd.h>

int main(void) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(n, 3)");
    surd_value *p = surd_input(g, "p", SURD_F32, "(3,)");
    surd_output("dp", surd_grad(surd_sum_all(surd_sqrt(surd_pow(x, p))), p));
    surd_program *program = surd_compile(g, NULL);

    float xs[2][3] = {{1, 2, 3}, {4, 5, 6}}, ps[3] = {2, 2, 2};
    surd_tensor *xt = surd_tensor_wrap(NULL, xs, SURD_F32, 2, (int64_t[]){2, 3}, NULL);
    surd_tensor *pt = surd_tensor_wrap(NULL, ps, SURD_F32, 1, (int64_t[]){3}, NULL);
    surd_run *run = surd_run_new(program);
    bool failed = surd_bind(run, "x", xt) || surd_bind(run, "p", pt) || surd_execute(run, NULL);
    if (failed) {
        fprintf(stderr, "%s\n", surd_last_error());
    } else {
        const float *dp = surd_tensor_data(surd_result(run, "dp"));
        printf("%.4f %.4f %.4f\n", dp[0], dp[1], dp[2]); /* 2.7726 4.7167 7.0232 */
    }

    surd_run_free(run);
    surd_tensor_free(xt);
    surd_tensor_free(pt);
    surd_program_free(program);
    surd_graph_free(g);
    return failed;
}
