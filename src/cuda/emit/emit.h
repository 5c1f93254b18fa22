/* From a plan to one module of CUDA source, and the launches that carry out each step.
 *
 * The source includes nothing. It is C++11 (templates, overloads, alignas) that reinterprets
 * memory freely, and it needs --fmad=false, IEEE division and square root, and denormals kept.
 * Of CUDA it uses only this:
 *
 *   qualifiers   __global__, __device__ (functions and const tables), __forceinline__,
 *                __noinline__, __launch_bounds__(threads[, blocks]), __shared__ (arrays of a fixed
 *                size, inside a kernel), #pragma unroll
 *   variables    threadIdx.x, blockIdx.x, gridDim.x
 *   barrier      __syncthreads(), reached by every thread of the block
 *   shuffle      __shfl_xor_sync(0xffffffff, value, lanes), reached by every thread of the warp,
 *                for int, unsigned, long long, unsigned long long, float and double
 *   bits         __float_as_uint, __uint_as_float, __double_as_longlong, __longlong_as_double
 *   libm         fmaf, fma, sqrtf, sqrt, floorf, floor, fabsf, fabs, and the double sin, cos, fmod
 *   PTX          cvt.f32.f16 and cvt.rn.f16.f32, under #ifdef __CUDA_ARCH__, with plain C++ else
 *
 * There are no built-in vector types: a vector access goes through an alignas struct of the
 * source's own. Nor are there atomics or dynamic shared memory. A kernel starts with one line,
 *
 *   extern "C" __global__ void __launch_bounds__(256) k7(const pointers<3> a) {
 *
 * where pointers<N> is struct { char *p[N]; }, so its only parameter is an array of addresses. */
#ifndef SD_CUDA_EMIT_EMIT_H
#define SD_CUDA_EMIT_EMIT_H

#include "plan/plan.h"

/* Kernel parameters may take 4 KB. A step with more buffers passes them through the scratch. */
enum { SD_CUDA_MAX_ARGUMENTS = 512 };

enum { SD_CUDA_SCRATCH = -1 };

/* The address of a buffer, plus `offset` bytes. Bound buffers need only be aligned to their
 * elements; the others, and the scratch, to SD_ALIGNMENT. */
typedef struct {
    int buffer; /* of the plan, or SD_CUDA_SCRATCH */
    int64_t offset;
} sd_cuda_argument;

/* Grids and blocks have one dimension. A block is whole warps, and a grid is below 2^31. */
typedef struct {
    int kernel; /* an index into the module's names */
    unsigned grid, block;
    const sd_cuda_argument *arguments;
    int argument_count; /* 1 to SD_CUDA_MAX_ARGUMENTS */
} sd_cuda_launch;

/* To be run in order, on one stream. */
typedef struct {
    const sd_cuda_launch *launches;
    int launch_count;
} sd_cuda_step;

typedef struct {
    sd_arena arena;
    char *source;                   /* NULL if there is no kernel */
    SD_ARRAY(const char *) kernels; /* their names; equal kernels occur once */
    sd_cuda_step *steps;            /* one for each of the plan's */
    size_t scratch_bytes;           /* the most that a step needs; it may start as anything */
} sd_cuda_module;

/* True for a dot that the caller runs in some other way. Its step gets no launches. */
typedef bool (*sd_cuda_dot_filter)(const sd_dot *dot);

/* The module does not refer to the plan, and does not depend on the device. With a NULL filter
 * every dot gets a kernel. A failure leaves nothing to free. */
surd_status sd_cuda_emit(const sd_plan *plan, sd_cuda_dot_filter runs_elsewhere,
                         sd_cuda_module *module);
void sd_cuda_module_free(sd_cuda_module *module);

#endif
