/* Plans a product: simplifies it, and tries each method on it and on its transpose against a rough
 * model of their cost in cycles. Only then does it look at the number of threads. */
#include "cpu/gemm/block.h"
#include "cpu/pool.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* An operand that spans no more than this stays in cache whatever its strides. */
    SMALL_BYTES = 48 << 10,
    GROUP_BYTES = 16 << 10,
    STAGE_BYTES = 512 << 10,
    LAST_CACHE_BYTES = 12 << 20,
    /* With fewer rows than this, b is used too few times to repay packing. */
    PACKING_ROWS = 24,
    /* Then a pass reads this many rows of it side by side, which the processor can prefetch. */
    STREAMED_DEPTH = 16,
    /* Extents from which so little comes from memory that prefetching it gains nothing. */
    SELF_SUFFICIENT = 512,
    WIDEST_BLOCK = 2048,
    STRIP_ROWS = 48,
    TINY_ROWS = 256,
    METHODS = SD_TINY_PRODUCTS + 1,
    SHORT_ROW = 64, /* not worth padding */
    LARGE_SIDE = 256,
    MOST_PACKED_FIRST = 16 << 20,
    PAGE = 4096,
    NEARLY = 16,
    CACHE_WAYS = 8,
    PASSES_PER_LEAF = 32,
    /* An inner product is spread over the lanes, so its passes can be longer. */
    DOT_VECTORS_PER_PASS = 256,
    SHORT_DOT_VECTORS = 16,
    SHORTEST_SPLIT = 384,
    MOST_SPLITS = 64,
    MOST_PARTIALS = 1 << 18,
    CYCLES_PER_THREAD = 6000,
    CYCLES_PER_TASK = 300,
    TASKS_PER_THREAD = 16,
};

static int64_t round_up(int64_t size, int64_t unit) { return sd_ceil_div(size, unit) * unit; }

/* About `pieces` even pieces, in whole units. */
static sd_cut cut_into(int64_t extent, int64_t pieces, int64_t unit) {
    int64_t size = sd_min(round_up(sd_ceil_div(extent, pieces), unit), extent);
    return (sd_cut){size, sd_ceil_div(extent, size)};
}

/* The fewest even pieces that are at most `longest`, or one unit. */
static sd_cut cut_to_fit(int64_t extent, int64_t longest, int64_t unit) {
    return cut_into(extent, sd_ceil_div(extent, sd_max(longest / unit, 1) * unit), unit);
}

static void swap(int64_t *x, int64_t *y) {
    int64_t kept = *x;
    *x = *y;
    *y = kept;
}

/* A stride that is never taken may as well be the one that saves packing. */
static void tidy_strides(sd_gemm *g) {
    if (g->m == 1) g->a.row = 1;
    if (g->n == 1) g->b.column = 1;
    if (g->k == 1) g->a.column = g->b.row = 1;
    if (g->m == 1 || g->n == 1) g->c = (sd_matrix_strides){g->n, 1};
}

static void swap_operands(sd_gemm *g) {
    g->swapped = !g->swapped;
    bool a_lasted = g->a_lasts;
    g->a_lasts = g->b_lasts, g->b_lasts = a_lasted;
    swap(&g->m, &g->n);
    swap(&g->a.row, &g->b.column);
    swap(&g->a.column, &g->b.row);
    swap(&g->c.row, &g->c.column);
    for (int axis = 0; axis < g->batch_rank; axis++) swap(&g->batch[axis].a, &g->batch[axis].b);
    tidy_strides(g);
}

/* c' = b' a'. Where n is 1, c' has the memory of c. */
static sd_dot transposed(const sd_dot *dot) {
    sd_dot other = *dot;
    other.m = dot->n, other.n = dot->m;
    other.a = dot->b, other.b = dot->a;
    swap(&other.a.row, &other.a.column);
    swap(&other.b.row, &other.b.column);
    return other;
}

/* A packed copy of an operand that repeats its elements could be far larger than the operand. */
static bool repeats(const sd_dot_strides *strides, int64_t rows, int64_t columns) {
    return (rows > 1 && !strides->row) || (columns > 1 && !strides->column);
}

static sd_gemm simplified(const sd_kernels *kernels, const sd_dot *given, unsigned lasting) {
    sd_dot dot = sd_dot_merged(given);
    bool swapped = dot.n == 1, is_wide = surd_dtype_size(dot.dtype) == sizeof(double);
    if (swapped) {
        sd_dot other = transposed(&dot);
        dot = sd_dot_merged(&other);
    }
    sd_gemm g = {
        .kernels = kernels->gemm[dot.dtype],
        .pack = kernels->gemm[is_wide ? SURD_F64 : SURD_F32]->pack,
        .element_size = is_wide ? 8 : 4,
        .swapped = swapped,
        .a_lasts = (lasting & (swapped ? SD_GEMM_B : SD_GEMM_A)) && !repeats(&dot.a, dot.m, dot.k),
        .b_lasts = (lasting & (swapped ? SD_GEMM_A : SD_GEMM_B)) && !repeats(&dot.b, dot.k, dot.n),
        .m = dot.m,
        .n = dot.n,
        .k = dot.k,
        .items = sd_shape_count(&dot.batch),
        .a = {dot.a.row, dot.a.column},
        .b = {dot.b.row, dot.b.column},
        .c = {dot.n, 1},
        .panel_rows = 1};
    for (int64_t axis = dot.batch.rank - 1; axis >= 0; axis--)
        g.batch[g.batch_rank++] =
            (sd_batch_axis){dot.batch.dims[axis], dot.a.batch[axis], dot.b.batch[axis], 0, 0};
    if (!g.batch_rank) g.batch[g.batch_rank++] = (sd_batch_axis){.extent = 1};
    tidy_strides(&g);
    return g;
}

static double pieces(int64_t extent, int64_t size) { return (double)sd_ceil_div(extent, size); }

static double copy_cycles(const sd_gemm *g, int64_t rows, int64_t columns, sd_matrix_strides from) {
    int64_t lanes = g->kernels->lanes;
    if (from.column == 1) return 2 * (double)rows * pieces(columns, lanes);
    if (from.row == 1 && !sd_is_too_thin_to_transpose(rows, columns, lanes))
        return 3.5 * (double)lanes * pieces(rows, lanes) * pieces(columns, lanes);
    return 1.5 * (double)rows * (double)columns + 2 * (double)rows;
}

/* Two multiply-adds start in a cycle and take four, a wait that only a short tile hides behind the
 * next one. Loads mostly keep up. */
static double tile_cycles(const sd_gemm *g, int64_t rows, int64_t columns, int64_t depth) {
    if (!rows || !columns) return 0;
    if (g->method == SD_TINY_PRODUCTS)
        return (double)(depth * columns) / 4 + (double)(rows * (2 + depth)) / 4;
    bool is_outer = g->method == SD_OUTER_PRODUCTS;
    double height = (double)rows,
           width = is_outer ? pieces(columns, g->kernels->lanes) : SD_DOT_COLUMNS;
    double step = fmax(height * width / 2, depth > 16 ? 4.5 : 1) + (height + width) / 16;
    /* The loads of inner products mostly straddle two lines. */
    if (!is_outer) step = fmax(step, height + width);
    double steps = is_outer ? (double)depth : pieces(depth, g->kernels->lanes);
    return steps * step + pieces(depth, g->pass_depth) * (6 + height * (is_outer ? width : 8));
}

static double multiply_cycles(const sd_gemm *g, int64_t rows, int64_t columns, int64_t depth) {
    int64_t heights[] = {g->tile_rows, rows % g->tile_rows}, down[] = {rows / g->tile_rows, 1};
    int64_t widths[] = {g->tile_columns, columns % g->tile_columns};
    int64_t across[] = {columns / g->tile_columns, 1};
    double cycles = 0;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            cycles += (double)(down[i] * across[j]) * tile_cycles(g, heights[i], widths[j], depth);
    return cycles;
}

static sd_matrix_strides flipped(sd_matrix_strides s) {
    return (sd_matrix_strides){s.column, s.row};
}

/* For one item, one split and one block. */
static double block_cycles(const sd_gemm *g) {
    int64_t rows = g->row_blocks.size, columns = g->column_blocks.size, depth = g->splits.size;
    double cycles = multiply_cycles(g, rows, columns, depth);
    if (g->packs_a)
        cycles += g->panel_rows > 1 ? 2 * (double)depth * pieces(rows, g->panel_rows)
                                    : copy_cycles(g, rows, depth, g->a);
    if (g->packs_b)
        cycles += g->method == SD_OUTER_PRODUCTS ? copy_cycles(g, depth, columns, g->b)
                                                 : copy_cycles(g, columns, depth, flipped(g->b));
    if (g->c.column != 1) cycles += copy_cycles(g, columns, rows, (sd_matrix_strides){1, columns});
    double touched = (double)(rows + columns) * (double)depth + (double)rows * (double)columns;
    /* Operands arrive at some 48 bytes a cycle. */
    return cycles + touched * (double)g->element_size / 48;
}

static double serial_cycles(const sd_gemm *g) {
    double blocks =
        (double)g->m / (double)g->row_blocks.size * (double)g->n / (double)g->column_blocks.size;
    return (double)(g->items * g->splits.count) * blocks * block_cycles(g);
}

/* Until the last thread is done. Threads never run quite in step, so long tasks cost extra. */
static double parallel_cycles(const sd_gemm *g, int threads) {
    int64_t tasks =
        g->item_runs.count * g->splits.count * g->row_blocks.count * g->column_blocks.count;
    double item = block_cycles(g);
    /* The kernels before and after share out whole rows, so other cuts move data between cores. */
    if ((g->swapped ? g->row_blocks : g->column_blocks).count > 1)
        item += (double)g->row_blocks.size * (double)g->column_blocks.size *
                (double)g->element_size / 16;
    double task = (double)g->item_runs.size * item + CYCLES_PER_TASK;
    return task * (pieces(tasks, threads) + 0.1);
}

/* Picks the kernel that has the tile's strides built in, if there is one. */
static void choose_dense_kernel(sd_gemm *g) {
    int64_t vectors = g->tile_columns / g->kernels->lanes;
    bool packs_a = g->packs_a || g->a_is_packed, in_panels = packs_a && g->a.row == 1;
    bool fits = g->tile_rows == g->kernels->tallest[vectors - 1] && (packs_a || g->a.column == 1) &&
                (g->packs_b || g->b_is_packed || g->b.row == g->tile_columns);
    g->dense = fits ? g->kernels->dense[vectors - 1][in_panels] : NULL;
    g->panel_rows = g->dense && in_panels ? g->tile_rows : 1;
}

static void choose_tile(sd_gemm *g) {
    const sd_gemm_kernels *kernels = g->kernels;
    if (g->method == SD_INNER_PRODUCTS) {
        g->tile_rows = cut_to_fit(g->m, kernels->tallest_dot, 1).size;
        g->tile_columns = SD_DOT_COLUMNS;
        return;
    }
    /* Rows that lie nearly whole pages apart compete for one set of the first cache. */
    int64_t apart = llabs(g->a.row) * g->element_size + NEARLY;
    bool rows_collide =
        !g->packs_a && !g->a_is_packed && apart >= PAGE && apart % PAGE <= 2 * (int64_t)NEARLY;
    sd_gemm trial = *g;
    double least = 0;
    for (int64_t vectors = 1; vectors <= SD_TILE_VECTORS; vectors++) {
        if (vectors > 1 && !kernels->tallest[vectors - 1]) break;
        int64_t tallest =
            sd_min(kernels->tallest[vectors - 1], rows_collide ? CACHE_WAYS : SD_TILE_ROWS);
        trial.tile_rows = cut_to_fit(g->m, tallest, 1).size;
        trial.tile_columns = vectors * kernels->lanes;
        choose_dense_kernel(&trial);
        double cycles = multiply_cycles(&trial, g->m, g->n, g->pass_depth);
        /* Tiles that share a cache line of b each fetch it. */
        if (!trial.dense && trial.tile_columns < g->n &&
            trial.tile_columns * g->element_size % SD_ALIGNMENT)
            cycles *= 1.03;
        if (vectors > 1 && cycles >= least) continue;
        least = cycles;
        *g = trial;
    }
}

/* A c that is too small to share out among threads gets its parallelism from k. */
static void choose_splits(sd_gemm *g) {
    int64_t outputs = g->items * g->m * g->n, splits = 1;
    int64_t shortest = sd_max(SHORTEST_SPLIT, SMALL_BYTES / g->element_size / (g->m + g->n));
    while (2 * splits <= sd_min(sd_min(MOST_SPLITS, MOST_PARTIALS / outputs), g->k / shortest))
        splits *= 2;
    g->splits = cut_into(g->k, splits, SD_ALIGNMENT / g->element_size);
}

static bool is_scattered(const sd_gemm *g, int64_t depth, int64_t stride) {
    int64_t step = llabs(stride);
    return step * g->element_size > 4 * (int64_t)SD_ALIGNMENT &&
           step > SMALL_BYTES / g->element_size / depth;
}

/* The elements of a are read one at a time, so any stride will do, unless it crowds a pass into a
 * few sets of the cache or takes a new page at every step. Panels repay a large product anyway. */
static bool needs_packed_a(const sd_gemm *g) {
    int64_t step = llabs(g->a.column) * g->element_size;
    bool repays =
        g->a.row == 1 && g->kernels->dense[1][SD_A_IN_PANELS] && sd_min(g->m, g->n) >= LARGE_SIDE;
    return is_scattered(g, g->pass_depth, g->a.column) &&
           (repays || step > PAGE || step % (PAGE / 2) == 0);
}

/* An odd number of lines, so that rows fall in different sets of the cache. */
static int64_t padded_row(const sd_gemm *g, int64_t length) {
    int64_t line = SD_ALIGNMENT / g->element_size;
    return (sd_ceil_div(length, line) | 1) * line;
}

static void choose_passes(sd_gemm *g) {
    int64_t depth = g->splits.size, line = SD_ALIGNMENT / g->element_size;
    int64_t longest = (int64_t)DOT_VECTORS_PER_PASS * g->kernels->lanes;
    g->packs_a = g->a.column != 1;
    g->packs_b = g->b.row != 1;
    if (g->method == SD_OUTER_PRODUCTS || g->packs_a || g->packs_b) longest = g->kernels->depth;
    g->pass_depth = cut_to_fit(depth, longest, line).size;
    g->leaf_depth = PASSES_PER_LEAF * g->pass_depth;
    if (g->method == SD_OUTER_PRODUCTS) {
        bool b_is_scattered = is_scattered(g, g->pass_depth, g->b.row);
        g->packs_a = needs_packed_a(g);
        /* A small b is as good as packed already, until very many rows repay its alignment. */
        bool b_fits = llabs(g->b.row) <= g->kernels->block_bytes / 2 / g->element_size / g->k;
        bool repays = g->b_lasts || g->m >= (b_fits ? 8 : 1) * PACKING_ROWS;
        g->packs_b = g->b.column != 1 || (b_is_scattered && repays);
        if (b_is_scattered && !g->packs_b && g->m < PACKING_ROWS)
            g->pass_depth = sd_min(STREAMED_DEPTH, depth);
    }
    g->b_is_packed = g->packs_b && g->b_lasts;
    g->packs_b &= !g->b_is_packed;
    g->a_is_packed = g->packs_a && g->a_lasts && !g->b_is_packed;
    g->packs_a &= !g->a_is_packed;
    g->packed_row = padded_row(g, g->pass_depth);
    g->stages = g->c.column != 1 || depth > g->leaf_depth;
    for (int64_t leaves = 1; leaves * g->leaf_depth < depth; leaves *= 2) g->stages++;
}

/* The largest blocks that suit the cache. */
static void choose_blocks(sd_gemm *g) {
    /* Each block of columns packs a again. */
    int64_t bytes =
        (int64_t)g->kernels->block_bytes * (g->packs_a && g->kernels->is_narrow ? 2 : 1);
    int64_t widest = bytes / g->element_size / g->pass_depth;
    g->column_blocks = cut_to_fit(g->n, sd_min(widest, WIDEST_BLOCK), g->tile_columns);
    int64_t tallest = g->stages ? STAGE_BYTES / g->element_size / g->column_blocks.size : g->m;
    g->row_blocks = tallest < g->m ? cut_to_fit(g->m, tallest, g->tile_rows) : (sd_cut){g->m, 1};
    g->item_runs = (sd_cut){g->items, 1};
}

static sd_gemm planned_as(sd_gemm g, sd_gemm_method method) {
    g.method = method;
    choose_passes(&g);
    choose_tile(&g);
    choose_blocks(&g);
    return g;
}

static bool is_tiny(const sd_gemm *g) {
    return g->n <= SD_TINY && g->k <= SD_TINY && g->c.column == 1 && g->kernels->tiny[0][0];
}

static sd_gemm planned_as_tiny(sd_gemm g) {
    g.method = SD_TINY_PRODUCTS;
    g.pass_depth = g.leaf_depth = g.k;
    g.tile_rows = sd_min(g.m, TINY_ROWS);
    g.tile_columns = g.n;
    choose_blocks(&g);
    return g;
}

static sd_gemm cheapest_plan(sd_gemm problem) {
    choose_splits(&problem);
    sd_gemm best = planned_as(problem, SD_OUTER_PRODUCTS);
    double least = serial_cycles(&best);
    for (int trial = 1; trial < 2 * METHODS; trial++) {
        if (trial == METHODS) swap_operands(&problem);
        sd_gemm_method method = (sd_gemm_method)(trial % METHODS);
        if (method == SD_TINY_PRODUCTS && !is_tiny(&problem)) continue;
        sd_gemm g =
            method == SD_TINY_PRODUCTS ? planned_as_tiny(problem) : planned_as(problem, method);
        /* The model is rough, and the plain form is the one that it knows best. */
        double cycles = 1.05 * serial_cycles(&g);
        if (cycles < least) best = g, least = cycles;
    }
    return best;
}

/* Steps through 1, 2, 3, 4, 6, 8, 12, ..., and stops at the number of threads on the way. */
static int64_t next_count(int64_t count, int threads) {
    int64_t power = 1;
    while (2 * power <= count) power *= 2;
    int64_t next = 2 * count < 3 * power && power > 1 ? power / 2 * 3 : 2 * power;
    return count < threads && threads < next ? threads : next;
}

/* Cuts the batch first, which costs nothing, and c as far as that pays for packing more often. */
static void share_among_threads(sd_gemm *g, int most) {
    double cycles = serial_cycles(g);
    int threads = (int)fmax(1, fmin(fmin(most, SD_MAX_THREADS), cycles / CYCLES_PER_THREAD));
    g->threads = threads;
    if (threads == 1) return;
    double rounds = fmax(1, fmin(TASKS_PER_THREAD, cycles / threads / (4 * CYCLES_PER_THREAD)));
    g->item_runs = cut_into(g->items, threads * (int64_t)rounds, 1);
    int64_t tasks = g->item_runs.count * g->splits.count;
    int64_t enough = (int64_t)TASKS_PER_THREAD * threads;
    sd_gemm trial = *g;
    sd_cut all_rows = g->row_blocks, all_columns = g->column_blocks;
    double least = parallel_cycles(g, threads);
    for (int64_t across = all_columns.count; across * tasks <= enough;
         across = next_count(across, threads)) {
        trial.column_blocks = cut_into(g->n, across, g->tile_columns);
        for (int64_t down = all_rows.count; down * across * tasks <= enough;
             down = next_count(down, threads)) {
            trial.row_blocks = cut_into(g->m, down, g->tile_rows);
            cycles = parallel_cycles(&trial, threads);
            if (cycles < least) *g = trial, least = cycles;
        }
    }
    g->threads = (int)sd_min(threads, tasks * g->row_blocks.count * g->column_blocks.count);
}

static void lay_out_scratch(sd_gemm *g) {
    int64_t rows = g->row_blocks.size, columns = g->column_blocks.size, size = g->element_size;
    int64_t strip = sd_max(g->packs_a ? 2 * STRIP_ROWS : STRIP_ROWS,
                           GROUP_BYTES / size / (g->pass_depth + columns));
    g->strip_rows = cut_to_fit(rows, strip, g->tile_rows).size;
    int64_t packed_a = g->packs_a ? sd_in_whole_panels(g, g->strip_rows) * g->packed_row : 0,
            packed_b = 0;
    if (g->packs_b)
        packed_b = g->method == SD_OUTER_PRODUCTS
                       ? round_up(columns, g->tile_columns) * g->pass_depth
                       : columns * g->packed_row;
    int64_t touched = (g->strip_rows + columns) * g->pass_depth + g->strip_rows * columns;
    int64_t group_bytes = g->packs_a || g->packs_b || g->stages ? GROUP_BYTES : 4 * GROUP_BYTES;
    g->group = sd_max(1, sd_min(group_bytes / size / (touched + packed_a + packed_b), g->items));
    if (g->strip_rows < rows || g->pass_depth < g->splits.size) g->group = 1;
    g->packed_a_bytes = sd_align((size_t)(g->group * packed_a * size));
    g->packed_b_bytes = sd_align((size_t)(g->group * packed_b * size));
    g->stage_bytes = g->stages ? sd_align((size_t)(g->group * rows * columns * size)) : 0;
    g->thread_bytes = g->packed_a_bytes + g->packed_b_bytes + (size_t)g->stages * g->stage_bytes;
    g->partials_bytes = sd_align((size_t)((g->splits.count - 1) * g->items * g->m * g->n * size));
}

/* Gives the operand's distinct items their places, and returns its size. */
static size_t lay_out_items(sd_gemm *g, bool is_a, int64_t elements) {
    for (sd_batch_axis *along = g->batch; along < g->batch + g->batch_rank; along++) {
        if (!(is_a ? along->a : along->b)) continue;
        *(is_a ? &along->packed_a : &along->packed_b) = elements;
        elements *= along->extent;
    }
    return sd_align((size_t)(elements * g->element_size));
}

static void lay_out_whole_operands(sd_gemm *g) {
    g->packed_columns = g->method == SD_OUTER_PRODUCTS ? round_up(g->n, g->tile_columns) : g->n;
    g->packed_depth = g->k < SHORT_ROW ? g->k : padded_row(g, g->k);
    if (g->a_is_packed)
        g->whole_a_bytes = lay_out_items(g, true, sd_in_whole_panels(g, g->m) * g->packed_depth);
    if (g->b_is_packed) g->whole_b_bytes = lay_out_items(g, false, g->packed_columns * g->k);
}

/* Each block of columns would pack a again. */
static void pack_a_first_if_large(sd_gemm *g) {
    double bytes = (double)g->items * (double)g->m * (double)g->k * (double)g->element_size;
    if (!g->packs_a || sd_min(g->m, g->n) < LARGE_SIDE || bytes > MOST_PACKED_FIRST) return;
    g->packs_a = false;
    g->packs_a_first = g->a_is_packed = true;
    choose_blocks(g);
}

static bool is_busy(const sd_gemm *g) {
    return g->method == SD_OUTER_PRODUCTS && sd_min(sd_min(g->m, g->n), g->k) >= PACKING_ROWS;
}

/* Prefetching is free only where there is arithmetic to hide it. Elsewhere it pays just for
 * operands that outgrow the last cache, and not at all for a few long streams, which the processor
 * spots. */
static bool should_look_ahead(const sd_gemm *g) {
    if (g->method == SD_TINY_PRODUCTS) return false;
    bool is_outer = g->method == SD_OUTER_PRODUCTS;
    if (is_outer ? g->m <= 8 && g->pass_depth < g->splits.size
                 : g->pass_depth > SHORT_DOT_VECTORS * g->kernels->lanes)
        return false;
    if (g->kernels->is_narrow && sd_min(sd_min(g->m, g->n), g->k) >= SELF_SUFFICIENT) return false;
    double elements = (double)(g->m + g->n) * (double)g->k + (double)g->m * (double)g->n;
    double bytes = (double)g->items * elements * (double)g->element_size;
    bool from_own_cache = is_busy(g) && !g->kernels->is_narrow;
    return bytes > (from_own_cache ? 2.0 * g->kernels->block_bytes * g->threads : LAST_CACHE_BYTES);
}

const sd_gemm *sd_gemm_prepare(sd_arena *arena, const sd_kernels *kernels, const sd_dot *dot,
                               int threads, unsigned lasting) {
    sd_gemm g = cheapest_plan(simplified(kernels, dot, lasting));
    pack_a_first_if_large(&g);
    share_among_threads(&g, threads);
    lay_out_scratch(&g);
    lay_out_whole_operands(&g);
    g.looks_ahead = should_look_ahead(&g);
    if (threads == 1 && !g.looks_ahead && is_busy(&g))
        g.spare_turns = sd_turns_in(&g, &(sd_extents){g.items, g.m, g.n, g.k});
    return sd_arena_copy(arena, &g, 1, sizeof g);
}

int sd_gemm_packed_operand(const sd_gemm *gemm) {
    if (gemm->b_is_packed) return !gemm->swapped;
    return gemm->a_is_packed && !gemm->packs_a_first ? gemm->swapped : -1;
}

size_t sd_gemm_packed_bytes(const sd_gemm *gemm) {
    if (sd_gemm_packed_operand(gemm) < 0) return 0;
    return gemm->b_is_packed ? gemm->whole_b_bytes : gemm->whole_a_bytes;
}

size_t sd_gemm_scratch_bytes(const sd_gemm *gemm) {
    return (gemm->packs_a_first ? gemm->whole_a_bytes : 0) + gemm->partials_bytes +
           (size_t)gemm->threads * gemm->thread_bytes;
}
