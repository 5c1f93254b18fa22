#include "datasets.h"

#include "base/dtype.h"
#include "process.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static int64_t rows_of(const input *in) { return surd_tensor_shape(in->tensor)[0]; }

/* 0 if nothing is batched. */
static surd_status count_rows(const input_set *inputs, int64_t *rows) {
    const input *first = NULL;
    for (const input *in = inputs->all.items; in && in < inputs->all.items + inputs->all.count;
         in++) {
        if (in->use != INPUT_BATCHED) continue;
        if (!first) first = in;
        if (!rows_of(in)) return sd_fail(SURD_E_SHAPE, "the input '%.64s' has no rows", in->name);
        if (rows_of(in) != rows_of(first))
            return sd_fail(SURD_E_SHAPE,
                           "'%.64s' has %" PRId64 " rows, but '%.64s' has %" PRId64 "; files are "
                           "batched together, so give a constant as a literal or in --weights",
                           first->name, rows_of(first), in->name, rows_of(in));
    }
    *rows = first ? rows_of(first) : 0;
    return SURD_OK;
}

/* It borrows the input's memory. */
static surd_tensor *some_rows(const input *in, int64_t first, int64_t count) {
    sd_shape shape = input_shape(in);
    surd_dtype dtype = surd_tensor_dtype(in->tensor);
    const int64_t *strides = surd_tensor_strides(in->tensor);
    char *data = surd_tensor_data(in->tensor);
    if (surd_tensor_count(in->tensor)) data += first * strides[0] * (int64_t)surd_dtype_size(dtype);
    shape.dims[0] = count;
    return surd_tensor_wrap(NULL, data, dtype, (int)shape.rank, shape.dims, strides);
}

static surd_batches *batch_rows(const input_set *inputs, int64_t first, int64_t count,
                                const surd_batch_options *options) {
    const char **names = sd_calloc(inputs->all.count, sizeof *names);
    surd_tensor **tensors = sd_calloc(inputs->all.count, sizeof *tensors);
    size_t taken = 0;
    for (size_t i = 0; names && tensors && i < inputs->all.count; i++) {
        if (inputs->all.items[i].use != INPUT_BATCHED) continue;
        names[taken] = inputs->all.items[i].name;
        tensors[taken++] = some_rows(&inputs->all.items[i], first, count);
    }
    surd_batches *batches = taken ? surd_batches_new(taken, names, tensors, options) : NULL;
    while (taken) surd_tensor_free(tensors[--taken]);
    sd_free((void *)names);
    sd_free((void *)tensors);
    return batches;
}

static surd_status open_one_row(datasets *data, const command_line *line) {
    if (line->validation.count || line->train.holdout > 0)
        return sd_fail(SURD_E_ARGUMENT, "validation needs inputs that are files, as only those are "
                                        "batched");
    if (line->inputs.count) note("no input is a file, so each epoch is one step on all the data");
    surd_tensor *row = surd_tensor_new(NULL, SURD_U8, 1, (int64_t[]){1});
    data->training = surd_batches_new(1, (const char *[]){"surd.row"}, &row, NULL);
    surd_tensor_free(row);
    return data->training ? SURD_OK : sd_failure();
}

static surd_status match(input *held, const input *trained) {
    if (!trained || trained->use != INPUT_BATCHED || held->use != INPUT_BATCHED)
        return sd_fail(SURD_E_NAME, "'%.64s' must be a file of rows, both here and for training",
                       held->name);
    /* A table's column is of integers if its numbers happen to be whole. */
    surd_dtype dtype = surd_tensor_dtype(trained->tensor);
    if (dtype == SURD_F64) SD_TRY(input_convert(held, dtype));
    sd_shape shape = input_shape(held), wanted = input_shape(trained);
    shape.dims[0] = wanted.dims[0];
    if (surd_tensor_dtype(held->tensor) == dtype && sd_shape_equal(&shape, &wanted)) return SURD_OK;
    return sd_fail(SURD_E_SHAPE, "'%.64s' is %s, but for training it is %s", held->name,
                   input_type(held).s, input_type(trained).s);
}

static surd_status open_validation(datasets *data, const job *work,
                                   const surd_batch_options *options) {
    input_set *held = &data->validation_inputs;
    SD_TRY(inputs_load(held, &work->line->validation, COMMAND_TRAIN));
    for (size_t i = 0; i < held->all.count; i++)
        SD_TRY(match(&held->all.items[i], inputs_find(&work->inputs, held->all.items[i].name)));
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        const input *in = &work->inputs.all.items[i];
        if (in->use == INPUT_BATCHED && !inputs_find(held, in->name))
            return sd_fail(SURD_E_NAME, "'%.64s' is missing; add --validate %.64s=FILE", in->name,
                           in->name);
    }
    int64_t rows;
    SD_TRY(count_rows(held, &rows));
    data->validation = batch_rows(held, 0, rows, options);
    return data->validation ? SURD_OK : sd_failure();
}

surd_status datasets_open(datasets *data, const job *work) {
    const train_options *settings = &work->line->train;
    int64_t rows;
    SD_TRY(count_rows(&work->inputs, &rows));
    if (!rows) return open_one_row(data, work->line);
    surd_batch_options options = {.size = sizeof options,
                                  .device = work->options.device,
                                  .batch_size = settings->batch,
                                  .group = work->options.group};
    data->has_rows = true;
    if (work->line->validation.count && open_validation(data, work, &options) != SURD_OK)
        return sd_fail(sd_failure(), "--validate: %s", surd_last_error());
    if (settings->holdout > 0) {
        int64_t held = sd_max(llround(settings->holdout * (double)rows), 1);
        rows -= held;
        if (!rows) return sd_fail(SURD_E_SHAPE, "--holdout leaves no row to train on");
        data->validation = batch_rows(&work->inputs, rows, held, &options);
        if (!data->validation) return sd_failure();
    }
    options.seed = work->line->seed;
    options.shuffle = !settings->no_shuffle;
    options.drop_last = settings->drop_last;
    data->training = batch_rows(&work->inputs, 0, rows, &options);
    return data->training ? SURD_OK : sd_failure();
}

void datasets_free(datasets *data) {
    surd_batches_free(data->training);
    surd_batches_free(data->validation);
    inputs_free(&data->validation_inputs);
}

surd_status datasets_feed(const datasets *data, surd_batches *batches, const job *work) {
    SD_TRY(surd_batches_next(batches, NULL));
    return data->has_rows ? surd_trainer_bind_batch(work->trainer, batches) : SURD_OK;
}
