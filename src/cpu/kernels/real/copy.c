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

/* Adjoining rows that are all the same: what has been written so far is copied, again and again. */
static void repeat_row(real *to, const real *from, const sd_block *b) {
    enum { LONGEST_COPY = 512 }; /* so that its source stays in cache */
    int64_t total = b->rows * b->columns, step = b->columns;
    copy_run(to, from, step);
    for (int64_t done = step; done < total; done += step) {
        if (done <= LONGEST_COPY) step = done;
        copy_run(to + done, to, step < total - done ? step : total - done);
    }
}

SD_INLINE void copy_strided(real *to, int64_t to_step, const real *from, int64_t from_step,
                            int64_t count) {
    enum { AT_ONCE = 4 };
    int64_t i = 0;
    for (; count - i >= AT_ONCE; i += AT_ONCE) {
        UNROLLED for (int k = 0; k < AT_ONCE; k++)
            memcpy(to + (i + k) * to_step, from + (i + k) * from_step, sizeof(real));
    }
    for (; i < count; i++) memcpy(to + i * to_step, from + i * from_step, sizeof(real));
}

/* With a constant step the compiler loads whole vectors and shuffles them. */
SD_INLINE void gather(real *restrict to, const real *restrict from, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++) memcpy(to + i, from + i * step, sizeof(real));
}

static void copy_line(real *to, int64_t to_step, const real *from, int64_t from_step,
                      int64_t count) {
    if (to_step == 1 && from_step == 2)
        gather(to, from, 2, count);
    else if (to_step == 1 && from_step == 3)
        gather(to, from, 3, count);
    else if (to_step == 1)
        copy_strided(to, 1, from, from_step, count);
    else
        copy_strided(to, to_step, from, from_step, count);
}

static void copy_elements(real *to, const real *from, sd_block b) {
    if (b.rows > b.columns && b.columns < VR_LANES)
        b = (sd_block){b.columns, b.rows, b.to_column, b.to_row, b.from_column, b.from_row};
    for (int64_t row = 0; row < b.rows; row++)
        copy_line(to + row * b.to_row, b.to_column, from + row * b.from_row, b.from_column,
                  b.columns);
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
    if (b->to_column == 1 && b->from_column == 1 && b->from_row == 0 && b->to_row == b->columns &&
        b->rows > 2 * VR_LANES) {
        repeat_row(to, from, b);
    } else if (b->to_column == 1 && b->from_column == 1) {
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

SD_ENTRY(sd_enter_copies) {
    table->copy[sizeof(real)] = copy_block;
#ifdef SD_TYPE_F32
    table->vector_bytes = sizeof(vf);
    table->stream = stream;
    table->fence = fence;
#endif
}
