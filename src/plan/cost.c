#include "plan/cost.h"

#include <stdlib.h>

static void add_flops(sd_cost *cost, surd_dtype dtype, double flops) {
    cost->operations += flops;
    if (sd_is_float(dtype)) cost->flops += flops;
    if (dtype == SURD_F64) cost->wide_flops += flops;
}

static int weight(const sd_instr *instr) {
    if (instr->kind == SD_INSTR_REDUCE || instr->kind == SD_INSTR_SINK) return 1;
    bool only_moves =
        instr->primitive == SD_COPY || instr->primitive == SD_CAST || instr->primitive == SD_WHERE;
    return instr->kind == SD_INSTR_MAP && !only_moves ? sd_primitives[instr->primitive].cost : 0;
}

static void count_flops(const sd_step *step, sd_cost *cost) {
    if (step->kind == SD_STEP_DOT) {
        const sd_dot *dot = &step->dot;
        double results = (double)sd_shape_count(&dot->batch) * (double)dot->m * (double)dot->n;
        add_flops(cost, dot->dtype, 2 * results * (double)dot->k);
        return;
    }
    if (step->kind == SD_STEP_ROUTINE) {
        add_flops(cost, step->routine.arrays[step->routine.operand_count].dtype,
                  step->routine.work.flops);
        return;
    }
    const sd_loop *loop = &step->loop;
    for (const sd_instr *instr = loop->instrs; instr < loop->instrs + loop->count; instr++) {
        if (!weight(instr)) continue;
        double points = (double)sd_shape_count_over(&loop->domain, instr->axes | instr->over);
        add_flops(cost, loop->instrs[instr->operands[0]].dtype, points * weight(instr));
    }
}

static double distinct(const sd_shape *shape, const int64_t *strides) {
    double count = 1;
    for (int i = 0; i < shape->rank; i++)
        if (strides[i]) count *= (double)shape->dims[i];
    return count;
}

static double elements_of(const sd_step *step, int access) {
    if (step->kind == SD_STEP_LOOP)
        return distinct(&step->loop.domain, step->accesses[access].strides);
    if (step->kind == SD_STEP_ROUTINE) {
        const sd_layout *layout = &step->routine.arrays[access].layout;
        return distinct(&layout->shape, layout->strides);
    }
    const sd_dot *dot = &step->dot;
    if (access == 2) return (double)(sd_shape_count(&dot->batch) * dot->m * dot->n);
    const sd_dot_strides *strides = access ? &dot->b : &dot->a;
    sd_shape matrix = {2, {access ? dot->k : dot->m, access ? dot->n : dot->k}};
    return distinct(&dot->batch, strides->batch) *
           distinct(&matrix, (int64_t[]){strides->row, strides->column});
}

typedef struct {
    int buffer;
    bool writes;
    double elements;
} touch;

typedef SD_ARRAY(touch) touches;

static int compare_touches(const void *left, const void *right) {
    const touch *a = left, *b = right;
    return a->buffer != b->buffer ? a->buffer - b->buffer : a->writes - b->writes;
}

/* A buffer counts at most once for its reads and once for its writes. */
static double count_bytes(const sd_plan *plan, const touches *all) {
    if (all->count) qsort(all->items, all->count, sizeof *all->items, compare_touches);
    double bytes = 0, elements = 0;
    for (size_t i = 0; i < all->count; i++) {
        const touch *t = &all->items[i];
        elements += t->elements;
        if (i + 1 < all->count && compare_touches(t, t + 1) == 0) continue;
        const sd_buffer *buffer = &plan->buffers.items[t->buffer];
        double whole = (double)sd_shape_count(&buffer->shape);
        bytes += (elements < whole ? elements : whole) * (double)surd_dtype_size(buffer->dtype);
        elements = 0;
    }
    return bytes;
}

static bool stays_within(const sd_buffer *buffer, size_t first, size_t count) {
    return count > 1 && buffer->kind != SD_BUFFER_BOUND && buffer->kind != SD_BUFFER_CONSTANT &&
           (size_t)buffer->first_step >= first && (size_t)buffer->last_step < first + count;
}

bool sd_cost_of(const sd_plan *plan, size_t first, size_t count, sd_cost *cost) {
    *cost = (sd_cost){0};
    touches all = {0};
    bool ok = true;
    for (size_t i = first; i < first + count; i++) {
        const sd_step *step = &plan->steps.items[i];
        count_flops(step, cost);
        for (int k = 0; ok && k < step->access_count; k++) {
            const sd_access *access = &step->accesses[k];
            if (stays_within(&plan->buffers.items[access->buffer], first, count)) continue;
            ok = SD_PUSH(&all, (touch){access->buffer, access->writes, elements_of(step, k)});
        }
    }
    if (ok) cost->bytes = count_bytes(plan, &all);
    sd_free(all.items);
    return ok;
}
