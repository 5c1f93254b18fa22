/* What the fuzzers share. Each file in targets/ defines the two functions below. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <surd/program.h>

/* The input is also in the file at `path`, in a folder of the fuzzer's own, which is the current
 * one meanwhile. */
void try_input(const char *path, const uint8_t *bytes, size_t size);

typedef struct {
    uint8_t *bytes;
    size_t size, room;
    uint64_t random;
} mutant;

/* Changes an input so that it mostly stays in its format. */
void mutate(mutant *input);

/* harness.c */

/* Anything but true is a finding. */
void require(bool holds, const char *what);
/* Gives `succeeded`. A failure must be explained, and must not be surd's own fault. */
bool passes(bool succeeded);
/* Or is cut short within it. */
bool starts_with(const uint8_t *bytes, size_t size, const char *magic);
/* Below `count`. */
size_t choose(mutant *input, size_t count);
/* libFuzzer's own changes, to so many bytes from `start`. Gives how many those have become. */
size_t mutate_bytes(mutant *input, size_t start, size_t count);
/* The same, mostly within a header whose length is in the `width` bytes at `at`, and stays right.
 */
void mutate_header(mutant *input, size_t at, size_t width);

/* surroundings.c */

/* Each input may allocate only so much. */
void renew_budget(void);

/* arrays.c */

/* Reads every array, and sees that what is written of it reads back the same. */
void try_arrays(const char *path);
/* Looks at every byte, and frees it. */
void try_tensor(surd_tensor *tensor);

/* programs.c */

/* Differentiates the output, compiles, and runs the program if that is little work. `variant`
 * decides the symbolic extents and the options. */
void try_graph(surd_graph *graph, surd_value *output, size_t variant);
void try_model(const char *path, size_t variant);

/* wire.c */

/* Changes one field of a protobuf message, at any depth, and keeps the lengths around it right. */
void mutate_message(mutant *input);

#endif
