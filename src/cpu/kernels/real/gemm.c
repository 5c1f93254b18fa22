/* The floating-point kernels of the matrix product. Each is one inline body, stamped out for every
 * size of tile. Strides are run-time values, so the same code serves packed and unpacked operands.
 */
#include "base/shape.h"
#include "cpu/gemm/kernels.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/packing.h"

/* So many terms leave time to fetch the tile's own part of c. */
enum { LONG_TILE = 48 };

/* With narrow vectors a term is over so soon that counting it, or stopping to prefetch, shows. */
#ifdef SD_ISA_AVX512
enum { TERMS_AT_ONCE = 1, TERMS_PER_TURN = 16, HAS_MASKS = true };
#else
enum { TERMS_AT_ONCE = 4, TERMS_PER_TURN = 64, HAS_MASKS = false };
#endif

/* With a sanitizer's checks on each access, these loops take minutes to compile unrolled. */
#ifdef SD_FEW_UNROLLS
#define UNROLLED_FOR_SPEED
#else
#define UNROLLED_FOR_SPEED UNROLLED
#endif

/* A tile of `rows` by `vectors`. If it is ragged, its columns do not fill the last vector. */
typedef struct {
    int rows, vectors;
    bool ragged;
    sd_a_layout layout; /* of a dense one */
    int depth, columns; /* instead, for a tiny one */
} tile_shape;

typedef vr tile_sums[SD_TILE_ROWS][SD_TILE_VECTORS];

/* Where masks are dear, a ragged tile's last vector is whole, and overlaps the one before. */
SD_INLINE bool is_partial(tile_shape s, int vector) {
    return s.ragged && vector == s.vectors - 1 && (HAS_MASKS || vector == 0);
}

SD_INLINE int64_t start_of(tile_shape s, int vector, int64_t columns) {
    bool overlaps = s.ragged && vector == s.vectors - 1 && !is_partial(s, vector);
    return overlaps ? columns - VR_LANES : (int64_t)vector * VR_LANES;
}

SD_INLINE vr load_vector(const real *row, tile_shape s, int vector, int64_t columns) {
    int64_t start = start_of(s, vector, columns);
    return load_some(row + start, columns - start, is_partial(s, vector));
}

enum { ROWS_PER_BASE = 6 };

/* Where a tile is in its operands. Row r of a lies offsets[r % ROWS_PER_BASE] bytes past its base.
 */
typedef struct {
    const real *a, *b;
    int64_t offsets[ROWS_PER_BASE];
} tile_cursor;

SD_INLINE void add_terms(const sd_tiles *t, tile_cursor *at, tile_sums sums, tile_shape s,
                         int terms) {
    UNROLLED_FOR_SPEED for (int term = 0; term < terms; term++) {
        vr row[SD_TILE_VECTORS];
        UNROLLED for (int v = 0; v < s.vectors; v++) row[v] = load_vector(at->b, s, v, t->columns);
        const real *base = at->a;
        UNROLLED for (int r = 0; r < s.rows; r++) {
            if (r == ROWS_PER_BASE) {
                base += ROWS_PER_BASE * t->a_row;
                OPAQUE(base);
            }
            vr factor =
                vr_splat(*(const real *)((const char *)base + at->offsets[r % ROWS_PER_BASE]));
            UNROLLED for (int v = 0; v < s.vectors; v++) {
                sums[r][v] = add_product(sums[r][v], factor, row[v]);
            }
        }
        at->a += t->a_column;
        at->b += t->b_row;
        OPAQUE(at->a);
        OPAQUE(at->b);
    }
}

SD_INLINE void store_rows(const sd_tiles *t, real *c, tile_sums sums, tile_shape s,
                          int64_t columns) {
    UNROLLED for (int r = 0; r < s.rows; r++) {
        UNROLLED for (int v = 0; v < s.vectors; v++) {
            int64_t start = start_of(s, v, columns);
            store_some(c + start, sums[r][v], columns - start, is_partial(s, v));
        }
        c += t->c_row;
        OPAQUE(c);
    }
}

SD_INLINE void store_tile(const sd_tiles *t, real *c, tile_sums sums, tile_shape s) {
    if (t->accumulate) {
        const real *old = c;
        UNROLLED for (int r = 0; r < s.rows; r++) {
            UNROLLED for (int v = 0; v < s.vectors; v++) {
                sums[r][v] = vr_add(sums[r][v], load_vector(old, s, v, t->columns));
            }
            old += t->c_row;
            OPAQUE(old);
        }
    }
    if (HAS_MASKS || !is_partial(s, 0)) {
        store_rows(t, c, sums, s, t->columns);
        return;
    }
    /* A partial store branches on its length, which is better done once for all the rows. */
    UNROLLED_FOR_SPEED for (int columns = 1; columns < VR_LANES; columns++) {
        if (columns == t->columns) store_rows(t, c, sums, s, columns);
    }
}

enum { DENSE_TERMS = 8 };

/* Where the core's other hardware thread is busy, every instruction beside the multiply-adds costs
 * time. Here all addresses are fixed distances from a few pointers. */
SD_INLINE void add_dense_terms(const real **a, const real **b, tile_sums sums, tile_shape s,
                               int64_t terms) {
    bool in_panels = s.layout == SD_A_IN_PANELS;
    int pointers = in_panels ? 1 : s.rows;
    UNROLLED_FOR_SPEED for (int64_t term = 0; term < terms; term++) {
        vr row[SD_TILE_VECTORS];
        UNROLLED for (int v = 0; v < s.vectors; v++) {
            row[v] = vr_load(*b + (term * s.vectors + v) * VR_LANES);
        }
        UNROLLED for (int r = 0; r < s.rows; r++) {
            vr factor = vr_splat(in_panels ? a[0][term * s.rows + r] : a[r][term]);
            UNROLLED for (int v = 0; v < s.vectors; v++) {
                sums[r][v] = add_product(sums[r][v], factor, row[v]);
            }
        }
    }
    *b += terms * s.vectors * VR_LANES;
    OPAQUE(*b);
    UNROLLED for (int r = 0; r < pointers; r++) {
        a[r] += in_panels ? terms * s.rows : terms;
        OPAQUE(a[r]);
    }
}

/* Each tile fetches one row of the a that the tiles below it will use, or as much of a panel. */
SD_INLINE void dense_tile(const sd_tiles *t, const real *a, const real *b, real *c, tile_shape s,
                          int64_t turn) {
    if (t->lookahead) sd_look_ahead(t->lookahead);
    tile_sums sums = {0};
    const real *rows[SD_TILE_ROWS] = {0}, *row_of_c = c;
    int64_t width = (int64_t)s.vectors * VR_LANES;
    UNROLLED for (int r = 0; r < s.rows; r++) {
        UNROLLED for (int v = 0; v < s.vectors; v++) sums[r][v] = vr_zero();
        rows[r] = a + r * t->a_row;
        sd_prefetch(row_of_c);
        if (width > LINE) sd_prefetch(row_of_c + width - 1);
        row_of_c += t->c_row;
        OPAQUE(row_of_c);
    }
    const real *end = b + t->depth * width, *last = end - t->depth % DENSE_TERMS * width;
    const real *next = a + t->a_below * (s.rows + turn % s.rows);
    for (; b != last; next += DENSE_TERMS) {
        sd_prefetch(next);
        add_dense_terms(rows, &b, sums, s, DENSE_TERMS);
    }
    while (b != end) add_dense_terms(rows, &b, sums, s, 1);
    store_tile(t, c, sums, s);
}

SD_INLINE void outer_tile(const sd_tiles *t, const real *a, const real *b, real *c, tile_shape s) {
    tile_sums sums;
    UNROLLED for (int r = 0; r < s.rows; r++) {
        UNROLLED for (int v = 0; v < s.vectors; v++) sums[r][v] = vr_zero();
    }
    if (t->depth >= LONG_TILE && !t->lookahead) {
        const real *row = c;
        for (int64_t r = 0; r < s.rows; r++, row += t->c_row)
            for (int64_t j = 0; j < (int64_t)s.vectors * VR_LANES; j += LINE) sd_prefetch(row + j);
    }
    tile_cursor at = {a, b, {0}};
    UNROLLED for (int r = 1; r < ROWS_PER_BASE; r++) {
        at.offsets[r] = r * t->a_row * (int64_t)sizeof(real);
        if (r < s.rows) OPAQUE(at.offsets[r]);
    }
    int at_once = s.rows * s.vectors >= 8 ? TERMS_AT_ONCE : 1;
    int64_t left = t->depth;
    while (left >= at_once) {
        int64_t rounds = left / at_once;
        if (t->lookahead) {
            sd_look_ahead(t->lookahead);
            rounds = sd_min(rounds, TERMS_PER_TURN / at_once);
        }
        left -= rounds * at_once;
        do add_terms(t, &at, sums, s, at_once);
        while (--rounds);
    }
#pragma GCC unroll 1
    for (; at_once > 1 && left; left--) add_terms(t, &at, sums, s, 1);
    store_tile(t, c, sums, s);
}

SD_INLINE void dot_step(const sd_tiles *t, const real *a, const real *b, const int64_t *columns,
                        vr sums[][SD_DOT_COLUMNS], int rows, int64_t count, bool partial) {
    vr left[SD_DOT_ROWS];
    UNROLLED for (int64_t r = 0; r < rows; r++) left[r] =
        load_some(a + r * t->a_row, count, partial);
    UNROLLED for (int j = 0; j < SD_DOT_COLUMNS; j++) {
        vr right = load_some(b + columns[j], count, partial);
        UNROLLED for (int r = 0; r < rows; r++) sums[r][j] = vr_mul_add(left[r], right, sums[r][j]);
    }
}

SD_INLINE void dot_tile(const sd_tiles *t, const real *a, const real *b, real *c, tile_shape s) {
    if (t->lookahead) sd_look_ahead(t->lookahead);
    /* A narrow tile computes its last column again, and does not store the copies. */
    int64_t columns[SD_DOT_COLUMNS];
    vr sums[SD_DOT_ROWS][SD_DOT_COLUMNS];
    UNROLLED for (int j = 0; j < SD_DOT_COLUMNS; j++) {
        columns[j] = sd_min(j, t->columns - 1) * t->b_column;
        UNROLLED for (int r = 0; r < s.rows; r++) sums[r][j] = vr_zero();
    }
    int64_t left = t->depth;
    for (; left >= VR_LANES; left -= VR_LANES, a += VR_LANES, b += VR_LANES)
        dot_step(t, a, b, columns, sums, s.rows, VR_LANES, false);
    if (left) dot_step(t, a, b, columns, sums, s.rows, left, true);
    UNROLLED for (int r = 0; r < s.rows; r++) {
        sum_lanes(sums[r], SD_DOT_COLUMNS);
        UNROLLED for (int64_t j = 0; j < SD_DOT_COLUMNS; j += VR_LANES) {
            int64_t count = sd_min(t->columns - j, VR_LANES);
            if (count <= 0) continue;
            vr total = sums[r][j / VR_LANES];
            if (t->accumulate) total = vr_add(total, vr_load_partial(c + j, count));
            vr_store_partial(c + j, total, count);
        }
        c += t->c_row;
    }
}

SD_INLINE void lone_dot_tile(const sd_tiles *t, const real *a, const real *b, real *c,
                             tile_shape s) {
    vr sums[SD_TILE_VECTORS];
    UNROLLED for (int v = 0; v < s.vectors; v++) sums[v] = vr_zero();
    int64_t left = t->depth;
    while (left >= (int64_t)s.vectors * VR_LANES) {
        UNROLLED for (int v = 0; v < s.vectors; v++) {
            sums[v] = vr_mul_add(vr_load(a), vr_load(b), sums[v]);
            left -= VR_LANES, a += VR_LANES, b += VR_LANES;
        }
    }
    vr total = vr_add(vr_add(sums[0], sums[1]), vr_add(sums[2], sums[3]));
    for (; left >= VR_LANES; left -= VR_LANES, a += VR_LANES, b += VR_LANES)
        total = vr_mul_add(vr_load(a), vr_load(b), total);
    if (left) total = vr_mul_add(vr_load_partial(a, left), vr_load_partial(b, left), total);
    *c = t->accumulate ? *c + vr_sum(total) : vr_sum(total);
}

typedef real tiny_row __attribute__((vector_size(SD_TINY * sizeof(real))));

SD_INLINE void tiny_tile(const sd_tiles *t, const real *a, const real *b, real *c, tile_shape s) {
    tiny_row right[SD_TINY];
    UNROLLED for (int p = 0; p < s.depth; p++) {
        const real *row = b + p * t->b_row;
        right[p] = (tiny_row){row[0], s.columns > 1 ? row[t->b_column] : 0,
                              s.columns > 2 ? row[2 * t->b_column] : 0,
                              s.columns > 3 ? row[3 * t->b_column] : 0};
    }
    int64_t left = t->rows, a_row = t->a_row, a_column = t->a_column;
    do {
        tiny_row sum = {0};
        UNROLLED for (int p = 0; p < s.depth; p++) sum += a[p * a_column] * right[p];
        memcpy(c, &sum, (size_t)(s.columns & ~1) * sizeof(real));
        if (s.columns % 2) c[s.columns - 1] = sum[s.columns - 1];
        a += a_row, c += s.columns;
    } while (--left);
}

typedef enum { OUTER, DENSE, DOT, LONE_DOT, TINY } tile_kind;

SD_INLINE void each_tile(const sd_tiles *restrict t, const real *a, const real *b, real *c,
                         tile_kind kind, tile_shape shape) {
    for (int64_t i = t->outer.count; i > 0; i--) {
        const real *tile_a = a, *tile_b = b;
        real *tile_c = c;
        for (int64_t j = t->inner.count; j > 0; j--) {
            if (kind == OUTER) outer_tile(t, tile_a, tile_b, tile_c, shape);
            if (kind == DENSE) dense_tile(t, tile_a, tile_b, tile_c, shape, j);
            if (kind == DOT) dot_tile(t, tile_a, tile_b, tile_c, shape);
            if (kind == LONE_DOT) lone_dot_tile(t, tile_a, tile_b, tile_c, shape);
            if (kind == TINY) tiny_tile(t, tile_a, tile_b, tile_c, shape);
            tile_a += t->inner.a, tile_b += t->inner.b, tile_c += t->inner.c;
        }
        a += t->outer.a, b += t->outer.b, c += t->outer.c;
    }
}

#define KERNEL(name, kind, ...)                                                                    \
    static void name(const sd_tiles *restrict tiles, const void *a, const void *b, void *c) {      \
        each_tile(tiles, a, b, c, kind, (tile_shape){__VA_ARGS__});                                \
    }

#define UP_TO_2(X, vectors) X(1, vectors) X(2, vectors)
#define UP_TO_4(X, vectors) UP_TO_2(X, vectors) X(3, vectors) X(4, vectors)
#define UP_TO_5(X, vectors) UP_TO_4(X, vectors) X(5, vectors)
#define UP_TO_6(X, vectors) UP_TO_5(X, vectors) X(6, vectors)
#define UP_TO_8(X, vectors) UP_TO_6(X, vectors) X(7, vectors) X(8, vectors)

#define UP_TO_12(X, vectors)                                                                       \
    UP_TO_8(X, vectors) X(9, vectors) X(10, vectors) X(11, vectors) X(12, vectors)

/* A tile's sums, a row of b and an element of a must fit the registers. For NEON, GCC loads the
 * whole column of a at once. */
#if defined(SD_ISA_NEON)
#define TILE_SIZES(X) UP_TO_12(X, 1) UP_TO_8(X, 2) UP_TO_6(X, 3) UP_TO_5(X, 4)
#define TALLEST .tallest = {12, 8, 6, 5}, .tallest_dot = 4
#elif SD_VECTOR_REGISTERS >= 32
#define TILE_SIZES(X) UP_TO_12(X, 1) UP_TO_8(X, 2) UP_TO_8(X, 3) UP_TO_6(X, 4)
#define TALLEST .tallest = {12, 8, 8, 6}, .tallest_dot = 4
#else
#define TILE_SIZES(X) UP_TO_12(X, 1) UP_TO_6(X, 2) UP_TO_4(X, 3) UP_TO_2(X, 4)
#define TALLEST .tallest = {12, 6, 4, 2}, .tallest_dot = 3
#endif

/* Half of the smallest level 2 cache that is common with each instruction set. */
#ifdef SD_ISA_AVX512
#define BLOCKS .depth = 384, .block_bytes = 512 << 10
#elif defined(SD_ISA_AVX2) && defined(SD_TYPE_F32)
#define BLOCKS .depth = 384, .block_bytes = 256 << 10, .is_narrow = true
#else
#define BLOCKS .depth = 256, .block_bytes = 256 << 10, .is_narrow = true
#endif

#define OUTER_KERNELS(rows, vectors)                                                               \
    KERNEL(outer_##rows##x##vectors, OUTER, rows, vectors, .ragged = false)                        \
    KERNEL(ragged_##rows##x##vectors, OUTER, rows, vectors, .ragged = true)
#define OUTER_ENTRY(rows, vectors)                                                                 \
    [(vectors)-1][(rows)-1] = {outer_##rows##x##vectors,                                           \
                               VR_LANES > 1 ? ragged_##rows##x##vectors : NULL},

#ifdef SD_ISA_AVX2
#define DENSE_SIZES(X) X(6, 2) X(4, 3)
#else
#define DENSE_SIZES(X)
#endif
#define DENSE_KERNELS(rows, vectors)                                                               \
    KERNEL(rows_##rows##x##vectors, DENSE, rows, vectors, .layout = SD_A_IN_ROWS)                  \
    KERNEL(panels_##rows##x##vectors, DENSE, rows, vectors, .layout = SD_A_IN_PANELS)
#define DENSE_ENTRY(rows, vectors)                                                                 \
    .dense[(vectors)-1] = {rows_##rows##x##vectors, panels_##rows##x##vectors},

#define TINY_SIZES(X) UP_TO_4(X, 1) UP_TO_4(X, 2) UP_TO_4(X, 3) UP_TO_4(X, 4)
#define TINY_KERNEL(k, n) KERNEL(tiny_##k##x##n, TINY, .depth = (k), .columns = (n))
#define TINY_ENTRY(k, n) [(k)-1][(n)-1] = tiny_##k##x##n,

/* clang-format off */
TILE_SIZES(OUTER_KERNELS)
DENSE_SIZES(DENSE_KERNELS)
TINY_SIZES(TINY_KERNEL)
KERNEL(dot_1, DOT, .rows = 1)
KERNEL(dot_2, DOT, .rows = 2)
KERNEL(dot_3, DOT, .rows = 3)
KERNEL(dot_4, DOT, .rows = 4)
KERNEL(lone_dot, LONE_DOT, .vectors = 4)
/* clang-format on */

static void add(void *to, const void *from, int64_t count) {
    real *restrict sums = to;
    const real *restrict terms = from;
    for (int64_t i = 0; i < count; i++) sums[i] += terms[i];
}

SD_ENTRY(sd_enter_gemm) {
    static const sd_gemm_kernels kernels = {.lanes = VR_LANES,
                                            .terms_per_turn = TERMS_PER_TURN,
                                            BLOCKS,
                                            TALLEST,
                                            .outer = {TILE_SIZES(OUTER_ENTRY)},
                                            .dot = {dot_1, dot_2, dot_3, dot_4},
                                            .lone_dot = lone_dot,
                                            .tiny = {TINY_SIZES(TINY_ENTRY)},
                                            .pack = pack,
                                            .add = add,
                                            DENSE_SIZES(DENSE_ENTRY)};
    table->gemm[SD_REAL_DTYPE] = &kernels;
}
