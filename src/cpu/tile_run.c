/* Runs a tile program. */
#include "cpu/pool.h"
#include "cpu/simd/simd.h"
#include "cpu/tile_program.h"

#include <string.h>

/* One thread's state. After it come the sizes, the registers, and then their memory. */
typedef struct {
    bool is_ready;
    int64_t origin[SURD_MAX_RANK], extent[SURD_MAX_RANK]; /* of the tile */
    int64_t chunk[SURD_MAX_RANK];                         /* which task it is in */
    sd_axes past_first;                                   /* where it is not the domain's first */
    sd_axes past_first_in_task;
    int64_t *counts; /* by set of axes: the tile's points on them */
    char **registers;
} frame;

typedef struct {
    const sd_tile_program *program;
    void *const *buffers;
    char *scratch;
} launch;

static size_t counts_bytes(const sd_tile_program *program) {
    return sizeof(int64_t) << program->tiling.domain.rank;
}

size_t sd_tile_frame_bytes(const sd_tile_program *program) {
    return sd_align(sizeof(frame) + counts_bytes(program) +
                    (size_t)program->register_count * sizeof(char *));
}

static frame *frame_of(const launch *l, int worker) {
    return (frame *)(l->scratch + l->program->partials_bytes +
                     (size_t)worker * l->program->thread_bytes);
}

static void set_up(const sd_tile_program *program, frame *f) {
    f->is_ready = true;
    f->counts = (int64_t *)(f + 1);
    f->counts[0] = 1;
    f->registers = (char **)((char *)f->counts + counts_bytes(program));
    for (int i = 0; i < program->register_count; i++) {
        const sd_tile_register *r = &program->registers[i];
        f->registers[i] = r->constant ? (char *)r->constant : (char *)f + r->offset;
    }
}

static int64_t position(const frame *f, const int64_t *strides, int64_t rank) {
    int64_t offset = 0;
    for (int i = 0; i < rank; i++) offset += f->origin[i] * strides[i];
    return offset;
}

static char *address(const launch *l, const frame *f, const sd_access *access, int size) {
    int64_t offset = access->offset + position(f, access->strides, l->program->tiling.domain.rank);
    return (char *)l->buffers[access->buffer] + offset * size;
}

/* One side of a copy: memory with `strides`, or else a register that is dense over `axes`. */
typedef struct {
    char *data;
    const int64_t *strides;
    sd_axes axes;
} side;

static int64_t stride_of(const frame *f, side s, int axis) {
    if (s.strides) return s.strides[axis];
    return sd_has_axis(s.axes, axis) ? f->counts[s.axes & ~sd_first_axes(axis + 1)] : 0;
}

typedef struct {
    int64_t extent, to, from;
} dimension;

/* The dimensions of a copy, last first, joined where both sides allow. Returns their count. */
static int find_dimensions(const frame *f, int64_t rank, sd_axes axes, side to, side from,
                           dimension *dims) {
    int count = 0;
    dims[0] = dims[1] = (dimension){1, 1, 1};
    for (int axis = (int)rank - 1; axis >= 0; axis--) {
        if (!sd_has_axis(axes, axis) || f->extent[axis] == 1) continue;
        dimension next = {f->extent[axis], stride_of(f, to, axis), stride_of(f, from, axis)};
        dimension *last = &dims[count ? count - 1 : 0];
        if (count && next.to == last->to * last->extent && next.from == last->from * last->extent)
            last->extent *= next.extent;
        else
            dims[count++] = next;
    }
    /* The kernel transposes its two dimensions, so the one that is adjacent in memory is one. */
    for (int i = 2; i < count; i++) {
        if ((dims[i].to != 1 && dims[i].from != 1) || dims[0].from == 0) continue;
        dimension second = dims[1];
        dims[1] = dims[i];
        dims[i] = second;
    }
    return count;
}

static void copy_tile(const launch *l, const frame *f, const sd_tile_op *op, side to, side from) {
    dimension dims[SURD_MAX_RANK];
    int count = find_dimensions(f, l->program->tiling.domain.rank, op->axes, to, from, dims);
    sd_block block = {dims[1].extent, dims[0].extent, dims[1].to,
                      dims[0].to,     dims[1].from,   dims[0].from};
    sd_copy_fn copy = l->program->kernels->copy[op->size];
    int64_t index[SURD_MAX_RANK];
    for (int i = 2; i < count; i++) index[i] = 0;
    for (;;) {
        copy(to.data, from.data, &block);
        int i = 2;
        for (; i < count && ++index[i] == dims[i].extent; i++) {
            index[i] = 0;
            to.data -= (dims[i].extent - 1) * dims[i].to * op->size;
            from.data -= (dims[i].extent - 1) * dims[i].from * op->size;
        }
        if (i >= count) return;
        to.data += dims[i].to * op->size;
        from.data += dims[i].from * op->size;
    }
}

static side memory_side(const launch *l, const frame *f, const sd_tile_op *op) {
    return (side){address(l, f, op->access, op->size), op->access->strides, 0};
}

static side operand_side(const frame *f, const sd_tile_op *op) {
    return (side){f->registers[op->in[0]], NULL, op->from_axes};
}

static side result_side(const frame *f, const sd_tile_op *op) {
    return (side){f->registers[op->out[0]], NULL, op->axes};
}

static void run_reduce(const launch *l, const frame *f, const sd_tile_op *op) {
    sd_axes run = op->from_axes & ~op->axes, before = (run & -run) - 1;
    int64_t count = f->counts[run];
    if (op->has_leaves) count = sd_leaf_elements(l->program->kernels, op->size, count);
    op->reduce(f->registers[op->out[0]], f->registers[op->in[0]], f->counts[op->axes & before],
               count, f->counts[op->axes & ~before], f->registers[op->out[1]]);
}

/* Where the task keeps its sums for this tile. */
static side partial_side(const launch *l, const frame *f, const sd_partials *partials) {
    const sd_tiling *t = &l->program->tiling;
    const sd_access *access = partials->access;
    if (partials->count == 1)
        return (side){address(l, f, access, partials->size), access->strides, 0};
    int64_t index = 0;
    for (int i = 0; i < t->domain.rank; i++)
        if (sd_has_axis(partials->over, i)) index = index * t->chunks.dims[i] + f->chunk[i];
    int64_t offset = index * partials->width + position(f, access->strides, t->domain.rank);
    return (side){l->scratch + partials->offset + offset * partials->size, access->strides, 0};
}

static void run_sink(const launch *l, const frame *f, const sd_tile_op *op) {
    const sd_partials *partials = op->partials;
    side total = partial_side(l, f, partials), value = operand_side(f, op);
    side sum = op->is_dense ? total : result_side(f, op);
    int64_t count = f->counts[op->axes];
    if (f->past_first_in_task & partials->over) {
        if (!op->is_dense) copy_tile(l, f, op, sum, total);
        partials->combine(&(sd_map_args){{sum.data}, {sum.data, value.data}, count, 0});
    } else {
        partials->reduce(sum.data, value.data, 1, 1, count, NULL); /* starts from the identity */
    }
    if (!op->is_dense) copy_tile(l, f, op, total, sum);
}

static side stream_side(const launch *l, const frame *f, const sd_sweep_stream *stream) {
    if (stream->partials) return partial_side(l, f, stream->partials);
    if (!stream->access) return (side){f->registers[stream->reg], NULL, stream->axes};
    return (side){address(l, f, stream->access, stream->size), stream->access->strides, 0};
}

/* How many elements into a stream the kernel's call number `call` starts. */
static int64_t start_of_call(const frame *f, sd_axes outer, side stream, int64_t call) {
    int64_t start = 0;
    for (int axis = SURD_MAX_RANK - 1; call; axis--) {
        if (!sd_has_axis(outer, axis)) continue;
        start += call % f->extent[axis] * stride_of(f, stream, axis);
        call /= f->extent[axis];
    }
    return start;
}

/* Sets the cursors, and tells whether those that are to bypass the cache are aligned for it. */
static bool aim_sweep(const launch *l, const frame *f, const sd_sweep *sweep, int64_t call,
                      sd_jit_frame *aimed) {
    const sd_kernels *kernels = l->program->kernels;
    uintptr_t bypassing = 0;
    aimed->rows = sweep->row_axis < 0 ? 1 : f->extent[sweep->row_axis];
    for (int i = 0; i < sweep->stream_count; i++) {
        const sd_sweep_stream *stream = &sweep->streams[i];
        side s = stream_side(l, f, stream);
        bool is_begun = stream->partials && (f->past_first_in_task & stream->partials->over);
        if (stream->identity && !call && !is_begun)
            kernels->copy[stream->size](s.data, stream->identity,
                                        &(sd_block){1, f->counts[stream->axes], .to_column = 1});
        int64_t start = start_of_call(f, sweep->outer, s, call);
        int64_t step = sweep->row_axis < 0 ? 0 : stride_of(f, s, sweep->row_axis);
        if (stream->holds_leaves) {
            start *= sd_leaf_elements(kernels, stream->size, f->counts[sweep->columns]);
            step = 0; /* the kernel moves this cursor itself */
        }
        aimed->cursors[i].at = s.data + start * stream->size;
        aimed->cursors[i].step = step * stream->size;
        if (stream->bypasses_cache) bypassing |= (uintptr_t)aimed->cursors[i].at;
    }
    return !(bypassing & (uintptr_t)(kernels->vector_bytes - 1));
}

static void run_sweep(const launch *l, const frame *f, const sd_sweep *sweep) {
    sd_jit_frame *aimed = (sd_jit_frame *)((char *)f + l->program->jit_frame);
    const sd_sweep_variant *variant = sweep->variants;
    while (variant->columns != f->counts[sweep->columns]) variant++;
    for (int64_t call = 0; call < f->counts[sweep->outer]; call++) {
        bool is_aligned = aim_sweep(l, f, sweep, call, aimed);
        variant->kernels[sweep->bypasses_cache && is_aligned].run(aimed);
    }
}

static void run_transfer(const launch *l, const frame *f, const sd_tile_op *op) {
    if (op->only_at_0 & f->past_first) return;
    switch (op->kind) {
    case SD_TILE_LOAD: copy_tile(l, f, op, result_side(f, op), memory_side(l, f, op)); break;
    case SD_TILE_EXPAND: copy_tile(l, f, op, result_side(f, op), operand_side(f, op)); break;
    case SD_TILE_STORE: copy_tile(l, f, op, memory_side(l, f, op), operand_side(f, op)); break;
    case SD_TILE_REDUCE: run_reduce(l, f, op); break;
    case SD_TILE_SINK: run_sink(l, f, op); break;
    case SD_TILE_SWEEP: run_sweep(l, f, op->sweep); break;
    default:
        l->program->kernels->stream(memory_side(l, f, op).data, f->registers[op->in[0]],
                                    (size_t)(f->counts[op->axes] * op->size));
    }
}

/* Asks for points `first` to `last` of the next tile. Past a buffer's end that does nothing. */
static void prefetch(const sd_tile_program *program, char *const *registers, int first, int last) {
    for (int i = 0; i < program->prefetch_count; i++) {
        const sd_tile_prefetch *p = &program->prefetches[i];
        uintptr_t start = (uintptr_t)registers[p->source] + (uintptr_t)p->ahead;
        for (size_t at = sd_align((size_t)first * p->size); at < (size_t)last * p->size;
             at += SD_ALIGNMENT)
            sd_prefetch((const void *)(start + at)); /* NOLINT(performance-no-int-to-ptr) */
    }
}

static void run_tile(const launch *l, const frame *f, unsigned changed) {
    const sd_tile_program *program = l->program;
    char **r = f->registers;
    int prefetched = 0;
    for (int i = 0; i < program->pointer_count; i++) {
        const sd_tile_pointer *pointer = &program->pointers[i];
        r[pointer->target] = address(l, f, pointer->access, pointer->size);
    }
    for (const sd_tile_op *op = program->ops, *end = op + program->op_count; op < end; op++) {
        if (!(op->when & changed)) continue;
        if (op->prefetched > prefetched) {
            prefetch(program, r, prefetched, op->prefetched);
            prefetched = op->prefetched;
        }
        if (op->kind != SD_TILE_MAP) {
            run_transfer(l, f, op);
            continue;
        }
        op->map(&(sd_map_args){{r[op->out[0]], r[op->out[1]]},
                               {r[op->in[0]], r[op->in[1]], r[op->in[2]], r[op->in[3]]},
                               f->counts[op->axes],
                               op->immediate});
    }
}

/* Moves the frame to the tile at `origin`, and returns what has changed. */
static unsigned move_to(const sd_tiling *t, frame *f, const int64_t *origin, bool is_first) {
    unsigned changed = is_first ? ~0U : SD_TILE_ANY;
    f->past_first = f->past_first_in_task = 0;
    for (int i = 0; i < t->domain.rank; i++) {
        int64_t extent = sd_min(t->tile.dims[i], t->domain.dims[i] - origin[i]);
        if (!is_first && origin[i] != f->origin[i]) changed |= sd_axis(i);
        if (!is_first && extent != f->extent[i]) changed |= SD_TILE_RESIZED;
        if (origin[i]) f->past_first |= sd_axis(i);
        if (origin[i] != f->chunk[i] * t->task.dims[i]) f->past_first_in_task |= sd_axis(i);
        f->origin[i] = origin[i];
        f->extent[i] = extent;
    }
    for (int i = 0; (changed & SD_TILE_RESIZED) && i < t->domain.rank; i++)
        for (sd_axes axes = 0; axes < sd_axis(i); axes++)
            f->counts[axes | sd_axis(i)] = f->counts[axes] * f->extent[i];
    return changed;
}

static bool next_tile(const sd_tiling *t, const frame *f, int64_t *origin) {
    for (int i = 0; i < t->domain.rank; i++) {
        int axis = t->order[i];
        int64_t start = f->chunk[axis] * t->task.dims[axis];
        origin[axis] += t->tile.dims[axis];
        if (origin[axis] < sd_min(start + t->task.dims[axis], t->domain.dims[axis])) return true;
        origin[axis] = start;
    }
    return false;
}

static void run_task(void *context, int64_t task, int worker) {
    const launch *l = context;
    const sd_tiling *t = &l->program->tiling;
    frame *f = frame_of(l, worker);
    bool is_first = !f->is_ready;
    if (is_first) set_up(l->program, f);
    int64_t origin[SURD_MAX_RANK] = {0};
    for (int64_t i = t->domain.rank - 1; i >= 0; i--) {
        f->chunk[i] = task ? task % t->chunks.dims[i] : 0;
        if (task) task /= t->chunks.dims[i];
        origin[i] = f->chunk[i] * t->task.dims[i];
    }
    do {
        run_tile(l, f, move_to(t, f, origin, is_first));
        is_first = false;
    } while (next_tile(t, f, origin));
    if (l->program->streams) l->program->kernels->fence();
}

void sd_tile_run(const sd_tile_program *program, void *const *buffers, void *scratch) {
    launch l = {program, buffers, scratch};
    for (int worker = 0; worker < program->threads; worker++)
        frame_of(&l, worker)->is_ready = false;
    sd_pool_run(program->threads, program->tiling.task_count, run_task, &l);
    for (int i = 0; i < program->partials_count; i++) {
        const sd_partials *partials = &program->partials[i];
        if (partials->count > 1)
            sd_combine_partials(partials, l.scratch + partials->offset,
                                buffers[partials->access->buffer], program->threads);
    }
}
