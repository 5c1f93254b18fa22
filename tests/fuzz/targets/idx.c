#include "fuzz/fuzz.h"

void try_input(const char *path, const uint8_t *bytes, size_t size) {
    if (starts_with(bytes, size, "\x1F\x8B") || bytes[0] == 0) try_arrays(path);
}

void mutate(mutant *input) { mutate_bytes(input, 0, input->size); }
