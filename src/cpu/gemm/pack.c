/* Copies operands into the order in which the tiles read them. */
#include "cpu/gemm/block.h"
#include "cpu/pool.h"

void sd_copy_matrices(const sd_gemm *g, int64_t count, int64_t rows, int64_t columns,
                      const sd_matrices *to, const sd_matrices *from) {
    sd_packing packing = {.rows = rows,
                          .columns = columns,
                          .to_row = to->row,
                          .from_row = from->row,
                          .from_column = from->column,
                          .outer = {.count = 1},
                          .inner = {count, to->item, from->item}};
    g->pack(&packing, to->data, from->data);
}

/* Cuts [count] of [depth, columns] into panels, which are dense and `to->row` wide. */
static void copy_in_panels(const sd_gemm *g, const sd_extents *size, const sd_matrices *to,
                           const sd_matrices *from) {
    int64_t width = to->row, whole = sd_quotient(size->columns, width);
    int64_t rest = size->columns - whole * width;
    sd_packing packing = {.rows = size->depth,
                          .columns = width,
                          .to_row = width,
                          .from_row = from->row,
                          .from_column = from->column,
                          .outer = {size->count, to->item, from->item},
                          .inner = {whole, to->panel, width * from->column}};
    if (from->column == 1 && whole > 1) {
        /* Reads a whole row at a time. */
        packing.inner = (sd_pack_loop){size->depth, width, from->row};
        packing.rows = whole, packing.to_row = to->panel, packing.from_row = width;
    }
    if (whole) g->pack(&packing, to->data, from->data);
    if (rest) {
        sd_matrices last = *to, source = sd_moved(g, *from, 0, whole * width);
        last.data += whole * to->panel * g->element_size;
        sd_copy_matrices(g, size->count, size->depth, rest, &last, &source);
    }
}

static void copy_a(const sd_gemm *g, const sd_extents *size, const sd_matrices *to,
                   const sd_matrices *a) {
    if (g->panel_rows == 1) {
        sd_copy_matrices(g, size->count, size->rows, size->depth, to, a);
        return;
    }
    sd_matrices panels = {to->data, to->item, g->panel_rows, 1, g->panel_rows * to->row};
    sd_matrices terms = sd_transposed(*a);
    copy_in_panels(g, &(sd_extents){size->count, 0, size->rows, size->depth}, &panels, &terms);
}

sd_matrices sd_pack_a(const sd_gemm *g, const sd_extents *size, const sd_matrices *a,
                      void *buffer) {
    sd_matrices packed = {buffer, sd_in_whole_panels(g, size->rows) * g->packed_row, g->packed_row,
                          .column = g->panel_rows};
    copy_a(g, size, &packed, a);
    return packed;
}

static sd_matrices pack_b_by_columns(const sd_gemm *g, const sd_extents *size, const sd_matrices *b,
                                     void *buffer) {
    sd_extents flipped = {size->count, .rows = size->columns, .depth = size->depth};
    sd_matrices columns = sd_transposed(*b);
    sd_matrices packed = sd_transposed(sd_pack_a(g, &flipped, &columns, buffer));
    packed.panel = g->tile_columns * packed.column;
    return packed;
}

/* A panel is the dense [depth, tile_columns] that one tile reads from start to end. */
static sd_matrices pack_b_in_panels(const sd_gemm *g, const sd_extents *size, const sd_matrices *b,
                                    void *buffer) {
    int64_t width = g->tile_columns, panel = width * size->depth;
    int64_t panels = sd_quotient(size->columns + width - 1, width);
    sd_matrices packed = {buffer, panels * panel, width, 1, panel};
    copy_in_panels(g, size, &packed, b);
    return packed;
}

sd_matrices sd_pack_b(const sd_gemm *g, const sd_extents *size, const sd_matrices *b,
                      void *buffer) {
    return (g->method == SD_OUTER_PRODUCTS ? pack_b_in_panels : pack_b_by_columns)(g, size, b,
                                                                                   buffer);
}

/* A task packs the terms of one pass for so many rows of a, or columns of b: whole tiles of any
 * width. */
enum { LINES_PER_TASK = 192 };

typedef struct {
    const sd_gemm *gemm;
    bool is_a;
    const char *from;
    char *to;
    int64_t lines, cuts, passes; /* the passes are those of one split */
} packing_job;

/* Only the items that differ are packed. */
static void find_item(const packing_job *j, int64_t item, const char **from, char **to) {
    const sd_gemm *g = j->gemm;
    *from = j->from, *to = j->to;
    for (const sd_batch_axis *along = g->batch; along < g->batch + g->batch_rank; along++) {
        int64_t stride = j->is_a ? along->a : along->b;
        int64_t index = stride ? sd_take_digit(&item, along->extent) : 0;
        *from += index * stride * g->element_size;
        *to += index * (j->is_a ? along->packed_a : along->packed_b) * g->element_size;
    }
}

static void pack_task(void *context, int64_t task, int worker) {
    (void)worker;
    const packing_job *j = context;
    const sd_gemm *g = j->gemm;
    int64_t line = sd_take_digit(&task, j->cuts) * LINES_PER_TASK;
    int64_t lines = sd_min(LINES_PER_TASK, j->lines - line);
    int64_t p = sd_take_digit(&task, j->passes) * g->pass_depth;
    int64_t split = sd_take_digit(&task, g->splits.count) * g->splits.size;
    int64_t depth = sd_min(g->pass_depth, sd_min(g->splits.size, g->k - split) - p);
    if (depth <= 0) return;
    p += split;
    const char *item;
    sd_matrices to = {.row = j->is_a ? g->packed_depth : depth,
                      .column = j->is_a ? g->panel_rows : 1};
    find_item(j, task, &item, &to.data);
    if (j->is_a) {
        sd_matrices a =
            sd_moved(g, (sd_matrices){(char *)item, 0, g->a.row, g->a.column, 0}, line, p);
        to = sd_moved(g, to, line, p);
        copy_a(g, &(sd_extents){1, lines, 0, depth}, &to, &a);
        return;
    }
    sd_matrices b = {(char *)item, 0, g->b.row, g->b.column, g->tile_columns * g->b.column};
    b = sd_moved(g, b, p, line);
    to = sd_moved(g, to, line, p * g->packed_columns);
    if (g->method == SD_OUTER_PRODUCTS) {
        pack_b_in_panels(g, &(sd_extents){1, 0, lines, depth}, &b, to.data);
    } else {
        b = sd_transposed(b);
        sd_copy_matrices(g, 1, lines, depth, &to, &b);
    }
}

void sd_pack_whole(const sd_gemm *g, bool is_a, const void *operand, void *packed) {
    packing_job j = {g,
                     is_a,
                     operand,
                     packed,
                     .lines = is_a ? g->m : g->n,
                     .passes = sd_ceil_div(g->splits.size, g->pass_depth)};
    j.cuts = sd_ceil_div(j.lines, LINES_PER_TASK);
    int64_t tasks = j.cuts * j.passes * g->splits.count;
    for (const sd_batch_axis *along = g->batch; along < g->batch + g->batch_rank; along++)
        if (is_a ? along->a : along->b) tasks *= along->extent;
    sd_pool_run(g->threads, tasks, pack_task, &j);
}

void sd_gemm_pack(const sd_gemm *gemm, const void *operand, void *packed) {
    sd_pack_whole(gemm, !gemm->b_is_packed, operand, packed);
}

sd_gemm_packing sd_gemm_packing_of(const sd_gemm *gemm) {
    const sd_gemm *g = gemm;
    bool is_a = !g->b_is_packed;
    sd_gemm_packing packing = {.element_size = g->element_size,
                               .lines = is_a ? g->m : g->n,
                               .terms = g->k,
                               .line_stride = is_a ? g->a.row : g->b.column,
                               .term_stride = is_a ? g->a.column : g->b.row,
                               .is_a = is_a,
                               .panel_width = is_a                             ? g->panel_rows
                                              : g->method == SD_OUTER_PRODUCTS ? g->tile_columns
                                                                               : 0,
                               .packed_length = is_a ? g->packed_depth : g->packed_columns,
                               .split_depth = is_a ? 0 : g->splits.size,
                               .pass_depth = is_a ? 0 : g->pass_depth};
    for (int axis = 0, count = 0; axis < g->batch_rank; axis++) {
        int64_t stride = is_a ? g->batch[axis].a : g->batch[axis].b;
        if (!stride) continue;
        packing.batch[count][0] = g->batch[axis].extent;
        packing.batch[count++][1] = stride;
    }
    return packing;
}
