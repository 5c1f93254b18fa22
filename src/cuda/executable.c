#include "cuda/executable.h"

#include "cuda/exchange.h"
#include "cuda/memory.h"
#include "cuda/packing.h"

static bool runs_in_cublas(const sd_dot *dot) {
    sd_blas_gemm gemm;
    return sd_blas_plan(dot, &gemm);
}

static surd_status load_kernels(sd_cuda_executable *e) {
    SD_TRY(sd_cuda_emit(e->plan, runs_in_cublas, &e->module));
    e->base.scratch_bytes = e->module.scratch_bytes;
    if (!e->module.source) return SURD_OK;
    e->kernels = sd_arena_alloc(&e->arena, e->module.kernels.count, sizeof *e->kernels);
    if (!e->kernels) return SURD_E_MEMORY;
    SD_TRY(sd_cuda_code_acquire(e->gpu, e->module.source, &e->code));
    for (size_t i = 0; i < e->module.kernels.count; i++)
        SD_TRY(SD_CU(cuModuleGetFunction, &e->kernels[i], e->code->module,
                     e->module.kernels.items[i]));
    return SURD_OK;
}

static surd_status plan_dots(sd_cuda_executable *e) {
    e->gemms = sd_arena_alloc(&e->arena, e->plan->steps.count, sizeof *e->gemms);
    if (!e->gemms) return SURD_E_MEMORY;
    for (size_t i = 0; i < e->plan->steps.count; i++) {
        const sd_step *step = &e->plan->steps.items[i];
        sd_blas_gemm gemm;
        if (step->kind != SD_STEP_DOT || !sd_blas_plan(&step->dot, &gemm)) continue;
        SD_TRY(sd_blas_open(e->gpu));
        e->gemms[i] = sd_arena_copy(&e->arena, &gemm, 1, sizeof gemm);
        if (!e->gemms[i]) return SURD_E_MEMORY;
        size_t bytes = sd_blas_scratch_bytes(e->gpu, &gemm);
        if (bytes > e->base.scratch_bytes) e->base.scratch_bytes = bytes;
    }
    return SURD_OK;
}

/* Each of the given plan's steps is a part, along with the copies that pack its operands. */
static surd_status list_parts(sd_cuda_executable *e) {
    size_t count = e->plan->steps.count;
    e->base.parts = sd_arena_alloc(&e->arena, count, sizeof *e->base.parts);
    e->part_starts = sd_arena_alloc(&e->arena, count + 1, sizeof *e->part_starts);
    if (!e->base.parts || !e->part_starts) return SURD_E_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const sd_step *step = &e->plan->steps.items[i];
        if (step->kind == SD_STEP_LOOP && (size_t)step->accesses[0].buffer >= e->given_buffers)
            continue;
        size_t part = e->base.part_count++;
        const char *engine = sd_step_is_collective(step) ? "nccl" : e->gemms[i] ? "cublas" : "cuda";
        e->base.parts[part] = (sd_part){part, 1, engine};
        e->part_starts[part + 1] = i + 1;
    }
    return SURD_OK;
}

static size_t constant_bytes(const sd_buffer *buffer) {
    bool is_read = buffer->kind == SD_BUFFER_CONSTANT && buffer->first_step >= 0;
    return is_read ? sd_buffer_bytes(buffer) : 0;
}

static surd_status upload_constants(sd_cuda_executable *e) {
    const sd_buffer *buffers = e->plan->buffers.items;
    size_t count = e->plan->buffers.count, total = 0;
    e->constants = sd_arena_alloc(&e->arena, count, sizeof *e->constants);
    if (!e->constants) return SURD_E_MEMORY;
    for (size_t i = 0; i < count; i++) total += sd_align(constant_bytes(&buffers[i]));
    if (!total) return SURD_OK;
    void *next;
    SD_TRY(sd_cuda_allocate(&e->gpu->base, total, false, &e->constants_block, &next));
    for (size_t i = 0; i < count; i++) {
        size_t bytes = constant_bytes(&buffers[i]);
        e->constants[i] = next;
        SD_TRY(sd_cuda_upload(e->gpu, e->gpu->chores, next, buffers[i].data, bytes));
        next = (char *)next + sd_align(bytes);
    }
    return SD_CU(cuStreamSynchronize, e->gpu->chores);
}

/* Launching a graph costs about as much as launching one kernel, and less than a call of cuBLAS. */
static bool is_more_than_one_kernel(const sd_cuda_executable *e) {
    int launches = 0;
    for (size_t i = 0; i < e->plan->steps.count; i++) {
        launches += e->module.steps[i].launch_count;
        if (e->gemms[i] || launches > 1) return true;
    }
    return false;
}

static surd_status prepare(sd_cuda_executable *e, const surd_options *options) {
    if (e->plan->has_exchanges) SD_TRY(sd_cuda_load_nccl());
    SD_TRY(load_kernels(e));
    SD_TRY(plan_dots(e));
    SD_TRY(list_parts(e));
    e->base.scratch_bytes += e->plan->workspace_bytes;
    e->tf32 = options->tf32 != 0;
    e->group = options->group;
    /* NCCL needs all ranks to record a call or none, but each decides that by its own addresses. */
    e->is_worth_replaying =
        !options->no_replay && !e->plan->has_exchanges && is_more_than_one_kernel(e);
    return upload_constants(e);
}

surd_status sd_cuda_prepare(surd_device *device, const sd_plan *plan, const surd_options *options,
                            sd_executable **executable) {
    sd_cuda_executable *e = sd_calloc(1, sizeof *e);
    if (!e) return SURD_E_MEMORY;
    e->gpu = sd_gpu_of(device);
    e->plan = sd_pack_operands(plan);
    e->given_buffers = plan->buffers.count;
    surd_status status = e->plan ? SD_WITHIN(e->gpu, prepare(e, options)) : SURD_E_MEMORY;
    if (status == SURD_OK)
        *executable = &e->base;
    else
        sd_cuda_discard(&e->base);
    return status;
}

void sd_cuda_discard(sd_executable *executable) {
    sd_cuda_executable *e = (sd_cuda_executable *)executable;
    if (e->constants_block) sd_cuda_release(&e->gpu->base, e->constants_block);
    if (e->code && sd_cuda_enter(e->gpu) == SURD_OK) {
        sd_cuda_code_release(e->gpu, e->code);
        sd_cuda_leave(SURD_OK);
    }
    sd_cuda_module_free(&e->module);
    sd_plan_free(e->plan);
    sd_arena_free(&e->arena);
    sd_free(e);
}

static char *locate(const sd_cuda_executable *e, const sd_launch *launch, int buffer) {
    if (buffer == SD_CUDA_SCRATCH) return (char *)launch->scratch + e->plan->workspace_bytes;
    if ((size_t)buffer < e->given_buffers) return launch->buffers[buffer];
    return (char *)launch->scratch + e->plan->buffers.items[buffer].offset;
}

static surd_status issue_gemm(const sd_cuda_executable *e, size_t index, const sd_launch *launch,
                              sd_cu_stream stream) {
    const sd_step *step = &e->plan->steps.items[index];
    char *matrices[3];
    for (int i = 0; i < 3; i++)
        matrices[i] = locate(e, launch, step->accesses[i].buffer) +
                      step->accesses[i].offset * (int64_t)surd_dtype_size(step->dot.dtype);
    return sd_blas_run(e->gpu, stream, e->gemms[index], e->tf32, matrices,
                       locate(e, launch, SD_CUDA_SCRATCH));
}

static surd_status issue_kernel(const sd_cuda_executable *e, const sd_cuda_launch *kernel,
                                const sd_launch *launch, sd_cu_stream stream) {
    sd_cu_address addresses[SD_CUDA_MAX_ARGUMENTS];
    for (int i = 0; i < kernel->argument_count; i++) {
        const sd_cuda_argument *argument = &kernel->arguments[i];
        addresses[i] =
            sd_cuda_address(locate(e, launch, argument->buffer)) + (sd_cu_address)argument->offset;
    }
    void *parameters[] = {addresses};
    return SD_CU(cuLaunchKernel, e->kernels[kernel->kernel], kernel->grid, 1, 1, kernel->block, 1,
                 1, 0, stream, parameters, NULL);
}

surd_status sd_cuda_issue_part(const sd_cuda_executable *e, size_t part, const sd_launch *launch,
                               sd_cu_stream stream) {
    for (size_t i = e->part_starts[part]; i < e->part_starts[part + 1]; i++) {
        const sd_cuda_step *step = &e->module.steps[i];
        for (int k = 0; k < step->launch_count; k++)
            SD_TRY(issue_kernel(e, &step->launches[k], launch, stream));
        if (e->gemms[i]) SD_TRY(issue_gemm(e, i, launch, stream));
        if (sd_step_is_collective(&e->plan->steps.items[i]))
            SD_TRY(sd_cuda_issue_exchange(e, &e->plan->steps.items[i], launch, stream));
    }
    return SURD_OK;
}

surd_status sd_cuda_issue(const sd_cuda_executable *e, const sd_launch *launch,
                          sd_cu_stream stream) {
    for (size_t i = 0; i < e->base.part_count; i++)
        SD_TRY(sd_cuda_issue_part(e, i, launch, stream));
    return SURD_OK;
}
