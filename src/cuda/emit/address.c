#include "cuda/emit/scalar.h"
#include "cuda/emit/writer.h"

#include <inttypes.h>

static int64_t units_covered(const sd_kernel *k, const sd_side *side) {
    return side->blocks * side->trips * side->threads * (side == &k->inner ? k->unroll : 1);
}

static bool overhangs(const sd_kernel *k, const sd_side *side) {
    return units_covered(k, side) > side->units;
}

/* The lanes of the last unit that lie inside, if not all do. Such a side has one axis. */
static int64_t ragged_lanes(const sd_kernel *k, const sd_side *side) {
    return sd_shape_count_over(&k->pass.loop.domain, side->axes) % side->lanes;
}

static bool fits_32_bits(const sd_writer *w) {
    const sd_kernel *k = w->k;
    const sd_shape *domain = &k->pass.loop.domain;
    int64_t largest = sd_max(units_covered(k, &k->outer) * k->outer.lanes,
                             units_covered(k, &k->inner) * k->inner.lanes);
    for (int i = 0; i < w->count; i++) {
        if (!sd_instr_accesses(&w->instrs[i])) continue;
        const int64_t *strides = k->pass.accesses[w->instrs[i].access].strides;
        int64_t reach = k->sites[i].part_stride * k->outer.blocks * k->inner.blocks;
        for (int axis = 0; axis < domain->rank; axis++)
            reach += sd_magnitude(strides[axis]) * (domain->dims[axis] - 1);
        largest = sd_max(largest, reach);
    }
    return largest <= INT32_MAX;
}

static sd_phrase argument(const sd_writer *w, int instr) {
    return sd_gen_argument(w->instrs[instr].access, w->k->pass.access_count);
}

static void write_alignment_check(sd_writer *w) {
    int lanes = sd_kernel_last_side(w->k)->lanes;
    if (lanes == 1) return;
    SD_LINE(w, "const bool aligned = !(0");
    for (int i = 0; i < w->count; i++) {
        if (!sd_instr_accesses(&w->instrs[i]) || !sd_kernel_packs(w->k, i, lanes)) continue;
        int buffer = w->k->pass.accesses[w->instrs[i].access].buffer;
        if (buffer != SD_CUDA_SCRATCH && w->g->plan->buffers.items[buffer].kind == SD_BUFFER_BOUND)
            SD_LINE(w, "  | (u64)%s %% %zu", argument(w, i).s,
                    (size_t)lanes * surd_dtype_size(w->instrs[i].dtype));
    }
    SD_LINE(w, ");");
}

void sd_write_thread(sd_writer *w) {
    const sd_kernel *k = w->k;
    const sd_side *last = sd_kernel_last_side(k), *other = k->inner_is_last ? &k->outer : &k->inner;
    const char *last_name = k->inner_is_last ? "inner" : "outer";
    const char *other_name = k->inner_is_last ? "outer" : "inner";
    int bits = fits_32_bits(w) ? 32 : 64;
    SD_LINE(w, "typedef u%d natural;", bits);
    SD_LINE(w, "typedef i%d integer;", bits);
    SD_LINE(w, "const natural %s_thread = threadIdx.x %% %d, %s_thread = threadIdx.x / %d %% %d;",
            last_name, last->threads, other_name, last->threads, other->threads);
    if (other->blocks == 1)
        SD_LINE(w, "const natural %s_block = blockIdx.x, %s_block = 0;", last_name, other_name);
    else
        SD_LINE(w,
                "const natural %s_block = blockIdx.x %% %" PRId64
                ", %s_block = blockIdx.x / %" PRId64 ";",
                last_name, last->blocks, other_name, last->blocks);
    write_alignment_check(w);
}

/* Defines `name` from `name`_wanted, with what the accesses need to know about it. */
static void write_position(sd_writer *w, const sd_side *side, const char *name) {
    if (overhangs(w->k, side)) {
        SD_LINE(w, "const bool %s_inside = %s_wanted < %" PRId64 ";", name, name, side->units);
        SD_LINE(w, "const natural %s = least(%s_wanted, (natural)%" PRId64 ");", name, name,
                side->units - 1);
    } else {
        SD_LINE(w, "const natural %s = %s_wanted;", name, name);
    }
    if (ragged_lanes(w->k, side))
        SD_LINE(w, "const int lanes = %s == %" PRId64 " ? %" PRId64 " : %d;", name, side->units - 1,
                ragged_lanes(w->k, side), side->lanes);
}

/* `whole` says that the thread's units, of which `furthest` is the last, can move as packs. */
static void write_whole(sd_writer *w, const sd_side *side, const char *furthest) {
    if (ragged_lanes(w->k, side))
        SD_LINE(w, "const bool whole = aligned && %s < %" PRId64 ";", furthest, side->units - 1);
    else if (side->lanes > 1)
        SD_LINE(w, "const bool whole = aligned;");
}

static void open_loop(sd_writer *w, const char *counter, int64_t trips) {
    SD_LINE(w, "#pragma unroll 1");
    SD_LINE(w, "for (natural %s = 0; %s < %" PRId64 "; %s++) {", counter, counter, trips, counter);
}

void sd_write_tiles(sd_writer *w) {
    const sd_side *side = &w->k->outer;
    if (side->trips > 1) {
        open_loop(w, "tile", side->trips);
        SD_LINE(
            w, "const natural row_wanted = (tile * %" PRId64 " + outer_block) * %d + outer_thread;",
            side->blocks, side->threads);
    } else {
        SD_LINE(w, "{");
        SD_LINE(w, "const natural row_wanted = outer_block * %d + outer_thread;", side->threads);
    }
    write_position(w, side, "row");
    write_whole(w, side, "row");
}

void sd_write_chunk(sd_writer *w, const char *trip) {
    const sd_side *side = &w->k->inner;
    SD_LINE(w, "{");
    SD_LINE(w, "const natural first = (inner_block * %" PRId64 " + %s) * %d + inner_thread;",
            side->trips, trip, side->threads * w->k->unroll);
    write_whole(w, side, sd_phrase_of("first + %d", (w->k->unroll - 1) * side->threads).s);
}

void sd_write_unrolled(sd_writer *w, char counter, int count) {
    if (count == 1) {
        SD_LINE(w, "{ const int %c = 0;", counter);
        w->code.depth++;
        return;
    }
    SD_LINE(w, "#pragma unroll");
    SD_LINE(w, "for (int %c = 0; %c < %d; %c++) {", counter, counter, count, counter);
}

void sd_write_units(sd_writer *w) {
    sd_write_unrolled(w, 'u', w->k->unroll);
    SD_LINE(w, "const natural at_wanted = first + u * %d;", w->k->inner.threads);
    write_position(w, &w->k->inner, "at");
}

static const char *position_name(const sd_kernel *k, const sd_side *side) {
    return side == &k->inner ? "at" : "row";
}

/* The units along an axis. */
static int64_t extent_of(const sd_kernel *k, const sd_side *side, int axis) {
    const sd_shape *domain = &k->pass.loop.domain;
    return sd_ceil_div(domain->dims[axis], axis == domain->rank - 1 ? side->lanes : 1);
}

/* The position's digit that counts `extent` steps of `below` units. */
static sd_phrase digit(const sd_kernel *k, const sd_side *side, int64_t below, int64_t extent) {
    sd_phrase text = sd_phrase_of("%s", position_name(k, side));
    if (below > 1) text = sd_phrase_of("%s / %" PRId64, text.s, below);
    if (below * extent < side->units) text = sd_phrase_of("%s %% %" PRId64, text.s, extent);
    return text;
}

/* Adds a side's terms to an address. Axes that follow on in memory share a term. */
static sd_phrase add_terms(const sd_kernel *k, const sd_side *side, const int64_t *strides,
                           sd_phrase sum) {
    int last = (int)k->pass.loop.domain.rank - 1;
    int64_t below = 1, extent = 1, stride = 0;
    for (int axis = last; axis >= -1; axis--) {
        if (axis >= 0 && !sd_has_axis(side->axes, axis)) continue;
        int64_t next = axis < 0 ? 0 : strides[axis] * (axis == last ? side->lanes : 1);
        if (axis < 0 || next != stride * extent) {
            if (stride && extent > 1)
                sum = sd_phrase_of("%s + (integer)(%s) * %" PRId64, sum.s,
                                   digit(k, side, below, extent).s, stride);
            below *= extent;
            extent = 1;
            stride = next;
        }
        if (axis >= 0) extent *= extent_of(k, side, axis);
    }
    return sum;
}

static sd_phrase pointer(const sd_writer *w, int instr) {
    static const char *const parts[] = {[SD_FOLD_ROW] = "inner_block",
                                        [SD_FOLD_COLUMN] = "outer_block",
                                        [SD_FOLD_TOTAL] = "blockIdx.x"};
    const sd_kernel *k = w->k;
    const sd_site *site = &k->sites[instr];
    const int64_t *strides = k->pass.accesses[w->instrs[instr].access].strides;
    sd_phrase sum = {"0"};
    if (site->part_stride)
        sum = sd_phrase_of("(integer)%s * %" PRId64, parts[site->fold], site->part_stride);
    sum = add_terms(k, &k->inner, strides, add_terms(k, &k->outer, strides, sum));
    return sd_phrase_of("(%s *)%s + (%s)", sd_gen_type(w->instrs[instr].dtype),
                        argument(w, instr).s, sum.s);
}

sd_phrase sd_element(const sd_writer *w, int instr) {
    return sd_phrase_of("*(%s)", pointer(w, instr).s);
}

/* The last two arguments of load_lanes and store_lanes. */
static sd_phrase lane_layout(const sd_writer *w, int instr) {
    const sd_kernel *k = w->k;
    const sd_side *side = sd_kernel_last_side(k);
    int64_t stride =
        k->pass.accesses[w->instrs[instr].access].strides[k->pass.loop.domain.rank - 1];
    if (ragged_lanes(k, side)) return sd_phrase_of("%" PRId64 ", lanes", stride);
    return sd_phrase_of("%" PRId64 ", %d", stride, side->lanes);
}

void sd_write_load(sd_writer *w, int instr, const char *array, bool as_pack) {
    if (as_pack)
        SD_LINE(w, "load_pack(%s, %s);", array, pointer(w, instr).s);
    else
        SD_LINE(w, "load_lanes(%s, %s, %s);", array, pointer(w, instr).s, lane_layout(w, instr).s);
}

/* Extends a condition, so that of a side's threads just one passes for each point on `axes`. */
static sd_phrase add_owner(const sd_kernel *k, const sd_side *side, sd_axes axes, bool by_block,
                           sd_phrase test) {
    const char *name = side == &k->inner ? "inner" : "outer";
    if (!(axes & side->axes) && by_block) return sd_phrase_of("%s && !%s_thread", test.s, name);
    if (!(axes & side->axes) && side == &k->inner)
        return sd_phrase_of("%s && !inner_thread && !inner_block", test.s);
    if (overhangs(k, side)) test = sd_phrase_of("%s && %s_inside", test.s, position_name(k, side));
    int64_t below = 1;
    for (int axis = (int)k->pass.loop.domain.rank - 1; axis >= 0; axis--) {
        if (!sd_has_axis(side->axes, axis)) continue;
        int64_t extent = extent_of(k, side, axis);
        if (!sd_has_axis(axes, axis))
            test = sd_phrase_of("%s && %s == 0", test.s, digit(k, side, below, extent).s);
        below *= extent;
    }
    return test;
}

void sd_write_store(sd_writer *w, int instr, const char *value) {
    const sd_kernel *k = w->k;
    const sd_site *site = &k->sites[instr];
    sd_axes axes = w->instrs[instr].axes;
    sd_phrase test = {"!threadIdx.x && !blockIdx.x"};
    if (site->level != SD_LEVEL_ONCE) {
        bool folds_rows = site->fold == SD_FOLD_COLUMN || site->fold == SD_FOLD_TOTAL;
        test = add_owner(k, &k->outer, axes, folds_rows, (sd_phrase){"true"});
        test = add_owner(k, &k->inner, axes, site->fold != SD_FOLD_NONE, test);
    }
    SD_LINE(w, "if (%s) {", test.s);
    if (!sd_has_lanes(w, axes)) {
        SD_LINE(w, "%s = %s;", sd_element(w, instr).s, value);
    } else {
        sd_phrase to = pointer(w, instr);
        bool packs = sd_kernel_packs(k, instr, sd_kernel_last_side(k)->lanes);
        if (packs) SD_LINE(w, "if (whole) store_pack(%s, %s);", to.s, value);
        SD_LINE(w, "%sstore_lanes(%s, %s, %s);", packs ? "else " : "", to.s, value,
                lane_layout(w, instr).s);
    }
    SD_LINE(w, "}");
}

sd_phrase sd_inside(const sd_writer *w, sd_axes axes) {
    const sd_kernel *k = w->k;
    const sd_side *last = sd_kernel_last_side(k);
    return sd_phrase_of("true%s%s%s",
                        axes & k->outer.axes && overhangs(k, &k->outer) ? " && row_inside" : "",
                        axes & k->inner.axes && overhangs(k, &k->inner) ? " && at_inside" : "",
                        axes & last->axes && ragged_lanes(k, last) ? " && l < lanes" : "");
}
