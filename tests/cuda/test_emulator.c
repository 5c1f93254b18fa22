/* The emulator must run sound programs, and catch each kind of fault that it claims to. A fault
 * spoils a context for good, so each case has a process of its own. */
#define _GNU_SOURCE
#include "emulator/driver.h"
#include "support/test.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 256, BYTES = COUNT * sizeof(float), FAILED_EXPECTATION = 3 };

static const char source[] =
    "struct P { float *x, *y; };\n"
    "struct alignas(16) V { float v[4]; };\n"
    "struct Five { float v[5]; };\n"
    "#define T threadIdx.x\n"
    "#define I (blockIdx.x * 64 + T)\n"
    "extern \"C\" __global__ void __launch_bounds__(64) add_one(const P a) { a.y[I] = a.x[I] + 1; "
    "}\n"
    "extern \"C\" __global__ void block_sums(const P a) {\n"
    "    __shared__ float s[2];\n"
    "    float v = a.x[I];\n"
    "    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(0xffffffff, v, d);\n"
    "    if (T % 32 == 0) s[T / 32] = v;\n"
    "    __syncthreads();\n"
    "    a.y[I] = s[0] + s[1];\n"
    "}\n"
    "extern \"C\" __global__ void stale_shared(const P a) {\n"
    "    __shared__ float s[64];\n"
    "    a.y[I] = s[T]; s[T] = 1;\n"
    "}\n"
    "extern \"C\" __global__ void follow_neighbour(const P a) {\n"
    "    if (T == 0) a.y[blockIdx.x] = blockIdx.x ? a.y[blockIdx.x - 1] : 1;\n"
    "}\n"
    "extern \"C\" __global__ void no_barrier(const P a) {\n"
    "    __shared__ float s[64];\n"
    "    s[T] = 1; a.y[I] = s[T ^ 1];\n"
    "}\n"
    "extern \"C\" __global__ void no_second_barrier(const P a) {\n"
    "    __shared__ float s[64];\n"
    "    s[T] = 1; __syncthreads(); s[T] = s[63 - T];\n"
    "}\n"
    "extern \"C\" __global__ void shared_index(const P a) { __shared__ float s[63]; s[T] = 1; }\n"
    "extern \"C\" __global__ void early_exit(const P a) { if (T != 40) __syncthreads(); }\n"
    "extern \"C\" __global__ void two_barriers(const P a) {\n"
    "    if (T < 32) __syncthreads();\n"
    "    else __syncthreads();\n"
    "}\n"
    "extern \"C\" __global__ void half_shuffle(const P a) {\n"
    "    if (T % 2) __shfl_xor_sync(0xffffffff, 1.0, 2);\n"
    "}\n"
    "extern \"C\" __global__ void read_after(const P a) { a.y[I] = a.x[I + 1]; }\n"
    "extern \"C\" __global__ void write_before(const P a) { a.y[(int)I - 1] = 0; }\n"
    "extern \"C\" __global__ void long_read(const P a) { Five f = *(Five *)(a.x + 252); }\n"
    "extern \"C\" __global__ void misaligned(const P a) { V v = *(const V *)(a.x + 2); }\n"
    "extern \"C\" __global__ void overflow(const P a) { a.y[I] = (int)T * 100000000; }\n"
    "extern \"C\" __global__ void wide_shift(const P a) { a.y[I] = 1u << T; }\n"
    "extern \"C\" __global__ void zero_divisor(const P a) { a.y[I] = 1 / T; }\n"
    "extern \"C\" __global__ void large_cast(const P a) { a.y[I] = (int)(a.x[I] * 1e9f); }\n";

static char *image;

/* In the process of a case. */
static sd_cu_context context;
static sd_cu_module module;
static sd_cu_stream one, other;
static sd_cu_event event;
static sd_cu_address x, y;
static float *pinned;

#define EXPECT(condition) expect(condition, #condition)
#define OK(call) EXPECT((call) == 0)

static void expect(bool holds, const char *condition) {
    if (holds) return;
    fprintf(stderr, "not true: %s\n", condition);
    _exit(FAILED_EXPECTATION);
}

static int compile(const char *text, const char *target, const char *option, char **result) {
    sd_nvrtc_program program;
    size_t bytes;
    OK(nvrtcCreateProgram(&program, text, NULL, 0, NULL, NULL));
    int status = nvrtcCompileProgram(program, 2, (const char *[]){target, option});
    if (status == 0 && result) {
        OK(nvrtcGetCUBINSize(program, &bytes));
        OK(nvrtcGetCUBIN(program, *result = malloc(bytes)));
    }
    OK(nvrtcDestroyProgram(&program));
    return status;
}

/* x counts from 0, and y is as it was allocated. */
static void start(void) {
    setenv("SURD_EMULATOR_DEVICES", "2", 1);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxPushCurrent_v2(context));
    OK(cuModuleLoadData(&module, image));
    OK(cuStreamCreate(&one, SD_CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&other, SD_CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&event, 0));
    OK(cuMemAlloc_v2(&x, BYTES));
    OK(cuMemAlloc_v2(&y, BYTES));
    OK(cuMemHostAlloc((void **)&pinned, BYTES, 0));
    for (int i = 0; i < COUNT; i++) pinned[i] = (float)i;
    OK(cuMemcpyHtoDAsync_v2(x, pinned, BYTES, one));
    OK(cuStreamSynchronize(one));
}

static int launch_as(const char *name, unsigned blocks, unsigned threads, sd_cu_stream stream) {
    sd_cu_function function;
    OK(cuModuleGetFunction(&function, module, name));
    sd_cu_address parameter[] = {x, y};
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, (void *[]){parameter},
                          NULL);
}

static void launch(const char *name, sd_cu_stream stream) { OK(launch_as(name, 4, 64, stream)); }

static float read_y(size_t index, sd_cu_stream stream) {
    float value;
    OK(cuMemcpyDtoHAsync_v2(&value, y + index * sizeof value, sizeof value, stream));
    return value;
}

static void barriers_and_shuffles_work(void) {
    launch("block_sums", one);
    for (int i = 0; i < COUNT; i++) EXPECT((int)read_y(i, one) == 2016 + i / 64 * 4096);
}

static void memory_starts_poisoned(void) {
    OK(cuMemsetD8Async(y, 0, sizeof(float), one));
    EXPECT(read_y(0, one) == 0 && isnan(read_y(1, one)));
    OK(cuMemsetD8Async(y, 0, BYTES, one));
    launch("stale_shared", one);
    for (int i = 0; i < COUNT; i++) EXPECT(isnan(read_y(i, one)));
}

static void blocks_run_out_of_order(void) {
    OK(cuMemAlloc_v2(&y, 1 << 20)); /* too large to be checked for races */
    OK(launch_as("follow_neighbour", 1000, 32, one));
    EXPECT(isnan(read_y(999, one)));
}

static void a_missing_wait_shows(void) {
    launch("add_one", one);
    OK(cuEventRecord(event, one));
    EXPECT(isnan(read_y(7, other)) && isnan(read_y(7, NULL)));
    OK(cuStreamWaitEvent(other, event, 0));
    EXPECT(read_y(7, other) == 8);
}

static void pinned_memory_is_copied_late(void) {
    OK(cuMemcpyHtoDAsync_v2(y, pinned, BYTES, one));
    pinned[3] = -1;
    EXPECT(read_y(3, one) == -1);
    OK(cuMemcpyDtoHAsync_v2(pinned, x, BYTES, one));
    OK(cuEventRecord(event, one));
    EXPECT(pinned[3] == -1);
    OK(cuEventSynchronize(event));
    EXPECT(pinned[3] == 3);
}

static void the_legacy_stream_orders_blocking_ones(void) {
    OK(cuStreamCreate(&other, 0));
    launch("add_one", other);
    EXPECT(read_y(0, NULL) == 1);
    OK(cuMemsetD8Async(y, 0, BYTES, NULL));
    EXPECT(read_y(0, other) == 0);
}

static void a_graph_replays_what_it_captured(void) {
    sd_cu_graph graph;
    sd_cu_graph_exec exec;
    OK(cuStreamBeginCapture_v2(one, SD_CU_STREAM_CAPTURE_MODE_RELAXED));
    x = y;
    launch("add_one", one);
    OK(cuStreamEndCapture(one, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuMemsetD8Async(y, 0, BYTES, other));
    for (int i = 0; i < 3; i++) OK(cuGraphLaunch(exec, other));
    OK(cuGraphExecDestroy(exec));
    EXPECT(read_y(5, other) == 3 && read_y(5, one) == 3);
    EXPECT(emu_calls("cuGraphLaunch") == 3 && emu_count("kernels run") == 3);
}

static void memory_runs_out_and_calls_fail_on_request(void) {
    sd_cu_address z;
    emu_limit_memory(3 * BYTES);
    EXPECT(cuMemAlloc_v2(&z, BYTES + 1) == CUDA_ERROR_OUT_OF_MEMORY);
    emu_fail("cuMemAlloc", 2, CUDA_ERROR_NOT_SUPPORTED);
    OK(cuMemAlloc_v2(&z, BYTES / 2));
    EXPECT(cuMemAlloc_v2(&z, BYTES / 2) == CUDA_ERROR_NOT_SUPPORTED);
    OK(cuMemAlloc_v2(&z, BYTES / 2));
    EXPECT(emu_count("device allocations") == 4 && emu_count("device bytes") == 3 * BYTES);
}

static void images_and_options_are_checked(void) {
    const char *exact = "--fmad=false";
    EXPECT(compile("", "-arch=sm_90", "--fmad=true", NULL) == NVRTC_ERROR_INVALID_OPTION);
    EXPECT(compile("", "-arch=sm_91", exact, NULL) == NVRTC_ERROR_INVALID_OPTION);
    EXPECT(compile("struct P { char *p[513]; }; __global__ void k(P a) {}", "-arch=sm_90", exact,
                   NULL) == NVRTC_ERROR_COMPILATION);
    image[strlen(image) / 2] ^= 1;
    EXPECT(cuModuleLoadData(&module, image) == CUDA_ERROR_INVALID_IMAGE);
    OK(compile("", "-arch=sm_80", exact, &image));
    EXPECT(cuModuleLoadData(&module, image) == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

/* y = the transpose of A times B, both 2 by 2 in each of `batch`, from the first elements of x. */
static int multiply(int leading, int batch) {
    sd_cublas_handle handle;
    float alpha = 1, beta = 0, *at[2];
    memcpy(at, (sd_cu_address[]){x, y}, sizeof at);
    OK(cublasCreate_v2(&handle));
    OK(cublasSetStream_v2(handle, one));
    return cublasGemmStridedBatchedEx(handle, SD_CUBLAS_OP_T, SD_CUBLAS_OP_N, 2, 2, 2, &alpha,
                                      at[0], SD_CUDA_R_32F, leading, 0, at[0], SD_CUDA_R_32F, 2, 4,
                                      &beta, at[1], SD_CUDA_R_32F, 2, 4, batch,
                                      SD_CUBLAS_COMPUTE_32F, SD_CUBLAS_GEMM_DEFAULT);
}

static void products_are_column_major(void) {
    OK(multiply(3, 2)); /* A's columns are (0, 1) and (3, 4) */
    static const float want[] = {1, 4, 3, 18, 5, 32, 7, 46};
    for (size_t i = 0; i < 8; i++) EXPECT(read_y(i, one) == want[i]);
}

/* The cases below end in a fault. */

static const char *kernel;

static void a_kernel_faults(void) {
    launch(kernel, one);
    int error = cuStreamSynchronize(one);
    EXPECT(error != 0 && cuMemAlloc_v2(&x, 4) == error);
}

static void a_short_leading_dimension(void) {
    EXPECT(multiply(1, 1) == CUBLAS_STATUS_INVALID_VALUE);
}

static void a_product_out_of_bounds(void) {
    OK(multiply(2, 65));
    EXPECT(cuStreamSynchronize(one) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void a_free_before_the_work(void) {
    launch("add_one", one);
    OK(cuMemFree_v2(x));
    EXPECT(cuStreamSynchronize(one) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void an_unload_before_the_work(void) {
    launch("add_one", one);
    OK(cuModuleUnload(module));
    EXPECT(cuStreamSynchronize(one) == CUDA_ERROR_LAUNCH_FAILED);
}

static void a_destroyed_stream(void) {
    OK(cuStreamDestroy_v2(one));
    EXPECT(launch_as("add_one", 4, 64, one) == CUDA_ERROR_INVALID_HANDLE);
}

static void launches_beyond_the_limits(void) {
    EXPECT(launch_as("add_one", 1, 96, one) && launch_as("block_sums", 1, 1056, one));
    EXPECT(launch_as("add_one", 0, 64, one) && launch_as("add_one", 1U << 31, 64, one));
}

static void a_copy_out_of_bounds(void) {
    EXPECT(cuMemcpyHtoDAsync_v2(x + 1, pinned, BYTES, one) == CUDA_ERROR_INVALID_VALUE);
}

static void no_context(void) {
    OK(cuCtxPopCurrent_v2(NULL));
    EXPECT(cuMemAlloc_v2(&x, 4) == CUDA_ERROR_INVALID_CONTEXT);
}

static void memory_of_another_device(void) {
    OK(cuDevicePrimaryCtxRetain(&context, 1));
    OK(cuCtxPushCurrent_v2(context));
    OK(cuMemAlloc_v2(&x, BYTES));
    OK(cuCtxPopCurrent_v2(NULL));
    launch("add_one", one);
    EXPECT(cuStreamSynchronize(one) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void forbidden_calls_spoil_a_capture(void) {
    sd_cu_graph graph;
    OK(cuEventRecord(event, other));
    for (int i = 0; i < 3; i++) {
        OK(cuStreamBeginCapture_v2(one, CU_STREAM_CAPTURE_MODE_GLOBAL));
        EXPECT(i == 0   ? cuMemAlloc_v2(&x, 4) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
               : i == 1 ? cuStreamSynchronize(one) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                        : cuStreamWaitEvent(one, event, 0) == CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        EXPECT(cuStreamEndCapture(one, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED && !graph);
    }
}

static void the_host_reads_device_memory(void) {
    launch("add_one", one);
    EXPECT(read_y(0, one) == 1);
    const volatile float *device;
    memcpy((void *)&device, &y, sizeof y);
    EXPECT(*device == 1);
}

/* Returns the status of the case's process, and what it printed. */
static int run_apart(void (*body)(void), char *printed, size_t size) {
    FILE *log = tmpfile();
    assert_non_null(log);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(log), STDERR_FILENO);
        signal(SIGSEGV, SIG_DFL); /* cmocka's handler would carry on with the tests */
        start();
        body();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    rewind(log);
    printed[fread(printed, 1, size - 1, log)] = '\0';
    fclose(log);
    return status;
}

typedef struct {
    const char *name;
    void (*body)(void);
    const char *explanation; /* NULL if there must be none */
} emulator_case;

#define CASE(body, explanation)                                                                    \
    { #body, body, explanation }
#define KERNEL(name, explanation)                                                                  \
    { #name, a_kernel_faults, explanation }

static const emulator_case cases[] = {
    CASE(barriers_and_shuffles_work, NULL),
    CASE(memory_starts_poisoned, NULL),
    CASE(blocks_run_out_of_order, NULL),
    CASE(a_missing_wait_shows, NULL),
    CASE(pinned_memory_is_copied_late, NULL),
    CASE(the_legacy_stream_orders_blocking_ones, NULL),
    CASE(a_graph_replays_what_it_captured, NULL),
    CASE(memory_runs_out_and_calls_fail_on_request, NULL),
    CASE(images_and_options_are_checked, NULL),
    CASE(products_are_column_major, NULL),
    KERNEL(follow_neighbour, "of global memory that another thread"),
    KERNEL(no_barrier, "of shared memory that another thread"),
    KERNEL(no_second_barrier, "of shared memory that another thread"),
    KERNEL(shared_index, "array index out of bounds"),
    KERNEL(early_exit, "divergent barrier"),
    KERNEL(two_barriers, "divergent barrier"),
    KERNEL(half_shuffle, "divergent shuffle"),
    KERNEL(read_after, "a read of 4 bytes at offset 1024, out of bounds"),
    KERNEL(write_before, "a write of 4 bytes at offset -4, out of bounds"),
    KERNEL(long_read, "a read of 20 bytes at offset 1008, out of bounds"),
    KERNEL(misaligned, "misaligned access of 16 bytes"),
    KERNEL(overflow, "signed overflow"),
    KERNEL(wide_shift, "a shift out of range"),
    KERNEL(zero_divisor, "undefined integer division"),
    KERNEL(large_cast, "a cast of a float"),
    CASE(a_short_leading_dimension, "leading dimension 1"),
    CASE(a_product_out_of_bounds, "cuBLAS's B"),
    CASE(a_free_before_the_work, "after the free"),
    CASE(an_unload_before_the_work, "unloaded"),
    CASE(a_destroyed_stream, "no longer one of the streams"),
    CASE(launches_beyond_the_limits, "cannot be launched"),
    CASE(a_copy_out_of_bounds, "a copy or fill of 1024 bytes at offset 1"),
    CASE(no_context, "no current context"),
    CASE(memory_of_another_device, "on another device"),
    CASE(forbidden_calls_spoil_a_capture, "cuMemAlloc during a capture"),
};

static void every_case_ends_as_it_should(void **state) {
    (void)state;
    int failures = 0;
    for (const emulator_case *c = cases; c < cases + sizeof cases / sizeof *cases; c++) {
        char printed[2048];
        kernel = c->name;
        int status = run_apart(c->body, printed, sizeof printed);
        if (status == 0 && (c->explanation ? strstr(printed, c->explanation) != NULL : !*printed))
            continue;
        print_error("%s ended with status %d and printed:\n%s", c->name, status, printed);
        failures++;
    }
    assert_int_equal(failures, 0);
}

static void device_memory_is_out_of_the_hosts_reach(void **state) {
    (void)state;
    char printed[2048];
    int status = run_apart(the_host_reads_device_memory, printed, sizeof printed);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

int main(void) {
    OK(compile(source, "--gpu-architecture=sm_90", "--fmad=false", &image));
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_case_ends_as_it_should),
                                       cmocka_unit_test(device_memory_is_out_of_the_hosts_reach)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
