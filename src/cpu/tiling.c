#include "cpu/tiling.h"

#include <math.h>
#include <stdlib.h>

enum {
    TILE_BYTES = 48 << 10, /* of all that is live at once; one op touches a fraction of it */
    SMALLEST_TILE = 128,
    LARGEST_TILE = 4096,
    /* Compiled loops keep most values in registers, and gain more from long runs than from L1. */
    COMPILED_TILE_BYTES = 512 << 10,
    LARGEST_COMPILED_TILE = 16384,
    ENOUGH_TILES = 64,
    MOST_STREAM_BYTES = 48,
    VECTOR = 16, /* elements; tiles of whole vectors keep later ones aligned */
    GROUP = 64,  /* the elementary functions take this many at a time */
    /* A tile that must be tall still wants long runs of adjacent elements, for the prefetcher. */
    SHORTEST_RUN = 64,
    LONGEST_RUN = 1024,
    TALL_TILE = 16 << 10,
    TRANSPOSED_RUN = 128,
    SHORT_TRANSPOSED_RUN = 16, /* for an operand that is broadcast, and so is seldom loaded */
    TALLEST_TRANSPOSED = 1024, /* if there are several such axes */
    /* Work is counted in additions of one element. */
    TASK_WORK = 32 << 10,
    THREAD_WORK = 64 << 10,
    ENOUGH_TASKS = 256,
    /* A task adds its tiles' sums in sequence. The fewer they are, the more partial sums. */
    MOST_TILES_IN_SEQUENCE = 32,
    FEWEST_TILES_IN_SEQUENCE = 8,
    DEAR = 8 /* a cost that is worth changing the order of the loops for */
};

/* What a tile keeps in cache per point: its streams, and the most values that are live at once. */
static int64_t bytes_per_point(const sd_loop *loop, int *last_use) {
    for (int i = 0; i < loop->count; i++) {
        last_use[i] = i;
        for (int k = 0; k < loop->instrs[i].operand_count; k++)
            last_use[loop->instrs[i].operands[k]] = i;
    }
    int64_t streams = 0, live = 0, most = 0;
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        int64_t size = instr->axes ? (int64_t)surd_dtype_size(instr->dtype) : 0;
        *(instr->kind == SD_INSTR_LOAD || sd_instr_writes(instr) ? &streams : &live) += size;
        for (int k = 0; k < instr->operand_count; k++) {
            const sd_instr *operand = &loop->instrs[instr->operands[k]];
            if (last_use[instr->operands[k]] != i || operand->kind == SD_INSTR_LOAD) continue;
            last_use[instr->operands[k]] = -1;
            live -= operand->axes ? (int64_t)surd_dtype_size(operand->dtype) : 0;
        }
        most = sd_max(most, live);
    }
    /* A stream is dead once it has been used, so very many of them need not all stay. */
    return sd_max(sd_min(streams, MOST_STREAM_BYTES) + most, 1);
}

static int64_t cost_of(const sd_instr *instr) {
    if (instr->kind == SD_INSTR_CONSTANT || instr->kind == SD_INSTR_SECOND) return 0;
    int64_t cost = instr->kind == SD_INSTR_MAP ? sd_primitives[instr->primitive].cost : 2;
    return surd_dtype_size(instr->dtype) == sizeof(double) ? 2 * cost : cost;
}

static int64_t work_in(const sd_loop *loop, const sd_shape *box) {
    int64_t work = 0;
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        work += cost_of(instr) * sd_shape_count_over(box, instr->axes | instr->over);
    }
    return sd_max(work, 1);
}

/* An operand that is adjacent along another axis than the last needs a run of that axis too. */
static void make_room_for_transposes(const sd_step *step, sd_shape *tile) {
    const sd_shape *domain = &step->loop.domain;
    int64_t last = domain->rank - 1;
    for (int i = 0; last > 0 && i < step->access_count; i++) {
        const int64_t *strides = step->accesses[i].strides;
        int64_t repeats = 1;
        for (int axis = 0; axis <= last; axis++) repeats *= strides[axis] ? 1 : domain->dims[axis];
        int64_t wanted = repeats < 4 ? TRANSPOSED_RUN : SHORT_TRANSPOSED_RUN;
        for (int axis = 0; llabs(strides[last]) > 1 && axis < last; axis++) {
            if (llabs(strides[axis]) != 1) continue;
            int64_t room = TALLEST_TRANSPOSED / sd_shape_count_over(tile, ~sd_axis(axis));
            int64_t run = sd_min(domain->dims[axis], sd_min(room, wanted));
            tile->dims[axis] = sd_max(tile->dims[axis], run);
        }
    }
}

/* Grows the tile from the last axis outwards. Rows that are reduced are always whole. */
static sd_shape choose_tile(const sd_step *step, int64_t points) {
    const sd_loop *loop = &step->loop;
    sd_shape tile = loop->domain;
    for (int i = 0; i < tile.rank; i++)
        if (!sd_has_axis(loop->row_axes, i)) tile.dims[i] = 1;
    make_room_for_transposes(step, &tile);
    int64_t height = sd_shape_count(&tile), run = 1;
    bool is_tall = height > 1 && tile.dims[tile.rank - 1] == 1;
    int64_t least = is_tall ? sd_max(SHORTEST_RUN, sd_min(TALL_TILE / height, LONGEST_RUN)) : 0;
    for (int i = (int)tile.rank - 1; i >= 0; run *= tile.dims[i--]) {
        int64_t extent = loop->domain.dims[i];
        int64_t fitting = points / sd_shape_count_over(&tile, ~sd_axis(i));
        fitting = sd_max(fitting, sd_max(tile.dims[i], least / run));
        if (extent <= fitting + fitting / 2) {
            tile.dims[i] = extent;
            continue;
        }
        int64_t multiple = GROUP / sd_min(run & -run, GROUP);
        if (fitting < multiple) multiple = VECTOR / sd_min(run & -run, VECTOR);
        tile.dims[i] = fitting > multiple ? fitting - fitting % multiple : fitting;
        break;
    }
    return tile;
}

/* The axes along which a task should be long: a wide sink reuses its partial sums along them, or a
 * dear value stays the same. */
static sd_axes reuse_axes(const sd_loop *loop, const sd_tiling *t, sd_axes *reduced) {
    sd_axes axes = 0;
    *reduced = 0;
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        bool is_wide =
            sd_shape_count_over(&t->tile, instr->axes) * VECTOR >= sd_shape_count(&t->tile);
        if (instr->kind == SD_INSTR_SINK) *reduced |= instr->over;
        if (instr->kind == SD_INSTR_SINK && is_wide) axes |= instr->over;
        if (instr->kind == SD_INSTR_MAP && is_wide && cost_of(instr) >= DEAR) axes |= ~instr->axes;
    }
    *reduced &= t->looped;
    return axes & t->looped;
}

static void choose_tasks(const sd_loop *loop, sd_tiling *t) {
    sd_shape tiles = t->domain;
    for (int i = 0; i < tiles.rank; i++)
        tiles.dims[i] = sd_ceil_div(tiles.dims[i], t->tile.dims[i]);
    int64_t tile_count = sd_shape_count(&tiles), tile_work = work_in(loop, &t->tile);
    sd_axes reduced, reuse = reuse_axes(loop, t, &reduced);

    int64_t wanted = sd_max(sd_ceil_div(TASK_WORK, tile_work), tile_count / ENOUGH_TASKS);
    if (reuse) wanted = sd_max(wanted, sd_max(FEWEST_TILES_IN_SEQUENCE, tile_count / 32));
    wanted = sd_min(wanted, MOST_TILES_IN_SEQUENCE);
    t->useful_threads =
        (int)sd_max(1, sd_min(tile_count / sd_ceil_div(THREAD_WORK, tile_work), 1 << 20));

    t->task = t->chunks = t->domain;
    int placed = 0;
    for (int reusing = 1; reusing >= 0; reusing--) {
        for (int i = (int)tiles.rank - 1; i >= 0; i--) {
            if (sd_has_axis(reuse, i) != reusing) continue;
            t->chunks.dims[i] = sd_ceil_div(tiles.dims[i], wanted);
            int64_t taken = sd_ceil_div(tiles.dims[i], t->chunks.dims[i]);
            t->task.dims[i] = taken * t->tile.dims[i];
            t->order[placed++] = i;
            wanted = t->chunks.dims[i] == 1 ? wanted / taken : 1;
        }
    }
    t->task_count = sd_shape_count(&t->chunks);
}

static int64_t choose_points(const sd_loop *loop, bool suits_jit, int *scratch) {
    int64_t bytes = bytes_per_point(loop, scratch), points = LARGEST_TILE;
    while (points > SMALLEST_TILE && points * bytes > TILE_BYTES) points /= 2;
    if (!suits_jit) return points;
    /* Tiles grow only as far as leaves work for every thread. */
    int64_t total = sd_shape_count(&loop->domain);
    double threads = (double)work_in(loop, &loop->domain) / THREAD_WORK;
    int64_t most = sd_min(LARGEST_COMPILED_TILE, COMPILED_TILE_BYTES / bytes);
    if (threads > 1) most = sd_min(most, (int64_t)((double)total / fmin(threads, ENOUGH_TILES)));
    while (2 * points <= most) points *= 2;
    return points;
}

void sd_choose_tiling(const sd_step *step, bool suits_jit, int *scratch, sd_tiling *tiling) {
    const sd_loop *loop = &step->loop;
    int64_t points = choose_points(loop, suits_jit, scratch);
    *tiling = (sd_tiling){.domain = loop->domain, .tile = choose_tile(step, points)};
    tiling->inside = sd_shape_long_axes(&tiling->tile);
    for (int i = 0; i < loop->domain.rank; i++)
        if (tiling->tile.dims[i] < loop->domain.dims[i]) tiling->looped |= sd_axis(i);
    choose_tasks(loop, tiling);
}

bool sd_tile_is_dense(const sd_tiling *tiling, sd_axes axes, const int64_t *strides) {
    int64_t run = 1;
    bool may_be_cut = false;
    for (int64_t i = tiling->domain.rank - 1; i >= 0; i--) {
        if (!sd_has_axis(axes & tiling->inside, i)) continue;
        if (may_be_cut || strides[i] != run) return false;
        run *= tiling->tile.dims[i];
        may_be_cut = sd_has_axis(tiling->looped, i);
    }
    return true;
}
