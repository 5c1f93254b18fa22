/* Tunes an ONNX model with LoRA, saves it, and runs the saved file. Never edit this file.
 *
 * usage: finetune DATA_FOLDER SCRATCH_FOLDER
 *
 * model.onnx is y = tanh(x @ hidden.w + hidden.b) @ out.w + out.b. tuning.npz holds its inputs x,
 * what ONNX Runtime makes of them (y), and the targets. */
#include "check.h"

#include <surd/io.h>
#include <surd/tune.h>

static double squared_error(const surd_tensor *a, const surd_tensor *b) {
    CHECK(a && b && surd_tensor_count(a) == surd_tensor_count(b));
    const float *first = surd_tensor_data(a), *second = surd_tensor_data(b);
    double total = 0;
    for (int64_t i = 0; i < surd_tensor_count(a); i++) total += pow(first[i] - second[i], 2);
    return total / (double)surd_tensor_count(a);
}

static double error_of(const char *path, surd_tensor *x, const surd_tensor *wanted) {
    surd_graph *g = surd_graph_new();
    surd_model *model = surd_model_open(path);
    surd_import_outputs(surd_import_model(g, model));
    surd_model_free(model);
    surd_program *program = surd_compile(g, NULL);
    surd_run *run = surd_run_new(program);
    surd_store *store = surd_store_new(NULL, 0);
    OK(surd_store_init(store, g));
    OK(surd_store_bind(store, run));
    OK(surd_bind(run, "x", x));
    OK(surd_execute(run, NULL));
    double error = squared_error(surd_result(run, "y"), wanted);
    surd_run_free(run);
    surd_program_free(program);
    surd_store_free(store);
    surd_graph_free(g);
    return error;
}

/* Gives the final loss. */
static double tune(const char *from, const char *to, surd_tensor *x, surd_tensor *target) {
    surd_model *model = surd_model_open(from);
    surd_tune_options tuning = {
        .size = sizeof tuning, .train = "out.b", .lora = "*.w", .lora_rank = 2};
    surd_model *tuned = surd_model_tune(model, &tuning);
    surd_model_free(model);
    CHECK(surd_model_trains(tuned, "out.b") && !surd_model_trains(tuned, "hidden.b"));

    surd_graph *g = surd_graph_new();
    surd_value *y = surd_import_value(surd_import_model(g, tuned), "y");
    surd_value *wanted = surd_input(g, "target", SURD_F32, surd_value_shape(y));
    surd_store *store = surd_store_new(NULL, 1);
    surd_trainer *trainer =
        surd_trainer_new(surd_mse_loss(y, wanted, SURD_REDUCE_MEAN), store, NULL);
    OK(surd_trainer_set_lr(trainer, 0.02));
    OK(surd_trainer_bind(trainer, "x", x));
    OK(surd_trainer_bind(trainer, "target", target));
    while (surd_trainer_steps(trainer) < 200) OK(surd_trainer_step(trainer));
    OK(surd_trainer_evaluate(trainer));
    double loss = surd_trainer_metric(trainer, "loss");
    CHECK(surd_store_get(store, "hidden.w.lora_a") && !surd_store_get(store, "hidden.w"));

    surd_save_model_options saving = {.size = sizeof saving, .replace = 1};
    OK(surd_save_model(to, tuned, store, &saving));
    CHECK(surd_save_model(to, tuned, store, NULL) == SURD_E_IO);
    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_graph_free(g);
    surd_model_free(tuned);
    return loss;
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    char original[4096], data[4096], tuned[4096];
    snprintf(original, sizeof original, "%s/model.onnx", arguments[1]);
    snprintf(data, sizeof data, "%s/tuning.npz", arguments[1]);
    snprintf(tuned, sizeof tuned, "%s/tuned.onnx", arguments[2]);
    surd_tensor *x = surd_load(data, "x"), *y = surd_load(data, "y");
    surd_tensor *target = surd_load(data, "target");

    CHECK(error_of(original, x, y) < 1e-11);
    double loss = tune(original, tuned, x, target);
    CHECK(loss < squared_error(y, target) / 50);
    CHECK(near(error_of(tuned, x, target), loss, 1e-6));
    surd_tensor_free(x);
    surd_tensor_free(y);
    surd_tensor_free(target);
    return 0;
}
