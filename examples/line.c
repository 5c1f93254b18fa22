/* Fits a line, with a checkpoint after each epoch.
 *
 * usage: line CHECKPOINT */
#include <stdio.h>
#include <surd/io.h>
#include <surd/surd.h>
#include <unistd.h>

int main(int count, char **arguments) {
    const char *path = count > 1 ? arguments[1] : "line.safetensors";
    static float x[] = {-2, -1, 0, 1, 2}, y[] = {-3, -1, 1, 3, 5};
    surd_tensor *data[] = {surd_tensor_wrap(NULL, x, SURD_F32, 1, (int64_t[]){5}, NULL),
                           surd_tensor_wrap(NULL, y, SURD_F32, 1, (int64_t[]){5}, NULL)};
    surd_batch_options batching = {.size = sizeof batching, .batch_size = 2, .shuffle = 1};
    surd_batches *batches = surd_batches_new(2, (const char *[]){"x", "y"}, data, &batching);

    surd_graph *g = surd_graph_new();
    surd_value *a = surd_param(g, "a", SURD_F32, "()", "zeros");
    surd_value *b = surd_param(g, "b", SURD_F32, "()", "zeros");
    surd_value *guess = surd_add(surd_mul(a, surd_input(g, "x", SURD_F32, "(n,)")), b);
    surd_value *loss = surd_mse_loss(guess, surd_input(g, "y", SURD_F32, "(n,)"), SURD_REDUCE_MEAN);

    surd_optimizer sgd = {.size = sizeof sgd};
    surd_optimizer_defaults(&sgd, "sgd");
    sgd.lr = 0.1;
    surd_trainer_options training = {.size = sizeof training, .optimizer = &sgd};
    surd_store *store = surd_store_new(NULL, 1);
    surd_trainer *trainer = surd_trainer_new(loss, store, &training);

    surd_checkpoint_options saving = {.size = sizeof saving, .batches = batches, .replace = 1};
    bool ok = trainer && batches;
    if (ok && access(path, F_OK) == 0) ok = surd_load_checkpoint(path, store, batches) == SURD_OK;
    while (ok && surd_batches_epoch(batches) < 20) {
        ok = surd_batches_next(batches, NULL) == SURD_OK &&
             surd_trainer_bind_batch(trainer, batches) == SURD_OK &&
             surd_trainer_step(trainer) == SURD_OK;
        if (!ok || surd_batches_index(batches) != 0) continue;
        printf("loss %g\n", surd_trainer_mean(trainer, "loss"));
        surd_trainer_reset_means(trainer);
        ok = surd_save_checkpoint(path, store, &saving) == SURD_OK;
    }
    if (ok)
        printf("y = %.3f x + %.3f\n", *(float *)surd_tensor_data(surd_store_get(store, "a")),
               *(float *)surd_tensor_data(surd_store_get(store, "b")));
    else
        fprintf(stderr, "%s\n", surd_last_error());

    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_graph_free(g);
    surd_batches_free(batches);
    surd_tensor_free(data[0]);
    surd_tensor_free(data[1]);
    return !ok;
}
