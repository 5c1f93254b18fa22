#include "io/checkpoint.h"

#include "base/dtype.h"
#include "base/options.h"
#include "internal.h"
#include "io/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <surd/io.h>
#include <surd/state.h>

#define VERSION_KEY "surd.checkpoint"
enum { VERSION = 1 };

/* The position in the data. All but the first two must agree for it to mean the same. */
enum { EPOCH, BATCH, ROWS, BATCH_SIZE, DROP_LAST, SHUFFLE, SEED, POSITION_FIELDS };
static const char *const position_keys[POSITION_FIELDS] = {
    "surd.data.epoch",     "surd.data.batch",   "surd.data.rows", "surd.data.batch_size",
    "surd.data.drop_last", "surd.data.shuffle", "surd.data.seed"};

const char *const sd_record_keys[SD_RECORD_FIELDS] = {
    "surd.model.lora", "surd.model.lora_rank", "surd.model.lora_alpha",
    "surd.model.tie",  "surd.model.untie",     "surd.model.checksum"};

static bool is_reserved(const char *name) {
    return strncmp(name, SD_RESERVED, strlen(SD_RESERVED)) == 0;
}

static void get_position(const surd_batches *batches, uint64_t position[POSITION_FIELDS]) {
    const surd_batch_options *options = surd_batches_options(batches);
    position[EPOCH] = (uint64_t)surd_batches_epoch(batches);
    position[BATCH] = (uint64_t)surd_batches_index(batches);
    position[ROWS] = (uint64_t)surd_batches_rows(batches);
    position[BATCH_SIZE] = (uint64_t)options->batch_size;
    position[DROP_LAST] = options->drop_last != 0;
    position[SHUFFLE] = options->shuffle != 0;
    position[SEED] = options->seed;
}

static surd_status parse_number(const char *key, const char *text, uint64_t *number) {
    bool is_number = text && *text;
    *number = 0;
    for (const char *c = text; is_number && *c; c++)
        is_number = *c >= '0' && *c <= '9' && !__builtin_mul_overflow(*number, 10, number) &&
                    !__builtin_add_overflow(*number, *c - '0', number);
    if (is_number) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "the checkpoint is damaged: its %s is %s", key,
                   text ? "not a whole number" : "missing");
}

surd_status sd_checkpoint_version(const sd_safetensors *set, int *version) {
    const char *text = sd_safetensors_metadata(set, VERSION_KEY);
    uint64_t number = 0;
    if (text) SD_TRY(parse_number(VERSION_KEY, text, &number));
    if (number > VERSION)
        return sd_fail(SURD_E_FORMAT,
                       "the checkpoint has format version %" PRIu64
                       ", but surd %s reads up to version %d; use a newer surd",
                       number, surd_version(), VERSION);
    *version = (int)number;
    return SURD_OK;
}

/* Saving */

typedef struct {
    SD_ARRAY(const char *) names, metadata;
    SD_ARRAY(surd_tensor *) tensors;
    sd_arena arena;
} listing;

static bool add_pair(listing *list, const char *key, const char *value) {
    return SD_PUSH(&list->metadata, key) && SD_PUSH(&list->metadata, value);
}

static bool add_number(listing *list, const char *key, uint64_t number) {
    char digits[24];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRIu64, number);
    const char *value = sd_arena_string(&list->arena, digits, length);
    return value && add_pair(list, key, value);
}

static surd_status list_metadata(listing *list, const surd_checkpoint_options *options) {
    if (!add_number(list, VERSION_KEY, VERSION)) return SURD_E_MEMORY;
    if (options->batches) {
        uint64_t position[POSITION_FIELDS];
        get_position(options->batches, position);
        for (int i = 0; i < POSITION_FIELDS; i++)
            if (!add_number(list, position_keys[i], position[i])) return SURD_E_MEMORY;
    }
    for (int i = 0; options->model && i < SD_RECORD_FIELDS; i++) {
        const char *text = surd_internal_model_record(options->model)[i];
        if (text && !add_pair(list, sd_record_keys[i], text)) return SURD_E_MEMORY;
    }
    for (const char *const *pair = options->metadata; pair && pair[0]; pair += 2) {
        if (is_reserved(pair[0]) || !pair[1])
            return sd_fail(SURD_E_ARGUMENT, "save_checkpoint: the key '%.64s' %s", pair[0],
                           pair[1] ? "is reserved" : "has no value");
        if (!add_pair(list, pair[0], pair[1])) return SURD_E_MEMORY;
    }
    return SD_PUSH(&list->metadata, NULL) ? SURD_OK : SURD_E_MEMORY;
}

static surd_status list_tensors(listing *list, const surd_store *store) {
    const char *name;
    for (size_t i = 0; (name = surd_store_name(store, i)) != NULL; i++)
        if (!SD_PUSH(&list->names, name) || !SD_PUSH(&list->tensors, surd_store_get(store, name)))
            return SURD_E_MEMORY;
    return SURD_OK;
}

surd_status surd_save_checkpoint(const char *path, const surd_store *store,
                                 const surd_checkpoint_options *options) {
    surd_checkpoint_options given;
    if (!store) return sd_fail_null("save_checkpoint", "the store");
    if (!path) return sd_fail(SURD_E_ARGUMENT, "save_checkpoint: the path is NULL");
    SD_TRY(sd_read_options("save_checkpoint", options, &given, sizeof given));
    /* An update can overflow although its gradients were finite. */
    if (surd_internal_check_finite(store) != SURD_OK)
        return sd_fail(sd_failure(), "%.400s: not saved: %s", path, surd_last_error());
    listing list = {0};
    surd_status status = list_metadata(&list, &given);
    if (status == SURD_OK) status = list_tensors(&list, store);
    if (status == SURD_OK && !surd_internal_is_replica(store))
        status = sd_safetensors_save(path, given.replace, list.names.count, list.names.items,
                                     list.tensors.items, list.metadata.items);
    sd_free((void *)list.names.items);
    sd_free((void *)list.tensors.items);
    sd_free((void *)list.metadata.items);
    sd_arena_free(&list.arena);
    return status;
}

/* Loading. Everything is read and checked before anything is changed. */

typedef struct {
    const char *name;
    surd_tensor *saved;
} change;

typedef struct {
    const char *path;
    surd_archive *archive;
    surd_store *store;
    bool only_weights;
    SD_ARRAY(change) changes;
} loading;

static sd_shape shape_of(const surd_tensor *tensor) {
    sd_shape shape = {.rank = surd_tensor_rank(tensor)};
    memcpy(shape.dims, surd_tensor_shape(tensor), (size_t)shape.rank * sizeof *shape.dims);
    return shape;
}

static surd_status convert(surd_tensor **tensor, surd_dtype to) {
    surd_tensor *old = *tensor;
    surd_tensor *converted =
        surd_tensor_new(NULL, to, surd_tensor_rank(old), surd_tensor_shape(old));
    if (!converted) return sd_failure();
    surd_dtype from = surd_tensor_dtype(old);
    const char *source = surd_tensor_data(old);
    char *destination = surd_tensor_data(converted);
    size_t from_size = surd_dtype_size(from), to_size = surd_dtype_size(to);
    for (size_t i = 0, count = (size_t)surd_tensor_count(old); i < count; i++)
        sd_convert(to, destination + i * to_size, from, source + i * from_size);
    surd_tensor_free(old);
    *tensor = converted;
    return SURD_OK;
}

static surd_status make_fit(const loading *load, change *next) {
    const surd_tensor *own = surd_store_get(load->store, next->name);
    sd_shape shape = shape_of(own), saved_shape = shape_of(next->saved);
    surd_dtype dtype = surd_tensor_dtype(own), saved_dtype = surd_tensor_dtype(next->saved);
    bool same_shape = sd_shape_equal(&shape, &saved_shape);
    if (same_shape && dtype == saved_dtype) return SURD_OK;
    if (same_shape && load->only_weights && sd_is_float(dtype) && sd_is_float(saved_dtype))
        return convert(&next->saved, dtype);
    return sd_fail(same_shape ? SURD_E_TYPE : SURD_E_SHAPE,
                   "%.400s: '%.200s' is %s %s there, but %s %s in the model", load->path,
                   next->name, surd_dtype_name(saved_dtype), sd_shape_text(&saved_shape).s,
                   surd_dtype_name(dtype), sd_shape_text(&shape).s);
}

static surd_status fail_unmatched(const loading *load, const char *name, bool is_in_file) {
    return sd_fail(SURD_E_NAME, "%.400s: it %s '%.200s', which the model %s%s", load->path,
                   is_in_file ? "has" : "lacks", name, is_in_file ? "lacks" : "has",
                   is_reserved(name) ? "; is the optimizer the same, and set up by now?" : "");
}

static surd_status read_changes(loading *load) {
    const char *name;
    if (!surd_store_name(load->store, 0))
        return sd_fail(SURD_E_ARGUMENT, "%.400s: the store is empty; call surd_store_init first",
                       load->path);
    for (size_t i = 0; (name = surd_store_name(load->store, i)) != NULL; i++) {
        if (load->only_weights && is_reserved(name)) continue;
        if (!surd_archive_has(load->archive, name)) return fail_unmatched(load, name, false);
        if (!SD_PUSH(&load->changes, (change){.name = name})) return SURD_E_MEMORY;
        change *next = &load->changes.items[load->changes.count - 1];
        next->saved = surd_archive_read(load->archive, name);
        if (!next->saved) return sd_failure();
        SD_TRY(make_fit(load, next));
    }
    for (size_t i = 0; !load->only_weights && (name = surd_archive_name(load->archive, i)); i++)
        if (!surd_store_get(load->store, name)) return fail_unmatched(load, name, true);
    return SURD_OK;
}

static surd_status apply_changes(const loading *load) {
    for (size_t i = 0; i < load->changes.count; i++)
        SD_TRY(
            surd_store_set(load->store, load->changes.items[i].name, load->changes.items[i].saved));
    return SURD_OK;
}

static surd_status read_position(const surd_archive *archive, const surd_batches *batches,
                                 uint64_t saved[POSITION_FIELDS]) {
    static const char *const meanings[POSITION_FIELDS] = {[ROWS] = "the number of rows",
                                                          [BATCH_SIZE] = "the batch size",
                                                          [DROP_LAST] = "drop_last",
                                                          [SHUFFLE] = "shuffle",
                                                          [SEED] = "the seed"};
    if (!surd_archive_metadata(archive, position_keys[EPOCH]))
        return sd_fail(SURD_E_FORMAT, "the checkpoint has no position in the data");
    uint64_t own[POSITION_FIELDS];
    get_position(batches, own);
    for (int i = 0; i < POSITION_FIELDS; i++) {
        const char *key = position_keys[i];
        SD_TRY(parse_number(key, surd_archive_metadata(archive, key), &saved[i]));
        if (meanings[i] && saved[i] != own[i] && (i != SEED || own[SHUFFLE]))
            return sd_fail(SURD_E_ARGUMENT, "%s was %" PRIu64 " when it was saved, not %" PRIu64,
                           meanings[i], saved[i], own[i]);
    }
    if (saved[EPOCH] <= INT64_MAX && saved[BATCH] < (uint64_t)surd_batches_per_epoch(batches))
        return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "the checkpoint is damaged: its position is outside the data");
}

static surd_status resume(loading *load, surd_batches *batches) {
    if (!surd_archive_checkpoint_version(load->archive))
        return sd_fail(SURD_E_FORMAT, "%.400s: not a checkpoint, so it can give only weights",
                       load->path);
    uint64_t position[POSITION_FIELDS] = {0};
    if (batches) SD_TRY(sd_blame_file(load->path, read_position(load->archive, batches, position)));
    SD_TRY(read_changes(load));
    SD_TRY(apply_changes(load));
    if (!batches) return SURD_OK;
    return surd_batches_seek(batches, (int64_t)position[EPOCH], (int64_t)position[BATCH]);
}

static surd_status load_file(loading load, surd_batches *batches) {
    if (!load.store) return sd_fail_null("load", "the store");
    load.archive = surd_archive_open(load.path);
    if (!load.archive) return sd_failure();
    surd_status status = load.only_weights ? read_changes(&load) : resume(&load, batches);
    if (status == SURD_OK && load.only_weights) status = apply_changes(&load);
    for (size_t i = 0; i < load.changes.count; i++) surd_tensor_free(load.changes.items[i].saved);
    sd_free(load.changes.items);
    surd_archive_free(load.archive);
    return status;
}

surd_status surd_load_checkpoint(const char *path, surd_store *store, surd_batches *batches) {
    return load_file((loading){.path = path, .store = store}, batches);
}

surd_status surd_load_weights(const char *path, surd_store *store) {
    return load_file((loading){.path = path, .store = store, .only_weights = true}, NULL);
}
