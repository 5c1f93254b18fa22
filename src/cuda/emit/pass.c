#include "cuda/emit/pass.h"

#include <string.h>

static bool allocate(sd_arena *arena, int instrs, int accesses, sd_step *pass) {
    pass->loop.instrs = sd_arena_alloc(arena, (size_t)instrs, sizeof(sd_instr));
    pass->accesses = sd_arena_alloc(arena, (size_t)accesses, sizeof(sd_access));
    return pass->loop.instrs && pass->accesses;
}

bool sd_pass_copy(sd_arena *arena, const sd_step *step, int room, sd_step *pass) {
    *pass = *step;
    if (!allocate(arena, step->loop.count + room, step->access_count + room, pass)) return false;
    for (int i = 0; i < step->loop.count; i++) pass->loop.instrs[i] = step->loop.instrs[i];
    for (int i = 0; i < step->access_count; i++) pass->accesses[i] = step->accesses[i];
    return true;
}

int sd_pass_append(sd_step *pass, sd_instr instr, sd_access access) {
    access.writes = sd_instr_writes(&instr);
    instr.access = pass->access_count++;
    pass->accesses[instr.access] = access;
    pass->loop.instrs[pass->loop.count] = instr;
    return pass->loop.count++;
}

sd_access sd_pass_scratch(sd_generator *g, const sd_shape *domain, sd_axes axes, surd_dtype dtype,
                          int64_t parts) {
    sd_access access = {.buffer = SD_CUDA_SCRATCH};
    int64_t count = 1, size = (int64_t)surd_dtype_size(dtype);
    for (int64_t axis = domain->rank - 1; axis >= 0; axis--) {
        if (!sd_has_axis(axes, axis)) continue;
        access.strides[axis] = count;
        count *= domain->dims[axis];
    }
    access.offset = sd_gen_scratch(g, parts * count * size) / size;
    return access;
}

static double bytes_moved(const sd_step *pass, const sd_instr *instr) {
    return (double)sd_shape_count_over(&pass->loop.domain, instr->axes) *
           (double)surd_dtype_size(instr->dtype);
}

/* For each axis, the bytes that lie closest together along it, of the accesses that have `axes`. */
static void weigh_axes(const sd_step *pass, sd_axes axes, double weights[SURD_MAX_RANK]) {
    memset(weights, 0, SURD_MAX_RANK * sizeof *weights);
    for (int i = 0; i < pass->loop.count; i++) {
        const sd_instr *instr = &pass->loop.instrs[i];
        if (!sd_instr_accesses(instr) || (instr->axes & axes) != axes) continue;
        const int64_t *strides = pass->accesses[instr->access].strides;
        int closest = -1;
        for (int axis = 0; axis < pass->loop.domain.rank; axis++)
            if (strides[axis] && pass->loop.domain.dims[axis] > 1 &&
                (closest < 0 || sd_magnitude(strides[axis]) <= sd_magnitude(strides[closest])))
                closest = axis;
        /* A cache makes up for scattered loads better than for scattered stores. */
        if (closest >= 0)
            weights[closest] += bytes_moved(pass, instr) * (sd_instr_writes(instr) ? 1.5 : 1);
    }
}

sd_axes sd_pass_transposed_axis(const sd_step *pass) {
    int last = (int)pass->loop.domain.rank - 1, best = 0;
    if (last < 1) return 0;
    double weights[SURD_MAX_RANK];
    weigh_axes(pass, sd_axis(last), weights);
    for (int axis = 1; axis < last; axis++)
        if (weights[axis] > weights[best]) best = axis;
    return 16 * weights[best] > weights[last] ? sd_axis(best) : 0;
}

bool sd_pass_overwrites(const sd_step *pass, const sd_instr *instr) {
    if (instr->kind != SD_INSTR_STORE) return false;
    int buffer = pass->accesses[instr->access].buffer;
    for (int i = 0; buffer != SD_CUDA_SCRATCH && i < pass->access_count; i++)
        if (pass->accesses[i].buffer == buffer && !pass->accesses[i].writes) return true;
    return false;
}

/* The axes in use, from the widest strides of the largest access to the heaviest axis. */
static int order_axes(const sd_step *pass, int order[SURD_MAX_RANK]) {
    sd_axes used = 0;
    const sd_instr *largest = NULL;
    for (int i = 0; i < pass->loop.count; i++) {
        const sd_instr *instr = &pass->loop.instrs[i];
        used |= instr->axes | instr->over;
        if (sd_instr_accesses(instr) &&
            (!largest || bytes_moved(pass, instr) >= bytes_moved(pass, largest)))
            largest = instr;
    }
    used &= sd_shape_long_axes(&pass->loop.domain);
    double weights[SURD_MAX_RANK];
    weigh_axes(pass, 0, weights);
    int heaviest = -1, rank = 0;
    for (int axis = 0; axis < SURD_MAX_RANK; axis++)
        if (sd_has_axis(used, axis) && (heaviest < 0 || weights[axis] >= weights[heaviest]))
            heaviest = axis;

    int64_t keys[SURD_MAX_RANK];
    for (int axis = 0; largest && axis < SURD_MAX_RANK; axis++) {
        if (!sd_has_axis(used, axis)) continue;
        int64_t stride = sd_magnitude(pass->accesses[largest->access].strides[axis]);
        keys[axis] = axis == heaviest ? 0 : stride ? stride : INT64_MAX;
        int at = rank++;
        for (; at > 0 && keys[order[at - 1]] < keys[axis]; at--) order[at] = order[at - 1];
        order[at] = axis;
    }
    return rank;
}

static sd_axes reorder_set(sd_axes axes, const int *order, int rank) {
    sd_axes reordered = 0;
    for (int axis = 0; axis < rank; axis++)
        if (sd_has_axis(axes, order[axis])) reordered |= sd_axis(axis);
    return reordered;
}

static void reorder_list(int64_t list[SURD_MAX_RANK], const int *order, int rank) {
    int64_t reordered[SURD_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) reordered[axis] = list[order[axis]];
    memcpy(list, reordered, sizeof reordered);
}

static void arrange_axes(sd_step *pass) {
    sd_loop *loop = &pass->loop;
    int order[SURD_MAX_RANK], rank = order_axes(pass, order);
    reorder_list(loop->domain.dims, order, rank);
    loop->domain.rank = rank;
    loop->row_axes = 0;
    for (int i = 0; i < pass->access_count; i++)
        reorder_list(pass->accesses[i].strides, order, rank);
    for (int i = 0; i < loop->count; i++) {
        sd_instr *instr = &loop->instrs[i];
        instr->axes = reorder_set(instr->axes, order, rank);
        instr->over = reorder_set(instr->over, order, rank);
        if (instr->kind == SD_INSTR_SINK && !instr->over) instr->kind = SD_INSTR_STORE;
        if (instr->kind != SD_INSTR_REDUCE) continue;
        loop->row_axes |= instr->over;
        if (instr->over) continue;
        instr->kind = SD_INSTR_MAP;
        instr->primitive = SD_COPY;
    }
    sd_loop_merge_axes(loop, pass->accesses, pass->access_count);
}

bool sd_pass_extract(sd_arena *arena, const sd_step *step, const bool *wanted, sd_step *pass) {
    const sd_loop *loop = &step->loop;
    /* First whether each instruction is needed, and then where it went. */
    int *places = sd_arena_alloc(arena, (size_t)loop->count, sizeof *places);
    if (!places) return false;
    int needed = 0, accesses = 0;
    for (int i = loop->count - 1; i >= 0; i--) {
        const sd_instr *instr = &loop->instrs[i];
        if (sd_instr_writes(instr)) places[i] = !wanted || wanted[i];
        if (!places[i]) continue;
        needed++;
        accesses += sd_instr_accesses(instr);
        for (int k = 0; k < instr->operand_count; k++) places[instr->operands[k]] = true;
    }
    *pass = (sd_step){.kind = SD_STEP_LOOP, .loop = {.domain = loop->domain}};
    if (!allocate(arena, needed, accesses, pass)) return false;
    for (int i = 0; i < loop->count; i++) {
        if (!places[i]) continue;
        sd_instr instr = loop->instrs[i];
        for (int k = 0; k < instr.operand_count; k++) instr.operands[k] = places[instr.operands[k]];
        places[i] = pass->loop.count;
        if (sd_instr_accesses(&instr))
            sd_pass_append(pass, instr, step->accesses[instr.access]);
        else
            pass->loop.instrs[pass->loop.count++] = instr;
    }
    arrange_axes(pass);
    return true;
}
