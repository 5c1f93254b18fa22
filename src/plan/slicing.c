#include "plan/slicing.h"

#include <string.h>

int64_t sd_common_multiple(int64_t a, int64_t b) {
    int64_t divisor = a;
    for (int64_t rest = b; rest > 0;) {
        int64_t next = divisor % rest;
        divisor = rest, rest = next;
    }
    return a / divisor * b;
}

sd_shape sd_leading_axes(const sd_step *step, bool cuts_terms) {
    if (step->kind == SD_STEP_DOT) {
        sd_shape axes = step->dot.batch;
        axes.dims[axes.rank++] = cuts_terms ? step->dot.k : step->dot.m;
        return axes;
    }
    if (step->kind == SD_STEP_ROUTINE)
        return step->routine.work.itemised ? (sd_shape){1, {sd_item_count(&step->routine)}}
                                           : (sd_shape){0};
    sd_axes rows = step->loop.row_axes;
    return sd_shape_select(&step->loop.domain, (rows & -rows) - 1);
}

/* Each unit must write elements of its own, or else add to a result that it shares with its
 * neighbours and no other. */
static bool can_cut_writes(const sd_loop *loop, int64_t rank) {
    sd_axes leading = sd_first_axes(rank);
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        if (instr->kind != SD_INSTR_STORE && instr->kind != SD_INSTR_SINK) continue;
        sd_axes kept = instr->axes & leading;
        if ((kept | (instr->over & leading)) != leading || (kept & (kept + 1))) return false;
    }
    return true;
}

bool sd_find_slicing(const sd_step *step, int64_t units, bool cuts_terms, sd_slicing *slicing) {
    sd_shape axes = sd_leading_axes(step, cuts_terms);
    for (int64_t axis = 0, before = 1; axis < axes.rank && units % before == 0; axis++) {
        before *= axes.dims[axis];
        if (before % units) continue;
        *slicing = (sd_slicing){sd_shape_select(&axes, sd_first_axes(axis + 1)), before / units,
                                cuts_terms};
        if (step->kind == SD_STEP_LOOP) return !cuts_terms && can_cut_writes(&step->loop, axis + 1);
        return !cuts_terms || (step->kind == SD_STEP_DOT && axis == step->dot.batch.rank);
    }
    return false;
}

sd_slicing sd_slicing_of(const sd_step *step) {
    sd_slicing slicing = {0};
    sd_find_slicing(step, step->chain->outer * step->chain->inner, step->cuts_terms, &slicing);
    return slicing;
}

/* The points of a step, with its leading axes first, and where one access is at each. */
typedef struct {
    int64_t rank;
    int64_t extents[SURD_MAX_RANK + 1], strides[SURD_MAX_RANK + 1];
} walk;

static walk walk_of_dot(const sd_dot *dot, bool cuts_terms, int access) {
    int64_t batch = dot->batch.rank, m = batch + cuts_terms, k = batch + !cuts_terms, n = batch + 2;
    walk w = {.rank = batch + 3};
    w.extents[m] = dot->m, w.extents[k] = dot->k, w.extents[n] = dot->n;
    const sd_dot_strides *operand = access == 0 ? &dot->a : &dot->b;
    w.strides[access == 1 ? k : m] = access == 2 ? dot->n : operand->row;
    w.strides[access == 0 ? k : n] = access == 2 ? 1 : operand->column;
    for (int64_t axis = batch - 1, dense = dot->m * dot->n; axis >= 0; axis--) {
        w.extents[axis] = dot->batch.dims[axis];
        w.strides[axis] = access == 2 ? dense : operand->batch[axis];
        dense *= dot->batch.dims[axis];
    }
    return w;
}

static walk walk_of_routine(const sd_routine *routine, int access) {
    const sd_layout *layout = &routine->arrays[access].layout;
    int added = !sd_is_itemised(routine, access);
    walk w = {.rank = added + layout->shape.rank, .extents = {sd_item_count(routine)}};
    memcpy(w.extents + added, layout->shape.dims, sizeof layout->shape.dims);
    memcpy(w.strides + added, layout->strides, sizeof layout->strides);
    return w;
}

static walk walk_of(const sd_step *step, bool cuts_terms, int access) {
    if (step->kind == SD_STEP_ROUTINE) return walk_of_routine(&step->routine, access);
    if (step->kind == SD_STEP_DOT) return walk_of_dot(&step->dot, cuts_terms, access);
    walk w = {.rank = step->loop.domain.rank};
    memcpy(w.extents, step->loop.domain.dims, sizeof step->loop.domain.dims);
    memcpy(w.strides, step->accesses[access].strides, sizeof step->accesses[access].strides);
    return w;
}

sd_reach sd_reach_of(const sd_step *step, const sd_slicing *slicing, int access) {
    walk w = walk_of(step, slicing->cuts_terms, access);
    int64_t cut = slicing->leading.rank - 1;
    sd_reach reach = {.elements = 1, .is_shared = w.strides[cut] == 0, .results = 1};
    bool is_even = true;
    for (int64_t axis = 0; axis <= cut; axis++) {
        reach.strides[axis] = w.strides[axis];
        if (axis == cut) break;
        is_even &= w.strides[axis] == w.strides[axis + 1] * w.extents[axis + 1];
        if (w.strides[axis]) reach.results *= w.extents[axis];
    }
    w.extents[cut] = slicing->per_unit;
    int64_t lowest = step->accesses[access].offset, highest = lowest;
    for (int64_t axis = cut; axis < w.rank; axis++) {
        *(w.strides[axis] < 0 ? &lowest : &highest) += w.strides[axis] * (w.extents[axis] - 1);
        if (w.strides[axis]) reach.elements *= w.extents[axis];
    }
    int64_t pitch = w.strides[cut] * slicing->per_unit;
    if (is_even && lowest >= 0 && highest < pitch) reach.pitch = pitch;
    return reach;
}

int64_t sd_reach_offset(const sd_slicing *slicing, const sd_reach *reach, int64_t unit) {
    if (reach->pitch) return unit * reach->pitch;
    int64_t index = unit * slicing->per_unit, offset = 0;
    for (int64_t axis = slicing->leading.rank - 1; axis > 0; axis--) {
        offset += index % slicing->leading.dims[axis] * reach->strides[axis];
        index /= slicing->leading.dims[axis];
    }
    return offset + index * reach->strides[0];
}

static void slice_dot(sd_dot *dot, int64_t cut, bool cuts_terms, int64_t extent) {
    for (int64_t axis = 0; axis < cut; axis++) dot->batch.dims[axis] = 1;
    *(cut < dot->batch.rank ? &dot->batch.dims[cut] : cuts_terms ? &dot->k : &dot->m) = extent;
}

static bool slice_routine(sd_routine *routine, int count, int64_t items, sd_arena *arena) {
    routine->work.flops *= (double)items / (double)sd_item_count(routine);
    routine->arrays = sd_arena_copy(arena, routine->arrays, (size_t)count, sizeof *routine->arrays);
    for (int i = 0; routine->arrays && i < count; i++) {
        if (sd_is_itemised(routine, i)) routine->arrays[i].layout.shape.dims[0] = items;
        sd_layout_normalize(&routine->arrays[i].layout);
    }
    return routine->arrays != NULL;
}

bool sd_slice_step(const sd_step *step, const sd_slicing *slicing, int64_t units, sd_arena *arena,
                   sd_step *slice) {
    int64_t cut = slicing->leading.rank - 1, extent = units * slicing->per_unit;
    *slice = *step;
    slice->chain = NULL;
    slice->accesses =
        sd_arena_copy(arena, step->accesses, (size_t)step->access_count, sizeof(sd_access));
    if (!slice->accesses) return false;
    if (step->kind == SD_STEP_ROUTINE)
        return slice_routine(&slice->routine, step->access_count, extent, arena);
    if (step->kind == SD_STEP_DOT) {
        slice_dot(&slice->dot, cut, slicing->cuts_terms, extent);
        return true;
    }
    sd_loop *loop = &slice->loop;
    loop->instrs = sd_arena_copy(arena, loop->instrs, (size_t)loop->count, sizeof(sd_instr));
    if (!loop->instrs) return false;
    loop->domain.dims[cut] = extent;
    for (int64_t dropped = 0; dropped < cut + (extent == 1); dropped++)
        sd_loop_drop_axis(loop, slice->accesses, slice->access_count, 0);
    return true;
}

double sd_step_cycles(const sd_step *step) {
    enum { PRODUCT_BYTES_PER_CYCLE = 64, LOOP_BYTES_PER_CYCLE = 32, SHORTEST_SIDE = 8 };
    if (step->kind == SD_STEP_DOT) {
        const sd_dot *dot = &step->dot;
        double terms = (double)sd_shape_count(&dot->batch) * (double)dot->m * (double)dot->k *
                       (double)sd_max(dot->n, SHORTEST_SIDE);
        return terms * (double)surd_dtype_size(dot->dtype) / PRODUCT_BYTES_PER_CYCLE;
    }
    double bytes = 0;
    if (step->kind == SD_STEP_ROUTINE) {
        const sd_routine_array *arrays = step->routine.arrays;
        for (int i = 0; i < step->access_count; i++)
            bytes += (double)sd_shape_count(&arrays[i].layout.shape) *
                     (double)surd_dtype_size(arrays[i].dtype);
        double terms = step->routine.work.flops / 2;
        return bytes / LOOP_BYTES_PER_CYCLE +
               terms * (double)surd_dtype_size(arrays->dtype) / PRODUCT_BYTES_PER_CYCLE;
    }
    for (int i = 0; i < step->loop.count; i++) {
        const sd_instr *instr = &step->loop.instrs[i];
        bytes += (double)sd_shape_count_over(&step->loop.domain, instr->axes | instr->over) *
                 (double)surd_dtype_size(instr->dtype) *
                 (instr->kind == SD_INSTR_MAP ? sd_primitives[instr->primitive].cost : 1);
    }
    return bytes / LOOP_BYTES_PER_CYCLE;
}
