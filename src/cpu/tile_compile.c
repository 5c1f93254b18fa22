/* From the loop IR to a tile program: chooses the ops, and gives the registers their memory. */
#include "cpu/cache.h"
#include "cpu/tile_program.h"

enum { NONE = -1 };

/* When a loop needs more than these shares of the last-level cache, which other cores and programs
 * use too, its results bypass the cache, and its operands are prefetched. */
static const double streaming_share = 0.5, prefetching_share = 0.75;

typedef struct {
    surd_dtype dtype;
    sd_axes axes;            /* that it is dense over, among the tile's */
    sd_axes depends;         /* that its contents change with */
    int writer, last_reader; /* ops */
    int expansion;           /* another register with the same value, and so on in a list */
    bool is_placed;          /* it is a constant, or points into a buffer */
    const sd_access *source; /* if it is loaded */
    const void *constant;
} reg;

typedef struct {
    const sd_kernels *kernels;
    const sd_step *step;
    sd_tiling tiling;
    sd_axes fastest; /* what depends on this axis runs for every tile */
    bool streams, failed;
    int *values; /* by instruction: its register */
    SD_ARRAY(reg) regs;
    SD_ARRAY(sd_tile_op) ops;
    SD_ARRAY(sd_tile_pointer) pointers;
    sd_partials *partials;
    int partials_count;
    size_t partials_bytes;
} compiler;

static reg *reg_at(const compiler *c, int index) { return &c->regs.items[index]; }

static int size_of(surd_dtype dtype) { return (int)surd_dtype_size(dtype); }

/* After a failure this gives register 0, which always exists, so that callers need not check. */
static int add_reg(compiler *c, surd_dtype dtype, sd_axes axes, sd_axes depends) {
    reg added = {.dtype = dtype,
                 .axes = axes & c->tiling.inside,
                 .depends = depends & c->tiling.looped,
                 .writer = NONE,
                 .last_reader = NONE,
                 .expansion = NONE};
    c->failed = c->failed || !SD_PUSH(&c->regs, added);
    return c->failed ? 0 : (int)c->regs.count - 1;
}

static bool runs_always(const compiler *c, sd_axes depends) {
    return !c->fastest || (depends & c->fastest);
}

/* Unused operands and results are register 0. */
static void add_op(compiler *c, sd_tile_op op, sd_axes depends) {
    int index = (int)c->ops.count;
    op.when = runs_always(c, depends) ? SD_TILE_ANY : depends | SD_TILE_RESIZED;
    for (int i = 0; i < SD_MAX_OPERANDS; i++) reg_at(c, op.in[i])->last_reader = index;
    for (int i = 0; i < SD_MAX_RESULTS; i++)
        reg_at(c, op.out[i])->writer = reg_at(c, op.out[i])->last_reader = index;
    c->failed = c->failed || !SD_PUSH(&c->ops, op);
}

static void aim(compiler *c, int target, const sd_access *access) {
    reg_at(c, target)->is_placed = true;
    sd_tile_pointer pointer = {access, target, size_of(reg_at(c, target)->dtype)};
    c->failed = c->failed || !SD_PUSH(&c->pointers, pointer);
}

static int expand(compiler *c, int from, sd_axes axes) {
    axes &= c->tiling.inside;
    for (int at = from; at != NONE; at = reg_at(c, at)->expansion)
        if (reg_at(c, at)->axes == axes) return at;
    reg source = *reg_at(c, from);
    int to = add_reg(c, source.dtype, axes, source.depends);
    if (c->failed) return 0;
    reg_at(c, to)->expansion = source.expansion;
    reg_at(c, from)->expansion = to;
    sd_tile_op op = {.kind = SD_TILE_EXPAND,
                     .axes = axes,
                     .from_axes = source.axes,
                     .in = {from},
                     .out = {to},
                     .size = size_of(source.dtype)};
    add_op(c, op, source.depends);
    return to;
}

static int compile_load(compiler *c, const sd_instr *instr) {
    const sd_access *access = &c->step->accesses[instr->access];
    int to = add_reg(c, instr->dtype, instr->axes, instr->axes);
    reg_at(c, to)->source = access;
    sd_tile_op op = {.kind = SD_TILE_LOAD,
                     .axes = reg_at(c, to)->axes,
                     .out = {to},
                     .size = size_of(instr->dtype),
                     .access = access};
    if (sd_tile_is_dense(&c->tiling, instr->axes, access->strides))
        aim(c, to, access);
    else
        add_op(c, op, reg_at(c, to)->depends);
    return to;
}

static int compile_map(compiler *c, const sd_instr *instr) {
    sd_tile_op op = {
        .kind = SD_TILE_MAP, .axes = instr->axes & c->tiling.inside, .immediate = instr->immediate};
    surd_dtype from = reg_at(c, c->values[instr->operands[instr->operand_count - 1]])->dtype;
    op.cost = sd_primitives[instr->primitive].cost;
    op.map = instr->primitive == SD_CAST ? c->kernels->cast[from][instr->dtype]
                                         : c->kernels->map[instr->primitive][from];
    sd_axes depends = 0;
    for (int i = 0; i < instr->operand_count; i++) {
        int operand = c->values[instr->operands[i]];
        sd_map_fn uniform = i < 2 ? c->kernels->map_uniform[instr->primitive][from][i] : NULL;
        depends |= reg_at(c, operand)->depends;
        if (uniform && op.axes && !reg_at(c, operand)->axes)
            op.map = uniform;
        else
            operand = expand(c, operand, op.axes);
        op.in[i] = operand;
    }
    for (int i = 0; i < sd_primitives[instr->primitive].results; i++)
        op.out[i] = add_reg(c, instr->dtype, op.axes, depends);
    add_op(c, op, depends);
    return op.out[0];
}

/* Reduces within the tile, one run of adjacent axes at a time, from the first. */
static int compile_reduction(compiler *c, const sd_instr *instr) {
    int value = expand(c, c->values[instr->operands[0]], instr->axes | instr->over);
    while (!c->failed && (reg_at(c, value)->axes & instr->over)) {
        reg from = *reg_at(c, value);
        sd_axes run = 0;
        for (int axis = 0; axis < SURD_MAX_RANK; axis++) {
            if (sd_has_axis(from.axes & instr->over, axis))
                run |= sd_axis(axis);
            else if (run && sd_has_axis(from.axes, axis))
                break;
        }
        sd_tile_op op = {.kind = SD_TILE_REDUCE,
                         .axes = from.axes & ~run,
                         .from_axes = from.axes,
                         .in = {value},
                         .reduce = c->kernels->reduce[instr->primitive][from.dtype]};
        op.out[0] = value = add_reg(c, from.dtype, op.axes, from.depends);
        /* Only a reduction with axes after it folds through scratch. */
        if (op.axes > run) op.out[1] = add_reg(c, from.dtype, from.axes, from.depends);
        add_op(c, op, from.depends);
    }
    return value;
}

/* State that is updated in place must not be overwritten while the old value is still wanted. */
static bool is_read_after(const compiler *c, int buffer, int op) {
    for (size_t i = 0; i < c->regs.count; i++) {
        const reg *r = reg_at(c, (int)i);
        if (r->source && r->source->buffer == buffer &&
            (r->is_placed ? r->last_reader : r->writer) > op)
            return true;
    }
    return false;
}

static sd_tile_op write_op(const compiler *c, const sd_instr *instr, sd_tile_op_kind kind,
                           int value) {
    const sd_access *access = &c->step->accesses[instr->access];
    return (sd_tile_op){.kind = kind,
                        .axes = instr->axes & c->tiling.inside,
                        .from_axes = reg_at(c, value)->axes,
                        .only_at_0 = c->tiling.looped & ~(instr->axes | instr->over),
                        .in = {value},
                        .size = size_of(instr->dtype),
                        .is_dense = sd_tile_is_dense(&c->tiling, instr->axes, access->strides),
                        .access = access};
}

static void compile_store(compiler *c, const sd_instr *instr, int value) {
    sd_tile_op op = write_op(c, instr, SD_TILE_STORE, value);
    const reg *r = reg_at(c, value);
    bool is_one_run = op.is_dense && op.from_axes == op.axes;
    /* What was just loaded is in cache, where streaming it out would only cost time. */
    if (is_one_run && c->streams && op.axes == c->tiling.inside &&
        !is_read_after(c, op.access->buffer, NONE))
        op.kind = SD_TILE_STREAM;
    else if (is_one_run && !op.only_at_0 && !r->is_placed && runs_always(c, r->depends) &&
             !is_read_after(c, op.access->buffer, r->writer)) {
        aim(c, value, op.access);
        return;
    }
    add_op(c, op, c->tiling.looped);
}

static void compile_sink(compiler *c, const sd_instr *instr) {
    int value = compile_reduction(c, instr);
    if (!(instr->over & c->tiling.looped)) {
        compile_store(c, instr, value);
        return;
    }
    sd_tile_op op = write_op(c, instr, SD_TILE_SINK, value);
    sd_partials *partials = &c->partials[c->partials_count++];
    *partials = (sd_partials){.access = op.access,
                              .combine = c->kernels->map[instr->primitive][instr->dtype],
                              .reduce = c->kernels->reduce[instr->primitive][instr->dtype],
                              .size = op.size,
                              .over = instr->over,
                              .count = sd_shape_count_over(&c->tiling.chunks, instr->over),
                              .width = sd_shape_count_over(&c->tiling.domain, instr->axes),
                              .offset = c->partials_bytes};
    if (partials->count > 1)
        c->partials_bytes += sd_align((size_t)(partials->count * partials->width * op.size));
    op.partials = partials;
    if (!op.is_dense) op.out[0] = add_reg(c, instr->dtype, op.axes, c->tiling.looped);
    add_op(c, op, c->tiling.looped);
}

static void compile_instr(compiler *c, const sd_instr *instr, int *value) {
    switch (instr->kind) {
    case SD_INSTR_CONSTANT:
        *value = add_reg(c, instr->dtype, 0, 0);
        reg_at(c, *value)->is_placed = true;
        reg_at(c, *value)->constant = &instr->constant;
        break;
    case SD_INSTR_LOAD: *value = compile_load(c, instr); break;
    case SD_INSTR_MAP: *value = compile_map(c, instr); break;
    case SD_INSTR_SECOND: *value = c->values[instr->operands[0]] + 1; break;
    case SD_INSTR_REDUCE: *value = compile_reduction(c, instr); break;
    case SD_INSTR_STORE: compile_store(c, instr, c->values[instr->operands[0]]); break;
    case SD_INSTR_SINK: compile_sink(c, instr); break;
    }
}

/* Memory for the registers. What is computed for every tile shares it, the most recently freed
 * first since that is warmest. What may be skipped keeps its own. */

typedef struct {
    size_t offset, bytes;
} block;

typedef struct {
    SD_ARRAY(block) free;
    size_t end;
} allocator;

static size_t bytes_of(const compiler *c, const reg *r) {
    return sd_align((size_t)(sd_shape_count_over(&c->tiling.tile, r->axes) * size_of(r->dtype)));
}

static size_t take_block(allocator *a, size_t bytes, bool may_share) {
    enum { FURTHEST = 64 };
    for (size_t back = 1; may_share && back <= a->free.count && back <= FURTHEST; back++) {
        block *found = &a->free.items[a->free.count - back], taken = *found;
        if (taken.bytes != bytes) continue;
        *found = a->free.items[--a->free.count];
        return taken.offset;
    }
    a->end += bytes;
    return a->end - bytes;
}

static void release(compiler *c, allocator *a, const sd_tile_register *placed, int index, int op) {
    reg *r = reg_at(c, index);
    if (r->is_placed || r->last_reader != op || !runs_always(c, r->depends)) return;
    r->last_reader = NONE;
    c->failed = c->failed || !SD_PUSH(&a->free, (block){placed[index].offset, bytes_of(c, r)});
}

static size_t place_registers(compiler *c, sd_tile_register *placed, size_t start) {
    allocator a = {.end = start};
    for (size_t i = 0; i < c->regs.count; i++) placed[i].constant = reg_at(c, (int)i)->constant;
    for (int at = 0; at < (int)c->ops.count; at++) {
        const sd_tile_op *op = &c->ops.items[at];
        for (int i = 0; op->kind == SD_TILE_MAP && !op->out[1] && i < SD_MAX_OPERANDS; i++) {
            const reg *operand = reg_at(c, op->in[i]);
            if (operand->dtype == reg_at(c, op->out[0])->dtype && operand->axes == op->axes)
                release(c, &a, placed, op->in[i], at);
        }
        for (int i = 0; i < SD_MAX_RESULTS; i++) {
            const reg *r = reg_at(c, op->out[i]);
            if (!r->is_placed)
                placed[op->out[i]].offset = take_block(&a, bytes_of(c, r), op->when == SD_TILE_ANY);
        }
        for (int i = 0; i < SD_MAX_OPERANDS; i++) release(c, &a, placed, op->in[i], at);
        for (int i = 0; i < SD_MAX_RESULTS; i++) release(c, &a, placed, op->out[i], at);
    }
    sd_free(a.free.items);
    return a.end;
}

static sd_axes fastest_axis(const sd_tiling *t) {
    for (int i = 0; i < t->domain.rank; i++)
        if (t->task.dims[t->order[i]] > t->tile.dims[t->order[i]]) return sd_axis(t->order[i]);
    /* Each task is one tile, and tasks are numbered along the last axis first. */
    for (int i = (int)t->domain.rank - 1; i >= 0; i--)
        if (sd_has_axis(t->looped, i)) return sd_axis(i);
    return 0;
}

/* The share of the last-level cache that the loop's operands and results would take. */
static double cache_share(const sd_step *step) {
    double bytes = 0;
    for (int i = 0; i < step->loop.count; i++) {
        const sd_instr *instr = &step->loop.instrs[i];
        if (instr->kind == SD_INSTR_LOAD || instr->kind == SD_INSTR_STORE)
            bytes += (double)sd_shape_count_over(&step->loop.domain, instr->axes) *
                     size_of(instr->dtype);
    }
    return bytes / (double)sd_last_level_cache_bytes();
}

static bool plan_prefetches(compiler *c, sd_arena *arena, sd_tile_program *program) {
    sd_tile_prefetch *prefetches = sd_arena_alloc(arena, c->pointers.count, sizeof *prefetches);
    program->prefetches = prefetches;
    if (!prefetches || !c->fastest || cache_share(c->step) <= prefetching_share)
        return prefetches != NULL;
    int axis = 0;
    while (!sd_has_axis(c->fastest, axis)) axis++;
    for (size_t i = 0; i < c->pointers.count; i++) {
        const sd_tile_pointer *p = &c->pointers.items[i];
        int64_t ahead = p->access->strides[axis] * c->tiling.tile.dims[axis] * p->size;
        if (ahead && reg_at(c, p->target)->axes == c->tiling.inside)
            prefetches[program->prefetch_count++] = (sd_tile_prefetch){p->target, p->size, ahead};
    }
    int64_t total = 0, done = 0, points = sd_shape_count(&c->tiling.tile);
    for (int spreading = 0; spreading < 2; spreading++) {
        for (size_t i = 0; i < c->ops.count; i++) {
            sd_tile_op *op = &c->ops.items[i];
            if (op->when != SD_TILE_ANY) continue;
            *(spreading ? &done : &total) +=
                sd_max(op->cost, 1) *
                sd_shape_count_over(&c->tiling.tile, op->axes | op->from_axes);
            if (spreading) op->prefetched = (int)(points * done / total);
        }
    }
    return true;
}

static sd_tile_program *finish(compiler *c, sd_arena *arena, int threads) {
    sd_tile_program *program = sd_arena_alloc(arena, 1, sizeof *program);
    sd_tile_register *registers = sd_arena_alloc(arena, c->regs.count, sizeof *registers);
    if (!program || !registers) return NULL;
    *program = (sd_tile_program){
        .kernels = c->kernels,
        .tiling = c->tiling,
        .registers = registers,
        .pointers =
            sd_arena_copy(arena, c->pointers.items, c->pointers.count, sizeof(sd_tile_pointer)),
        .partials = c->partials,
        .op_count = (int)c->ops.count,
        .register_count = (int)c->regs.count,
        .pointer_count = (int)c->pointers.count,
        .partials_count = c->partials_count,
        .threads = (int)sd_min(sd_min(threads, c->tiling.useful_threads), c->tiling.task_count),
        .streams = c->streams,
        .partials_bytes = c->partials_bytes,
    };
    c->failed = c->failed || !plan_prefetches(c, arena, program);
    program->ops = sd_arena_copy(arena, c->ops.items, c->ops.count, sizeof(sd_tile_op));
    program->thread_bytes = place_registers(c, registers, sd_tile_frame_bytes(program));
    return program->ops && program->pointers && !c->failed ? program : NULL;
}

const sd_tile_program *sd_tile_compile(const sd_cpu_context *context, const sd_step *step,
                                       int threads) {
    sd_arena *arena = context->arena;
    const sd_loop *loop = &step->loop;
    size_t sinks = 0;
    for (int i = 0; i < loop->count; i++) sinks += loop->instrs[i].kind == SD_INSTR_SINK;
    compiler c = {.kernels = context->kernels,
                  .step = step,
                  .streams = cache_share(step) > streaming_share,
                  .values = sd_calloc((size_t)loop->count, sizeof(int)),
                  .partials = sd_arena_alloc(arena, sinks, sizeof(sd_partials))};
    c.failed =
        !c.values || !c.partials || !SD_PUSH(&c.regs, (reg){.is_placed = true, .expansion = NONE});
    if (!c.failed) {
        sd_choose_tiling(step, c.values, &c.tiling);
        c.fastest = fastest_axis(&c.tiling);
    }
    for (int i = 0; !c.failed && i < loop->count; i++)
        compile_instr(&c, &loop->instrs[i], &c.values[i]);
    sd_tile_program *program = c.failed ? NULL : finish(&c, arena, threads);
    sd_free(c.values);
    sd_free(c.regs.items);
    sd_free(c.ops.items);
    sd_free(c.pointers.items);
    return program;
}
