/* Shapes, and layouts of elements in memory. */
#ifndef SD_BASE_SHAPE_H
#define SD_BASE_SHAPE_H

#include <surd/core.h>

/* Dimensions past the rank are zero, so shapes can be hashed and compared as bytes. */
typedef struct {
    int64_t rank;
    int64_t dims[SURD_MAX_RANK];
} sd_shape;

/* Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ..., in elements. */
typedef struct {
    sd_shape shape;
    int64_t strides[SURD_MAX_RANK];
    int64_t offset;
} sd_layout;

/* A set of axes, a bit each. */
typedef unsigned sd_axes;

static inline sd_axes sd_axis(int64_t axis) { return 1U << axis; }
static inline bool sd_has_axis(sd_axes axes, int64_t axis) { return axes >> axis & 1; }
static inline sd_axes sd_first_axes(int64_t count) { return (1U << count) - 1; }

static inline int64_t sd_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t sd_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t sd_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* No product of a shape's nonzero dimensions is larger, so bytes and offsets cannot overflow. */
#define SD_MAX_ELEMENTS (INT64_C(1) << 56)

typedef struct {
    char s[256];
} sd_text;

/* Checks a caller's rank and dimensions; `call` starts the message. */
surd_status sd_shape_from(const char *call, int rank, const int64_t *dims, sd_shape *shape);
bool sd_shape_fits(const sd_shape *shape);
bool sd_shape_equal(const sd_shape *a, const sd_shape *b);
int64_t sd_shape_count(const sd_shape *shape);
/* The product of the dimensions in `axes`. */
int64_t sd_shape_count_over(const sd_shape *shape, sd_axes axes);
/* The axes whose extent is not 1. */
sd_axes sd_shape_long_axes(const sd_shape *shape);
sd_shape sd_shape_select(const sd_shape *shape, sd_axes axes);
/* As in "(2, 3)", "(3,)" and "()". */
sd_text sd_shape_text(const sd_shape *shape);

/* Row-major. An axis of extent 1 gets stride 0, here and in the functions below. */
sd_layout sd_layout_dense(const sd_shape *shape);
/* Zeroes the strides that cannot matter, so that equal layouts are equal as bytes. */
void sd_layout_normalize(sd_layout *layout);
bool sd_layout_is_dense(const sd_layout *layout);
/* The same elements in another shape; false if that takes a copy. */
bool sd_layout_reshape(const sd_layout *layout, const sd_shape *shape, sd_layout *reshaped);
/* The lowest and highest positions that a non-empty layout touches. */
void sd_layout_span(const sd_layout *layout, int64_t *lowest, int64_t *highest);

/* Copies the elements of `shape` between two arrangements. Strides count elements. */
void sd_copy_strided(const sd_shape *shape, size_t element_size, void *destination,
                     const int64_t *destination_strides, const void *source,
                     const int64_t *source_strides);

#endif
