/* From the loop IR to a tile program: chooses the ops. */
#include "cpu/axis_order.h"
#include "cpu/tile_compiler.h"
#include "system/machine.h"

#include <string.h>

/* When a loop needs more than these shares of the last-level cache, which other cores and programs
 * use too, its results bypass the cache, and its operands are prefetched. */
static const double streaming_share = 0.8, prefetching_share = 0.75;

int sd_add_reg(sd_tile_compiler *c, surd_dtype dtype, sd_axes axes, sd_axes depends) {
    sd_reg added = {.dtype = dtype,
                    .axes = axes & c->tiling.inside,
                    .depends = depends & c->tiling.looped,
                    .width = 1,
                    .writer = SD_NONE,
                    .last_reader = SD_NONE,
                    .expansion = SD_NONE};
    c->failed = c->failed || !SD_PUSH(&c->regs, added);
    return c->failed ? 0 : (int)c->regs.count - 1;
}

void sd_add_tile_op(sd_tile_compiler *c, sd_tile_op op, sd_axes depends) {
    int index = (int)c->ops.count;
    op.when = sd_runs_always(c, depends) ? SD_TILE_ANY : depends | SD_TILE_RESIZED;
    for (int i = 0; i < SD_MAX_OPERANDS; i++) sd_reg_at(c, op.in[i])->last_reader = index;
    for (int i = 0; i < SD_MAX_RESULTS; i++)
        sd_reg_at(c, op.out[i])->writer = sd_reg_at(c, op.out[i])->last_reader = index;
    for (int i = 0; op.kind == SD_TILE_SWEEP && i < op.sweep->stream_count; i++) {
        sd_reg *r = sd_reg_at(c, op.sweep->streams[i].reg);
        r->last_reader = index;
        if (op.sweep->streams[i].is_written) r->writer = index;
    }
    c->failed = c->failed || !SD_PUSH(&c->ops, op);
}

static void aim(sd_tile_compiler *c, int target, const sd_access *access) {
    sd_reg_at(c, target)->is_placed = true;
    sd_tile_pointer pointer = {access, target, sd_size_of(sd_reg_at(c, target)->dtype)};
    c->failed = c->failed || !SD_PUSH(&c->pointers, pointer);
}

int sd_expand_reg(sd_tile_compiler *c, int from, sd_axes axes) {
    axes &= c->tiling.inside;
    for (int at = from; at != SD_NONE; at = sd_reg_at(c, at)->expansion)
        if (sd_reg_at(c, at)->axes == axes) return at;
    sd_reg source = *sd_reg_at(c, from);
    int to = sd_add_reg(c, source.dtype, axes, source.depends);
    if (c->failed) return 0;
    sd_reg_at(c, to)->expansion = source.expansion;
    sd_reg_at(c, from)->expansion = to;
    sd_tile_op op = {.kind = SD_TILE_EXPAND,
                     .axes = axes,
                     .from_axes = source.axes,
                     .in = {from},
                     .out = {to},
                     .size = sd_size_of(source.dtype)};
    sd_add_tile_op(c, op, source.depends);
    return to;
}

static int compile_load(sd_tile_compiler *c, const sd_instr *instr) {
    const sd_access *access = &c->step->accesses[instr->access];
    int to = sd_add_reg(c, instr->dtype, instr->axes, instr->axes);
    sd_reg_at(c, to)->source = access;
    sd_tile_op op = {.kind = SD_TILE_LOAD,
                     .axes = sd_reg_at(c, to)->axes,
                     .out = {to},
                     .size = sd_size_of(instr->dtype),
                     .access = access};
    if (sd_tile_is_dense(&c->tiling, instr->axes, access->strides))
        aim(c, to, access);
    else
        sd_add_tile_op(c, op, sd_reg_at(c, to)->depends);
    return to;
}

int sd_reg_of(sd_tile_compiler *c, int index) {
    const sd_instr *instr = &c->step->loop.instrs[index];
    int *reg = &c->values[index];
    if (!*reg && instr->kind == SD_INSTR_LOAD) *reg = compile_load(c, instr);
    if (!*reg && instr->kind == SD_INSTR_CONSTANT) {
        *reg = sd_add_reg(c, instr->dtype, 0, 0);
        sd_reg_at(c, *reg)->is_placed = true;
        sd_reg_at(c, *reg)->constant = &instr->constant;
    }
    return *reg;
}

static int compile_map(sd_tile_compiler *c, const sd_instr *instr) {
    sd_tile_op op = {
        .kind = SD_TILE_MAP, .axes = instr->axes & c->tiling.inside, .immediate = instr->immediate};
    surd_dtype from = c->step->loop.instrs[instr->operands[instr->operand_count - 1]].dtype;
    op.cost = sd_primitives[instr->primitive].cost;
    op.map = instr->primitive == SD_CAST ? c->context->kernels->cast[from][instr->dtype]
                                         : c->context->kernels->map[instr->primitive][from];
    sd_axes depends = 0;
    for (int i = 0; i < instr->operand_count; i++) {
        int operand = sd_reg_of(c, instr->operands[i]);
        sd_map_fn uniform =
            i < 2 ? c->context->kernels->map_uniform[instr->primitive][from][i] : NULL;
        depends |= sd_reg_at(c, operand)->depends;
        if (uniform && op.axes && !sd_reg_at(c, operand)->axes)
            op.map = uniform;
        else
            operand = sd_expand_reg(c, operand, op.axes);
        op.in[i] = operand;
    }
    for (int i = 0; i < sd_primitives[instr->primitive].results; i++)
        op.out[i] = sd_add_reg(c, instr->dtype, op.axes, depends);
    sd_add_tile_op(c, op, depends);
    return op.out[0];
}

sd_axes sd_first_run(sd_axes axes, sd_axes over) {
    sd_axes run = 0;
    for (int axis = 0; axis < SURD_MAX_RANK; axis++) {
        if (sd_has_axis(axes & over, axis))
            run |= sd_axis(axis);
        else if (run && sd_has_axis(axes, axis))
            break;
    }
    return run;
}

/* Reduces within the tile, one run of adjacent axes at a time. */
static int compile_reduction(sd_tile_compiler *c, const sd_instr *instr, int value) {
    while (!c->failed && (sd_reg_at(c, value)->axes & instr->over)) {
        sd_reg from = *sd_reg_at(c, value);
        sd_axes run = sd_first_run(from.axes, instr->over);
        sd_tile_op op = {.kind = SD_TILE_REDUCE,
                         .axes = from.axes & ~run,
                         .from_axes = from.axes,
                         .in = {value},
                         .reduce = c->context->kernels->reduce[instr->primitive][from.dtype]};
        op.out[0] = value = sd_add_reg(c, from.dtype, op.axes, from.depends);
        /* Only a reduction with axes after it folds through scratch. */
        if (op.axes > run) op.out[1] = sd_add_reg(c, from.dtype, from.axes, from.depends);
        sd_add_tile_op(c, op, from.depends);
    }
    return value;
}

/* State that is updated in place must not be overwritten while the old value is still wanted. */
static bool is_read_after(const sd_tile_compiler *c, const sd_access *access, int op) {
    enum { MOST_SEARCHED = 1024 }; /* keeps the time linear, and costs the rest a copy in cache */
    if (!sd_is_updated(c, access)) return false;
    if (c->has_sweeps) return true; /* they read it without a register */
    if (c->regs.count > MOST_SEARCHED) return true;
    for (size_t i = 0; i < c->regs.count; i++) {
        const sd_reg *r = sd_reg_at(c, (int)i);
        if (r->source && r->source->buffer == access->buffer &&
            (r->is_placed ? r->last_reader : r->writer) > op)
            return true;
    }
    return false;
}

static sd_tile_op write_op(const sd_tile_compiler *c, const sd_instr *instr, sd_tile_op_kind kind,
                           int value) {
    const sd_access *access = &c->step->accesses[instr->access];
    return (sd_tile_op){.kind = kind,
                        .axes = instr->axes & c->tiling.inside,
                        .from_axes = sd_reg_at(c, value)->axes,
                        .only_at_0 = sd_only_at_0(c, instr),
                        .in = {value},
                        .size = sd_size_of(instr->dtype),
                        .is_dense = sd_tile_is_dense(&c->tiling, instr->axes, access->strides),
                        .access = access};
}

static void compile_store(sd_tile_compiler *c, const sd_instr *instr, int value) {
    sd_tile_op op = write_op(c, instr, SD_TILE_STORE, value);
    const sd_reg *r = sd_reg_at(c, value);
    bool is_one_run = op.is_dense && op.from_axes == op.axes;
    if (is_one_run && op.axes == c->tiling.inside && sd_bypasses_cache(c, op.access))
        op.kind = SD_TILE_STREAM;
    else if (is_one_run && !op.only_at_0 && !r->is_placed && sd_runs_always(c, r->depends) &&
             !is_read_after(c, op.access, r->writer)) {
        aim(c, value, op.access);
        return;
    }
    sd_add_tile_op(c, op, c->tiling.looped);
}

const sd_partials *sd_add_partials(sd_tile_compiler *c, const sd_instr *sink) {
    const sd_kernels *kernels = c->context->kernels;
    sd_partials *partials = &c->partials[c->partials_count++];
    *partials = (sd_partials){.access = &c->step->accesses[sink->access],
                              .combine = kernels->map[sink->primitive][sink->dtype],
                              .reduce = kernels->reduce[sink->primitive][sink->dtype],
                              .size = sd_size_of(sink->dtype),
                              .over = sink->over,
                              .count = sd_shape_count_over(&c->tiling.chunks, sink->over),
                              .width = sd_shape_count_over(&c->tiling.domain, sink->axes),
                              .offset = c->partials_bytes};
    if (partials->count > 1)
        c->partials_bytes += sd_align((size_t)(partials->count * partials->width * partials->size));
    return partials;
}

void sd_finish_reduction(sd_tile_compiler *c, int index, int value) {
    const sd_instr *instr = &c->step->loop.instrs[index];
    value = c->values[index] = compile_reduction(c, instr, value);
    if (instr->kind == SD_INSTR_REDUCE) return;
    if (!(instr->over & c->tiling.looped)) {
        compile_store(c, instr, value);
        return;
    }
    sd_tile_op op = write_op(c, instr, SD_TILE_SINK, value);
    op.partials = sd_add_partials(c, instr);
    if (!op.is_dense) op.out[0] = sd_add_reg(c, instr->dtype, op.axes, c->tiling.looped);
    sd_add_tile_op(c, op, c->tiling.looped);
}

void sd_interpret(sd_tile_compiler *c, int index) {
    const sd_instr *instr = &c->step->loop.instrs[index];
    int operand = instr->operand_count ? sd_reg_of(c, instr->operands[0]) : 0;
    switch (instr->kind) {
    case SD_INSTR_CONSTANT:
    case SD_INSTR_LOAD: break;
    case SD_INSTR_MAP: c->values[index] = compile_map(c, instr); break;
    case SD_INSTR_SECOND: c->values[index] = operand + 1; break;
    case SD_INSTR_STORE: compile_store(c, instr, operand); break;
    case SD_INSTR_REDUCE:
    case SD_INSTR_SINK:
        sd_finish_reduction(c, index, sd_expand_reg(c, operand, instr->axes | instr->over));
        break;
    }
}

static bool find_updates(const sd_step *step, bool *is_updated) {
    enum { READ = 1, WRITTEN = 2 };
    const sd_access *accesses = step->accesses;
    int first = INT32_MAX, last = 0;
    for (int i = 0; i < step->access_count; i++) {
        first = (int)sd_min(first, accesses[i].buffer);
        last = (int)sd_max(last, accesses[i].buffer);
    }
    /* Few accesses are compared in pairs, since their buffers may lie far apart. */
    bool is_small = (int64_t)step->access_count * step->access_count <= (int64_t)last - first;
    for (int write = 0; is_small && write < step->access_count; write++)
        for (int read = 0; accesses[write].writes && read < step->access_count; read++)
            if (accesses[read].buffer == accesses[write].buffer && !accesses[read].writes)
                is_updated[read] = is_updated[write] = true;
    if (is_small || !step->access_count) return true;
    unsigned char *uses = sd_calloc((size_t)(last - first) + 1, 1);
    if (!uses) return false;
    for (int i = 0; i < step->access_count; i++)
        uses[accesses[i].buffer - first] |= accesses[i].writes ? WRITTEN : READ;
    for (int i = 0; i < step->access_count; i++)
        is_updated[i] = uses[accesses[i].buffer - first] == (READ | WRITTEN);
    sd_free(uses);
    return true;
}

static sd_axes fastest_axis(const sd_tiling *t) {
    for (int i = 0; i < t->domain.rank; i++)
        if (t->task.dims[t->order[i]] > t->tile.dims[t->order[i]]) return sd_axis(t->order[i]);
    /* Each task is one tile, and tasks are numbered along the last axis first. */
    for (int i = (int)t->domain.rank - 1; i >= 0; i--)
        if (sd_has_axis(t->looped, i)) return sd_axis(i);
    return 0;
}

/* The share of the last-level cache that an operand or a result would take. */
static double cache_share_of(const sd_loop *loop, const sd_instr *instr) {
    if (instr->kind != SD_INSTR_LOAD && instr->kind != SD_INSTR_STORE) return 0;
    double elements = (double)sd_shape_count_over(&loop->domain, instr->axes);
    return elements * sd_size_of(instr->dtype) / (double)sd_last_level_cache_bytes();
}

static double cache_share(const sd_loop *loop) {
    double share = 0;
    for (int i = 0; i < loop->count; i++) share += cache_share_of(loop, &loop->instrs[i]);
    return share;
}

/* Only as many results bypass the cache as makes room, so that the cache and memory share the work.
 */
static int find_first_bypassing(const sd_step *step) {
    const sd_loop *loop = &step->loop;
    double share = cache_share(loop);
    int first = step->access_count;
    for (int i = loop->count - 1; i >= 0 && share > streaming_share; i--) {
        if (loop->instrs[i].kind != SD_INSTR_STORE) continue;
        share -= cache_share_of(loop, &loop->instrs[i]);
        first = loop->instrs[i].access;
    }
    return first;
}

static bool plan_prefetches(sd_tile_compiler *c, sd_arena *arena, sd_tile_program *program) {
    sd_tile_prefetch *prefetches = sd_arena_alloc(arena, c->pointers.count, sizeof *prefetches);
    program->prefetches = prefetches;
    if (!prefetches || !c->fastest || cache_share(&c->step->loop) <= prefetching_share)
        return prefetches != NULL;
    int axis = 0;
    while (!sd_has_axis(c->fastest, axis)) axis++;
    for (size_t i = 0; i < c->pointers.count; i++) {
        const sd_tile_pointer *p = &c->pointers.items[i];
        int64_t ahead = p->access->strides[axis] * c->tiling.tile.dims[axis] * p->size;
        if (ahead && sd_reg_at(c, p->target)->axes == c->tiling.inside)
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

static sd_tile_program *finish(sd_tile_compiler *c, sd_arena *arena, int threads) {
    sd_tile_program *program = sd_arena_alloc(arena, 1, sizeof *program);
    sd_tile_register *registers = sd_arena_alloc(arena, c->regs.count, sizeof *registers);
    if (!program || !registers) return NULL;
    *program = (sd_tile_program){
        .kernels = c->context->kernels,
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
        .streams = c->first_bypassing < c->step->access_count,
        .has_sweeps = c->has_sweeps,
        .partials_bytes = c->partials_bytes,
    };
    c->failed = c->failed || !plan_prefetches(c, arena, program);
    program->ops = sd_arena_copy(arena, c->ops.items, c->ops.count, sizeof(sd_tile_op));
    program->jit_frame = sd_tile_frame_bytes(program);
    program->thread_bytes =
        sd_place_registers(c, registers, program->jit_frame + c->jit_frame_bytes);
    return program->ops && program->pointers && !c->failed ? program : NULL;
}

const sd_tile_program *sd_tile_compile(const sd_cpu_context *context, const sd_step *step,
                                       int threads) {
    sd_arena *arena = context->arena;
    step = sd_order_axes(arena, step);
    if (!step) return NULL;
    const sd_loop *loop = &step->loop;
    size_t sinks = 0, reductions = 0;
    for (int i = 0; i < loop->count; i++) {
        sinks += loop->instrs[i].kind == SD_INSTR_SINK;
        reductions += loop->instrs[i].over != 0;
    }
    bool is_compiled = context->jit && sd_jit_admit(context->jit, loop);
    /* Tiles decide the order of sums, so for those the interpreter takes the JIT's. */
    bool takes_large_tiles = (is_compiled || reductions) && sd_jit_suits(context->kernels, loop);
    sd_tile_compiler c = {.context = context,
                          .is_updated = sd_calloc((size_t)step->access_count, sizeof(bool)),
                          .step = step,
                          .first_bypassing = find_first_bypassing(step),
                          .values = sd_calloc((size_t)loop->count, sizeof(int)),
                          .partials = sd_arena_alloc(arena, sinks, sizeof(sd_partials))};
    c.failed = !c.is_updated || !c.values || !c.partials || !find_updates(step, c.is_updated) ||
               !SD_PUSH(&c.regs, (sd_reg){.is_placed = true, .expansion = SD_NONE});
    if (!c.failed) {
        sd_choose_tiling(step, takes_large_tiles, c.values, &c.tiling);
        memset(c.values, 0, (size_t)loop->count * sizeof *c.values);
        c.fastest = fastest_axis(&c.tiling);
    }
    if (is_compiled)
        sd_compile_in_sweeps(&c);
    else
        for (int i = 0; !c.failed && i < loop->count; i++) sd_interpret(&c, i);
    sd_tile_program *program = c.failed ? NULL : finish(&c, arena, threads);
    sd_free(c.is_updated);
    sd_free(c.values);
    sd_free(c.regs.items);
    sd_free(c.ops.items);
    sd_free(c.pointers.items);
    return program;
}
