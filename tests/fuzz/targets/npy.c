#include "fuzz/fuzz.h"

void try_input(const char *path, const uint8_t *bytes, size_t size) {
    if (starts_with(bytes, size, "\x93NUMPY") || starts_with(bytes, size, "\x1F\x8B"))
        try_arrays(path);
}

void mutate(mutant *input) {
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    bool is_first_version = input->size > VERSION_AT && input->bytes[VERSION_AT] == 1;
    mutate_header(input, LENGTH_AT, is_first_version ? 2 : 4);
}
