#include "cpu/axis_order.h"

enum { LONGEST_SHORT_AXIS = 12, SHORTEST_LONG_AXIS = 32, SMALL_SHARE = 16 };

/* Whether all but small operands and results would be read and written in place along the axis. */
static bool suits_vectors(const sd_step *step, int axis) {
    const sd_loop *loop = &step->loop;
    for (const sd_instr *instr = loop->instrs; instr < loop->instrs + loop->count; instr++) {
        bool has_access = instr->kind == SD_INSTR_LOAD || instr->kind >= SD_INSTR_STORE;
        if (!has_access || !sd_has_axis(instr->axes, axis)) continue;
        if (step->accesses[instr->access].strides[axis] != 1 &&
            sd_shape_count_over(&loop->domain, ~instr->axes) < SMALL_SHARE)
            return false;
    }
    return true;
}

static sd_axes with_axis_last(sd_axes axes, int axis, int64_t rank) {
    sd_axes before = axes & sd_first_axes(axis), after = axes >> (axis + 1) << axis;
    return before | after | (sd_has_axis(axes, axis) ? sd_axis(rank - 1) : 0);
}

static void move_last(int64_t *list, int axis, int64_t rank) {
    int64_t moved = list[axis];
    for (int i = axis; i < rank - 1; i++) list[i] = list[i + 1];
    list[rank - 1] = moved;
}

const sd_step *sd_order_axes(sd_arena *arena, const sd_step *step) {
    const sd_shape *domain = &step->loop.domain;
    int64_t rank = domain->rank;
    int axis = (int)rank - 1;
    while (axis >= 0 && domain->dims[axis] <= LONGEST_SHORT_AXIS) axis--;
    if (axis < 0 || axis == rank - 1 || domain->dims[axis] < SHORTEST_LONG_AXIS ||
        !suits_vectors(step, axis))
        return step;

    sd_step *copy = sd_arena_copy(arena, step, 1, sizeof *step);
    if (!copy) return NULL;
    sd_loop *loop = &copy->loop;
    loop->instrs = sd_arena_copy(arena, loop->instrs, (size_t)loop->count, sizeof(sd_instr));
    copy->accesses =
        sd_arena_copy(arena, step->accesses, (size_t)step->access_count, sizeof(sd_access));
    if (!loop->instrs || !copy->accesses) return NULL;
    move_last(loop->domain.dims, axis, rank);
    loop->row_axes = with_axis_last(loop->row_axes, axis, rank);
    for (int i = 0; i < copy->access_count; i++) move_last(copy->accesses[i].strides, axis, rank);
    for (sd_instr *instr = loop->instrs; instr < loop->instrs + loop->count; instr++) {
        instr->axes = with_axis_last(instr->axes, axis, rank);
        instr->over = with_axis_last(instr->over, axis, rank);
    }
    return copy;
}
