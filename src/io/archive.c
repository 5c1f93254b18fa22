/* Opening a file of arrays, and telling its format by its first bytes. */
#define _POSIX_C_SOURCE 200809L

#include "base/string.h"
#include "io/npy.h"
#include "io/npz.h"
#include "io/system.h"

#include <stdio.h>
#include <surd/io.h>
#include <sys/stat.h>

struct surd_archive {
    char *path;
    FILE *file;
    char *memory; /* all of a pipe's contents, which `file` then reads */
    uint64_t size;
    bool is_npz;
    sd_npz npz;
};

static surd_status fail_unknown_format(const char *start, size_t length) {
    if (length == 0) return sd_fail(SURD_E_FORMAT, "the file is empty");
    if (memcmp(start, SD_NPY_MAGIC, length) == 0 || (length < 4 && *start == 'P'))
        return sd_fail(SURD_E_FORMAT, "truncated inside its header");
    if (length >= 2 && memcmp(start, "\x1F\x8B", 2) == 0)
        return sd_fail(SURD_E_FORMAT, "it is compressed with gzip; unpack it first");
    return sd_fail(SURD_E_FORMAT,
                   "not an .npy or .npz file; numpy.save and numpy.savez write them");
}

/* A zip file is read from its end, and an array's size is checked against the file's. */
static surd_status read_pipe(surd_archive *archive, const char *start, size_t length) {
    sd_string contents = {0};
    sd_string_append(&contents, start, length);
    char piece[BUFSIZ];
    while (!contents.failed && (length = fread(piece, 1, sizeof piece, archive->file)) > 0)
        sd_string_append(&contents, piece, length);
    archive->size = contents.text.count;
    archive->memory = sd_string_finish(&contents);
    if (!archive->memory) return SURD_E_MEMORY;
    if (ferror(archive->file)) return sd_fail_system("read");
    fclose(archive->file);
    archive->file = fmemopen(archive->memory, archive->size, "rb");
    return archive->file ? SURD_OK : sd_fail_system("read");
}

static surd_status open_archive(surd_archive *archive, const char *path) {
    archive->path = sd_strdup(path);
    if (!archive->path) return SURD_E_MEMORY;
    archive->file = fopen(path, "rbe");
    struct stat about;
    if (!archive->file || fstat(fileno(archive->file), &about) != 0) return sd_fail_system("open");
    char start[SD_NPY_MAGIC_SIZE] = {0};
    size_t length = fread(start, 1, sizeof start, archive->file);
    if (ferror(archive->file)) return sd_fail_system("read");
    archive->is_npz = memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0;
    if (!archive->is_npz && memcmp(start, SD_NPY_MAGIC, sizeof start) != 0)
        return fail_unknown_format(start, length);
    archive->size = (uint64_t)about.st_size;
    if (!S_ISREG(about.st_mode)) SD_TRY(read_pipe(archive, start, length));
    if (!archive->is_npz) return SURD_OK;
    if (fseeko(archive->file, 0, SEEK_SET) != 0) return sd_fail_system("read");
    return sd_npz_open(&archive->npz, fileno(archive->file), archive->memory, archive->size);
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
    if (archive->file) fclose(archive->file);
    sd_free(archive->memory);
    sd_free(archive->path);
    sd_free(archive);
}

const char *surd_archive_name(const surd_archive *archive, size_t index) {
    return archive && index < archive->npz.count ? archive->npz.members[index].name : NULL;
}

static surd_status read_file(void *file, void *destination, size_t bytes) {
    if (fread(destination, 1, bytes, file) == bytes) return SURD_OK;
    return ferror((FILE *)file) ? sd_fail_system("read")
                                : sd_fail(SURD_E_FORMAT, "truncated while it was being read");
}

static surd_status fail_choice(const sd_npz *npz, const char *name) {
    enum { LISTED = 8 };
    if (name)
        surd_internal_set_error(SURD_E_NAME, "there is no array '%.64s'; it holds", name);
    else
        surd_internal_set_error(SURD_E_NAME, "name one of its %zu arrays:", npz->count);
    for (size_t i = 0; i < npz->count && i < LISTED; i++)
        surd_internal_set_error(SURD_E_NAME, "%s%s '%.48s'", surd_last_error(), i ? "," : "",
                                npz->members[i].name);
    return sd_fail(SURD_E_NAME, "%s%s", surd_last_error(), npz->count > LISTED ? ", ..." : "");
}

static surd_status read_array(surd_archive *archive, const char *name, surd_tensor **tensor) {
    if (!archive->is_npz) {
        if (name) return sd_fail(SURD_E_NAME, "an .npy file has no names, so no '%.64s'", name);
        if (fseeko(archive->file, 0, SEEK_SET) != 0) return sd_fail_system("read");
        return sd_npy_read(&(sd_byte_source){read_file, archive->file, archive->size}, tensor);
    }
    sd_npz *npz = &archive->npz;
    const sd_npz_member *member = name ? sd_table_find_named(&npz->by_name, name) : npz->members;
    if (name ? !member : npz->count != 1) return fail_choice(npz, name);
    surd_status status = sd_npz_read(npz, member, tensor);
    if (status == SURD_OK) return SURD_OK;
    return sd_fail(status, "array '%.64s': %s", member->name, surd_last_error());
}

surd_tensor *surd_archive_read(surd_archive *archive, const char *name) {
    surd_tensor *tensor = NULL;
    if (archive)
        sd_blame_file(archive->path, read_array(archive, name, &tensor));
    else
        sd_fail_null("archive_read", "the archive");
    return tensor;
}

surd_tensor *surd_load(const char *path, const char *name) {
    surd_archive *archive = surd_archive_open(path);
    surd_tensor *tensor = surd_archive_read(archive, name);
    surd_archive_free(archive);
    return tensor;
}
