#include "base/memory.h"
#include "base/options.h"
#include "base/shape.h"
#include "nn/batches_order.h"

#include <inttypes.h>
#include <string.h>
#include <surd/data.h>
#include <surd/parallel.h>

enum { FULL, SHORT, LENGTHS };

typedef struct {
    char *name;
    surd_tensor *source; /* on the CPU */
    sd_layout row;
    size_t row_bytes;
    surd_tensor *gathered[LENGTHS];  /* on the CPU */
    surd_tensor *delivered[LENGTHS]; /* the same tensors, unless batches go to another device */
} array;

struct surd_batches {
    surd_batch_options options;
    int64_t rows, epoch, index, loaded_rows;
    int64_t *picked; /* this rank's rows of the loaded batch */
    size_t count;
    array *arrays;
};

typedef struct {
    int64_t first, rows;
} share;

static share share_of(const surd_batches *batches, int64_t rows) {
    int64_t rank = surd_group_rank(batches->options.group);
    int64_t ranks = surd_group_size(batches->options.group), spare = rows % ranks;
    return (share){rows / ranks * rank + sd_min(rank, spare), rows / ranks + (rank < spare)};
}

static bool is_cpu(const surd_device *device) {
    return !device || strcmp(surd_device_name(device), "cpu") == 0;
}

static surd_status check_arrays(size_t count, const char *const *names,
                                surd_tensor *const *tensors) {
    if (!count || !names || !tensors)
        return sd_fail(SURD_E_ARGUMENT, "batches: needs at least one named tensor");
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i]) return sd_fail_null("batches", "a tensor");
        if (!names[i]) return sd_fail(SURD_E_ARGUMENT, "batches: name %zu is NULL", i);
        for (size_t k = 0; k < i; k++)
            if (strcmp(names[k], names[i]) == 0)
                return sd_fail(SURD_E_NAME, "batches: two arrays are called '%.64s'", names[i]);
        if (surd_tensor_rank(tensors[i]) == 0 || surd_tensor_shape(tensors[i])[0] == 0)
            return sd_fail(SURD_E_SHAPE, "batches: '%.64s' has no rows", names[i]);
        int64_t rows = surd_tensor_shape(tensors[i])[0], first = surd_tensor_shape(tensors[0])[0];
        if (rows != first)
            return sd_fail(SURD_E_SHAPE,
                           "batches: '%.64s' has %" PRId64 " rows, but '%.64s' has %" PRId64,
                           names[0], first, names[i], rows);
    }
    return SURD_OK;
}

static surd_status settle_options(surd_batch_options *options, int64_t rows) {
    if (options->batch_size < 0)
        return sd_fail(SURD_E_ARGUMENT, "batches: the batch size is %" PRId64, options->batch_size);
    if (options->drop_last && options->batch_size > rows)
        return sd_fail(SURD_E_ARGUMENT,
                       "batches: %" PRId64 " rows do not fill one batch of %" PRId64
                       ", so dropping a short batch leaves none",
                       rows, options->batch_size);
    if (options->batch_size == 0 || options->batch_size > rows) options->batch_size = rows;
    options->size = sizeof *options;
    return SURD_OK;
}

static surd_tensor *new_like(surd_device *device, const surd_tensor *model, int64_t rows) {
    int64_t shape[SURD_MAX_RANK];
    memcpy(shape, surd_tensor_shape(model), (size_t)surd_tensor_rank(model) * sizeof *shape);
    shape[0] = rows;
    return surd_tensor_new(device, surd_tensor_dtype(model), surd_tensor_rank(model), shape);
}

static surd_status take_source(array *a, surd_tensor *tensor, int64_t rows) {
    bool is_near = is_cpu(surd_tensor_device(tensor));
    a->source = is_near ? surd_tensor_retain(tensor) : new_like(NULL, tensor, rows);
    if (!is_near) SD_TRY(surd_tensor_copy(a->source, tensor, NULL));
    int rank = surd_tensor_rank(a->source) - 1;
    SD_TRY(sd_shape_from("batches", rank, surd_tensor_shape(a->source) + 1, &a->row.shape));
    for (int i = 0; i < rank; i++) a->row.strides[i] = surd_tensor_strides(a->source)[i + 1];
    a->row_bytes =
        (size_t)sd_shape_count(&a->row.shape) * surd_dtype_size(surd_tensor_dtype(a->source));
    return SURD_OK;
}

static surd_status make_room(array *a, int length, int64_t rows, surd_device *device) {
    a->gathered[length] = new_like(NULL, a->source, rows);
    if (!a->gathered[length]) return sd_failure();
    a->delivered[length] = is_cpu(device) ? surd_tensor_retain(a->gathered[length])
                                          : new_like(device, a->source, rows);
    return a->delivered[length] ? SURD_OK : sd_failure();
}

static surd_status set_up(surd_batches *batches, size_t count, const char *const *names,
                          surd_tensor *const *tensors, const surd_batch_options *given) {
    surd_batch_options *options = &batches->options;
    SD_TRY(check_arrays(count, names, tensors));
    surd_batch_options read;
    SD_TRY(sd_read_options("batches", given, &read, sizeof read));
    *options = read;
    surd_group_retain(options->group);
    batches->rows = surd_tensor_shape(tensors[0])[0];
    SD_TRY(settle_options(options, batches->rows));
    int64_t most = share_of(batches, options->batch_size).rows;
    batches->picked = sd_calloc((size_t)sd_max(most, 1), sizeof *batches->picked);
    batches->arrays = sd_calloc(count, sizeof *batches->arrays);
    if (!batches->picked || !batches->arrays) return SURD_E_MEMORY;
    batches->count = count;
    int64_t rest = options->drop_last ? 0 : batches->rows % options->batch_size;
    for (size_t i = 0; i < count; i++) {
        array *a = &batches->arrays[i];
        a->name = sd_strdup(names[i]);
        if (!a->name) return SURD_E_MEMORY;
        SD_TRY(take_source(a, tensors[i], batches->rows));
        SD_TRY(make_room(a, FULL, most, options->device));
        if (rest) SD_TRY(make_room(a, SHORT, share_of(batches, rest).rows, options->device));
    }
    return SURD_OK;
}

surd_batches *surd_batches_new(size_t count, const char *const *names, surd_tensor *const *tensors,
                               const surd_batch_options *options) {
    surd_batches *batches = sd_calloc(1, sizeof *batches);
    if (!batches || set_up(batches, count, names, tensors, options) == SURD_OK) return batches;
    surd_batches_free(batches);
    return NULL;
}

void surd_batches_free(surd_batches *batches) {
    if (!batches) return;
    for (size_t i = 0; i < batches->count; i++) {
        array *a = &batches->arrays[i];
        for (int length = 0; length < LENGTHS; length++) {
            surd_tensor_free(a->gathered[length]);
            surd_tensor_free(a->delivered[length]);
        }
        surd_tensor_free(a->source);
        sd_free(a->name);
    }
    surd_group_free(batches->options.group);
    sd_free(batches->arrays);
    sd_free(batches->picked);
    sd_free(batches);
}

/* Shuffled rows are each a miss of the cache, so several are on their way at a time. Past its
 * first kilobyte the processor follows a row by itself. */
static void gather(const array *a, const int64_t *picked, int64_t rows, char *to) {
    enum { ROWS_AHEAD = 4, BYTES_AHEAD = 1024 };
    size_t size = surd_dtype_size(surd_tensor_dtype(a->source));
    const char *first = surd_tensor_data(a->source);
    bool has_one_row = surd_tensor_shape(a->source)[0] == 1; /* whose stride may be anything */
    int64_t pitch = has_one_row ? 0 : surd_tensor_strides(a->source)[0] * (int64_t)size;
    sd_layout dense = sd_layout_dense(&a->row.shape);
    bool is_dense = sd_layout_is_dense(&a->row);
    int64_t fetched = is_dense ? sd_min((int64_t)a->row_bytes, BYTES_AHEAD) : 1;
    for (int64_t i = 0; i < rows; i++, to += a->row_bytes) {
        for (int64_t at = 0; i + ROWS_AHEAD < rows && at < fetched; at += SD_ALIGNMENT)
            __builtin_prefetch(first + picked[i + ROWS_AHEAD] * pitch + at);
        const char *from = first + picked[i] * pitch;
        if (is_dense)
            memcpy(to, from, a->row_bytes);
        else
            sd_copy_strided(&dense.shape, size, to, dense.strides, from, a->row.strides);
    }
}

/* The rows at so many places of the epoch's order. */
static void pick_rows(surd_batches *batches, int64_t start, int64_t rows) {
    const surd_batch_options *options = &batches->options;
    sd_order order = sd_order_of(batches->rows, options->seed, batches->epoch);
    for (int64_t i = 0; i < rows; i++)
        batches->picked[i] = options->shuffle ? sd_order_row(&order, start + i) : start + i;
}

static int length_of(const surd_batches *batches, int64_t rows) {
    return rows == batches->options.batch_size ? FULL : SHORT;
}

surd_status surd_batches_next(surd_batches *batches, surd_stream *stream) {
    if (!batches) return sd_fail_null("batches_next", "the loader");
    if (batches->epoch == INT64_MAX) return sd_fail(SURD_E_LIMIT, "batches_next: no epoch is left");
    int64_t start = batches->index * batches->options.batch_size;
    int64_t rows = sd_min(batches->options.batch_size, batches->rows - start);
    share own = share_of(batches, rows);
    pick_rows(batches, start + own.first, own.rows);
    int length = length_of(batches, rows);
    batches->loaded_rows = 0;
    for (size_t i = 0; i < batches->count; i++) {
        const array *a = &batches->arrays[i];
        if (a->row_bytes)
            gather(a, batches->picked, own.rows, surd_tensor_data(a->gathered[length]));
        if (a->delivered[length] != a->gathered[length])
            SD_TRY(surd_tensor_copy(a->delivered[length], a->gathered[length], stream));
    }
    batches->loaded_rows = rows;
    batches->index = (batches->index + 1) % surd_batches_per_epoch(batches);
    batches->epoch += batches->index == 0;
    return SURD_OK;
}

const char *surd_batches_name(const surd_batches *batches, size_t index) {
    return batches && index < batches->count ? batches->arrays[index].name : NULL;
}

static surd_status check_loaded(const char *call, const surd_batches *batches) {
    if (!batches) return sd_fail_null(call, "the loader");
    if (batches->loaded_rows) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s: no batch is loaded; call surd_batches_next first", call);
}

surd_tensor *surd_batches_tensor(const surd_batches *batches, const char *name) {
    if (check_loaded("batches_tensor", batches) != SURD_OK) return NULL;
    for (size_t i = 0; name && i < batches->count; i++)
        if (strcmp(batches->arrays[i].name, name) == 0)
            return batches->arrays[i].delivered[length_of(batches, batches->loaded_rows)];
    surd_internal_set_error(SURD_E_NAME, "batches_tensor: there is no array '%.64s'",
                            name ? name : "(NULL)");
    return NULL;
}

surd_status surd_batches_bind(const surd_batches *batches, surd_run *run) {
    SD_TRY(check_loaded("batches_bind", batches));
    int length = length_of(batches, batches->loaded_rows);
    for (size_t i = 0; i < batches->count; i++)
        SD_TRY(surd_bind(run, batches->arrays[i].name, batches->arrays[i].delivered[length]));
    return SURD_OK;
}

int64_t surd_batches_loaded_rows(const surd_batches *batches) {
    return batches ? batches->loaded_rows : 0;
}

int64_t surd_batches_epoch(const surd_batches *batches) {
    return batches ? batches->epoch : INT64_MAX;
}

int64_t surd_batches_index(const surd_batches *batches) { return batches ? batches->index : 0; }

surd_status surd_batches_seek(surd_batches *batches, int64_t epoch, int64_t index) {
    if (!batches) return sd_fail_null("batches_seek", "the loader");
    if (epoch < 0 || index < 0 || index >= surd_batches_per_epoch(batches))
        return sd_fail(SURD_E_ARGUMENT,
                       "batches_seek: there is no batch %" PRId64 " of epoch %" PRId64
                       "; an epoch has %" PRId64,
                       index, epoch, surd_batches_per_epoch(batches));
    batches->epoch = epoch;
    batches->index = index;
    return SURD_OK;
}

int64_t surd_batches_per_epoch(const surd_batches *batches) {
    if (!batches) return 0;
    int64_t size = batches->options.batch_size;
    return batches->options.drop_last ? batches->rows / size : sd_ceil_div(batches->rows, size);
}

int64_t surd_batches_rows(const surd_batches *batches) { return batches ? batches->rows : 0; }

const surd_batch_options *surd_batches_options(const surd_batches *batches) {
    return batches ? &batches->options : NULL;
}
