#include "io/npz.h"

#include "io/npy.h"
#include "io/system.h"

#include <inttypes.h>
#include <string.h>
#include <zip.h>
#include <zlib.h>

/* Small enough to be in the cache for its checksum, and for zlib's 32-bit counts. */
enum { PIECE = 1 << 18 };

static surd_status fail_checksum(void) {
    return sd_fail(SURD_E_FORMAT, "damaged: the checksum does not match");
}

static surd_status fail_zip(zip_error_t *error) {
    switch (sd_memory_ran_out() ? ZIP_ER_MEMORY : zip_error_code_zip(error)) {
    case ZIP_ER_MEMORY: return sd_fail(SURD_E_MEMORY, "out of memory");
    case ZIP_ER_NOZIP: return sd_fail(SURD_E_FORMAT, "the .npz file is truncated or damaged");
    case ZIP_ER_CRC: return fail_checksum();
    default:
        return sd_fail(SURD_E_FORMAT, "the .npz file is damaged or unreadable (%s)",
                       zip_error_strerror(error));
    }
}

static surd_status open_zip(sd_npz *npz) {
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
    npz->source = zip_source_buffer_create(npz->file->bytes, npz->file->size, 0, &error);
    if (npz->source) npz->zip = zip_open_from_source(npz->source, ZIP_RDONLY, &error);
    if (!npz->zip) zip_source_free(npz->source);
    surd_status status = npz->zip ? SURD_OK : fail_zip(&error);
    zip_error_fini(&error);
    return status;
}

/* Zip tools add folders and notes, and macOS a "._" twin of each file. Those are not arrays. */
static surd_status list_member(sd_npz *npz, zip_uint64_t index) {
    static const char suffix[] = ".npy", macos[] = "__MACOSX/";
    const char *name = zip_get_name(npz->zip, index, ZIP_FL_ENC_GUESS);
    if (!name) return fail_zip(zip_get_error(npz->zip));
    size_t length = strlen(name);
    if (length < strlen(suffix) || strcmp(name + length - strlen(suffix), suffix) != 0 ||
        strncmp(name, macos, strlen(macos)) == 0)
        return SURD_OK;
    sd_npz_member *member = &npz->members[npz->count++];
    *member = (sd_npz_member){sd_arena_string(&npz->arena, name, length - strlen(suffix)), index};
    if (!member->name) return SURD_E_MEMORY;
    if (sd_table_find_named(&npz->by_name, member->name))
        return sd_fail(SURD_E_FORMAT, "two arrays are called '%.64s'", member->name);
    return sd_table_add_named(&npz->by_name, member) ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_npz_open(sd_npz *npz, const sd_contents *file) {
    npz->file = file;
    SD_TRY(open_zip(npz));
    zip_uint64_t entries = (zip_uint64_t)zip_get_num_entries(npz->zip, 0);
    npz->members = sd_arena_alloc(&npz->arena, entries, sizeof *npz->members);
    if (!npz->members) return SURD_E_MEMORY;
    for (zip_uint64_t i = 0; i < entries; i++) SD_TRY(list_member(npz, i));
    if (npz->count) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "this zip file holds no .npy array; save a spreadsheet as CSV, "
                                  "and PyTorch's weights as safetensors");
}

void sd_npz_close(sd_npz *npz) {
    if (npz->zip) zip_discard(npz->zip);
    sd_table_free(&npz->by_name);
    sd_arena_free(&npz->arena);
}

static surd_status read_member(void *file, void *destination, size_t bytes) {
    for (char *to = destination; bytes > 0;) {
        zip_int64_t got = zip_fread(file, to, bytes < PIECE ? bytes : PIECE);
        if (got < 0) return fail_zip(zip_file_get_error(file));
        if (got == 0) return sd_fail(SURD_E_FORMAT, "truncated: the data ends early");
        to += got;
        bytes -= (size_t)got;
    }
    return SURD_OK;
}

/* libzip compares the checksum only when it is asked to read past the end. */
static surd_status check_end(zip_file_t *file) {
    char extra;
    zip_int64_t got = zip_fread(file, &extra, 1);
    if (got < 0) return fail_zip(zip_file_get_error(file));
    return got ? sd_fail(SURD_E_FORMAT, "damaged: there is more data than stated") : SURD_OK;
}

/* Refuses a size that the file cannot hold, before that much is allocated. */
static surd_status check_entry(const sd_npz *npz, const zip_stat_t *entry) {
    enum { DEFLATE_BEST_RATIO = 1032 };
    if (entry->encryption_method != ZIP_EM_NONE) return sd_fail(SURD_E_FORMAT, "it is encrypted");
    if (entry->comp_method != ZIP_CM_STORE && entry->comp_method != ZIP_CM_DEFLATE)
        return sd_fail(SURD_E_FORMAT, "compression method %d is not supported; deflate is",
                       entry->comp_method);
    uint64_t ratio = entry->comp_method == ZIP_CM_STORE ? 1 : DEFLATE_BEST_RATIO;
    if (entry->comp_size > npz->file->size || entry->size / ratio > entry->comp_size)
        return sd_fail(SURD_E_FORMAT,
                       "damaged: it claims %" PRIu64 " bytes, more than the file can hold",
                       (uint64_t)entry->size);
    if (entry->comp_method == ZIP_CM_STORE) return SURD_OK;
    uint64_t room = sd_unpacking_room(entry->size);
    if (entry->size <= room) return SURD_OK;
    return sd_fail_room("it unpacks to", room, "unzip it, and give the .npy file");
}

/* libzip does not tell where a stored member lies, but its source shows where it has just read. */
static bool locate(const sd_npz *npz, const zip_stat_t *entry, uint64_t *offset) {
    zip_file_t *file =
        entry->comp_method == ZIP_CM_STORE ? zip_fopen_index(npz->zip, entry->index, 0) : NULL;
    if (!file) return false;
    char magic[SD_NPY_MAGIC_SIZE];
    bool was_read = zip_fread(file, magic, sizeof magic) == SD_NPY_MAGIC_SIZE;
    int64_t start = zip_source_tell(npz->source) - SD_NPY_MAGIC_SIZE;
    zip_fclose(file);
    *offset = (uint64_t)start;
    return was_read && start >= 0 && *offset + entry->size <= npz->file->size &&
           memcmp(npz->file->bytes + start, magic, sizeof magic) == 0;
}

/* Goes through a copy, so that the pages of a large member do not stay resident. */
static surd_status check_stored(const sd_npz *npz, const zip_stat_t *entry, uint64_t offset) {
    unsigned char *piece = sd_alloc_aligned(entry->size < PIECE ? entry->size : PIECE);
    surd_status status = piece ? SURD_OK : SURD_E_MEMORY;
    uLong checksum = 0;
    for (uint64_t at = 0; status == SURD_OK && at < entry->size; at += PIECE) {
        size_t bytes = entry->size - at < PIECE ? entry->size - at : PIECE;
        status = sd_contents_read(npz->file, offset + at, piece, bytes);
        if (status == SURD_OK) checksum = crc32(checksum, piece, (uInt)bytes);
    }
    sd_free(piece);
    return status == SURD_OK && checksum != entry->crc ? fail_checksum() : status;
}

static surd_status read_in_place(const sd_npz *npz, const zip_stat_t *entry, uint64_t offset,
                                 surd_tensor **tensor) {
    SD_TRY(check_stored(npz, entry, offset));
    sd_byte_source source = {.left = entry->size, .file = npz->file, .offset = offset};
    return sd_npy_read(&source, tensor);
}

surd_status sd_npz_read(sd_npz *npz, const sd_npz_member *member, surd_tensor **tensor) {
    *tensor = NULL;
    errno = 0;
    zip_stat_t entry;
    if (zip_stat_index(npz->zip, member->index, 0, &entry) != 0)
        return fail_zip(zip_get_error(npz->zip));
    SD_TRY(check_entry(npz, &entry));
    uint64_t offset;
    if (locate(npz, &entry, &offset)) return read_in_place(npz, &entry, offset, tensor);
    zip_file_t *file = zip_fopen_index(npz->zip, member->index, 0);
    if (!file) return fail_zip(zip_get_error(npz->zip));
    sd_byte_source source = {.left = entry.size, .read = read_member, .context = file};
    surd_status status = sd_npy_read(&source, tensor);
    if (status == SURD_OK) status = check_end(file);
    zip_fclose(file);
    if (status == SURD_OK) return SURD_OK;
    surd_tensor_free(*tensor);
    *tensor = NULL;
    return status;
}
