/* What the tests of the CUDA runtime share. They run on the emulator and on hardware alike, and
 * skip what only the emulator can show. Their numbers are whole, so that results are exact. */
#ifndef TESTS_CUDA_RUNTIME_H
#define TESTS_CUDA_RUNTIME_H

#include "api/harness.h"
#include "cuda/gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* The functions of emulator/control.h; NULL on hardware. */
static struct {
    long (*calls)(const char *function);
    long (*count)(const char *kind);
    size_t (*limit_memory)(size_t bytes);
    long (*fail_call)(const char *function, long nth, int error);
} emulator;

static surd_device *gpu;

/* For the tests that play a caller who uses CUDA directly. */
#define assert_cu(function, ...) assert_ok(SD_WITHIN(sd_gpu_of(gpu), SD_CU(function, __VA_ARGS__)))

static inline void find_control(void *pointer, const char *name) {
    void *driver = dlopen(SD_CUDA_DRIVER_LIBRARY, RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : NULL;
    memcpy(pointer, &function, sizeof function);
}

static inline void find_emulator(void) {
    find_control(&emulator.calls, "emu_calls");
    find_control(&emulator.count, "emu_count");
    find_control(&emulator.limit_memory, "emu_limit_memory");
    find_control(&emulator.fail_call, "emu_fail");
}

static inline int open_gpu(void **state) {
    (void)state;
    setenv("SURD_EMULATOR_DEVICES", "2", 1);
    assert_ok(surd_device_find("cuda", &gpu));
    find_emulator();
    return 0;
}

#define need_emulator()                                                                            \
    do {                                                                                           \
        if (!emulator.calls) {                                                                     \
            skip();                                                                                \
            return;                                                                                \
        }                                                                                          \
    } while (0)

/* Takes over `tensor`. */
static inline surd_tensor *moved_to(surd_device *device, surd_tensor *tensor) {
    surd_tensor *moved = surd_tensor_new(device, surd_tensor_dtype(tensor),
                                         surd_tensor_rank(tensor), surd_tensor_shape(tensor));
    assert_ok(surd_tensor_copy(moved, tensor, NULL));
    surd_tensor_free(tensor);
    return moved;
}

#define on_gpu(...) moved_to(gpu, vector(SURD_F64, NUMBERS(__VA_ARGS__)))

static inline void expect_fetched(surd_tensor *tensor, size_t count, const double *numbers) {
    surd_tensor *on_host = moved_to(NULL, surd_tensor_retain(tensor));
    expect_near(on_host, 0, count, numbers);
    surd_tensor_free(on_host);
}

#define expect_on_gpu(tensor, ...) expect_fetched(tensor, NUMBERS(__VA_ARGS__))

static inline surd_stream *new_stream(surd_device *device) {
    surd_stream *stream;
    assert_ok(surd_stream_new(device, &stream));
    return stream;
}

/* Takes "x" and the state "total", each of 2 elements. With w = [[1, 2], [3, 4]] it gives
 * y = (2 x) w + total, and adds x to the total. So it has kernels, a call of cuBLAS, a constant and
 * a workspace. */
static inline surd_graph *accumulator(void) {
    surd_graph *g = surd_graph_new();
    surd_value *x = surd_input(g, "x", SURD_F64, "(2,)");
    surd_value *total = surd_state(g, "total", SURD_F64, "(2,)");
    surd_value *w = surd_constant(g, SURD_F64, DIMS(2, 2), (double[]){1, 2, 3, 4});
    surd_output("y", surd_add(surd_matmul(surd_add(x, x), w, false, false), total));
    surd_update(total, surd_add(total, x));
    return g;
}

/* With x = [1, 2], so that y = [14, 20] + total. */
static inline surd_run *start_accumulator(surd_options options) {
    options.device = gpu;
    surd_run *run = start_with(accumulator(), options);
    give(run, "x", on_gpu(1, 2));
    give(run, "total", on_gpu(0, 0));
    return run;
}

/* That the latest execution was the `nth`, and came after all the others. */
static inline void expect_execution(surd_run *run, int nth) {
    expect_on_gpu(surd_result(run, "y"), 14 + (nth - 1), 20 + 2 * (nth - 1));
}

/* The same, but waiting only for what the stream does. */
static inline void expect_execution_on(surd_stream *stream, surd_run *run, int nth) {
    surd_tensor *seen = surd_tensor_new(NULL, SURD_F64, DIMS(2));
    assert_ok(surd_tensor_copy(seen, surd_result(run, "y"), stream));
    expect(seen, 14 + (nth - 1), 20 + 2 * (nth - 1));
    surd_tensor_free(seen);
}

/* The last test of a file: the emulator saw no misuse, and nothing is left over. */
static inline void nothing_is_left_over(void **state) {
    (void)state;
    need_emulator();
    const char *kinds[] = {"faults", "device allocations", "graphs", "graph executables",
                           "programs"};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (emulator.count(kinds[i])) fail_msg("%ld %s", emulator.count(kinds[i]), kinds[i]);
}

#endif
