#include "cpu/onednn/match.h"

#include <math.h>
#include <string.h>

static void set_axis(sd_dnnl_array *array, int axis, int64_t extent, int64_t stride) {
    array->dims[axis] = extent;
    array->strides[axis] = stride;
}

static bool strides_are_positive(const sd_dnnl_problem *p) {
    for (int x = 0; x < SD_DNNL_ARRAYS; x++)
        for (int i = 0; i < p->rank; i++)
            if (p->arrays[x].dims[i] > 1 && p->arrays[x].strides[i] <= 0) return false;
    return true;
}

/* Joins the new axis with the one before it where all three arrays allow. */
static void add_batch_axis(sd_dnnl_problem *p, int64_t extent, const int64_t *strides) {
    bool joins = p->rank > 0;
    for (int x = 0; joins && x < SD_DNNL_ARRAYS; x++)
        joins = p->arrays[x].strides[p->rank - 1] == extent * strides[x];
    if (joins) extent *= p->arrays[SD_DNNL_RESULT].dims[--p->rank];
    for (int x = 0; x < SD_DNNL_ARRAYS; x++)
        set_axis(&p->arrays[x], p->rank, strides[x] ? extent : 1, strides[x]);
    p->rank++;
}

static bool match_dot(const sd_step *step, sd_dnnl_match *match) {
    const sd_dot *dot = &step->dot;
    sd_dnnl_problem *p = &match->problem;
    if (dot->dtype != SURD_F32) return false;
    p->operation = SD_DNNL_MATMUL;
    sd_layout batch = sd_layout_dense(&dot->batch);
    for (int i = 0; i < dot->batch.rank; i++) {
        if (dot->batch.dims[i] == 1) continue;
        int64_t strides[] = {dot->a.batch[i], dot->b.batch[i], batch.strides[i] * dot->m * dot->n};
        if (!strides[SD_DNNL_A] && !strides[SD_DNNL_B]) return false;
        add_batch_axis(p, dot->batch.dims[i], strides);
    }
    int rows = p->rank++, columns = p->rank++;
    set_axis(&p->arrays[SD_DNNL_A], rows, dot->m, dot->a.row);
    set_axis(&p->arrays[SD_DNNL_A], columns, dot->k, dot->a.column);
    set_axis(&p->arrays[SD_DNNL_B], rows, dot->k, dot->b.row);
    set_axis(&p->arrays[SD_DNNL_B], columns, dot->n, dot->b.column);
    set_axis(&p->arrays[SD_DNNL_RESULT], rows, dot->m, dot->n);
    set_axis(&p->arrays[SD_DNNL_RESULT], columns, dot->n, 1);
    for (int x = 0; x < SD_DNNL_ARRAYS; x++) match->accesses[x] = &step->accesses[x];
    return strides_are_positive(p);
}

/* Takes a load, a store or a constant that is dense along its own axes. Only b may broadcast. */
static bool match_array(const sd_step *step, const sd_instr *instr, int x, sd_dnnl_match *match) {
    const sd_shape *domain = &step->loop.domain;
    const sd_access *access = NULL;
    if (instr->kind == SD_INSTR_CONSTANT)
        memcpy(&match->constant, &instr->constant, sizeof match->constant);
    else
        access = &step->accesses[instr->access];
    match->accesses[x] = access;
    int64_t dense = 1;
    for (int i = (int)domain->rank - 1; i >= 0; i--) {
        int64_t stride = access ? access->strides[i] : 0, extent = stride ? domain->dims[i] : 1;
        if (stride != dense && (stride || x != SD_DNNL_B)) return false;
        set_axis(&match->problem.arrays[x], i, extent, stride);
        dense *= extent;
    }
    return true;
}

/* The map of a loop that only stores one map of what it loads; otherwise NULL. */
static const sd_instr *lone_map(const sd_loop *loop) {
    const sd_instr *store = &loop->instrs[loop->count - 1];
    if (store->kind != SD_INSTR_STORE) return NULL;
    const sd_instr *map = &loop->instrs[store->operands[0]];
    for (const sd_instr *other = loop->instrs; other < store; other++)
        if (other != map && other->kind != SD_INSTR_LOAD && other->kind != SD_INSTR_CONSTANT)
            return NULL;
    return map->kind == SD_INSTR_MAP ? map : NULL;
}

/* If oneDNN failed half way through such a step, it could not be done again. */
static bool reads_what_it_writes(const sd_step *step, const sd_access *written) {
    for (int i = 0; i < step->access_count; i++)
        if (!step->accesses[i].writes && step->accesses[i].buffer == written->buffer) return true;
    return false;
}

static bool match_loop(const sd_step *step, sd_dnnl_match *match) {
    const sd_loop *loop = &step->loop;
    const sd_instr *map = lone_map(loop);
    if (!map || map->dtype != SURD_F32 || loop->domain.rank == 0) return false;
    if (map->primitive != SD_DIV && map->primitive != SD_SQRT && map->primitive != SD_RSQRT)
        return false;
    const sd_instr *a = &loop->instrs[map->operands[0]];
    const sd_instr *b = &loop->instrs[map->operands[map->operand_count - 1]];
    sd_dnnl_problem *p = &match->problem;
    p->rank = (int)loop->domain.rank;
    p->operation = map->primitive == SD_DIV ? SD_DNNL_DIVIDE : SD_DNNL_SQRT;
    match->then_invert = map->primitive == SD_RSQRT;
    if (map->primitive == SD_DIV && a->kind == SD_INSTR_CONSTANT) {
        memcpy(&p->numerator, &a->constant, sizeof p->numerator);
        if (!isnormal(p->numerator)) return false;
        p->operation = SD_DNNL_DIVIDE_INTO;
        a = b;
    }
    return match_array(step, a, SD_DNNL_A, match) && match_array(step, b, SD_DNNL_B, match) &&
           match_array(step, &loop->instrs[loop->count - 1], SD_DNNL_RESULT, match) &&
           !reads_what_it_writes(step, match->accesses[SD_DNNL_RESULT]);
}

bool sd_dnnl_match_step(const sd_step *step, sd_dnnl_match *match) {
    *match = (sd_dnnl_match){0};
    return step->kind == SD_STEP_DOT ? match_dot(step, match) : match_loop(step, match);
}
