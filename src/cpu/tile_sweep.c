/* Makes a sweep of some instructions that have one shape.
 *
 * The tile's last axes become the kernel's columns. A kernel reads and writes in place whatever is
 * adjacent along the columns, or the same in all of them. The interpreter's ops bring the other
 * operands into such a form beforehand, and do the other stores and reductions afterwards. */
#include "cpu/tile_compiler.h"

typedef struct {
    sd_tile_compiler *c;
    surd_dtype real;
    const int *instrs;
    int count;
    sd_sweep_note *notes;
    sd_axes axes, columns; /* among the tile's */
    sd_axes depends;
    bool writes_memory;
    SD_ARRAY(sd_instr) request;
    SD_ARRAY(sd_jit_stream) forms;
    SD_ARRAY(sd_sweep_stream) streams;
} sweeper;

static const sd_instr *instr_at(const sweeper *s, int index) {
    return &s->c->step->loop.instrs[index];
}

static const sd_access *access_of(const sweeper *s, const sd_instr *instr) {
    return &s->c->step->accesses[instr->access];
}

static int64_t points_on(const sweeper *s, sd_axes axes) {
    return sd_shape_count_over(&s->c->tiling.tile, axes);
}

static sd_axes last_of(sd_axes axes) { return axes ? sd_axis(31 - __builtin_clz(axes)) : 0; }

static sd_axes row_axis(const sweeper *s) { return last_of(s->axes & ~s->columns); }

static sd_axes outer_axes(const sweeper *s) { return s->axes & ~s->columns & ~row_axis(s); }

/* The number of columns in a tile that the domain's edges cut short on the axes `cut`. */
static int64_t columns_when_cut(const sweeper *s, sd_axes cut) {
    const sd_tiling *t = &s->c->tiling;
    int64_t columns = points_on(s, s->columns & ~cut);
    for (int i = 0; i < t->domain.rank; i++)
        if (sd_has_axis(cut, i)) columns *= (t->domain.dims[i] - 1) % t->tile.dims[i] + 1;
    return columns;
}

/* Whether something on `axes` is the same in all the columns, or else in each a different one. */
static bool fits_columns(const sweeper *s, sd_axes axes) {
    return !(axes & s->columns) || (axes & s->columns) == s->columns;
}

static bool is_in_place(const sweeper *s, const sd_instr *instr) {
    return fits_columns(s, instr->axes) &&
           sd_tile_is_dense(&s->c->tiling, instr->axes & s->columns, access_of(s, instr)->strides);
}

static bool may_bypass_cache(const sweeper *s, const sd_instr *store) {
    return s->axes == s->c->tiling.inside && sd_bypasses_cache(s->c, access_of(s, store));
}

/* Whether every row of every tile is aligned if the first is. */
static bool stays_aligned(const sweeper *s, const sd_instr *store) {
    const sd_tiling *t = &s->c->tiling;
    for (int i = 0; i < t->domain.rank; i++) {
        int64_t steps =
            !sd_has_axis(s->columns, i) ? 1 : sd_has_axis(t->looped, i) * t->tile.dims[i];
        if (steps * access_of(s, store)->strides[i] * sd_size_of(store->dtype) % SD_ALIGNMENT)
            return false;
    }
    return true;
}

/* What a kernel does for a store or a reduction. */
typedef enum {
    NOTHING,
    STORES,
    ADDS_TO_PARTIALS,
    FOLDS_LEAVES, /* of each row */
    FOLDS_ROWS    /* onto each other */
} share;

static share share_of(const sweeper *s, const sd_instr *instr) {
    const sd_tiling *t = &s->c->tiling;
    sd_axes run = sd_first_run(s->axes, instr->over);
    if (run && run == s->columns) return FOLDS_LEAVES;
    /* The interpreter takes a lone column for a row. */
    if (run && run == row_axis(s) && points_on(s, run) <= SD_ROWS_IN_SEQUENCE &&
        columns_when_cut(s, s->columns & t->looped) > 1)
        return FOLDS_ROWS;
    if (run || instr->kind == SD_INSTR_REDUCE || sd_only_at_0(s->c, instr) ||
        !is_in_place(s, instr))
        return NOTHING;
    if (instr->kind == SD_INSTR_STORE) return STORES;
    bool is_one_run = sd_tile_is_dense(t, instr->axes, access_of(s, instr)->strides);
    return is_one_run && (instr->over & t->looped) ? ADDS_TO_PARTIALS : NOTHING;
}

static bool is_member(const sweeper *s, int index) { return s->notes[index].sweep == s->instrs[0]; }

/* Choosing the columns. Costs are in additions of one vector. */

enum { ROW_COST = 10, TAIL_COST = 2, CALL_COST = 80, COPY_COST = 3, COPIED_ROW_COST = 6 };

static double cost_of_operand(const sweeper *s, const sd_instr *operand, double vectors) {
    bool is_ready =
        operand->kind == SD_INSTR_LOAD ? is_in_place(s, operand) : fits_columns(s, operand->axes);
    if (is_ready) return 0;
    double copy =
        vectors * COPY_COST + (double)points_on(s, s->axes & ~last_of(s->axes)) * COPIED_ROW_COST;
    return sd_runs_always(s->c, operand->axes) ? copy : vectors / 4;
}

static double cost_of_columns(const sweeper *s) {
    int lanes = s->c->context->kernels->vector_bytes / sd_size_of(s->real);
    int64_t columns = points_on(s, s->columns), rows = points_on(s, s->axes & ~s->columns);
    double vectors = (double)(rows * sd_ceil_div(columns, lanes));
    double dense_vectors = (double)(rows * columns) / lanes;
    double cost = (double)(rows * ROW_COST + points_on(s, outer_axes(s)) * CALL_COST);
    double tails = columns % lanes ? (double)rows * TAIL_COST : 0;
    for (int i = 0; i < s->count; i++) {
        const sd_instr *instr = instr_at(s, s->instrs[i]);
        if (instr->kind == SD_INSTR_MAP) cost += vectors * sd_primitives[instr->primitive].cost;
        if (!sd_is_map(instr))
            cost += share_of(s, instr) ? vectors + tails : dense_vectors * (1 + COPY_COST);
        for (int k = 0; k < instr->operand_count; k++)
            if (!is_member(s, instr->operands[k]))
                cost += cost_of_operand(s, instr_at(s, instr->operands[k]), dense_vectors);
    }
    return cost;
}

static void choose_columns(sweeper *s) {
    sd_axes best = s->axes;
    double least = INFINITY;
    for (s->columns = s->axes; s->columns; s->columns &= s->columns - 1) {
        double cost = cost_of_columns(s);
        if (cost < least) least = cost, best = s->columns;
    }
    s->columns = best;
}

/* Writing the request. */

static int add_instr(sweeper *s, sd_instr instr) {
    s->c->failed = s->c->failed || !SD_PUSH(&s->request, instr);
    return s->c->failed ? 0 : (int)s->request.count - 1;
}

static int add_transfer(sweeper *s, sd_instr instr, sd_sweep_stream stream) {
    stream.axes &= s->c->tiling.inside;
    stream.size = sd_size_of(instr.dtype);
    stream.is_written = instr.kind != SD_INSTR_LOAD;
    bool is_state = stream.access && sd_is_updated(s->c, stream.access);
    bool varies = !stream.holds_leaves && (stream.axes & s->columns) == s->columns;
    instr.access = (int)s->streams.count;
    s->c->failed = s->c->failed || !SD_PUSH(&s->streams, stream) ||
                   !SD_PUSH(&s->forms, (sd_jit_stream){varies, is_state, false});
    return add_instr(s, instr);
}

static int add_operand(sweeper *s, int index) {
    const sd_instr *instr = instr_at(s, index);
    sd_instr load = {.kind = SD_INSTR_LOAD, .dtype = instr->dtype};
    if (instr->kind == SD_INSTR_CONSTANT) return add_instr(s, *instr);
    s->depends |= instr->axes & s->c->tiling.looped;
    if (instr->kind == SD_INSTR_LOAD && is_in_place(s, instr))
        return add_transfer(s, load,
                            (sd_sweep_stream){.access = access_of(s, instr), .axes = instr->axes});
    int reg = sd_reg_of(s->c, index);
    if (!fits_columns(s, sd_reg_at(s->c, reg)->axes))
        reg = sd_expand_reg(s->c, reg, sd_reg_at(s->c, reg)->axes | s->columns);
    s->depends |= sd_reg_at(s->c, reg)->depends;
    return add_transfer(s, load, (sd_sweep_stream){.reg = reg, .axes = sd_reg_at(s->c, reg)->axes});
}

/* The instruction, with the request's operands. */
static sd_instr localise(sweeper *s, int index) {
    sd_instr instr = *instr_at(s, index);
    for (int k = 0; k < instr.operand_count; k++) {
        sd_sweep_note *note = &s->notes[instr.operands[k]];
        if (!is_member(s, instr.operands[k])) {
            note->sweep = s->instrs[0];
            note->local = add_operand(s, instr.operands[k]);
        }
        instr.operands[k] = note->local;
    }
    return instr;
}

static const void *identity_for(const sd_instr *reduction) {
    static const float narrow[] = {0, -INFINITY, INFINITY};
    static const double wide[] = {0, -INFINITY, INFINITY};
    int which = (reduction->primitive == SD_MAXIMUM) + 2 * (reduction->primitive == SD_MINIMUM);
    return reduction->dtype == SURD_F32 ? (const void *)&narrow[which] : &wide[which];
}

/* A register that the kernel writes. What it depends on is known only at the end. */
static sd_sweep_stream new_register(sweeper *s, int index, sd_axes axes) {
    int reg = s->c->values[index] = sd_add_reg(s->c, instr_at(s, index)->dtype, axes, 0);
    return (sd_sweep_stream){.reg = reg, .axes = axes};
}

static void add_share(sweeper *s, int index, share part) {
    const sd_instr *given = instr_at(s, index);
    sd_instr instr = localise(s, index);
    sd_sweep_stream stream;
    if (part == STORES || part == ADDS_TO_PARTIALS) {
        stream = (sd_sweep_stream){.access = access_of(s, given), .axes = s->axes};
        s->writes_memory = true;
    } else {
        stream = new_register(s, index, s->axes & ~sd_first_run(s->axes, given->over));
        instr.kind = part == FOLDS_LEAVES ? SD_INSTR_REDUCE : SD_INSTR_SINK;
    }
    stream.bypasses_cache = part == STORES && may_bypass_cache(s, given) && stays_aligned(s, given);
    stream.holds_leaves = part == FOLDS_LEAVES;
    if (stream.holds_leaves && stream.reg)
        sd_reg_at(s->c, stream.reg)->width =
            sd_leaf_elements(s->c->context->kernels, sd_size_of(s->real), points_on(s, s->columns));
    if (part == ADDS_TO_PARTIALS) stream.partials = sd_add_partials(s->c, given);
    if (instr.kind == SD_INSTR_SINK) stream.identity = identity_for(given);
    add_transfer(s, instr, stream);
}

static void keep_in_register(sweeper *s, int index) {
    sd_instr store = {.kind = SD_INSTR_STORE,
                      .dtype = instr_at(s, index)->dtype,
                      .operand_count = 1,
                      .operands = {s->notes[index].local}};
    add_transfer(s, store, new_register(s, index, s->axes));
}

static void write_request(sweeper *s) {
    for (int i = 0; i < s->count; i++) {
        const sd_instr *instr = instr_at(s, s->instrs[i]);
        for (int k = 0; (sd_is_map(instr) || share_of(s, instr)) && k < instr->operand_count; k++)
            s->notes[instr->operands[k]].outside_uses--;
    }
    for (int i = 0; i < s->count; i++) {
        int index = s->instrs[i];
        const sd_instr *instr = instr_at(s, index);
        if (!sd_is_map(instr)) {
            if (share_of(s, instr)) add_share(s, index, share_of(s, instr));
            continue;
        }
        s->notes[index].local = add_instr(s, localise(s, index));
        if (s->notes[index].outside_uses) keep_in_register(s, index);
    }
}

/* Compiling it. */

static void compile_kernel(sweeper *s, int64_t columns, bool bypasses_cache,
                           sd_jit_kernel *kernel) {
    sd_tile_compiler *c = s->c;
    for (size_t i = 0; i < s->streams.count; i++)
        s->forms.items[i].bypasses_cache = bypasses_cache && s->streams.items[i].bypasses_cache;
    sd_jit_request request = {
        s->real, s->request.items, s->forms.items, (int)s->request.count, (int)s->streams.count,
        columns};
    c->failed = c->failed || !sd_jit_compile(c->context->jit, &request, kernel);
    if (kernel->frame_bytes > c->jit_frame_bytes) c->jit_frame_bytes = kernel->frame_bytes;
}

static const sd_sweep_variant *compile_variants(sweeper *s, bool bypasses_cache) {
    sd_axes cuttable = s->columns & s->c->tiling.looped;
    sd_sweep_variant *variants = sd_arena_alloc(
        s->c->context->arena, (size_t)1 << __builtin_popcount(cuttable), sizeof *variants);
    for (sd_axes cut = 0; variants && cut <= cuttable; cut++) {
        if (cut & ~cuttable) continue;
        int64_t columns = columns_when_cut(s, cut);
        sd_sweep_variant *variant = variants;
        while (variant->columns && variant->columns != columns) variant++;
        if (variant->columns) continue;
        variant->columns = columns;
        for (int i = 0; i <= bypasses_cache; i++)
            compile_kernel(s, columns, i, &variant->kernels[i]);
    }
    return variants;
}

static void add_sweep(sweeper *s) {
    sd_tile_compiler *c = s->c;
    sd_sweep *sweep = sd_arena_alloc(c->context->arena, 1, sizeof *sweep);
    c->failed = c->failed || !sweep;
    if (c->failed) return;
    if (s->writes_memory) s->depends = c->tiling.looped;
    *sweep = (sd_sweep){.columns = s->columns,
                        .outer = outer_axes(s),
                        .row_axis = row_axis(s) ? __builtin_ctz(row_axis(s)) : SD_NONE,
                        .streams = sd_arena_copy(c->context->arena, s->streams.items,
                                                 s->streams.count, sizeof(sd_sweep_stream)),
                        .stream_count = (int)s->streams.count};
    for (size_t i = 0; i < s->streams.count; i++) {
        const sd_sweep_stream *stream = &s->streams.items[i];
        sweep->bypasses_cache |= stream->bypasses_cache;
        if (stream->is_written && stream->reg) sd_reg_at(c, stream->reg)->depends = s->depends;
    }
    sweep->variants = compile_variants(s, sweep->bypasses_cache);
    c->failed = c->failed || !sweep->streams || !sweep->variants;
    c->has_sweeps = true;
    if (!c->failed)
        sd_add_tile_op(c, (sd_tile_op){.kind = SD_TILE_SWEEP, .axes = s->axes, .sweep = sweep},
                       s->depends);
}

static void finish_leaves(const sweeper *s, int index) {
    sd_tile_compiler *c = s->c;
    sd_reg leaves = *sd_reg_at(c, c->values[index]);
    sd_tile_op op = {.kind = SD_TILE_REDUCE,
                     .axes = leaves.axes,
                     .from_axes = s->axes,
                     .in = {c->values[index]},
                     .out = {sd_add_reg(c, s->real, leaves.axes, leaves.depends)},
                     .size = sd_size_of(s->real),
                     .has_leaves = true,
                     .reduce = c->context->kernels->reduce[instr_at(s, index)->primitive][s->real]};
    sd_add_tile_op(c, op, leaves.depends);
    c->values[index] = op.out[0];
}

static void interpret_the_rest(const sweeper *s) {
    for (int i = 0; !s->c->failed && i < s->count; i++) {
        int index = s->instrs[i];
        if (sd_is_map(instr_at(s, index))) continue;
        share part = share_of(s, instr_at(s, index));
        if (part == NOTHING) sd_interpret(s->c, index);
        if (part == FOLDS_LEAVES) finish_leaves(s, index);
        if (part == FOLDS_LEAVES || part == FOLDS_ROWS)
            sd_finish_reduction(s->c, index, s->c->values[index]);
    }
}

void sd_compile_sweep(sd_tile_compiler *c, surd_dtype real, const int *instrs, int count,
                      sd_sweep_note *notes) {
    sweeper s = {.c = c, .real = real, .instrs = instrs, .count = count, .notes = notes};
    s.axes = (instr_at(&s, instrs[0])->axes | instr_at(&s, instrs[0])->over) & c->tiling.inside;
    for (int i = 0; i < count; i++) notes[instrs[i]].sweep = instrs[0];
    choose_columns(&s);
    write_request(&s);
    add_sweep(&s);
    interpret_the_rest(&s);
    sd_free(s.request.items);
    sd_free(s.forms.items);
    sd_free(s.streams.items);
}
