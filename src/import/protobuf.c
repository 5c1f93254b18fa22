#include "import/protobuf.h"

#include "base/string.h"

#include <string.h>

/* Each time that a field which is not a list comes again, protobuf-c copies all that it held. */
enum { MOST_GROWTH = 100, SHORT_MESSAGE = 256 };

typedef struct {
    sd_arena *arena;
    size_t left;
    bool is_exhausted;
} supply;

static void *allocate(void *context, size_t size) {
    supply *from = context;
    void *memory = size <= from->left ? sd_arena_alloc(from->arena, size, 1) : NULL;
    if (memory) from->left -= size;
    if (!memory && size > from->left)
        surd_internal_set_error(SURD_E_LIMIT, "its structure takes more than %d times its size",
                                MOST_GROWTH);
    from->is_exhausted |= !memory;
    return memory;
}

static void keep(void *context, void *memory) {
    (void)context;
    (void)memory;
}

void *sd_unpack(const ProtobufCMessageDescriptor *type, const unsigned char *bytes, size_t size,
                sd_arena *arena) {
    supply from = {.arena = arena, .left = MOST_GROWTH * (size + SHORT_MESSAGE)};
    ProtobufCAllocator allocator = {allocate, keep, &from};
    void *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (!message && !from.is_exhausted)
        surd_internal_set_error(SURD_E_FORMAT, "damaged: it is not a valid protobuf message");
    return message;
}

/* A lean message is made by copying the wire format, in which a field is a varint of its number
 * and kind, and then a varint, 4 or 8 bytes, or a length and so many bytes. */

enum { VARINT = 0, EIGHT_BYTES = 1, DELIMITED = 2, FOUR_BYTES = 5, LENGTH_BYTES = 5 };

typedef struct {
    const unsigned char *file;
    sd_string lean;
} copier;

static bool take_varint(const unsigned char **next, const unsigned char *end, uint64_t *number) {
    *number = 0;
    for (int shift = 0; shift < 64 && *next < end; shift += 7) {
        unsigned char byte = *(*next)++;
        *number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

/* Leaves `next` at the field's content, and gives the size of what is left of it. */
static bool take_prefix(const unsigned char **next, const unsigned char *end, uint64_t tag,
                        uint64_t *size) {
    uint64_t number;
    *size = (tag & 7) == EIGHT_BYTES ? 8 : (tag & 7) == FOUR_BYTES ? 4 : 0;
    if ((tag & 7) == VARINT) return take_varint(next, end, &number);
    return (tag & 7) == DELIMITED ? take_varint(next, end, size) : *size > 0;
}

static void append(copier *c, const void *bytes, size_t size) {
    sd_string_append(&c->lean, bytes, size);
}

/* The length is known only afterwards, so its varint is padded to a fixed size. */
static surd_status write_length(copier *c, size_t at) {
    if (c->lean.failed) return SURD_E_MEMORY;
    size_t length = c->lean.text.count - at - LENGTH_BYTES;
    if (length > INT32_MAX) return sd_fail(SURD_E_FORMAT, "it is larger than protobuf's 2 GB");
    unsigned char *bytes = (unsigned char *)c->lean.text.items + at;
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        bytes[i] = (unsigned char)((length & 0x7F) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    return SURD_OK;
}

/* Recurses as deep as the path is long. */
static surd_status copy_fields(copier *c, const unsigned char *next, const unsigned char *end,
                               const unsigned *path) {
    while (next < end) {
        const unsigned char *start = next;
        uint64_t tag, size;
        bool is_whole = take_varint(&next, end, &tag);
        size_t tag_bytes = (size_t)(next - start);
        if (!is_whole || !take_prefix(&next, end, tag, &size) || size > (uint64_t)(end - next))
            return sd_fail(SURD_E_FORMAT,
                           "truncated or damaged: the field at byte %zu is not whole",
                           (size_t)(start - c->file));
        /* As protobuf-c reads it, which drops the high bits of an overlong tag. */
        if ((uint32_t)(tag >> 3) != *path || (tag & 7) != DELIMITED) {
            next += size;
            append(c, start, (size_t)(next - start));
            continue;
        }
        append(c, start, tag_bytes);
        size_t length_at = c->lean.text.count;
        append(c, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
        if (path[1])
            SD_TRY(copy_fields(c, next, next + size, path + 1));
        else
            append(c, &(sd_span){(uint64_t)(next - c->file), size}, sizeof(sd_span));
        SD_TRY(write_length(c, length_at));
        next += size;
    }
    return c->lean.failed ? SURD_E_MEMORY : SURD_OK;
}

void *sd_unpack_lean(const ProtobufCMessageDescriptor *type, const unsigned char *bytes,
                     size_t size, const unsigned *path, sd_arena *arena) {
    copier c = {.file = bytes};
    void *message = NULL;
    if (copy_fields(&c, bytes, bytes + size, path) == SURD_OK)
        message = sd_unpack(type, (unsigned char *)c.lean.text.items, c.lean.text.count, arena);
    sd_free(c.lean.text.items);
    return message;
}

sd_span sd_span_of(const ProtobufCBinaryData *field) {
    sd_span span = {0};
    if (field->len == sizeof span) memcpy(&span, field->data, sizeof span);
    return span;
}
