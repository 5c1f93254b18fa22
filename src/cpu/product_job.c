/* A dot, as a job. */
#include "cpu/gemm/gemm.h"
#include "cpu/job.h"

typedef struct {
    const sd_step *step;
    const sd_gemm *gemm;
} product;

static void run_product(const void *work, void *const *buffers, void *scratch) {
    const product *p = work;
    char *at[3];
    for (int i = 0; i < 3; i++)
        at[i] = (char *)buffers[p->step->accesses[i].buffer] +
                p->step->accesses[i].offset * (int64_t)surd_dtype_size(p->step->dot.dtype);
    sd_gemm_run(p->gemm, at[0], at[1], at[2], scratch);
}

bool sd_prepare_product(const sd_cpu_context *context, size_t step, sd_job *job) {
    product *p = sd_arena_alloc(context->arena, 1, sizeof *p);
    if (!p) return false;
    p->step = &context->plan->steps.items[step];
    p->gemm =
        sd_gemm_prepare(context->arena, context->kernels, &p->step->dot, context->options->threads);
    if (!p->gemm) return false;
    *job = (sd_job){run_product, p, sd_gemm_scratch_bytes(p->gemm), 1, "gemm"};
    return true;
}
