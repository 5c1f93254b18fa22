/* A dot, as a job. */
#include "cpu/product.h"

#include <string.h>

bool sd_plan_product(const sd_cpu_context *context, const sd_step *step, int threads,
                     unsigned lasting, sd_product *product) {
    *product = (sd_product){
        .gemm = sd_gemm_prepare(context->arena, context->kernels, &step->dot, threads, lasting)};
    if (!product->gemm) return false;
    for (int i = 0; i < 3; i++)
        product->offsets[i] = step->accesses[i].offset * (int64_t)surd_dtype_size(step->dot.dtype);
    product->packed = sd_gemm_packed_operand(product->gemm);
    return true;
}

typedef struct {
    const char *source;
    sd_gemm_packing packing;
    char *packed;
} packed_constant;

enum { KEY_BYTES = offsetof(packed_constant, packed) };

static bool is_same_constant(const void *item, const void *key) {
    return memcmp(item, key, KEY_BYTES) == 0;
}

bool sd_pack_constant(const sd_cpu_context *context, const sd_buffer *buffer, sd_product *product) {
    packed_constant key = {(const char *)buffer->data + product->offsets[product->packed],
                           sd_gemm_packing_of(product->gemm), NULL};
    uint64_t hash = sd_hash(0, &key, KEY_BYTES);
    packed_constant *found = sd_table_find(context->packed_constants, hash, is_same_constant, &key);
    if (!found) {
        size_t bytes = sd_gemm_packed_bytes(product->gemm) + SD_ALIGNMENT;
        key.packed = sd_arena_alloc(context->arena, bytes, 1);
        if (!key.packed) return false;
        key.packed += -(uintptr_t)key.packed % SD_ALIGNMENT;
        sd_gemm_pack(product->gemm, key.source, key.packed);
        found = sd_arena_copy(context->arena, &key, 1, sizeof key);
        if (!found || !sd_table_add(context->packed_constants, hash, found)) return false;
    }
    product->constant = found->packed;
    return true;
}

typedef struct {
    const sd_access *accesses;
    sd_product product;
} product_job;

static void run_product(const void *work, void *const *buffers, void *scratch) {
    const product_job *job = work;
    const sd_product *p = &job->product;
    char *at[3];
    for (int i = 0; i < 3; i++) at[i] = (char *)buffers[job->accesses[i].buffer] + p->offsets[i];
    if (p->constant) at[p->packed] = (char *)p->constant;
    sd_gemm_run(p->gemm, at[0], at[1], at[2], scratch);
}

bool sd_prepare_product(const sd_cpu_context *context, size_t step, sd_job *job) {
    const sd_step *dot = &context->plan->steps.items[step];
    const sd_buffer *buffers = context->plan->buffers.items;
    product_job *work = sd_arena_alloc(context->arena, 1, sizeof *work);
    if (!work) return false;
    work->accesses = dot->accesses;
    unsigned constants = 0;
    for (int i = 0; i < 2; i++)
        constants |= (unsigned)(buffers[dot->accesses[i].buffer].kind == SD_BUFFER_CONSTANT) << i;
    sd_product *p = &work->product;
    if (!sd_plan_product(context, dot, context->options->threads, constants, p) ||
        (p->packed >= 0 &&
         !sd_pack_constant(context, &buffers[dot->accesses[p->packed].buffer], p)))
        return false;
    *job = (sd_job){run_product, work, sd_gemm_scratch_bytes(p->gemm), 1, "gemm"};
    return true;
}
