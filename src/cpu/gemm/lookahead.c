#include "cpu/gemm/block.h"

/* The next slice of b is large, so it is fetched during the last few strips of a pass. */
enum { STRIPS_PER_SLICE = 3 };

/* Fetches [count] of [rows, columns] within some turns, unless its elements lie apart. */
static sd_stream stream_over(const sd_gemm *g, sd_matrices v, int64_t count, int64_t rows,
                             int64_t columns, int64_t turns) {
    if (v.column != 1 || (columns == 1 && v.row == 1)) {
        if (v.row != 1) return (sd_stream){0};
        int64_t height = rows;
        v = sd_transposed(v), rows = columns, columns = height;
    }
    /* Dense rows make one run, and so do dense items. */
    if (rows == 1 || v.row == columns) columns *= rows, rows = count, v.row = v.item;
    if (v.row == columns) columns *= rows, rows = 1;
    if (v.row == 0) rows = 1;
    int64_t bytes = columns * g->element_size, lines = rows * (bytes / SD_ALIGNMENT + 1);
    return (sd_stream){.lines_per_turn = sd_ceil_div(lines, turns),
                       .next = sd_start_of_line(v.data),
                       .end = v.data + bytes,
                       .bytes = bytes,
                       .runs = rows,
                       .stride = v.row * g->element_size};
}

sd_stream sd_stream_over_range(sd_range range, int64_t turns) {
    if (!range.bytes) return (sd_stream){0};
    return (sd_stream){.lines_per_turn = sd_ceil_div(range.bytes / SD_ALIGNMENT + 1, turns),
                       .next = sd_start_of_line(range.start),
                       .end = range.start + range.bytes,
                       .runs = 1};
}

static sd_stream stream_over_b(const sd_gemm *g, const sd_gemm_block *leaf, int64_t p,
                               int64_t turns) {
    int64_t depth = sd_min(g->pass_depth, leaf->size.depth - p);
    sd_matrices b = sd_slice_of_b(g, leaf, p);
    if (g->b_is_packed) b.row = leaf->size.columns, b.column = 1;
    return stream_over(g, b, leaf->size.count, depth, leaf->size.columns, turns);
}

int64_t sd_turns_in(const sd_gemm *g, const sd_extents *size) {
    int64_t tiles =
        sd_ceil_div(size->rows, g->tile_rows) * sd_ceil_div(size->columns, g->tile_columns);
    bool takes_many = g->method == SD_OUTER_PRODUCTS && !g->dense;
    return size->count * tiles *
           (takes_many ? sd_ceil_div(size->depth, g->kernels->terms_per_turn) : 1);
}

/* a and c are fetched one strip ahead, unless a dense kernel does so itself. */
void sd_aim_lookahead(const sd_gemm *g, const sd_gemm_block *leaf, const sd_gemm_block *next,
                      int64_t i, int64_t p, const sd_extents *strip, sd_lookahead *lookahead) {
    const sd_gemm_block *then = p + g->pass_depth < leaf->size.depth ? leaf : next;
    int64_t then_p = then == leaf ? p + g->pass_depth : 0, then_i = 0,
            turns = sd_turns_in(g, strip);
    int64_t strips_left = sd_ceil_div(leaf->size.rows - i, g->strip_rows);
    if (then && (i == 0 ? strips_left <= STRIPS_PER_SLICE : strips_left == STRIPS_PER_SLICE)) {
        sd_extents rest = {strip->count, leaf->size.rows - i, strip->columns, strip->depth};
        lookahead->streams[1] = stream_over_b(g, then, then_p, sd_turns_in(g, &rest));
    }
    if (strips_left > 1) then = leaf, then_p = p, then_i = i + g->strip_rows;
    if (!then || (g->dense && !g->packs_a)) return;
    int64_t rows = sd_min(g->strip_rows, then->size.rows - then_i), count = then->size.count;
    lookahead->streams[0] = stream_over(g, sd_moved(g, then->a, then_i, then_p), count, rows,
                                        sd_min(g->pass_depth, then->size.depth - then_p), turns);
    if (!g->dense && !g->stages && (then_p == 0 || g->strip_rows < then->size.rows))
        lookahead->streams[2] =
            stream_over(g, sd_moved(g, then->c, then_i, 0), count, rows, then->size.columns, turns);
}
