/* Going through arrays in batches, epoch after epoch.
 *
 *     surd_batch_options options = {.size = sizeof options, .batch_size = 128, .shuffle = 1};
 *     surd_batches *batches = surd_batches_new(2, (const char *[]){"x", "y"},
 *                                              (surd_tensor *[]){images, labels}, &options);
 *     while (surd_batches_epoch(batches) < 3) {
 *         surd_batches_next(batches, NULL);
 *         surd_batches_bind(batches, run);
 *         surd_execute(run, NULL);
 *     }
 *
 * The order of the rows is a function of the seed, the epoch and the number of rows alone, the same
 * on every platform and in every version. It is computed row by row, so it takes no memory, and
 * seeking takes no time.
 *
 * Rows may overlap. For a language model, these are all the windows of `context` tokens out of `n`
 * int32 tokens, and the tokens that follow each, without a copy:
 *
 *     int64_t shape[] = {n - context, context}, strides[] = {1, 1};
 *     surd_tensor *x = surd_tensor_wrap(NULL, tokens, SURD_I32, 2, shape, strides);
 *     surd_tensor *y = surd_tensor_wrap(NULL, tokens + 1, SURD_I32, 2, shape, strides);
 */
#ifndef SURD_DATA_H
#define SURD_DATA_H

#include <surd/program.h>

/* One thread at a time may use it. */
typedef struct surd_batches surd_batches;

/* Zero is every field's default. */
typedef struct surd_batch_options {
    size_t size;
    surd_device *device; /* where the batches are delivered */
    int64_t batch_size;  /* 0: all the rows at once */
    uint64_t seed;
    int shuffle;   /* nonzero: each epoch has its own order; otherwise rows come as they lie */
    int drop_last; /* nonzero: rows that do not fill a last batch sit out the epoch */
    /* Its ranks divide each batch of `batch_size` rows, and each loads only its own run of them: in
     * rank order, and the first few one row more. A share may be empty. NULL: this process loads
     * all. The loader exchanges nothing, so each rank needs the same tensors and options. */
    surd_group *group;
} surd_batch_options;

/* The tensors share their first dimension, which counts the rows, and may have any strides. They
 * are retained and never written to; one that is not on the CPU is copied there. `options` may be
 * NULL. All memory is allocated here. The position starts at batch 0 of epoch 0. */
SURD_API surd_batches *surd_batches_new(size_t count, const char *const *names,
                                        surd_tensor *const *tensors,
                                        const surd_batch_options *options);
SURD_API void surd_batches_free(surd_batches *batches);

/* Loads the batch at the position, and moves on: after an epoch's last batch, to batch 0 of the
 * next. On a GPU the copy is queued on `stream`, which may be NULL. */
SURD_API surd_status surd_batches_next(surd_batches *batches, surd_stream *stream);
/* The arrays' names. NULL, which is no error, past the last. */
SURD_API const char *surd_batches_name(const surd_batches *batches, size_t index);
/* This rank's rows of one array in the loaded batch: row-major, borrowed, and overwritten by a
 * later batch. All full batches come in the same tensor, and all short ones in another. */
SURD_API surd_tensor *surd_batches_tensor(const surd_batches *batches, const char *name);
/* Binds each of those tensors under its name. For a trainer, use surd_trainer_bind_batch. */
SURD_API surd_status surd_batches_bind(const surd_batches *batches, surd_run *run);
/* The rows in the loaded batch, those of other ranks too, by which to weigh its mean; 0 before the
 * first. */
SURD_API int64_t surd_batches_loaded_rows(const surd_batches *batches);

/* The position: the epoch and the batch within it, from 0, that will be loaded next. So an epoch
 * has just ended when the index is 0 again. For NULL they are INT64_MAX and 0, which ends loops. */
SURD_API int64_t surd_batches_epoch(const surd_batches *batches);
SURD_API int64_t surd_batches_index(const surd_batches *batches);
SURD_API surd_status surd_batches_seek(surd_batches *batches, int64_t epoch, int64_t index);

SURD_API int64_t surd_batches_per_epoch(const surd_batches *batches);
/* The first dimension of the arrays. */
SURD_API int64_t surd_batches_rows(const surd_batches *batches);
/* The options in force, borrowed. `batch_size` is between 1 and the number of rows. */
SURD_API const surd_batch_options *surd_batches_options(const surd_batches *batches);

#endif
