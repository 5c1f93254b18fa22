/* Unpacking protobuf messages, with protobuf-c. It recurses as deep as messages nest, so no schema
 * here may refer to itself: such a field is declared as bytes, or left out. */
#ifndef SD_IMPORT_PROTOBUF_H
#define SD_IMPORT_PROTOBUF_H

#include "base/memory.h"

#include <protobuf-c/protobuf-c.h>

/* The message lives in the arena, and keeps the fields that its schema lacks. NULL on failure. */
void *sd_unpack(const ProtobufCMessageDescriptor *type, const unsigned char *bytes, size_t size,
                sd_arena *arena);

/* The same, but it neither copies nor reads the bytes fields at the end of `path`, a list of field
 * numbers that ends in 0. Each then holds only its place, for sd_span_of. */
void *sd_unpack_lean(const ProtobufCMessageDescriptor *type, const unsigned char *bytes,
                     size_t size, const unsigned *path, sd_arena *arena);

typedef struct {
    uint64_t offset, size;
} sd_span;

sd_span sd_span_of(const ProtobufCBinaryData *field);

#endif
