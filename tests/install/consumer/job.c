/* A user's program, in what C99 and C++ share. With WITH_IO its data goes through a file. */
#include <stdio.h>
#include <surd/surd.h>
#ifdef WITH_IO
#include <surd/io.h>
#endif

static float xs[] = {0.25f, 1, 2.25f, 4}, ys[] = {2, 3, 4, 5}; /* 2 sqrt(x) + 1 */

static surd_tensor *load(float *numbers) {
    const int64_t rows = 4;
    surd_tensor *tensor = surd_tensor_wrap(NULL, numbers, SURD_F32, 1, &rows, NULL);
#ifdef WITH_IO
    const char *name = "numbers";
    surd_status saved = surd_save_npz("data.npz", 1, &name, &tensor);
    surd_tensor_free(tensor);
    tensor = saved == SURD_OK ? surd_load("data.npz", name) : NULL;
#endif
    return tensor;
}

static double first(surd_tensor *tensor) { return *(const float *)surd_tensor_data(tensor); }

static bool differentiate(surd_tensor *data) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F32, "(n,)");
    surd_output("dx", surd_grad(surd_sum_all(surd_sqrt(x)), x));
    surd_program *program = surd_compile(g, NULL);
    surd_run *run = surd_run_new(program);
    bool ok = surd_bind(run, "x", data) == SURD_OK && surd_execute(run, NULL) == SURD_OK;
    if (ok) {
        const float *dx = (const float *)surd_tensor_data(surd_result(run, "dx"));
        printf("dx = %.3f %.3f %.3f %.3f\n", dx[0], dx[1], dx[2], dx[3]);
    }
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(g);
    return ok;
}

static bool train(surd_tensor *x, surd_tensor *y) {
    surd_graph *g = surd_graph_new();
    surd_value *a = surd_param(g, "a", SURD_F32, "()", "zeros");
    surd_value *b = surd_param(g, "b", SURD_F32, "()", "zeros");
    surd_value *guess = surd_add(surd_mul(a, surd_sqrt(surd_input(g, "x", SURD_F32, "(n,)"))), b);
    surd_value *loss = surd_mse_loss(guess, surd_input(g, "y", SURD_F32, "(n,)"), SURD_REDUCE_MEAN);

    static surd_optimizer sgd;
    static surd_trainer_options options;
    sgd.size = sizeof sgd;
    surd_optimizer_defaults(&sgd, "sgd");
    sgd.lr = 0.2;
    options.size = sizeof options;
    options.optimizer = &sgd;
    surd_store *store = surd_store_new(NULL, 1);
    surd_trainer *trainer = surd_trainer_new(loss, store, &options);
    bool ok = surd_trainer_bind(trainer, "x", x) == SURD_OK &&
              surd_trainer_bind(trainer, "y", y) == SURD_OK;
    for (int step = 0; ok && step < 500; step++) ok = surd_trainer_step(trainer) == SURD_OK;
    if (ok)
        printf("y = %.3f sqrt(x) + %.3f\n", first(surd_store_get(store, "a")),
               first(surd_store_get(store, "b")));
    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_graph_free(g);
    return ok;
}

int main(void) {
    surd_tensor *x = load(xs), *y = load(ys);
    bool ok = x && y && differentiate(x) && train(x, y);
    if (!ok) fprintf(stderr, "%s\n", surd_last_error());
    surd_tensor_free(x);
    surd_tensor_free(y);
    return !ok;
}
