/* Copies operands into the order in which the tiles read them. */
#include "cpu/gemm/block.h"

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

sd_matrices sd_pack_a(const sd_gemm *g, const sd_extents *size, const sd_matrices *a,
                      void *buffer) {
    sd_matrices packed = {buffer, size->rows * g->packed_row, g->packed_row, .column = 1};
    sd_copy_matrices(g, size->count, size->rows, size->depth, &packed, a);
    return packed;
}

static sd_matrices pack_b_by_columns(const sd_gemm *g, const sd_extents *size, const sd_matrices *b,
                                     char *buffer) {
    sd_extents flipped = {size->count, .rows = size->columns, .depth = size->depth};
    sd_matrices columns = sd_transposed(*b);
    sd_matrices packed = sd_transposed(sd_pack_a(g, &flipped, &columns, buffer));
    packed.panel = g->tile_columns * packed.column;
    return packed;
}

/* A panel is the dense [depth, tile_columns] that one tile reads from start to end. */
static sd_matrices pack_b_in_panels(const sd_gemm *g, const sd_extents *size, const sd_matrices *b,
                                    char *buffer) {
    int64_t width = g->tile_columns, panel = width * size->depth;
    int64_t whole = sd_quotient(size->columns, width), rest = size->columns - whole * width;
    sd_matrices packed = {buffer, (whole + (rest > 0)) * panel, width, 1, panel};
    sd_packing packing = {.rows = size->depth,
                          .columns = width,
                          .to_row = width,
                          .from_row = b->row,
                          .from_column = b->column,
                          .outer = {size->count, packed.item, b->item},
                          .inner = {whole, panel, b->panel}};
    if (b->column == 1 && whole > 1) {
        /* Reads b a whole row at a time, which the processor can prefetch. */
        packing.inner = (sd_pack_loop){size->depth, width, b->row};
        packing.rows = whole, packing.to_row = panel, packing.from_row = width;
    }
    if (whole) g->pack(&packing, buffer, b->data);
    if (rest) {
        sd_matrices to = packed, from = sd_moved(g, *b, 0, whole * width);
        to.data += whole * panel * g->element_size;
        sd_copy_matrices(g, size->count, size->depth, rest, &to, &from);
    }
    return packed;
}

sd_matrices sd_pack_b(const sd_gemm *g, const sd_extents *size, const sd_matrices *b,
                      void *buffer) {
    return (g->method == SD_OUTER_PRODUCTS ? pack_b_in_panels : pack_b_by_columns)(g, size, b,
                                                                                   buffer);
}

static void pack_whole_a(const sd_gemm *g, const char *item, char *packed) {
    sd_matrices to = {.row = g->packed_depth}, a = {(char *)item, 0, g->a.row, g->a.column, 0};
    to.data = packed;
    sd_copy_matrices(g, 1, g->m, g->k, &to, &a);
}

static void pack_whole_b(const sd_gemm *g, const char *item, char *packed) {
    sd_matrices b = {(char *)item, 0, g->b.row, g->b.column, g->tile_columns * g->b.column};
    for (int64_t p = 0, depth; p < g->k; p += depth) {
        int64_t split_end = sd_min((p / g->splits.size + 1) * g->splits.size, g->k);
        depth = sd_min(g->pass_depth, split_end - p);
        sd_matrices from = sd_moved(g, b, p, 0);
        char *to = packed + p * g->packed_columns * g->element_size;
        if (g->method == SD_OUTER_PRODUCTS) {
            pack_b_in_panels(g, &(sd_extents){1, 0, g->n, depth}, &from, to);
        } else {
            from = sd_transposed(from);
            sd_copy_matrices(g, 1, g->n, depth, &(sd_matrices){to, .row = depth}, &from);
        }
    }
}

void sd_gemm_pack(const sd_gemm *gemm, const void *operand, void *packed) {
    const sd_batch_axis *end = gemm->batch + gemm->batch_rank;
    bool is_a = gemm->a_is_packed;
    int64_t distinct = 1;
    for (const sd_batch_axis *along = gemm->batch; along < end; along++)
        if (is_a ? along->a : along->b) distinct *= along->extent;
    for (int64_t item = 0; item < distinct; item++) {
        int64_t from = 0, to = 0, rest = item;
        for (const sd_batch_axis *along = gemm->batch; along < end; along++) {
            int64_t stride = is_a ? along->a : along->b;
            if (!stride) continue;
            from += rest % along->extent * stride;
            to += rest % along->extent * (is_a ? along->packed_a : along->packed_b);
            rest /= along->extent;
        }
        (is_a ? pack_whole_a : pack_whole_b)(gemm,
                                             (const char *)operand + from * gemm->element_size,
                                             (char *)packed + to * gemm->element_size);
    }
}
