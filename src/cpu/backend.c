/* The CPU as a back end. */
#include "cpu/backend.h"

#include "cpu/gemm/gemm.h"
#include "cpu/host_memory.h"
#include "cpu/pool.h"
#include "cpu/pool_system.h"
#include "cpu/tile_program.h"

typedef struct {
    const sd_tile_program *loop;
    const sd_gemm *gemm;
} prepared_step;

typedef struct {
    sd_executable base;
    const sd_plan *plan;
    sd_arena arena;
    prepared_step *steps;
} executable;

static surd_status allocate(surd_device *device, size_t bytes, bool zeroed, void **block,
                            void **data) {
    (void)device;
    return sd_host_allocate(bytes, zeroed, block, data);
}

static void release(surd_device *device, void *block) {
    (void)device;
    sd_free(block);
}

static surd_status copy(const sd_elements *to, const sd_elements *from, surd_stream *stream) {
    (void)stream;
    sd_copy_strided(&to->layout.shape, to->element_size, to->data, to->layout.strides, from->data,
                    from->layout.strides);
    return SURD_OK;
}

static void discard(sd_executable *base) {
    executable *e = (executable *)base;
    sd_arena_free(&e->arena);
    sd_free(e);
}

static bool prepare_step(executable *e, const sd_kernels *kernels, size_t index, int threads) {
    const sd_step *step = &e->plan->steps.items[index];
    prepared_step *prepared = &e->steps[index];
    if (step->kind == SD_STEP_DOT)
        prepared->gemm = sd_gemm_prepare(&e->arena, kernels, &step->dot, threads);
    else
        prepared->loop = sd_tile_compile(&e->arena, kernels, step, threads);
    if (!prepared->gemm && !prepared->loop) return false;
    size_t bytes = prepared->gemm ? sd_gemm_scratch_bytes(prepared->gemm)
                                  : sd_tile_scratch_bytes(prepared->loop);
    if (bytes > e->base.scratch_bytes) e->base.scratch_bytes = bytes;
    return true;
}

static surd_status prepare(surd_device *device, const sd_plan *plan, const surd_options *options,
                           sd_executable **result) {
    (void)device;
    const sd_kernels *kernels = sd_cpu_kernels();
    executable *e = kernels ? sd_calloc(1, sizeof *e) : NULL;
    if (!e) return sd_failure();
    e->plan = plan;
    e->steps = sd_arena_alloc(&e->arena, plan->steps.count, sizeof *e->steps);
    bool ok = e->steps != NULL;
    for (size_t i = 0; ok && i < plan->steps.count; i++)
        ok = prepare_step(e, kernels, i, options->threads);
    if (!ok) {
        discard(&e->base);
        return sd_failure();
    }
    *result = &e->base;
    return SURD_OK;
}

static void *constant(const sd_executable *base, size_t buffer) {
    return (void *)((const executable *)base)->plan->buffers.items[buffer].data;
}

static void run_dot(const sd_step *step, const sd_gemm *gemm, const sd_launch *l) {
    char *at[3];
    for (int i = 0; i < 3; i++)
        at[i] = (char *)l->buffers[step->accesses[i].buffer] +
                step->accesses[i].offset * (int64_t)surd_dtype_size(step->dot.dtype);
    sd_gemm_run(gemm, at[0], at[1], at[2], l->scratch);
}

static surd_status launch(const sd_executable *base, const sd_launch *l) {
    const executable *e = (const executable *)base;
    /* Linking any code built with -ffast-math is enough to flush a program's denormals. */
    uint32_t callers_mode = sd_float_mode();
    if (callers_mode != sd_ieee_float_mode) sd_set_float_mode(sd_ieee_float_mode);
    for (size_t i = 0; i < e->plan->steps.count; i++) {
        if (e->steps[i].loop)
            sd_tile_run(e->steps[i].loop, l->buffers, l->scratch);
        else
            run_dot(&e->plan->steps.items[i], e->steps[i].gemm, l);
    }
    if (callers_mode != sd_ieee_float_mode) sd_set_float_mode(callers_mode);
    return SURD_OK;
}

const sd_backend sd_cpu_backend = {
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .prepare = prepare,
    .discard = discard,
    .constant = constant,
    .launch = launch,
};

const char *surd_cpu_isa(void) {
    const sd_kernels *kernels = sd_cpu_kernels();
    return kernels ? kernels->isa : NULL;
}

int surd_cpu_threads(void) { return sd_usable_cores(); }
