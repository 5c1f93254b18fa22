/* Runs a planned product. plan.h names its loops. */
#include "cpu/gemm/plan.h"
#include "cpu/pool.h"

/* Items that are multiplied together: [count] of [rows, depth] by [depth, columns]. */
typedef struct {
    int64_t count, rows, columns, depth;
} extents;

/* Strides count elements. `panel` leads from the columns of one tile of b to those of the next. */
typedef struct {
    char *data;
    int64_t item, row, column, panel;
} view;

typedef struct {
    const sd_gemm *gemm;
    char *a, *b, *c, *scratch;
} job;

static view moved(const sd_gemm *g, view v, int64_t row, int64_t column) {
    v.data += (row * v.row + column * v.column) * g->element_size;
    return v;
}

/* Division is slow beside a tiny product, where the quotient is seldom above 1. */
static int64_t quotient(int64_t a, int64_t b) { return a < b ? 0 : a < 2 * b ? 1 : a / b; }

static sd_tile_fn kernel_for(const sd_gemm *g, int64_t rows, int64_t columns) {
    const sd_gemm_kernels *kernels = g->kernels;
    if (g->method == SD_INNER_PRODUCTS)
        return g->m == 1 && g->n == 1 ? kernels->lone_dot : kernels->dot[rows - 1];
    bool ragged = columns & (kernels->lanes - 1);
    return kernels->outer[(columns - 1) >> __builtin_ctz(kernels->lanes)][rows - 1][ragged];
}

/* A kernel has two loops, and its inner one is the cheaper. */
static void run_tiles(const sd_gemm *g, sd_tile_fn kernel, sd_tiles *tiles, sd_tile_loop items,
                      const char *a, const char *b, char *c) {
    if (tiles->inner.count == 1) {
        tiles->inner = tiles->outer;
        tiles->outer.count = 1;
    }
    if (tiles->outer.count == 1) {
        *(tiles->inner.count == 1 ? &tiles->inner : &tiles->outer) = items;
        items.count = 1;
    }
    for (int64_t i = 0, size = g->element_size; i < items.count; i++)
        kernel(tiles, a + i * items.a * size, b + i * items.b * size, c + i * items.c * size);
}

/* Covers the strip with whole tiles, and then its right and bottom edges with smaller ones. */
static void multiply_strip(const sd_gemm *g, const extents *size, const view *a, const view *b,
                           const view *c, bool accumulate) {
    sd_tiles tiles = {
        size->depth, a->row, a->column, b->row, b->column, c->row, .accumulate = accumulate};
    sd_tile_loop items = {size->count, a->item, b->item, c->item};
    for (int64_t i = 0; i < size->rows;) {
        int64_t rows = sd_min(g->tile_rows, size->rows - i), down = quotient(size->rows - i, rows);
        for (int64_t j = 0, panel = 0; j < size->columns;) {
            tiles.columns = sd_min(g->tile_columns, size->columns - j);
            int64_t across = quotient(size->columns - j, tiles.columns);
            tiles.outer = (sd_tile_loop){down, rows * a->row, 0, rows * c->row};
            tiles.inner = (sd_tile_loop){across, 0, b->panel, tiles.columns};
            run_tiles(g, kernel_for(g, rows, tiles.columns), &tiles, items, moved(g, *a, i, 0).data,
                      b->data + panel * b->panel * g->element_size, moved(g, *c, i, j).data);
            j += across * tiles.columns;
            panel += across;
        }
        i += down * rows;
    }
}

/* Copies [count] of [rows, columns] to a view whose rows are dense. */
static void copy(const sd_gemm *g, int64_t count, int64_t rows, int64_t columns, const view *to,
                 const view *from) {
    sd_packing packing = {rows,
                          columns,
                          to->row,
                          from->row,
                          from->column,
                          .outer = {.count = 1},
                          .inner = {count, to->item, from->item}};
    g->pack(&packing, to->data, from->data);
}

static view transposed(view v) { return (view){v.data, v.item, .row = v.column, .column = v.row}; }

static view pack_a(const sd_gemm *g, const extents *size, const view *a, char *buffer) {
    view packed = {buffer, size->rows * g->packed_row, g->packed_row, .column = 1};
    copy(g, size->count, size->rows, size->depth, &packed, a);
    return packed;
}

static view pack_b_by_columns(const sd_gemm *g, const extents *size, const view *b, char *buffer) {
    extents flipped = {size->count, .rows = size->columns, .depth = size->depth};
    view columns = transposed(*b);
    view packed = transposed(pack_a(g, &flipped, &columns, buffer));
    packed.panel = g->tile_columns * packed.column;
    return packed;
}

/* A panel is the dense [depth, tile_columns] that one tile reads from start to end. */
static view pack_b_in_panels(const sd_gemm *g, const extents *size, const view *b, char *buffer) {
    int64_t width = g->tile_columns, panel = width * size->depth;
    int64_t whole = quotient(size->columns, width), rest = size->columns - whole * width;
    view packed = {buffer, (whole + (rest > 0)) * panel, width, 1, panel};
    sd_packing packing = {size->depth,
                          width,
                          width,
                          b->row,
                          b->column,
                          .outer = {size->count, packed.item, b->item},
                          .inner = {whole, panel, b->panel}};
    if (b->column == 1 && whole > 1) {
        /* Reads b a whole row at a time, which the processor can prefetch. */
        packing.inner = (sd_pack_loop){size->depth, width, b->row};
        packing.rows = whole, packing.to_row = panel, packing.from_row = width;
    }
    if (whole) g->pack(&packing, buffer, b->data);
    if (rest) {
        view to = packed, from = moved(g, *b, 0, whole * width);
        to.data += whole * panel * g->element_size;
        copy(g, size->count, size->depth, rest, &to, &from);
    }
    return packed;
}

/* A b that never changes could be packed once, in the slices that this function asks for. */
static void multiply_leaf(const sd_gemm *g, const extents *size, const view *a, const view *b,
                          const view *c, char *buffers) {
    extents pass = *size;
    for (int64_t p = 0; p < size->depth; p += g->pass_depth) {
        pass.depth = sd_min(g->pass_depth, size->depth - p);
        view slice = moved(g, *b, p, 0);
        if (g->packs_b)
            slice = g->method == SD_OUTER_PRODUCTS ? pack_b_in_panels(g, &pass, &slice, buffers)
                                                   : pack_b_by_columns(g, &pass, &slice, buffers);
        for (int64_t i = 0; i < size->rows; i += g->strip_rows) {
            pass.rows = sd_min(g->strip_rows, size->rows - i);
            view strip = moved(g, *a, i, p), result = moved(g, *c, i, 0);
            if (g->packs_a) strip = pack_a(g, &pass, &strip, buffers + g->packed_b_bytes);
            multiply_strip(g, &pass, &strip, &slice, &result, p > 0);
        }
    }
}

/* Adds the leaves pairwise. The open sums behave as the digits of a binary counter. */
static void multiply_in_stages(const sd_gemm *g, const extents *size, const view *a, const view *b,
                               const view *c, char *buffers) {
    char *first = buffers + g->packed_b_bytes + g->packed_a_bytes;
    view stage = {first, size->rows * size->columns, size->columns, .column = 1};
    extents leaf = *size;
    for (int64_t p = 0, leaves = 1; p < size->depth; p += g->leaf_depth, leaves++) {
        leaf.depth = sd_min(g->leaf_depth, size->depth - p);
        view leaf_a = moved(g, *a, 0, p), leaf_b = moved(g, *b, p, 0);
        multiply_leaf(g, &leaf, &leaf_a, &leaf_b, &stage, buffers);
        bool is_last = p + leaf.depth == size->depth;
        for (int64_t carry = leaves; stage.data > first && (is_last || carry % 2 == 0);
             carry /= 2) {
            stage.data -= g->stage_bytes;
            g->kernels->add(stage.data, stage.data + g->stage_bytes, size->count * stage.item);
        }
        stage.data += g->stage_bytes;
    }
    stage.data = first;
    if (g->c.column == 1) {
        copy(g, size->count, size->rows, size->columns, c, &stage);
    } else {
        view to = transposed(*c), from = transposed(stage);
        copy(g, size->count, size->columns, size->rows, &to, &from);
    }
}

/* Removes the last digit of `number`, in the given base. */
static int64_t take_digit(int64_t *number, int64_t base) {
    if (base == 1) return 0;
    int64_t rest = quotient(*number, base), digit = *number - rest * base;
    *number = rest;
    return digit;
}

static char *result_of_split(const job *j, int64_t split) {
    const sd_gemm *g = j->gemm;
    return split ? j->scratch + (split - 1) * g->items * g->m * g->n * g->element_size : j->c;
}

static void multiply_block(void *context, int64_t task, int worker) {
    const job *j = context;
    const sd_gemm *g = j->gemm;
    int64_t column = take_digit(&task, g->column_blocks.count) * g->column_blocks.size;
    int64_t row = take_digit(&task, g->row_blocks.count) * g->row_blocks.size;
    int64_t split = take_digit(&task, g->splits.count), p = split * g->splits.size;
    int64_t item = task * g->item_runs.size, end = sd_min(item + g->item_runs.size, g->items);
    extents size = {.rows = sd_min(g->row_blocks.size, g->m - row),
                    .columns = sd_min(g->column_blocks.size, g->n - column),
                    .depth = sd_min(g->splits.size, g->k - p)};
    char *buffers =
        g->thread_bytes ? j->scratch + g->partials_bytes + worker * g->thread_bytes : NULL;
    for (; item < end; item += size.count) {
        view a = {j->a, g->batch[0].a, g->a.row, g->a.column, 0};
        view b = {j->b, g->batch[0].b, g->b.row, g->b.column, g->tile_columns * g->b.column};
        view c = {result_of_split(j, split), g->m * g->n, g->c.row, g->c.column, 0};
        int64_t rest = item;
        for (int axis = 0; axis < g->batch_rank; axis++) {
            const sd_batch_axis *along = &g->batch[axis];
            int64_t index = take_digit(&rest, along->extent);
            if (axis == 0) size.count = sd_min(sd_min(g->group, end - item), along->extent - index);
            a.data += index * along->a * g->element_size;
            b.data += index * along->b * g->element_size;
        }
        c.data += item * c.item * g->element_size;
        a = moved(g, a, row, p), b = moved(g, b, p, column), c = moved(g, c, row, column);
        (g->stages ? multiply_in_stages : multiply_leaf)(g, &size, &a, &b, &c, buffers);
        /* Unless k is split, this block of c is final here: the place for an epilogue. */
    }
}

enum { ELEMENTS_PER_MERGE = 1024 };

/* Adds the results of the splits pairwise, into c. */
static void merge_splits(void *context, int64_t task, int worker) {
    (void)worker;
    const job *j = context;
    const sd_gemm *g = j->gemm;
    int64_t start = task * ELEMENTS_PER_MERGE, offset = start * g->element_size;
    int64_t count = sd_min(ELEMENTS_PER_MERGE, g->items * g->m * g->n - start);
    for (int64_t gap = 1; gap < g->splits.count; gap *= 2)
        for (int64_t split = 0; split + gap < g->splits.count; split += 2 * gap)
            g->kernels->add(result_of_split(j, split) + offset,
                            result_of_split(j, split + gap) + offset, count);
}

void sd_gemm_run(const sd_gemm *gemm, const void *a, const void *b, void *c, void *scratch) {
    job j = {gemm, (char *)(gemm->swapped ? b : a), (char *)(gemm->swapped ? a : b), c, scratch};
    int64_t blocks = gemm->row_blocks.count * gemm->column_blocks.count;
    int64_t tasks = gemm->item_runs.count * gemm->splits.count * blocks;
    if (tasks == 1) {
        multiply_block(&j, 0, 0);
        return;
    }
    sd_pool_run(gemm->threads, tasks, multiply_block, &j);
    if (gemm->splits.count > 1) {
        int64_t merges = sd_ceil_div(gemm->items * gemm->m * gemm->n, ELEMENTS_PER_MERGE);
        sd_pool_run(gemm->threads, merges, merge_splits, &j);
    }
}
