/* An open file of arrays: what all the formats have in common. */
#include "io/checkpoint.h"
#include "io/csv/csv.h"
#include "io/idx.h"
#include "io/npy.h"
#include "io/npz.h"
#include "io/safetensors.h"
#include "io/system.h"

#include <surd/io.h>

/* Of the readers, those of other formats stay empty. */
struct surd_archive {
    char *path;
    sd_contents file;
    sd_npz npz;
    sd_safetensors safetensors;
    sd_csv csv;
    int checkpoint_version;
    int64_t dropped_rows;
};

static surd_status open_archive(surd_archive *archive, const char *path) {
    SD_TRY(sd_contents_open(&archive->file, path));
    archive->path = sd_strdup(path);
    if (!archive->path) return SURD_E_MEMORY;
    switch (archive->file.kind) {
    case SD_FILE_ZIP: return sd_npz_open(&archive->npz, &archive->file);
    case SD_FILE_TEXT: return sd_csv_open(&archive->csv, archive->file.bytes, archive->file.size);
    case SD_FILE_SAFETENSORS:
        SD_TRY(sd_safetensors_open(&archive->safetensors, &archive->file));
        return sd_checkpoint_version(&archive->safetensors, &archive->checkpoint_version);
    default: return SURD_OK;
    }
}

surd_archive *surd_archive_open(const char *path) {
    if (!path) {
        surd_internal_set_error(SURD_E_ARGUMENT, "archive_open: the path is NULL");
        return NULL;
    }
    surd_archive *archive = sd_calloc(1, sizeof *archive);
    if (!archive || sd_blame_file(path, open_archive(archive, path)) == SURD_OK) return archive;
    surd_archive_free(archive);
    return NULL;
}

void surd_archive_free(surd_archive *archive) {
    if (!archive) return;
    sd_npz_close(&archive->npz);
    sd_safetensors_close(&archive->safetensors);
    sd_csv_close(&archive->csv);
    sd_contents_close(&archive->file);
    sd_free(archive->path);
    sd_free(archive);
}

const char *surd_archive_name(const surd_archive *archive, size_t index) {
    if (!archive) return NULL;
    if (index < archive->npz.count) return archive->npz.members[index].name;
    if (index < archive->safetensors.count) return archive->safetensors.entries[index].name;
    return index < archive->csv.width ? archive->csv.columns[index].name : NULL;
}

bool surd_archive_has(const surd_archive *archive, const char *name) {
    return archive && name &&
           (sd_table_find_named(&archive->npz.by_name, name) ||
            sd_table_find_named(&archive->safetensors.by_name, name) ||
            sd_csv_has(&archive->csv, name));
}

static surd_status fail_choice(const surd_archive *archive, const char *name) {
    enum { LISTED = 8 };
    size_t count = archive->npz.count + archive->safetensors.count;
    if (count == 0) return sd_fail(SURD_E_NAME, "it holds no array");
    if (name)
        surd_internal_set_error(SURD_E_NAME, "there is no array '%.64s'; it holds", name);
    else
        surd_internal_set_error(SURD_E_NAME, "name one of its %zu arrays:", count);
    for (size_t i = 0; i < count && i < LISTED; i++)
        surd_internal_set_error(SURD_E_NAME, "%s%s '%.48s'", surd_last_error(), i ? "," : "",
                                surd_archive_name(archive, i));
    return sd_fail(SURD_E_NAME, "%s%s", surd_last_error(), count > LISTED ? ", ..." : "");
}

static surd_status read_named(surd_archive *archive, const char *name, surd_tensor **tensor) {
    if (!name && !surd_archive_name(archive, 1)) name = surd_archive_name(archive, 0);
    if (!surd_archive_has(archive, name)) return fail_choice(archive, name);
    sd_npz *npz = &archive->npz;
    const sd_safetensors *set = &archive->safetensors;
    surd_status status =
        archive->file.kind == SD_FILE_ZIP
            ? sd_npz_read(npz, sd_table_find_named(&npz->by_name, name), tensor)
            : sd_safetensors_read(set, sd_table_find_named(&set->by_name, name), tensor);
    if (status == SURD_OK) return SURD_OK;
    return sd_fail(status, "array '%.64s': %s", name, surd_last_error());
}

static surd_status read_array(surd_archive *archive, const char *name, surd_tensor **tensor) {
    bool is_npy = archive->file.kind == SD_FILE_NPY;
    if (!is_npy && archive->file.kind != SD_FILE_IDX) return read_named(archive, name, tensor);
    if (name)
        return sd_fail(SURD_E_NAME, "an %s file has no names, so no '%.64s'",
                       is_npy ? ".npy" : "IDX", name);
    sd_byte_source source = {.left = archive->file.size, .file = &archive->file};
    return is_npy ? sd_npy_read(&source, tensor) : sd_idx_read(&source, tensor);
}

static surd_status read_arrays(surd_archive *archive, sd_csv_dropping dropping, size_t count,
                               const char *const *names, surd_tensor **tensors) {
    for (size_t i = 0; i < count; i++) tensors[i] = NULL;
    if (!archive) return sd_fail_null("archive_read", "the archive");
    bool is_table = archive->file.kind == SD_FILE_TEXT;
    surd_status status = SURD_OK;
    archive->dropped_rows = 0;
    if (is_table)
        status =
            sd_csv_read(&archive->csv, dropping, count, names, tensors, &archive->dropped_rows);
    for (size_t i = 0; !is_table && i < count && status == SURD_OK; i++)
        status = read_array(archive, names[i], &tensors[i]);
    for (size_t i = 0; status != SURD_OK && i < count; i++) {
        surd_tensor_free(tensors[i]);
        tensors[i] = NULL;
    }
    return sd_blame_file(archive->path, status);
}

surd_tensor *surd_archive_read(surd_archive *archive, const char *name) {
    surd_tensor *tensor;
    read_arrays(archive, SD_CSV_DROP_BY_ALL, 1, &name, &tensor);
    return tensor;
}

surd_status surd_archive_read_together(surd_archive *archive, size_t count,
                                       const char *const *names, surd_tensor **tensors) {
    if (count && (!names || !tensors))
        return sd_fail(SURD_E_ARGUMENT, "archive_read_together: the names or tensors are NULL");
    return read_arrays(archive, SD_CSV_DROP_BY_PICKED, count, names, tensors);
}

int64_t surd_archive_dropped_rows(const surd_archive *archive) {
    return archive ? archive->dropped_rows : 0;
}

const char *surd_archive_metadata(const surd_archive *archive, const char *key) {
    return archive && key ? sd_safetensors_metadata(&archive->safetensors, key) : NULL;
}

const char *surd_archive_metadata_key(const surd_archive *archive, size_t index) {
    return archive ? sd_safetensors_metadata_key(&archive->safetensors, index) : NULL;
}

int surd_archive_checkpoint_version(const surd_archive *archive) {
    return archive ? archive->checkpoint_version : 0;
}

surd_tensor *surd_load(const char *path, const char *name) {
    surd_archive *archive = surd_archive_open(path);
    surd_tensor *tensor = surd_archive_read(archive, name);
    surd_archive_free(archive);
    return tensor;
}
