/* Runs a planned product. plan.h names its loops. */
#include "cpu/gemm/block.h"
#include "cpu/pool.h"

typedef struct {
    const sd_gemm *gemm;
    char *a, *b, *c, *scratch;
    sd_lookahead *callers; /* may be NULL */
    bool adds;             /* to what c holds */
} job;

/* What one thread has to itself. */
typedef struct {
    char *packed_a, *packed_b, *stages;
    sd_lookahead *lookahead; /* may be NULL */
    bool adds;
} workspace;

static sd_tile_fn kernel_for(const sd_gemm *g, int64_t rows, int64_t columns) {
    const sd_gemm_kernels *kernels = g->kernels;
    if (g->method == SD_TINY_PRODUCTS) return kernels->tiny[g->k - 1][g->n - 1];
    if (g->method == SD_INNER_PRODUCTS)
        return g->m == 1 && g->n == 1 ? kernels->lone_dot : kernels->dot[rows - 1];
    if (g->dense && rows == g->tile_rows && columns == g->tile_columns) return g->dense;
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

/* The height of the next tiles, and how many there are. A very short tile cannot keep the
 * multipliers busy, so it takes some rows from the one before. */
static int64_t next_tiles_down(const sd_gemm *g, int64_t rows, int64_t *count) {
    int64_t height = sd_min(g->tile_rows, rows);
    *count = sd_quotient(rows, height);
    int64_t rest = rows - *count * height;
    bool may_borrow = g->method == SD_OUTER_PRODUCTS && g->panel_rows == 1;
    if (rest == 0 || 3 * rest >= 2 * height || !may_borrow) return height;
    if (--*count > 0) return height;
    *count = 2 - rows % 2;
    return (rows + 1) / 2;
}

/* Covers the strip with whole tiles, and then its right and bottom edges with smaller ones. */
static void multiply_strip(const sd_gemm *g, const sd_gemm_block *strip, bool accumulate,
                           sd_lookahead *lookahead) {
    const sd_extents *size = &strip->size;
    const sd_matrices *a = &strip->a, *b = &strip->b, *c = &strip->c;
    sd_tiles tiles = {.depth = size->depth,
                      .a_row = g->panel_rows > 1 ? 1 : a->row,
                      .a_column = a->column,
                      .a_below = a->row,
                      .b_row = b->row,
                      .b_column = b->column,
                      .c_row = c->row,
                      .accumulate = accumulate,
                      .lookahead = lookahead};
    sd_tile_loop items = {size->count, a->item, b->item, c->item};
    for (int64_t i = 0; i < size->rows;) {
        int64_t down, rows = tiles.rows = next_tiles_down(g, size->rows - i, &down);
        for (int64_t j = 0, panel = 0; j < size->columns;) {
            tiles.columns = sd_min(g->tile_columns, size->columns - j);
            int64_t across = sd_quotient(size->columns - j, tiles.columns);
            tiles.outer = (sd_tile_loop){down, rows * a->row, 0, rows * c->row};
            tiles.inner = (sd_tile_loop){across, 0, b->panel, tiles.columns};
            run_tiles(g, kernel_for(g, rows, tiles.columns), &tiles, items,
                      sd_moved(g, *a, i, 0).data, b->data + panel * b->panel * g->element_size,
                      sd_moved(g, *c, i, j).data);
            j += across * tiles.columns;
            panel += across;
        }
        i += down * rows;
    }
}

/* `next`, if not NULL, is the block that this thread is likely to take after this one. */
static void multiply_leaf(const sd_gemm *g, const sd_gemm_block *leaf, const sd_gemm_block *next,
                          const workspace *own) {
    sd_gemm_block strip;
    strip.size = leaf->size;
    for (int64_t p = 0; p < leaf->size.depth; p += g->pass_depth) {
        strip.size.depth = sd_min(g->pass_depth, leaf->size.depth - p);
        strip.b = sd_slice_of_b(g, leaf, p);
        if (g->packs_b) strip.b = sd_pack_b(g, &strip.size, &strip.b, own->packed_b);
        for (int64_t i = 0; i < leaf->size.rows; i += g->strip_rows) {
            strip.size.rows = sd_min(g->strip_rows, leaf->size.rows - i);
            strip.a = sd_moved(g, leaf->a, i, p), strip.c = sd_moved(g, leaf->c, i, 0);
            if (g->packs_a) strip.a = sd_pack_a(g, &strip.size, &strip.a, own->packed_a);
            if (g->looks_ahead) sd_aim_lookahead(g, leaf, next, i, p, &strip.size, own->lookahead);
            multiply_strip(g, &strip, p > 0 || own->adds, own->lookahead);
        }
    }
}

/* Adds the leaves pairwise. The open sums behave as the digits of a binary counter. */
static void multiply_in_stages(const sd_gemm *g, const sd_gemm_block *whole,
                               const sd_gemm_block *next, const workspace *own) {
    const sd_extents *size = &whole->size;
    sd_gemm_block leaf = {
        *size, .c = {own->stages, size->rows * size->columns, size->columns, .column = 1}};
    leaf.first_column = whole->first_column;
    sd_matrices *top = &leaf.c;
    for (int64_t p = 0, leaves = 1; p < size->depth; p += g->leaf_depth, leaves++) {
        leaf.size.depth = sd_min(g->leaf_depth, size->depth - p);
        leaf.a = sd_moved(g, whole->a, 0, p), leaf.b = sd_moved(g, whole->b, p, 0);
        bool is_last = p + leaf.size.depth == size->depth;
        multiply_leaf(g, &leaf, is_last ? next : NULL, own);
        for (int64_t carry = leaves; top->data > own->stages && (is_last || carry % 2 == 0);
             carry /= 2) {
            top->data -= g->stage_bytes;
            g->kernels->add(top->data, top->data + g->stage_bytes, size->count * top->item);
        }
        if (!is_last) top->data += g->stage_bytes;
    }
    if (g->c.column == 1) {
        sd_copy_matrices(g, size->count, size->rows, size->columns, &whole->c, top);
    } else {
        sd_matrices to = sd_transposed(whole->c), from = sd_transposed(*top);
        sd_copy_matrices(g, size->count, size->columns, size->rows, &to, &from);
    }
}

static char *result_of_split(const job *j, int64_t split) {
    const sd_gemm *g = j->gemm;
    return split ? j->scratch + (split - 1) * g->items * g->m * g->n * g->element_size : j->c;
}

/* Finds the group of a task's items that follows the first `done`. False if there is none. */
static bool find_block(const job *j, int64_t task, int64_t done, sd_gemm_block *found) {
    const sd_gemm *g = j->gemm;
    if (done == g->item_runs.size) return false;
    int64_t column = sd_take_digit(&task, g->column_blocks.count) * g->column_blocks.size;
    int64_t row = sd_take_digit(&task, g->row_blocks.count) * g->row_blocks.size;
    int64_t split = sd_take_digit(&task, g->splits.count), p = split * g->splits.size;
    int64_t item = task * g->item_runs.size + done;
    if (item >= g->items) return false;
    found->size = (sd_extents){
        sd_min(g->group, g->item_runs.size - done), sd_min(g->row_blocks.size, g->m - row),
        sd_min(g->column_blocks.size, g->n - column), sd_min(g->splits.size, g->k - p)};
    sd_matrices a = {j->a, g->batch[0].a, g->a.row, g->a.column, 0};
    sd_matrices b = {j->b, g->batch[0].b, g->b.row, g->b.column, g->tile_columns * g->b.column};
    if (g->a_is_packed)
        a = (sd_matrices){j->a, g->batch[0].packed_a, g->packed_depth, g->panel_rows, 0};
    if (g->b_is_packed) b = (sd_matrices){j->b, g->batch[0].packed_b, .row = g->packed_columns};
    sd_matrices c = {result_of_split(j, split), g->m * g->n, g->c.row, g->c.column, 0};
    c.data += item * c.item * g->element_size;
    for (int axis = 0; axis < g->batch_rank; axis++) {
        const sd_batch_axis *along = &g->batch[axis];
        int64_t index = sd_take_digit(&item, along->extent);
        if (axis == 0) found->size.count = sd_min(found->size.count, along->extent - index);
        a.data += index * (g->a_is_packed ? along->packed_a : along->a) * g->element_size;
        b.data += index * (g->b_is_packed ? along->packed_b : along->b) * g->element_size;
    }
    found->a = sd_moved(g, a, row, p);
    found->b = sd_moved(g, b, p, column);
    found->first_column = column;
    found->c = sd_moved(g, c, row, column);
    return true;
}

static void run_task(void *context, int64_t task, int worker) {
    const job *j = context;
    const sd_gemm *g = j->gemm;
    workspace own = {.lookahead = j->callers, .adds = j->adds};
    sd_lookahead lookahead;
    if (g->looks_ahead) lookahead = (sd_lookahead){0}, own.lookahead = &lookahead;
    if (g->thread_bytes) {
        own.packed_a = j->scratch + g->partials_bytes + worker * g->thread_bytes;
        own.packed_b = own.packed_a + g->packed_a_bytes;
        own.stages = own.packed_b + g->packed_b_bytes;
    }
    sd_gemm_block blocks[2], *current = &blocks[0], *next = &blocks[1];
    bool goes_on = find_block(j, task, 0, current);
    for (int64_t done = 0; goes_on;) {
        done += current->size.count;
        goes_on = find_block(j, task, done, next);
        bool has_next = goes_on || (g->looks_ahead && find_block(j, task + 1, 0, next));
        (g->stages ? multiply_in_stages : multiply_leaf)(g, current, has_next ? next : NULL, &own);
        sd_gemm_block *finished = current;
        current = next, next = finished;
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

static void run(const sd_gemm *g, const void *a, const void *b, void *c, void *scratch,
                sd_lookahead *callers, bool adds) {
    job j = {g,   (char *)(g->swapped ? b : a), (char *)(g->swapped ? a : b), c, scratch, callers,
             adds};
    if (g->packs_a_first) {
        sd_pack_whole(g, true, j.a, scratch);
        j.a = scratch;
        j.scratch += g->whole_a_bytes;
    }
    int64_t blocks = g->row_blocks.count * g->column_blocks.count;
    int64_t tasks = g->item_runs.count * g->splits.count * blocks;
    if (tasks == 1) {
        run_task(&j, 0, 0);
        return;
    }
    sd_pool_run(g->threads, tasks, run_task, &j);
    if (g->splits.count > 1) {
        int64_t merges = sd_ceil_div(g->items * g->m * g->n, ELEMENTS_PER_MERGE);
        sd_pool_run(g->threads, merges, merge_splits, &j);
    }
}

void sd_gemm_run(const sd_gemm *gemm, const void *a, const void *b, void *c, void *scratch) {
    run(gemm, a, b, c, scratch, NULL, false);
}

bool sd_gemm_can_add(const sd_gemm *gemm) {
    return !gemm->stages && gemm->splits.count == 1 && gemm->method != SD_TINY_PRODUCTS;
}

_Static_assert(SD_COUNT(((sd_lookahead *)0)->streams) == SD_GEMM_RANGES, "a stream for each range");

void sd_gemm_run_before(const sd_gemm *gemm, const void *a, const void *b, void *c, bool adds,
                        void *scratch, const sd_range next[SD_GEMM_RANGES]) {
    sd_lookahead lookahead;
    bool fetches = gemm->spare_turns && next[0].bytes;
    for (int i = 0; fetches && i < SD_GEMM_RANGES; i++)
        lookahead.streams[i] = sd_stream_over_range(next[i], gemm->spare_turns);
    run(gemm, a, b, c, scratch, fetches ? &lookahead : NULL, adds);
}
