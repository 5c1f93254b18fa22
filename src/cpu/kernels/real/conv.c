/* The kernels of convolution. Tables of offsets say where a window's elements lie, so one tile
 * kernel serves every geometry, with either the image or the weights in its lanes. */
#include "cpu/conv/kernels.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/strided.h"
#ifdef SD_TYPE_F32
#include "cpu/kernels/real/winograd.h"
#endif

enum { MOST_ROWS = 8, MOST_VECTORS = 8 };

typedef vr tile_sums[MOST_ROWS][MOST_VECTORS];

/* The shorter side of the tile is held in registers, and the longer streams past it. */
SD_INLINE void add_term(tile_sums sums, const real *const *scalars, int64_t at, const real *panel,
                        int rows, int vectors) {
    vr held[MOST_VECTORS];
    if (rows >= vectors) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) held[v] = vr_load(panel + v * VR_LANES);
        UNROLLED for (int r = 0; r < rows; r++) {
            vr factor = vr_splat(scalars[r][at]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[r][v] = add_product(sums[r][v], factor, held[v]);
            }
        }
        return;
    }
    UNROLLED for (int r = 0; r < rows; r++) held[r] = vr_splat(scalars[r][at]);
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
        vr factor = vr_load(panel + v * VR_LANES);
        UNROLLED for (int r = 0; r < rows; r++) {
            sums[r][v] = rows == 1 ? vr_mul_add(held[r], factor, sums[r][v])
                                   : add_product(sums[r][v], held[r], factor);
        }
    }
}

SD_INLINE void one_tile(const sd_conv_tiles *t, const sd_offsets *row, const real *scalars,
                        const real *panel, real *results, int rows, int vectors) {
    if (t->lookahead) sd_look_ahead(t->lookahead);
    const real *starts[MOST_ROWS];
    tile_sums sums;
    UNROLLED for (int r = 0; r < rows; r++) {
        starts[r] = scalars + row[r].scalar;
        OPAQUE(starts[r]);
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = vr_zero();
    }
    const sd_offsets *term = t->terms, *end = term + t->term_count;
    do add_term(sums, starts, term->scalar, panel + term->vector, rows, vectors);
    while (++term < end);
    if (t->accumulate) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int64_t v = 0; v < vectors; v++) {
                sums[r][v] = vr_add(sums[r][v], vr_load(results + row[r].vector + v * VR_LANES));
            }
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        real *to = results + row[r].vector;
        UNROLLED for (int64_t v = 0; v < vectors; v++) vr_store(to + v * VR_LANES, sums[r][v]);
    }
}

SD_INLINE void each_tile(const sd_conv_tiles *restrict t, const real *scalars, const real *panels,
                         real *sums, int rows, int vectors) {
    /* The last tile is filled up with copies of the last row. */
    int64_t last_start = (t->row_count - 1) / rows * rows;
    sd_offsets last[MOST_ROWS];
    for (int r = 0; r < rows; r++) last[r] = t->rows[sd_min(last_start + r, t->row_count - 1)];
    for (int64_t group = 0; group < t->groups.count; group++) {
        for (int64_t panel = 0; panel < t->panels; panel++) {
            int64_t column = panel * vectors * VR_LANES;
            for (int64_t r = 0; r <= last_start; r += rows)
                one_tile(t, r < last_start ? t->rows + r : last,
                         scalars + group * t->groups.scalars,
                         panels + group * t->groups.vectors + column,
                         sums + group * t->groups.sums + column, rows, vectors);
        }
    }
}

#if SD_VECTOR_REGISTERS >= 32 && !defined(SD_ISA_NEON)
#define TILE_SIZES(X) X(8, 1) X(8, 2) X(6, 4) X(3, 4) X(1, 8)
#elif SD_VECTOR_REGISTERS >= 32
#define TILE_SIZES(X) X(8, 1) X(8, 2) X(5, 4) X(3, 4) X(1, 8)
#else
#define TILE_SIZES(X) X(8, 1) X(6, 2) X(4, 3) X(3, 4) X(1, 8)
#endif

#define TILE_KERNEL(rows, vectors)                                                                 \
    static void tile_##rows##x##vectors(const sd_conv_tiles *restrict tiles, const void *scalars,  \
                                        const void *panels, void *sums) {                          \
        each_tile(tiles, scalars, panels, sums, rows, vectors);                                    \
    }
#define TILE_ENTRY(rows, vectors) {rows, vectors, tile_##rows##x##vectors},

TILE_SIZES(TILE_KERNEL)

SD_INLINE void add_dot_step(vr *sums, const real *const *x, int64_t at, const real *y,
                            int64_t count, bool partial) {
    vr factor = load_some(y, count, partial);
    UNROLLED for (int i = 0; i < SD_TERMS_PER_DOT; i++) {
        sums[i] = vr_mul_add(load_some(x[i] + at, count, partial), factor, sums[i]);
    }
}

SD_INLINE void dot_tile(const sd_conv_dots *d, int64_t first, const real *x, const real *y,
                        real *results) {
    enum { SUMMED_TOGETHER = 8 };
    int64_t count = sd_min(d->term_count - first, SD_TERMS_PER_DOT);
    int64_t tail = d->columns % VR_LANES, whole = d->columns - tail;
    const real *starts[SD_TERMS_PER_DOT];
    vr sums[SD_TERMS_PER_DOT];
    UNROLLED for (int i = 0; i < SD_TERMS_PER_DOT; i++) {
        starts[i] = x + d->terms[first + sd_min(i, count - 1)].scalar;
        OPAQUE(starts[i]);
        sums[i] = vr_zero();
    }
    for (const sd_offsets *row = d->rows, *end = row + d->row_count; row < end; row++) {
        int64_t at = row->scalar;
        const real *factors = y + row->vector, *last = factors + whole;
        for (; factors < last; factors += VR_LANES, at += VR_LANES) {
            OPAQUE(at);
            add_dot_step(sums, starts, at, factors, VR_LANES, false);
        }
        if (tail) add_dot_step(sums, starts, at, factors, tail, true);
    }
    real totals[SUMMED_TOGETHER + VR_LANES], extra = vr_sum(sums[SUMMED_TOGETHER]);
    sum_lanes(sums, SUMMED_TOGETHER);
    UNROLLED for (int i = 0; i < SUMMED_TOGETHER; i += VR_LANES) {
        vr_store(totals + i, sums[i / VR_LANES]);
    }
    totals[SUMMED_TOGETHER] = extra;
    UNROLLED for (int i = 0; i < SD_TERMS_PER_DOT; i++) {
        if (i < count) results[first + i] += totals[i];
    }
}

static void dots(const sd_conv_dots *restrict d, const void *x, const void *y, void *sums) {
    for (int64_t group = 0; group < d->groups.count; group++)
        for (int64_t first = 0; first < d->term_count; first += SD_TERMS_PER_DOT)
            for (int64_t filter = 0; filter < d->filters.count; filter++)
                dot_tile(d, first, (const real *)x + group * d->groups.scalars,
                         (const real *)y + group * d->groups.vectors + filter * d->filters.vectors,
                         (real *)sums + group * d->groups.sums + filter * d->filters.sums);
}

SD_INLINE void gather_rows(sd_box_loops l, real *to, const real *from, int known_step) {
    int64_t step = known_step ? known_step : l.columns.from;
    int64_t whole = (l.columns.count - 1) / VR_LANES * VR_LANES, tail = l.columns.count - whole;
    for (int64_t plane = 0; plane < l.planes.count; plane++) {
        for (int64_t row = 0; row < l.rows.count; row++) {
            real *line = to + plane * l.planes.to + row * l.rows.to;
            const real *source = from + plane * l.planes.from + row * l.rows.from;
            for (int64_t j = 0; j < whole; j += VR_LANES) {
                OPAQUE(j); /* or this becomes a call of memcpy */
                vr_store(line + j,
                         load_strided(source + j * step, known_step, step, VR_LANES, false));
            }
            vr_store(line + whole,
                     load_strided(source + whole * step, known_step, step, tail, true));
        }
    }
}

static void gather(const sd_box_loops *loops, void *to, const void *from) {
    if (loops->columns.from == 1)
        gather_rows(*loops, to, from, 1);
    else if (loops->columns.from == 2)
        gather_rows(*loops, to, from, 2);
    else
        gather_rows(*loops, to, from, ANY_STEP);
}

SD_INLINE void scatter_row(real *to, int64_t step, const real *from, int64_t count) {
    if (step != 1) {
        for (int64_t j = 0; j < count; j++) to[j * step] = from[j];
    } else if (count < VR_LANES) {
        vr_store_partial(to, vr_load(from), count);
    } else {
        int64_t last = count - VR_LANES;
        for (int64_t j = 0; j < last; j += VR_LANES) {
            OPAQUE(j);
            vr_store(to + j, vr_load(from + j));
        }
        vr_store(to + last, vr_load(from + last));
    }
}

static void scatter(const sd_box_loops *loops, void *to, const void *from) {
    sd_box_loops l = *loops;
    for (int64_t plane = 0; plane < l.planes.count; plane++)
        for (int64_t row = 0; row < l.rows.count; row++)
            scatter_row((real *)to + plane * l.planes.to + row * l.rows.to, l.columns.to,
                        (const real *)from + plane * l.planes.from + row * l.rows.from,
                        l.columns.count);
}

SD_INLINE void interleave_row(real *to, const real *even, const real *odd, int64_t count) {
    for (; count > 0; count -= 2 * VR_LANES) {
        vr low = vr_load(even), high = vr_load(odd);
        zip(&low, &high);
        store_some(to, low, count, count < VR_LANES);
        if (count <= VR_LANES) return;
        store_some(to + VR_LANES, high, count - VR_LANES, count < 2 * VR_LANES);
        to += 2 * VR_LANES, even += VR_LANES, odd += VR_LANES;
    }
}

static void interleave(const sd_box_loops *loops, void *to, const void *even, const void *odd) {
    sd_box_loops l = *loops;
    for (int64_t plane = 0; plane < l.planes.count; plane++) {
        for (int64_t row = 0; row < l.rows.count; row++) {
            int64_t at = plane * l.planes.from + row * l.rows.from;
            interleave_row((real *)to + plane * l.planes.to + row * l.rows.to,
                           (const real *)even + at, (const real *)odd + at, l.columns.count);
        }
    }
}

SD_INLINE void transpose_square(real *to, int64_t to_row, const real *from, int64_t from_column) {
    vr square[VR_LANES];
    UNROLLED for (int j = 0; j < VR_LANES; j++) square[j] = vr_load(from + j * from_column);
    transpose(square);
    UNROLLED for (int i = 0; i < VR_LANES; i++) vr_store(to + i * to_row, square[i]);
}

/* Planes often lie a power of two apart, and then evict each other. So the longer side goes a whole
 * cache line at a time. The squares at the edges overlap their neighbours. */
static void transpose_block(const sd_packing *packing, void *to, const void *from) {
    enum { LINE = SD_ALIGNMENT / sizeof(real) };
    sd_packing p = *packing;
    sd_pack_loop rows = {p.rows, p.to_row, 1}, columns = {p.columns, 1, p.from_column};
    sd_pack_loop along = p.rows > p.columns ? rows : columns,
                 across = p.rows > p.columns ? columns : rows;
    for (int64_t line = 0; line < along.count; line += LINE) {
        int64_t end = sd_min(line + LINE, along.count);
        for (int64_t next = 0; next < across.count; next += VR_LANES) {
            int64_t j = sd_min(next, across.count - VR_LANES);
            for (int64_t at = line; at < end; at += VR_LANES) {
                int64_t i = sd_min(at, along.count - VR_LANES);
                transpose_square((real *)to + i * along.to + j * across.to, p.to_row,
                                 (const real *)from + i * along.from + j * across.from,
                                 p.from_column);
            }
        }
    }
}

SD_ENTRY(sd_enter_conv) {
    static const sd_conv_kernels kernels = {
        .lanes = VR_LANES,
        .tiles = {TILE_SIZES(TILE_ENTRY)},
        .dots = dots,
        .gather = gather,
        .scatter = scatter,
        .interleave = interleave,
        .transpose = transpose_block,
#ifdef SD_TYPE_F32
        .transforms = transforms,
#endif
    };
    table->conv[SD_REAL_DTYPE] = &kernels;
}
