/* Changes protobuf's wire format without a schema: bytes that parse as fields are a message. */
#include "fuzz/fuzz.h"

#include <string.h>

enum { VARINT = 0, EIGHT_BYTES = 1, DELIMITED = 2, FOUR_BYTES = 5, LONGEST_VARINT = 10 };

/* Places in the input. A varint, or the length before the content, starts at `number`. */
typedef struct {
    size_t start, number, content, end;
    int kind;
} field;

static bool take_varint(const mutant *input, size_t *at, size_t end, uint64_t *number) {
    *number = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = input->bytes[(*at)++];
        *number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

static bool take_field(const mutant *input, size_t at, size_t end, field *found) {
    uint64_t tag, size = 0;
    found->start = at;
    if (!take_varint(input, &at, end, &tag) || tag < 8) return false;
    found->kind = tag & 7;
    found->number = at;
    if (found->kind == EIGHT_BYTES || found->kind == FOUR_BYTES)
        size = found->kind == EIGHT_BYTES ? 8 : 4;
    else if ((found->kind != VARINT && found->kind != DELIMITED) ||
             !take_varint(input, &at, end, &size))
        return false;
    if (found->kind == VARINT) size = 0;
    found->content = at;
    found->end = at + size;
    return size <= end - at;
}

/* Any one of the fields, a long one more likely. False unless the bytes are a message. */
static bool pick_field(mutant *input, size_t at, size_t end, field *picked) {
    size_t total = 0;
    for (field next; at < end; at = next.end) {
        if (!take_field(input, at, end, &next)) return false;
        size_t weight = next.end - at < 48 ? next.end - at : 48;
        if (choose(input, total += weight) < weight) *picked = next;
    }
    return total > 0;
}

/* Does nothing if there is no room. */
static void replace(mutant *input, size_t start, size_t end, const uint8_t *with, size_t size) {
    if (input->size - (end - start) + size > input->room) return;
    memmove(input->bytes + start + size, input->bytes + end, input->size - end);
    memmove(input->bytes + start, with, size);
    input->size += size - (end - start);
}

static void set_number(mutant *input, const field *f, uint64_t number) {
    uint8_t bytes[LONGEST_VARINT];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7) bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    replace(input, f->number, f->content, bytes, size);
}

/* Small, or next to a power of two, with either sign. */
static uint64_t telling_number(mutant *input) {
    static const int powers[] = {8, 16, 30, 31, 32, 40, 56, 61, 62, 63};
    uint64_t number = choose(input, 10);
    if (choose(input, 3) == 0)
        number = (UINT64_C(1) << powers[choose(input, sizeof powers / sizeof *powers)]) + 1 -
                 choose(input, 3);
    return choose(input, 4) ? number : 0 - number;
}

/* The bytes may be a name, or the elements of a tensor. */
static void mutate_content(mutant *input, const field *f) {
    size_t size = f->end - f->content, width = size % 8 == 0 && choose(input, 2) ? 8 : 4;
    uint64_t number = telling_number(input);
    if (size == 0 || size % width || choose(input, 3) == 0) {
        if (f->kind == DELIMITED) mutate_bytes(input, f->content, size);
        return;
    }
    memcpy(input->bytes + f->content + choose(input, size / width) * width, &number, width);
}

/* Recurses as deep as the message nests, which the input's size bounds. */
static void mutate_field(mutant *input, const field *f) {
    size_t before = input->size, action = choose(input, 24);
    field inner = {0};
    if (action == 0) {
        replace(input, f->start, f->end, input->bytes, 0);
    } else if (action == 1) {
        replace(input, f->end, f->end, input->bytes + f->start, f->end - f->start);
    } else if (f->kind == VARINT) {
        set_number(input, f, telling_number(input));
    } else {
        if (f->kind == DELIMITED && action > 2 && pick_field(input, f->content, f->end, &inner))
            mutate_field(input, &inner);
        else
            mutate_content(input, f);
        if (f->kind == DELIMITED) set_number(input, f, f->end - f->content + input->size - before);
    }
}

void mutate_message(mutant *input) {
    field picked = {0};
    if (choose(input, 10) && pick_field(input, 0, input->size, &picked))
        mutate_field(input, &picked);
    else
        mutate_bytes(input, 0, input->size);
}
