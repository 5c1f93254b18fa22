/* Block copies of 4- and 8-byte elements, of any dtype: a float load and store keep every bit. */
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/lanes.h"

SD_INLINE void copy_run(real *to, const real *from, int64_t count) {
    int64_t i = 0;
    for (; count - i >= VR_LANES; i += VR_LANES) vr_store(to + i, vr_load(from + i));
    if (i < count) vr_store_partial(to + i, vr_load_partial(from + i, count - i), count - i);
}

SD_INLINE void fill_run(real *to, vr value, int64_t count) {
    int64_t i = 0;
    for (; count - i >= VR_LANES; i += VR_LANES) vr_store(to + i, value);
    if (i < count) vr_store_partial(to + i, value, count - i);
}

/* Each row repeats one element. Where the rows adjoin, a store may run on into later ones. */
static void fill_rows(real *to, const real *from, const sd_block *b) {
    int64_t row = 0, columns = b->columns, rows = b->rows, step = b->from_row;
    if (b->to_row == columns && columns <= VR_LANES) {
        for (; (rows - row) * columns >= VR_LANES; row++)
            vr_store(to + row * columns, vr_splat(from[row * step]));
    } else if (b->to_row == columns) {
        for (; row + 1 < rows; row++) {
            vr value = vr_splat(from[row * step]);
            for (int64_t i = 0; i < columns; i += VR_LANES) vr_store(to + row * columns + i, value);
        }
    }
    for (; row < rows; row++) fill_run(to + row * b->to_row, vr_splat(from[row * step]), columns);
}

static void copy_elements(real *to, const real *from, sd_block b) {
    for (int64_t row = 0; row < b.rows; row++)
        for (int64_t i = 0; i < b.columns; i++)
            memcpy(to + row * b.to_row + i * b.to_column,
                   from + row * b.from_row + i * b.from_column, sizeof(real));
}

/* The source is adjacent down its rows, and the destination along them. */
static void copy_transposed(real *to, const real *from, sd_block b) {
    int64_t rows = b.rows - b.rows % VR_LANES, columns = b.columns - b.columns % VR_LANES;
    for (int64_t i = 0; i < columns; i += VR_LANES) {
        for (int64_t row = 0; row < rows; row += VR_LANES) {
            vr v[VR_LANES];
            UNROLLED for (int k = 0; k < VR_LANES; k++) v[k] =
                vr_load(from + row + (i + k) * b.from_column);
            transpose(v);
            UNROLLED for (int k = 0; k < VR_LANES; k++)
                vr_store(to + (row + k) * b.to_row + i, v[k]);
        }
    }
    sd_block right = b, below = b;
    right.rows = rows;
    right.columns -= columns;
    below.rows -= rows;
    if (right.columns) copy_elements(to + columns, from + columns * b.from_column, right);
    if (below.rows) copy_elements(to + rows * b.to_row, from + rows, below);
}

static void copy_block(void *destination, const void *source, const sd_block *b) {
    real *to = destination;
    const real *from = source;
    if (b->to_column == 1 && b->from_column == 1) {
        for (int64_t row = 0; row < b->rows; row++)
            copy_run(to + row * b->to_row, from + row * b->from_row, b->columns);
    } else if (b->to_column == 1 && b->from_column == 0) {
        fill_rows(to, from, b);
    } else if (b->to_column == 1 && b->from_row == 1) {
        copy_transposed(to, from, *b);
    } else if (b->to_row == 1 && b->from_column == 1) {
        copy_transposed(to, from, (sd_block){b->columns, b->rows, b->to_column, 1, 1, b->from_row});
    } else {
        copy_elements(to, from, *b);
    }
}

#ifdef SD_TYPE_F32
static void stream(void *destination, const void *source, size_t bytes) {
    char *to = destination;
    const char *from = source;
    /* Whole lines only: the rest of a line that was streamed in part has to be read back. */
    enum { LINE = 64 };
    size_t head = -(uintptr_t)to % LINE, i = head < bytes ? head : bytes;
    if (i) memcpy(to, from, i);
    if (VF_LANES > 1 && (uintptr_t)(from + i) % sizeof(float) == 0) {
        for (size_t end = i + (bytes - i) / LINE * LINE; i < end; i += sizeof(vf))
            vf_stream((float *)(to + i), vf_load((const float *)(from + i)));
    }
    if (i < bytes) memcpy(to + i, from + i, bytes - i);
}

static void fence(void) { sd_stream_fence(); }
#endif

void SD_FOR_TYPE(sd_enter_copies)(sd_kernels *table) {
    table->copy[sizeof(real)] = copy_block;
#ifdef SD_TYPE_F32
    table->vector_bytes = sizeof(vf);
    table->stream = stream;
    table->fence = fence;
#endif
}
