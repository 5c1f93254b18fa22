#include "cuda/packing.h"

#include "cuda/blas.h"

#include <string.h>

/* A copy pays if the dot is large and uses each element many times. Its size is bounded, because a
 * broadcast operand may take no memory at all. */
enum { LEAST_WORK = 1 << 23, LEAST_REUSE = 16, MOST_ELEMENTS = 1 << 28 };

bool sd_add_copy_step(sd_plan *plan, surd_dtype dtype, int to_buffer, const sd_layout *to,
                      int from_buffer, const sd_layout *from) {
    sd_access *accesses = sd_arena_alloc(&plan->arena, 2, sizeof *accesses);
    sd_instr *instrs = sd_arena_alloc(&plan->arena, 2, sizeof *instrs);
    if (!accesses || !instrs) return false;
    accesses[0] = (sd_access){.buffer = to_buffer, .writes = true, .offset = to->offset};
    accesses[1] = (sd_access){.buffer = from_buffer, .offset = from->offset};
    instrs[0] = (sd_instr){.kind = SD_INSTR_LOAD, .dtype = dtype, .access = 1};
    instrs[1] = (sd_instr){.kind = SD_INSTR_STORE, .dtype = dtype, .operand_count = 1};
    sd_loop loop = {.instrs = instrs, .count = 2};
    for (int i = 0; i < to->shape.rank; i++) {
        if (to->shape.dims[i] == 1) continue;
        int64_t axis = loop.domain.rank++;
        loop.domain.dims[axis] = to->shape.dims[i];
        accesses[0].strides[axis] = to->strides[i];
        accesses[1].strides[axis] = from->strides[i];
        if (from->strides[i]) instrs[0].axes |= sd_axis(axis);
        instrs[1].axes |= sd_axis(axis);
    }
    sd_loop_merge_axes(&loop, accesses, 2);
    sd_step step = {.kind = SD_STEP_LOOP, .loop = loop, .accesses = accesses, .access_count = 2};
    return SD_PUSH(&plan->steps, step);
}

/* Operand 0 is a, and 1 is b. A matrix that the batch shares appears once. */
static sd_layout operand_layout(const sd_step *step, int operand) {
    const sd_dot *dot = &step->dot;
    const sd_dot_strides *strides = operand ? &dot->b : &dot->a;
    int64_t rows = dot->batch.rank, columns = rows + 1;
    sd_layout layout = {.shape.rank = columns + 1, .offset = step->accesses[operand].offset};
    for (int i = 0; i < rows; i++) {
        layout.shape.dims[i] = strides->batch[i] ? dot->batch.dims[i] : 1;
        layout.strides[i] = strides->batch[i];
    }
    layout.shape.dims[rows] = operand ? dot->k : dot->m;
    layout.shape.dims[columns] = operand ? dot->n : dot->k;
    layout.strides[rows] = strides->row;
    layout.strides[columns] = strides->column;
    return layout;
}

static double work_of(const sd_dot *dot) {
    return (double)sd_shape_count(&dot->batch) * (double)dot->m * (double)dot->n * (double)dot->k;
}

/* Gives `dot` the strides of a dense copy of the step's operand. False if that would not pay. */
static bool assume_packed(const sd_step *step, int operand, sd_dot *dot) {
    sd_shape shape = operand_layout(step, operand).shape;
    int64_t count = sd_shape_count(&shape);
    if (count < 2 || count > MOST_ELEMENTS || work_of(dot) < (double)count * LEAST_REUSE)
        return false;
    sd_layout dense = sd_layout_dense(&shape);
    sd_dot_strides *strides = operand ? &dot->b : &dot->a;
    memcpy(strides->batch, dense.strides, (size_t)dot->batch.rank * sizeof *dense.strides);
    strides->row = dense.strides[shape.rank - 2];
    strides->column = dense.strides[shape.rank - 1];
    return true;
}

/* The operands to copy, a bit each, and the dot that is left. 0 if it is best as it is. */
static unsigned choose_operands(const sd_step *step, sd_dot *packed) {
    sd_blas_gemm gemm;
    if (step->kind != SD_STEP_DOT || work_of(&step->dot) < LEAST_WORK) return 0;
    for (unsigned chosen = 0; chosen < 4; chosen++) {
        *packed = step->dot;
        if ((!(chosen & 1) || assume_packed(step, 0, packed)) &&
            (!(chosen & 2) || assume_packed(step, 1, packed)) && sd_blas_plan(packed, &gemm))
            return chosen;
    }
    return 0;
}

static bool add_step(sd_plan *plan, const sd_step *original) {
    sd_dot dot;
    unsigned chosen = choose_operands(original, &dot);
    if (!chosen) return SD_PUSH(&plan->steps, *original);
    sd_step step = {.kind = SD_STEP_DOT, .dot = dot, .access_count = 3};
    step.accesses = sd_arena_copy(&plan->arena, original->accesses, 3, sizeof *step.accesses);
    if (!step.accesses) return false;
    size_t used = 0;
    for (int i = 0; i < 2; i++) {
        if (!(chosen >> i & 1)) continue;
        sd_layout from = operand_layout(original, i), to = sd_layout_dense(&from.shape);
        sd_buffer copy = {
            .kind = SD_BUFFER_WORKSPACE, .dtype = dot.dtype, .shape = to.shape, .offset = used};
        step.accesses[i] = (sd_access){.buffer = (int)plan->buffers.count};
        if (!SD_PUSH(&plan->buffers, copy) ||
            !sd_add_copy_step(plan, dot.dtype, step.accesses[i].buffer, &to,
                              original->accesses[i].buffer, &from))
            return false;
        used += sd_align(sd_buffer_bytes(&copy));
    }
    if (used > plan->workspace_bytes) plan->workspace_bytes = used;
    return SD_PUSH(&plan->steps, step);
}

sd_plan *sd_pack_operands(const sd_plan *plan) {
    sd_plan *packed = sd_calloc(1, sizeof *packed);
    if (!packed) return NULL;
    packed->bound_count = plan->bound_count;
    packed->has_exchanges = plan->has_exchanges;
    packed->signature = plan->signature;
    bool ok = true;
    for (size_t i = 0; ok && i < plan->buffers.count; i++)
        ok = SD_PUSH(&packed->buffers, plan->buffers.items[i]);
    for (size_t i = 0; ok && i < plan->steps.count; i++)
        ok = add_step(packed, &plan->steps.items[i]);
    if (ok) return packed;
    sd_plan_free(packed);
    return NULL;
}
