#include "fuzz/fuzz.h"

void try_input(const char *path, const uint8_t *bytes, size_t size) {
    enum { VERSION = 0x08 }; /* the field that ONNX starts with */
    if (size > 0 && bytes[0] == VERSION) try_model(path, size);
}

void mutate(mutant *input) { mutate_message(input); }
