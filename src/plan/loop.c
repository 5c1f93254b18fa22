#include "plan/loop.h"

#include <string.h>

static bool agree(sd_axes axes, int axis) {
    return sd_has_axis(axes, axis) == sd_has_axis(axes, axis + 1);
}

static bool can_merge(const sd_loop *loop, const sd_access *accesses, int access_count, int axis) {
    for (int i = 0; i < loop->count; i++)
        if (!agree(loop->instrs[i].axes, axis) || !agree(loop->instrs[i].over, axis)) return false;
    for (int i = 0; i < access_count; i++)
        if (accesses[i].strides[axis] !=
            accesses[i].strides[axis + 1] * loop->domain.dims[axis + 1])
            return false;
    return agree(loop->row_axes, axis);
}

static sd_axes without(sd_axes axes, int axis) {
    return (axes & sd_first_axes(axis)) | (axes >> (axis + 1) << axis);
}

static void remove_at(int64_t list[SURD_MAX_RANK], int axis) {
    memmove(list + axis, list + axis + 1, (size_t)(SURD_MAX_RANK - 1 - axis) * sizeof *list);
    list[SURD_MAX_RANK - 1] = 0;
}

void sd_loop_drop_axis(sd_loop *loop, sd_access *accesses, int access_count, int axis) {
    remove_at(loop->domain.dims, axis);
    loop->domain.rank--;
    loop->row_axes = without(loop->row_axes, axis);
    for (int i = 0; i < access_count; i++) remove_at(accesses[i].strides, axis);
    for (int i = 0; i < loop->count; i++) {
        loop->instrs[i].axes = without(loop->instrs[i].axes, axis);
        loop->instrs[i].over = without(loop->instrs[i].over, axis);
    }
}

void sd_loop_merge_axes(sd_loop *loop, sd_access *accesses, int access_count) {
    for (int axis = (int)loop->domain.rank - 2; axis >= 0; axis--) {
        if (!can_merge(loop, accesses, access_count, axis)) continue;
        loop->domain.dims[axis + 1] *= loop->domain.dims[axis];
        sd_loop_drop_axis(loop, accesses, access_count, axis);
    }
}
