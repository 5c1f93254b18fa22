/* Copies blocks of a product's operands into the order in which its tiles read them. */
#ifndef SD_CPU_KERNELS_REAL_PACKING_H
#define SD_CPU_KERNELS_REAL_PACKING_H

#include "base/shape.h"
#include "cpu/gemm/kernels.h"
#include "cpu/kernels/real/tiles.h"

enum { LINE = SD_ALIGNMENT / sizeof(real), BYTES_AHEAD = 3072 };

static inline void copy_rows(const sd_packing *restrict p, real *to, const real *from) {
    for (int64_t i = 0; i < p->rows; i++, to += p->to_row, from += p->from_row) {
        int64_t j = 0;
        for (; j + 2 * VR_LANES <= p->columns; j += 2 * VR_LANES) {
            vr low = vr_load(from + j), high = vr_load(from + j + VR_LANES);
            vr_store(to + j, low);
            vr_store(to + j + VR_LANES, high);
        }
        for (; j < p->columns; j += VR_LANES) {
            int64_t count = sd_min(p->columns - j, VR_LANES);
            vr_store_partial(to + j, vr_load_partial(from + j, count), count);
        }
    }
}

static inline void copy_elements(const sd_packing *restrict p, real *to, const real *from) {
    for (int64_t i = 0; i < p->rows; i++, to += p->to_row, from += p->from_row)
        for (int64_t j = 0; j < p->columns; j++)
            memcpy(to + j, from + j * p->from_column, sizeof(real));
}

SD_INLINE void transpose_square(const sd_packing *restrict p, real *to, const real *from,
                                int64_t rows, int64_t columns, bool partial) {
    vr square[VR_LANES];
    int64_t from_column = p->from_column, to_row = p->to_row;
    UNROLLED for (int j = 0; j < VR_LANES; j++) {
        square[j] = j < columns ? load_some(from, rows, partial) : vr_zero();
        from += from_column;
    }
    transpose(square);
    UNROLLED for (int i = 0; i < VR_LANES; i++) {
        if (i < rows) store_some(to, square[i], columns, partial);
        to += to_row;
    }
}

/* The squares at the edges overlap their neighbours, and so are whole as well. */
static inline void transpose_whole_squares(const sd_packing *restrict p, real *to,
                                           const real *from) {
    for (int64_t column = 0; column < p->columns; column += VR_LANES) {
        for (int64_t row = 0; row < p->rows; row += VR_LANES) {
            int64_t i = sd_min(row, p->rows - VR_LANES), j = sd_min(column, p->columns - VR_LANES);
            const real *square = from + i + j * p->from_column;
            if (row % LINE == 0) {
                UNROLLED for (int64_t k = VR_LANES; k < 2 * VR_LANES; k++) {
                    sd_prefetch(square + k * p->from_column);
                }
            }
            transpose_square(p, to + i * p->to_row + j, square, VR_LANES, VR_LANES, false);
        }
    }
}

static inline void copy_transposed(const sd_packing *restrict p, real *to, const real *from) {
    if (p->rows >= VR_LANES && p->columns >= VR_LANES) {
        transpose_whole_squares(p, to, from);
        return;
    }
    for (int64_t j = 0; j < p->columns; j += VR_LANES) {
        for (int64_t i = 0; i < p->rows; i += VR_LANES) {
            int64_t rows = sd_min(p->rows - i, VR_LANES),
                    columns = sd_min(p->columns - j, VR_LANES);
            transpose_square(p, to + i * p->to_row + j, from + i + j * p->from_column, rows,
                             columns, true);
        }
    }
}

/* The usual case: rows that are each cut into the rows of several panels. They are too short and
 * too far apart for the processor to prefetch them. */
SD_INLINE void copy_rows_to_panels(sd_packing p, real *to, const real *from, int64_t width,
                                   int64_t rows, int64_t ahead) {
    int64_t whole = width - width % VR_LANES;
    for (int64_t i = 0; i < p.rows; i++, to += p.to_row, from += p.from_row) {
        /* Narrow panels share a line of each row, and take turns at fetching the rows. */
        UNROLLED for (int64_t j = 0; j < width; j += LINE) {
            sd_prefetch(from + ahead + (i & (rows - 1)) * p.inner.from + j);
        }
        UNROLLED for (int64_t r = 0; r < rows; r++) {
            const real *piece = from + r * p.inner.from;
            real *row = to + r * p.inner.to;
            UNROLLED for (int64_t j = 0; j < whole; j += VR_LANES) {
                vr_store(row + j, vr_load(piece + j));
            }
            memcpy(row + whole, piece + whole, (size_t)(width - whole) * sizeof(real));
        }
    }
}

SD_INLINE void copy_to_panels_of(sd_packing p, real *to, const real *from, int64_t width) {
    int64_t rows = 4 * width <= LINE ? 4 : 2 * width <= LINE ? 2 : 1, row = 0;
    int64_t ahead =
        p.inner.from * sd_max(2 * rows, BYTES_AHEAD / (int64_t)sizeof(real) / (p.rows * width));
    for (; row + rows <= p.inner.count; row += rows)
        copy_rows_to_panels(p, to + row * p.inner.to, from + row * p.inner.from, width, rows,
                            ahead);
    for (; rows > 1 && row < p.inner.count; row++)
        copy_rows_to_panels(p, to + row * p.inner.to, from + row * p.inner.from, width, 1, ahead);
}

/* Returns false unless the width is that of a usual tile, or its height. */
static inline bool copy_to_panels(const sd_packing *p, real *to, const real *from) {
    if (p->columns == 2 * VR_LANES) {
        copy_to_panels_of(*p, to, from, 2 * VR_LANES);
    } else if (p->columns == 3 * VR_LANES) {
        copy_to_panels_of(*p, to, from, 3 * VR_LANES);
    } else if (p->columns == 4) {
        copy_to_panels_of(*p, to, from, 4);
    } else if (p->columns == 6) {
        copy_to_panels_of(*p, to, from, 6);
    } else {
        return false;
    }
    return true;
}

static inline void pack(const sd_packing *restrict p, void *destination, const void *source) {
    bool transposes =
        p->from_row == 1 && !sd_is_too_thin_to_transpose(p->rows, p->columns, VR_LANES);
    for (int64_t i = 0; i < p->outer.count; i++) {
        real *to = (real *)destination + i * p->outer.to;
        const real *from = (const real *)source + i * p->outer.from;
        if (p->from_column == 1 && copy_to_panels(p, to, from)) continue;
        for (int64_t j = p->inner.count; j > 0; j--, to += p->inner.to, from += p->inner.from) {
            if (p->from_column == 1) {
                copy_rows(p, to, from);
            } else if (transposes) {
                copy_transposed(p, to, from);
            } else {
                copy_elements(p, to, from);
            }
        }
    }
}

#endif
