/* What the stand-in for NVRTC makes and the driver loads. An image is text, so that it can pass for
 * PTX as well as for machine code, and so that no real driver would take it: the header, then a
 * shared object for the host in hexadecimal. */
#ifndef TESTS_CUDA_EMULATOR_IMAGE_H
#define TESTS_CUDA_EMULATOR_IMAGE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* "sm" or "compute", the architecture, and the size and the hash of the shared object. */
#define EMU_IMAGE_FORMAT "emulated %s %d %zu %lx\n"
#define EMU_IMAGE_PATTERN "emulated %7s %d %zu %lx\n%n"

/* The shared object has an array of these, emu_kernels, which ends with a NULL name. */
typedef struct {
    const char *name;
    void (*function)(void);
    void (*call)(void (*function)(void), const void *parameter);
    unsigned long parameter_bytes, max_threads;
    char *shared_start, *shared_end; /* of the whole module */
} emu_kernel;

static inline unsigned long emu_hash(const void *data, size_t size) {
    unsigned long hash = size;
    for (size_t i = 0; i < size; i++) hash = hash * 1000003 + ((const unsigned char *)data)[i];
    return hash;
}

/* A pattern for mkstemp. */
static inline void emu_temporary_name(char *path, size_t size, long number) {
    const char *folder = getenv("TMPDIR");
    snprintf(path, size, "%s/cuda-emulator-%ld-XXXXXX", folder && *folder ? folder : "/tmp",
             number);
}

#endif
