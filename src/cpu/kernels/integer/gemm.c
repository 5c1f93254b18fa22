/* The int32 and int64 kernels of the matrix product. They compute in the unsigned type, which wraps
 * and may be summed in any order, so the compiler can vectorise plain loops. */
#include "cpu/gemm/kernels.h"
#include "cpu/kernels/entries.h"

#include <string.h>

#if defined(SD_TYPE_I32) || defined(SD_TYPE_I64)

#ifdef SD_TYPE_I32
typedef uint32_t word;
#define DTYPE SURD_I32
#else
typedef uint64_t word;
#define DTYPE SURD_I64
#endif

#if defined(SD_ISA_AVX512)
#define VECTOR_BYTES 64
#elif defined(SD_ISA_AVX2)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef word words __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / sizeof(word), TALLEST = 4 };

static inline void full_tile(const sd_tiles *t, const word *a, const word *b, word *c, int rows) {
    words sums[TALLEST] = {{0}}, row;
    for (int64_t p = 0; p < t->depth; p++) {
        memcpy(&row, b + p * t->b_row, sizeof row);
        for (int r = 0; r < rows; r++) sums[r] += row * a[r * t->a_row + p * t->a_column];
    }
    for (int r = 0; r < rows; r++, c += t->c_row) {
        if (t->accumulate) {
            memcpy(&row, c, sizeof row);
            sums[r] += row;
        }
        memcpy(c, &sums[r], sizeof row);
    }
}

/* Any strides, a column at a time. */
static inline void ragged_tile(const sd_tiles *t, const word *a, const word *b, word *c, int rows) {
    for (int64_t j = 0; j < t->columns; j++) {
        word sums[TALLEST] = {0};
        for (int64_t p = 0; p < t->depth; p++)
            for (int r = 0; r < rows; r++)
                sums[r] += a[r * t->a_row + p * t->a_column] * b[p * t->b_row + j];
        for (int r = 0; r < rows; r++)
            c[r * t->c_row + j] = sums[r] + (t->accumulate ? c[r * t->c_row + j] : 0);
    }
}

static inline void dot_tile(const sd_tiles *t, const word *a, const word *b, word *c) {
    for (int64_t j = 0; j < t->columns; j++, b += t->b_column) {
        word sum = t->accumulate ? c[j] : 0;
        for (int64_t p = 0; p < t->depth; p++) sum += a[p] * b[p];
        c[j] = sum;
    }
}

typedef enum { FULL, RAGGED, DOT } tile_kind;

__attribute__((always_inline)) static inline void each_tile(const sd_tiles *restrict t,
                                                            const word *a, const word *b, word *c,
                                                            tile_kind kind, int rows) {
    for (int64_t i = 0; i < t->outer.count; i++) {
        for (int64_t j = 0; j < t->inner.count; j++) {
            const word *tile_a = a + i * t->outer.a + j * t->inner.a;
            const word *tile_b = b + i * t->outer.b + j * t->inner.b;
            word *tile_c = c + i * t->outer.c + j * t->inner.c;
            if (kind == FULL) full_tile(t, tile_a, tile_b, tile_c, rows);
            if (kind == RAGGED) ragged_tile(t, tile_a, tile_b, tile_c, rows);
            if (kind == DOT) dot_tile(t, tile_a, tile_b, tile_c);
        }
    }
}

#define KERNEL(name, kind, rows)                                                                   \
    static void name(const sd_tiles *restrict tiles, const void *a, const void *b, void *c) {      \
        each_tile(tiles, a, b, c, kind, rows);                                                     \
    }

/* clang-format off */
KERNEL(full_1, FULL, 1)
KERNEL(full_2, FULL, 2)
KERNEL(full_3, FULL, 3)
KERNEL(full_4, FULL, 4)
KERNEL(ragged_1, RAGGED, 1)
KERNEL(ragged_2, RAGGED, 2)
KERNEL(ragged_3, RAGGED, 3)
KERNEL(ragged_4, RAGGED, 4)
KERNEL(dot, DOT, 1)
/* clang-format on */

static void add(void *to, const void *from, int64_t count) {
    word *restrict sums = to;
    const word *restrict terms = from;
    for (int64_t i = 0; i < count; i++) sums[i] += terms[i];
}

SD_ENTRY(sd_enter_gemm) {
    static const sd_gemm_kernels kernels = {
        .lanes = LANES,
        .terms_per_turn = 16,
        .depth = 256,
        .block_bytes = 256 << 10,
        .tallest = {TALLEST},
        .outer = {{{full_1, ragged_1}, {full_2, ragged_2}, {full_3, ragged_3}, {full_4, ragged_4}}},
        .tallest_dot = 1,
        .dot = {dot},
        .lone_dot = dot,
        .add = add,
    };
    table->gemm[DTYPE] = &kernels;
}

#else

/* The other integer types are multiplied as one of those two. */
SD_ENTRY(sd_enter_gemm) { (void)table; }

#endif
