/* The CPU as a back end. */
#include "cpu/backend.h"

#include "cpu/exchange.h"
#include "cpu/host_memory.h"
#include "cpu/jit/jit.h"
#include "cpu/job.h"
#include "cpu/limits.h"
#include "cpu/onednn/job.h"
#include "cpu/pool.h"
#include "cpu/processor.h"
#include "system/clock.h"

typedef struct {
    sd_executable base;
    const sd_plan *plan;
    surd_group *group;
    sd_arena arena;
    sd_job *jobs; /* one for each part */
    sd_jit *jit;
    sd_dnnl_work *onednn;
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
    sd_jit_free(e->jit);
    sd_dnnl_release(e->onednn);
    sd_arena_free(&e->arena);
    sd_free(e);
}

static bool prepare_job(executable *e, const sd_cpu_context *context, size_t index, sd_job *job) {
    const sd_step *step = &e->plan->steps.items[index];
    if (sd_step_is_collective(step)) {
        *job = (sd_job){.step_count = 1, .engine = "mpi"};
        return true;
    }
    if (step->chain) return sd_prepare_chain(context, index, job);
    if (step->kind == SD_STEP_ROUTINE) return sd_prepare_routine(context, index, job);
    if (!(step->kind == SD_STEP_DOT ? sd_prepare_product : sd_prepare_loop)(context, index, job))
        return false;
    return !context->options->onednn || sd_dnnl_take_over(context, index, job, &e->onednn);
}

static bool prepare_jobs(executable *e, const sd_cpu_context *context) {
    e->jobs = sd_arena_alloc(&e->arena, e->plan->steps.count, sizeof *e->jobs);
    e->base.parts = sd_arena_alloc(&e->arena, e->plan->steps.count, sizeof *e->base.parts);
    if (!e->jobs || !e->base.parts) return false;
    for (size_t step = 0; step < e->plan->steps.count;) {
        sd_job *job = &e->jobs[e->base.part_count];
        if (!prepare_job(e, context, step, job)) return false;
        if (job->scratch_bytes > e->base.scratch_bytes) e->base.scratch_bytes = job->scratch_bytes;
        e->base.parts[e->base.part_count++] = (sd_part){step, job->step_count, job->engine};
        step += job->step_count;
    }
    return true;
}

static surd_status prepare(surd_device *device, const sd_plan *plan, const surd_options *options,
                           sd_executable **result) {
    (void)device;
    const sd_kernels *kernels = sd_cpu_kernels();
    executable *e = kernels ? sd_calloc(1, sizeof *e) : NULL;
    if (!e) return sd_failure();
    e->plan = plan;
    e->group = options->group;
    bool ok = options->no_jit || sd_jit_new(kernels, &e->jit);
    sd_table packed_constants = {0};
    sd_cpu_context context = {plan, options, kernels, &e->arena, e->jit, &packed_constants};
    ok = ok && prepare_jobs(e, &context);
    sd_table_free(&packed_constants);
    if (!ok) {
        discard(&e->base);
        return sd_failure();
    }
    if (e->jit && !sd_jit_seal(e->jit)) {
        surd_options interpreted = *options;
        interpreted.no_jit = 1;
        discard(&e->base);
        return prepare(device, plan, &interpreted, result);
    }
    *result = &e->base;
    return SURD_OK;
}

static void *constant(const sd_executable *base, size_t buffer) {
    return (void *)((const executable *)base)->plan->buffers.items[buffer].data;
}

/* `ends` is NULL unless the jobs are to be timed. */
static surd_status run_and_watch(const executable *e, const sd_launch *l, int64_t *ends) {
    int64_t start = ends ? sd_nanoseconds() : 0;
    sd_cpu_exchanges exchanges = {.group = e->group, .plan = e->plan, .buffers = l->buffers};
    surd_status status = e->plan->has_exchanges ? sd_begin_exchanges(&exchanges) : SURD_OK;
    for (size_t i = 0; status == SURD_OK && i < e->base.part_count; i++) {
        if (e->jobs[i].run) e->jobs[i].run(e->jobs[i].work, l->buffers, l->scratch);
        if (e->plan->has_exchanges)
            status =
                sd_serve_exchanges(&exchanges, &e->plan->steps.items[e->base.parts[i].first_step]);
        if (ends) ends[i] = sd_nanoseconds() - start;
    }
    return e->plan->has_exchanges ? sd_end_exchanges(&exchanges, status) : status;
}

static surd_status time_launch(const sd_executable *base, const sd_launch *l, int64_t *ends) {
    const executable *e = (const executable *)base;
    surd_status status = SURD_OK;
    /* Linking any code built with -ffast-math is enough to flush a program's denormals. */
    uint32_t callers_mode = sd_float_mode();
    if (callers_mode != sd_ieee_float_mode) sd_set_float_mode(sd_ieee_float_mode);
    if (ends || e->plan->has_exchanges)
        status = run_and_watch(e, l, ends);
    else
        for (const sd_job *job = e->jobs; job < e->jobs + base->part_count; job++)
            job->run(job->work, l->buffers, l->scratch);
    if (callers_mode != sd_ieee_float_mode) sd_set_float_mode(callers_mode);
    return status;
}

static surd_status launch(const sd_executable *base, const sd_launch *l) {
    return time_launch(base, l, NULL);
}

const sd_backend sd_cpu_backend = {
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .prepare = prepare,
    .discard = discard,
    .constant = constant,
    .launch = launch,
    .time = time_launch,
    .peak = sd_cpu_peak,
    .bandwidth = sd_cpu_bandwidth,
};

const char *surd_cpu_isa(void) {
    const sd_kernels *kernels = sd_cpu_kernels();
    return kernels ? kernels->isa : NULL;
}

int surd_cpu_threads(void) { return sd_usable_cores(); }
