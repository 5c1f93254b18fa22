#include "fuzz/fuzz.h"

#include <string.h>
#include <zlib.h>

void try_input(const char *path, const uint8_t *bytes, size_t size) {
    if (starts_with(bytes, size, "PK\3\4") || starts_with(bytes, size, "PK\5\6")) try_arrays(path);
}

static size_t number_at(const uint8_t *bytes, size_t width) {
    uint32_t number = 0;
    memcpy(&number, bytes, width);
    return number;
}

/* A stored member's checksum is compared before it is parsed. `entry` is in the directory. */
static void mend_checksum(const mutant *input, uint8_t *entry) {
    enum { METHOD = 10, CHECKSUM = 16, SIZE = 20, OFFSET = 42 };
    enum { OWN_CHECKSUM = 14, OWN_NAME = 26, OWN_EXTRA = 28, OWN_HEADER = 30 };
    size_t offset = number_at(entry + OFFSET, 4), size = number_at(entry + SIZE, 4);
    if (number_at(entry + METHOD, 2) || offset + OWN_HEADER > input->size) return;
    uint8_t *own = input->bytes + offset;
    offset += OWN_HEADER + number_at(own + OWN_NAME, 2) + number_at(own + OWN_EXTRA, 2);
    if (offset + size > input->size) return;
    uint32_t checksum = (uint32_t)crc32(0, input->bytes + offset, (uInt)size);
    memcpy(entry + CHECKSUM, &checksum, sizeof checksum);
    memcpy(own + OWN_CHECKSUM, &checksum, sizeof checksum);
}

void mutate(mutant *input) {
    enum { ENTRY = 46 };
    mutate_bytes(input, 0, input->size);
    if (choose(input, 8) == 0) return;
    for (size_t at = 0; at + ENTRY <= input->size; at++)
        if (memcmp(input->bytes + at, "PK\1\2", 4) == 0) mend_checksum(input, input->bytes + at);
}
