#include "io/contents.h"

#include "base/memory.h"
#include "io/npy.h"
#include "io/system.h"
#include "system/files.h"
#include "system/pages.h"

#include <inttypes.h>
#include <zlib.h>

enum { TELLING_BYTES = 512, PIECE = 1 << 18 };

/* Or is cut short within it. */
static bool starts_with(const unsigned char *bytes, size_t size, const char *magic) {
    return memcmp(bytes, magic, size < strlen(magic) ? size : strlen(magic)) == 0;
}

static bool is_text(const unsigned char *bytes, size_t size) {
    if (starts_with(bytes, size, "\xFF\xFE") || starts_with(bytes, size, "\xFE\xFF")) return true;
    for (size_t i = 0; i < size && i < TELLING_BYTES; i++)
        if (bytes[i] < '\t') return false;
    return true;
}

/* Safetensors comes first, since the length that it starts with may look like any magic. */
static sd_file_kind kind_of(const unsigned char *bytes, size_t size) {
    if (size > 8 && bytes[8] == '{' && !bytes[7] && !bytes[6] && !bytes[5] && !bytes[4])
        return SD_FILE_SAFETENSORS;
    if (starts_with(bytes, size, "\x1F\x8B")) return SD_FILE_GZIP;
    if (starts_with(bytes, size, SD_NPY_MAGIC)) return SD_FILE_NPY;
    if (starts_with(bytes, size, "PK\3\4") || starts_with(bytes, size, "PK\5\6"))
        return SD_FILE_ZIP;
    if (size >= 4 && !bytes[0] && !bytes[1] && bytes[2] >= 0x08 && bytes[2] <= 0x0E)
        return SD_FILE_IDX;
    return is_text(bytes, size) ? SD_FILE_TEXT : SD_FILE_UNKNOWN;
}

static surd_status fail_unknown(const sd_contents *contents) {
    enum { SHORTEST_FILE = 10 };
    if (contents->size < SHORTEST_FILE)
        return sd_fail(SURD_E_FORMAT, "truncated inside its header");
    return sd_fail(SURD_E_FORMAT,
                   "not an .npy, .npz, safetensors or IDX file, and its zero bytes or control "
                   "characters rule out a table in UTF-8, or in UTF-16 with a byte-order mark");
}

uint64_t sd_unpacking_room(uint64_t wanted) {
    enum { ALWAYS_THERE = 16 << 20 };
    return wanted <= ALWAYS_THERE ? ALWAYS_THERE : sd_usable_memory() / 2;
}

surd_status sd_fail_room(const char *what, uint64_t room, const char *advice) {
    return sd_fail(SURD_E_LIMIT,
                   "%s more than %" PRIu64 " MiB, half of the memory that surd may use; %s", what,
                   room >> 20, advice);
}

/* Gets up to PIECE bytes, and none at the end. */
typedef surd_status (*piece_reader)(void *context, unsigned char *piece, size_t *got);

static surd_status read_stream(void *descriptor, unsigned char *piece, size_t *got) {
    for (*got = 0; *got < TELLING_BYTES;) {
        int64_t more = sd_read(*(int *)descriptor, piece + *got, PIECE - *got);
        if (more < 0) return sd_fail_system("read");
        if (more == 0) break;
        *got += (size_t)more;
    }
    return SURD_OK;
}

static surd_status read_gzip(void *file, unsigned char *piece, size_t *got) {
    int count = gzread(file, piece, PIECE), code;
    gzerror(file, &code);
    *got = count < 0 ? 0 : (size_t)count;
    switch (code) {
    case Z_OK: return SURD_OK;
    case Z_ERRNO: return sd_fail_system("read");
    case Z_MEM_ERROR: return sd_fail(SURD_E_MEMORY, "out of memory");
    case Z_BUF_ERROR: return sd_fail(SURD_E_FORMAT, "truncated: the gzip data ends early");
    default: return sd_fail(SURD_E_FORMAT, "the gzip data is damaged");
    }
}

/* Stops early at what is of no known kind, as that may be endless. */
static surd_status copy_pieces(piece_reader reader, void *context, unsigned char *piece,
                               sd_contents *copy) {
    uint64_t room = 0;
    for (size_t got; copy->size == 0 || copy->kind != SD_FILE_UNKNOWN; copy->size += got) {
        SD_TRY(reader(context, piece, &got));
        if (got == 0) break;
        if (copy->size == 0) copy->kind = kind_of(piece, got);
        if (copy->size + got > room) room = sd_unpacking_room(copy->size + got);
        if (copy->size + got > room)
            return sd_fail_room(reader == read_gzip ? "it unpacks to" : "the stream holds", room,
                                "write it to a plain file first");
        if (!sd_write_all(copy->descriptor, piece, got)) return sd_fail_system("hold it in memory");
    }
    return SURD_OK;
}

static bool map(sd_contents *contents) {
    contents->bytes = sd_map_file(contents->descriptor, 0, contents->size, false);
    if (!contents->bytes) return false;
    contents->kind = kind_of(contents->bytes, contents->size);
    return true;
}

static surd_status replace_by_copy(sd_contents *contents, piece_reader reader, void *context) {
    sd_contents copy = {.descriptor = sd_open_in_memory()};
    if (copy.descriptor < 0) return sd_fail_system("hold it in memory");
    unsigned char *piece = sd_alloc_aligned(PIECE);
    surd_status status = piece ? copy_pieces(reader, context, piece, &copy) : SURD_E_MEMORY;
    sd_free(piece);
    sd_contents_close(contents);
    *contents = copy;
    SD_TRY(status);
    if (contents->size == 0) return sd_fail(SURD_E_FORMAT, "the file is empty");
    return map(contents) ? SURD_OK : sd_fail_system("hold it in memory");
}

static surd_status unpack_gzip(sd_contents *contents) {
    if (!sd_rewind(contents->descriptor)) return sd_fail_system("read");
    gzFile file = gzdopen(contents->descriptor, "rb");
    if (!file) return sd_fail(SURD_E_MEMORY, "out of memory");
    contents->descriptor = -1;
    gzbuffer(file, PIECE / 4);
    surd_status status = replace_by_copy(contents, read_gzip, file);
    gzclose(file);
    if (status == SURD_OK && contents->kind == SD_FILE_GZIP)
        return sd_fail(SURD_E_FORMAT, "it is compressed with gzip twice; unpack it once");
    return status;
}

surd_status sd_contents_open(sd_contents *contents, const char *path) {
    *contents = (sd_contents){.descriptor = sd_open_to_read(path, true)};
    if (contents->descriptor < 0) return sd_fail_system("open");
    sd_file_facts about = sd_descriptor_facts(contents->descriptor);
    contents->size = (size_t)about.size;
    if (about.kind != SD_PLAIN_FILE || !map(contents))
        SD_TRY(replace_by_copy(contents, read_stream, &contents->descriptor));
    if (contents->kind == SD_FILE_GZIP) SD_TRY(unpack_gzip(contents));
    return contents->kind == SD_FILE_UNKNOWN ? fail_unknown(contents) : SURD_OK;
}

void sd_contents_close(sd_contents *contents) {
    if (contents->bytes) sd_unmap(contents->bytes, contents->size);
    if (contents->descriptor >= 0) sd_close(contents->descriptor);
    *contents = (sd_contents){.descriptor = -1};
}

surd_status sd_contents_read(const sd_contents *contents, uint64_t offset, void *destination,
                             size_t bytes) {
    for (char *to = destination; bytes > 0;) {
        int64_t got = sd_read_at(contents->descriptor, offset, to, bytes);
        if (got < 0) return sd_fail_system("read");
        if (got == 0) return sd_fail(SURD_E_FORMAT, "truncated while it was being read");
        to += got;
        offset += (uint64_t)got;
        bytes -= (size_t)got;
    }
    return SURD_OK;
}
