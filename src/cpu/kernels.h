/* The inner loops of the CPU back end. Each source under kernels/ is compiled once per instruction
 * set, and most once per dtype as well; together they fill one table. */
#ifndef SD_CPU_KERNELS_H
#define SD_CPU_KERNELS_H

#include "base/dtype.h"
#include "graph/primitive.h"

#include <math.h>

/* One primitive over `count` adjacent elements, at least one. Nothing past them is read or
 * written. A result may lie exactly on an operand of its own dtype. */
typedef struct {
    void *out[SD_MAX_RESULTS];
    const void *in[SD_MAX_OPERANDS];
    int64_t count;
    int immediate;
} sd_map_args;

typedef void (*sd_map_fn)(const sd_map_args *args);

/* The order of a float reduction, which the JIT follows too.
 *
 * A row is cut into leaves of SD_LEAF_VECTORS vectors. A leaf is folded into one vector, from the
 * identity: each whole group of vectors as a tree, and then the rest one by one. The leaves'
 * vectors form a shorter row, and at last one vector's lanes are folded as a tree.
 *
 * Columns are folded from the identity, row by row, if there are at most SD_ROWS_IN_SEQUENCE. */
enum { SD_GROUP_VECTORS = 4, SD_LEAF_VECTORS = 64, SD_ROWS_IN_SEQUENCE = 16 };

static inline double sd_identity_of(sd_primitive reduction) {
    return reduction == SD_ADD ? 0 : reduction == SD_MAXIMUM ? -INFINITY : INFINITY;
}

/* Reduces the middle axis of a dense [outer, count, inner] block. Unless `inner` or `count` is 1,
 * `scratch` is as large as one [count, inner] slice; it may be `in` itself if `outer` is 1. */
typedef void (*sd_reduce_fn)(void *out, const void *in, int64_t outer, int64_t count, int64_t inner,
                             void *scratch);

/* Copies a [rows, columns] block. Strides count elements; a source's may be 0. */
typedef struct {
    int64_t rows, columns;
    int64_t to_row, to_column, from_row, from_column;
} sd_block;

typedef void (*sd_copy_fn)(void *to, const void *from, const sd_block *block);

typedef struct {
    const char *isa;
    int vector_bytes;
    /* By the dtype of the last operand. */
    sd_map_fn map[SD_PRIMITIVE_COUNT][SD_DTYPE_COUNT];
    /* Where present: forms of a binary primitive whose operand 0, or 1, is a single element. */
    sd_map_fn map_uniform[SD_PRIMITIVE_COUNT][SD_DTYPE_COUNT][2];
    sd_map_fn cast[SD_DTYPE_COUNT][SD_DTYPE_COUNT]; /* [from][to] */
    /* For SD_ADD, SD_MAXIMUM and SD_MINIMUM. */
    sd_reduce_fn reduce[SD_PRIMITIVE_COUNT][SD_DTYPE_COUNT];
    sd_copy_fn copy[sizeof(uint64_t) + 1]; /* by element size */
    /* A memcpy that bypasses the cache, and the fence that must follow a series of them. */
    void (*stream)(void *to, const void *from, size_t bytes);
    void (*fence)(void);
    const struct sd_gemm_kernels *gemm[SD_DTYPE_COUNT];
    const struct sd_conv_kernels *conv[SD_DTYPE_COUNT];
    const struct sd_pooling_kernels *pooling[SD_DTYPE_COUNT];
    const struct sd_random_kernels *random[SD_DTYPE_COUNT];
    const struct sd_indexing_kernels *indexing[SD_DTYPE_COUNT];
    /* For float32 and float64: does nothing but arithmetic, and gives the flops that it did. */
    double (*peak[SD_DTYPE_COUNT])(int64_t rounds);
} sd_kernels;

/* The table for this processor, or the one that SURD_ISA names. NULL, with an error, if that one
 * cannot run here. */
const sd_kernels *sd_cpu_kernels(void);

/* The build defines SD_ISA (avx2), SD_ISA_AVX2 and, for a source compiled per dtype, SD_TYPE (f32)
 * and SD_TYPE_F32. A source exports one function, named by one of these, to enter its kernels. */
#define SD_PASTE_(name, suffix) name##_##suffix
#define SD_PASTE(name, suffix) SD_PASTE_(name, suffix)
#define SD_FOR_ISA(name) SD_PASTE(name, SD_ISA)
#define SD_FOR_TYPE(name) SD_FOR_ISA(SD_PASTE(name, SD_TYPE))

#endif
