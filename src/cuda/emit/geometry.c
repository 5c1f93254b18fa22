/* How a kernel's rows are shared out among lanes, threads and blocks. It depends on the pass alone,
 * so sums come out the same on every card. The figures suit one of about 130 multiprocessors. */
#include "cuda/emit/kernel.h"

enum {
    WIDEST_ACCESS = 16, /* bytes */
    SECTOR = 32,
    CACHE_LINE = 128,
    BYTES_IN_FLIGHT = 48, /* for each thread, to cover the latency of memory */
    ENOUGH_BLOCKS = 1024,
    ENOUGH_THREADS = ENOUGH_BLOCKS * SD_BLOCK,
    FEWEST_BLOCKS = ENOUGH_BLOCKS / 4,
    PLENTY_OF_BLOCKS = ENOUGH_BLOCKS * 4,
    LARGEST_BLOCK = 512,  /* which leaves a thread 128 registers */
    VALUE_REGISTERS = 64, /* of those, for what is loaded or held */
    UNROLLED_COST = 640,  /* in additions: a bound on the size of the code */
    INLINED_COST = 2 * UNROLLED_COST,
    SMALL_DOMAIN = 8192,     /* elements, which are quicker done by a thread each */
    ONE_BLOCK_DOMAIN = 4096, /* which one block sums in less time than a second launch takes */
    CACHED_DOMAIN = 1 << 20,
    BLOCK_ELEMENTS = 2048, /* that make a block worth starting */
    USUAL_ELEMENTS = 16,   /* that a thread has in hand */
    MOST_ELEMENTS = 32,
    LONGEST_CHUNK_RUN = 16, /* trips that add to one accumulator */
    LONGEST_TILE_RUN = 64,
    UNSPLIT_CHUNKS = 8 /* which take less time than a second launch */
};

/* What the pass asks for each inner point. */
typedef struct {
    int64_t cost, hoisted_cost;
    int64_t loaded_bytes, moved_bytes, column_bytes;
    int64_t streaming_registers, holding_registers;
    bool folds_along, folds_columns, folds_rows_together, suits_one_block;
} demand;

static int64_t registers_of(const sd_instr *instr) {
    return sd_ceil_div((int64_t)surd_dtype_size(instr->dtype), 4);
}

static int64_t registers_in_phase(const sd_kernel *k, int phase) {
    int64_t registers = 0;
    for (int i = 0; i < k->pass.loop.count; i++) {
        const sd_instr *instr = &k->pass.loop.instrs[i];
        const sd_site *site = &k->sites[i];
        bool is_kept = site->last_phase > site->phase || instr->kind == SD_INSTR_LOAD;
        if (site->level == SD_LEVEL_INNER && !site->fold && is_kept && site->phase <= phase &&
            phase <= site->last_phase)
            registers += registers_of(instr);
    }
    return registers;
}

static void add_inner_work(const sd_kernel *k, const sd_instr *instr, sd_fold fold, demand *d) {
    int64_t bytes = (int64_t)surd_dtype_size(instr->dtype);
    if (instr->kind == SD_INSTR_LOAD) {
        d->loaded_bytes += bytes;
        d->streaming_registers += registers_of(instr);
    }
    if (!fold && sd_instr_accesses(instr) && instr->axes & k->outer.axes) d->moved_bytes += bytes;
    if (fold == SD_FOLD_COLUMN) {
        d->folds_columns = true;
        d->column_bytes += bytes;
        d->holding_registers += registers_of(instr);
    }
    d->folds_along |= fold == SD_FOLD_ROW || fold == SD_FOLD_TOTAL;
}

static demand measure(const sd_kernel *k) {
    demand d = {.cost = 1};
    for (int phase = 0; phase < k->phase_count; phase++)
        d.holding_registers = sd_max(d.holding_registers, registers_in_phase(k, phase));
    for (int i = 0; i < k->pass.loop.count; i++) {
        const sd_instr *instr = &k->pass.loop.instrs[i];
        const sd_site *site = &k->sites[i];
        int64_t cost = instr->kind == SD_INSTR_MAP ? sd_primitives[instr->primitive].cost
                                                   : instr->kind != SD_INSTR_CONSTANT;
        if (site->level == SD_LEVEL_INNER) {
            d.cost += cost * registers_of(instr);
            add_inner_work(k, instr, site->fold, &d);
        } else {
            d.hoisted_cost += cost * registers_of(instr);
        }
        d.folds_rows_together |= site->fold == SD_FOLD_COLUMN || site->fold == SD_FOLD_TOTAL;
    }
    d.suits_one_block = d.folds_rows_together && k->outer.axes &&
                        sd_shape_count(&k->pass.loop.domain) <= ONE_BLOCK_DOMAIN;
    return d;
}

static int64_t clamp(int64_t x, int64_t low, int64_t high) { return sd_max(low, sd_min(x, high)); }

/* The least power of two that reaches `count`, or else `limit`. */
static int power_covering(int64_t count, int limit) {
    int power = 1;
    while (power < count && power < limit) power *= 2;
    return power;
}

/* How many inner points a thread can have in hand. */
static int64_t most_elements(int64_t registers, int64_t copies_of_code) {
    return clamp(sd_min(VALUE_REGISTERS / sd_max(registers, 1), copies_of_code), 1, MOST_ELEMENTS);
}

static int64_t last_extent(const sd_kernel *k) {
    const sd_shape *domain = &k->pass.loop.domain;
    return domain->rank ? domain->dims[domain->rank - 1] : 1;
}

bool sd_kernel_packs(const sd_kernel *k, int instr, int lanes) {
    const sd_instr *at = &k->pass.loop.instrs[instr];
    const sd_access *access = &k->pass.accesses[at->access];
    int64_t last = k->pass.loop.domain.rank - 1;
    if (lanes == 1 || access->strides[last] != 1) return false;
    bool aligns = access->offset % lanes == 0 && k->sites[instr].part_stride % lanes == 0;
    for (int64_t axis = 0; axis < last; axis++) aligns &= access->strides[axis] % lanes == 0;
    return aligns && lanes * surd_dtype_size(at->dtype) <= WIDEST_ACCESS;
}

/* The most lanes with which the widest elements, and a good share of the memory, move in packs. */
static int choose_lanes(const sd_kernel *k, int64_t most) {
    const sd_loop *loop = &k->pass.loop;
    if (sd_shape_count(&loop->domain) < SMALL_DOMAIN) return 1;
    sd_axes last = sd_axis(loop->domain.rank - 1);
    for (int lanes = WIDEST_ACCESS; lanes > 1; lanes /= 2) {
        bool may_be_ragged = sd_kernel_last_side(k)->axes == last && last_extent(k) > SD_WARP;
        if (lanes > most || (last_extent(k) % lanes && !may_be_ragged)) continue;
        double packed = 0, all = 0;
        bool is_too_wide = false;
        for (int i = 0; i < loop->count; i++) {
            const sd_instr *instr = &loop->instrs[i];
            if (!sd_instr_accesses(instr) || !(instr->axes & last)) continue;
            size_t size = surd_dtype_size(instr->dtype);
            double bytes = (double)sd_shape_count_over(&loop->domain, instr->axes) * (double)size;
            all += bytes;
            packed += sd_kernel_packs(k, i, lanes) ? bytes : 0;
            is_too_wide |= instr->kind != SD_INSTR_SINK && lanes * size > WIDEST_ACCESS;
        }
        if (!is_too_wide && 2 * packed >= all && packed > 0) return lanes;
    }
    return 1;
}

static void set_lanes(sd_kernel *k, int lanes) {
    for (int is_inner = 0; is_inner < 2; is_inner++) {
        sd_side *side = is_inner ? &k->inner : &k->outer;
        side->lanes = is_inner == k->inner_is_last ? lanes : 1;
        side->units =
            sd_ceil_div(sd_shape_count_over(&k->pass.loop.domain, side->axes), side->lanes);
    }
}

static int lanes_of(const sd_kernel *k) { return sd_kernel_last_side(k)->lanes; }

/* The threads that it takes to cover so many bytes of the last axis, for 4-byte elements. */
static int threads_covering(const sd_kernel *k, int bytes) {
    int64_t elements = sd_min(last_extent(k), bytes / 4);
    return power_covering(sd_ceil_div(elements, sd_min(lanes_of(k), 4)), SD_WARP);
}

/* How many threads a row may have in a block of `block`, if memory is to be read in long runs. */
static int most_row_threads(const sd_kernel *k, int block) {
    if (k->inner_is_last) return block;
    bool is_cached = sd_shape_count(&k->pass.loop.domain) <= CACHED_DOMAIN;
    return block / threads_covering(k, is_cached ? SECTOR : CACHE_LINE);
}

/* How many a row needs if a warp is to read adjacent memory. */
static int fewest_row_threads(const sd_kernel *k, int usual) {
    if (k->inner_is_last) return power_covering(k->inner.units / 3, usual);
    return power_covering(k->inner.units / 2,
                          SD_WARP / power_covering(last_extent(k) / lanes_of(k), SD_WARP));
}

static bool has_enough_threads(const sd_kernel *k, const demand *d) {
    return k->outer.units >= (d->suits_one_block ? SD_BLOCK : ENOUGH_THREADS) / k->inner.threads;
}

/* Spreads a row so that it is one chunk. False if it is too long for that. */
static bool hold_rows(sd_kernel *k, const demand *d) {
    int64_t most = most_elements(d->holding_registers, UNROLLED_COST / d->cost);
    set_lanes(k, choose_lanes(k, most));
    sd_side *row = &k->inner;
    int64_t usual = sd_max(sd_min(most, USUAL_ELEMENTS) / lanes_of(k), 1);
    row->threads = fewest_row_threads(k, lanes_of(k) > 1 ? 4 : 8);
    while (row->threads * usual < row->units && row->threads < most_row_threads(k, LARGEST_BLOCK))
        row->threads *= 2;
    while (!has_enough_threads(k, d) &&
           row->threads < sd_min(row->units, most_row_threads(k, SD_BLOCK)))
        row->threads *= 2;
    int64_t unroll = sd_ceil_div(row->units, row->threads);
    k->unroll = (int)sd_min(unroll, MOST_ELEMENTS);
    k->loads_early = d->holding_registers <= VALUE_REGISTERS;
    /* A row that is not held has its code repeated too, in each phase. */
    return unroll * lanes_of(k) <=
           sd_max(most, most_elements(d->holding_registers, k->phase_count));
}

/* Spreads rows that pass through a chunk at a time. */
static void stream_rows(sd_kernel *k, const demand *d, int block) {
    int64_t most =
        most_elements(d->streaming_registers + (d->folds_columns ? d->holding_registers : 0),
                      UNROLLED_COST / d->cost);
    set_lanes(k, choose_lanes(k, most));
    sd_side *row = &k->inner;
    int lanes = lanes_of(k);
    int64_t unroll = sd_ceil_div(BYTES_IN_FLIGHT, sd_max(d->loaded_bytes, 1) * lanes);
    bool is_tiled = k->inner_is_last && !k->pass.loop.row_axes &&
                    k->outer.axes & sd_pass_transposed_axis(&k->pass);
    if (is_tiled || d->folds_columns || (k->outer.axes && d->hoisted_cost > d->cost)) unroll = 4;
    unroll = sd_min(power_covering(unroll, lanes > 1 ? 4 : 8), most / lanes);
    if (!d->folds_along) /* more blocks come first */
        unroll = sd_min(unroll, row->units * k->outer.units / (FEWEST_BLOCKS * SD_BLOCK));
    else if (d->suits_one_block) /* a full block comes first */
        unroll = sd_min(unroll, row->units * k->outer.units / SD_BLOCK);
    unroll = clamp(unroll, 1, row->units);

    /* In a tile, a warp covers whole sectors both along its rows and across them. */
    int tile_threads = lanes > 1 ? 4 : 8;
    int limit = is_tiled && k->outer.units >= SD_WARP ? tile_threads : most_row_threads(k, block);
    /* The fewer rows are under way at once, the more of each is in the cache for its next phase. */
    int64_t longest = d->folds_columns || k->pass.loop.row_axes ? 1 : LONGEST_CHUNK_RUN;
    int64_t runs = sd_ceil_div(row->units, unroll);
    row->threads = power_covering(sd_min(runs, fewest_row_threads(k, SD_WARP)), limit);
    while (row->threads < sd_min(runs, limit) &&
           (!has_enough_threads(k, d) || runs > row->threads * longest))
        row->threads *= 2;
    /* Equal chunks leave the fewest threads idle. A single one would be held after all. */
    int64_t chunks = sd_max(sd_ceil_div(runs, row->threads), k->pass.loop.row_axes ? 2 : 1);
    k->unroll = (int)sd_ceil_div(row->units, chunks * row->threads);
    k->loads_early = d->streaming_registers <= VALUE_REGISTERS;
}

static void choose_block(sd_kernel *k, const demand *d) {
    sd_side *rows = &k->outer;
    int per_row = k->inner.threads;
    int fewest = (int)sd_max(SD_WARP / per_row, 1);
    if (!k->inner_is_last)
        fewest = (int)sd_max(fewest, LARGEST_BLOCK / most_row_threads(k, LARGEST_BLOCK));
    int block = d->suits_one_block ? LARGEST_BLOCK : SD_BLOCK;
    rows->threads = (int)sd_max(power_covering(rows->units, block / per_row), fewest);
    if (d->suits_one_block) return;
    int64_t splits =
        k->pass.loop.row_axes ? 1 : sd_ceil_div(k->inner.units, (int64_t)per_row * k->unroll);
    while (rows->threads > fewest && rows->threads * per_row > 2 * SD_WARP &&
           sd_ceil_div(rows->units, rows->threads) * splits < FEWEST_BLOCKS)
        rows->threads /= 2;
}

static void share(sd_side *side, int64_t trips, int64_t blocks) {
    side->trips = sd_ceil_div(trips, clamp(blocks, 1, trips));
    side->blocks = sd_ceil_div(trips, side->trips);
}

static void share_chunks(sd_kernel *k, const demand *d) {
    int64_t tiles = sd_ceil_div(k->outer.units, k->outer.threads);
    int64_t chunks = sd_ceil_div(k->inner.units, (int64_t)k->inner.threads * k->unroll);
    int64_t filling =
        sd_max(sd_ceil_div(ENOUGH_BLOCKS, tiles), sd_ceil_div(chunks, LONGEST_CHUNK_RUN));
    /* A thread that did little else should not repeat the hoisted work for each chunk. */
    bool hoists_much = 4 * d->hoisted_cost > d->cost * k->unroll * k->inner.lanes;
    int64_t splits = chunks;
    if (k->pass.loop.row_axes)
        splits = 1;
    else if (d->folds_along && !d->folds_columns)
        splits = chunks <= UNSPLIT_CHUNKS ? 1 : filling;
    else if (!d->folds_columns && hoists_much)
        splits = sd_max(sd_ceil_div(PLENTY_OF_BLOCKS, tiles), chunks / 4);
    share(&k->inner, chunks, sd_min(splits, INT32_MAX));
}

static void share_tiles(sd_kernel *k, const demand *d) {
    int64_t tiles = sd_ceil_div(k->outer.units, k->outer.threads);

    int64_t elements = k->outer.threads * k->outer.lanes * k->inner.lanes *
                       sd_ceil_div(k->inner.units, k->inner.blocks);
    int64_t blocks = sd_max(tiles / sd_max(BLOCK_ELEMENTS / elements, 1), PLENTY_OF_BLOCKS);
    if (d->suits_one_block) {
        blocks = 1;
    } else if (d->folds_rows_together) {
        /* A block's partial results are written and read again. That should add only 3%. */
        int64_t wanted = sd_ceil_div(ENOUGH_BLOCKS, k->inner.blocks);
        int64_t rows = sd_ceil_div(64 * d->column_bytes, sd_max(d->moved_bytes, 1));
        if (d->folds_columns) wanted = clamp(k->outer.units / rows, wanted / 2, wanted);
        blocks = sd_max(wanted, sd_ceil_div(tiles, LONGEST_TILE_RUN));
    }
    share(&k->outer, tiles, sd_min(blocks, INT32_MAX / k->inner.blocks));
}

void sd_kernel_shape(sd_kernel *k) {
    demand d = measure(k);
    bool reduces = k->pass.loop.row_axes != 0;
    if (!reduces || !hold_rows(k, &d)) stream_rows(k, &d, reduces ? LARGEST_BLOCK : SD_BLOCK);
    choose_block(k, &d);
    share_chunks(k, &d);
    share_tiles(k, &d);
    int64_t copies =
        k->unroll * lanes_of(k) * (sd_kernel_holds_rows(k) ? 1 : (k->phase_count + 1) / 2);
    k->calls_functions = d.cost * copies + d.hoisted_cost * k->outer.lanes > INLINED_COST;
    for (int i = 0; i < k->pass.loop.count; i++)
        if (k->sites[i].fold == SD_FOLD_COLUMN && !sd_kernel_holds_rows(k))
            k->sites[i].fold = SD_FOLD_OTHER;
}
