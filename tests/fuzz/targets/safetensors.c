#include "fuzz/fuzz.h"

#include <surd/io.h>

/* As the checkpoints among the seeds have them. */
static void resume(const char *path) {
    surd_tensor *weight = surd_tensor_new(NULL, SURD_F32, 1, (int64_t[]){3});
    surd_batch_options options = {.size = sizeof options, .batch_size = 2, .shuffle = 1};
    surd_batches *batches = surd_batches_new(1, (const char *[]){"x"}, &weight, &options);
    surd_store *store = surd_store_new(NULL, 0);
    if (passes(batches && surd_store_set(store, "w", weight) == SURD_OK)) {
        passes(surd_load_weights(path, store) == SURD_OK);
        passes(surd_load_checkpoint(path, store, batches) == SURD_OK);
        for (int i = 0; i < 3; i++) passes(surd_batches_next(batches, NULL) == SURD_OK);
    }
    surd_store_free(store);
    surd_batches_free(batches);
    surd_tensor_free(weight);
}

void try_input(const char *path, const uint8_t *bytes, size_t size) {
    if (size <= 8 || bytes[7] != 0) return;
    try_arrays(path);
    resume(path);
}

void mutate(mutant *input) { mutate_header(input, 0, sizeof(uint64_t)); }
