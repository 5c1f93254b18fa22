/* The matrix product against a plain loop. Every buffer lies against an unreadable page, and the
 * gaps between a view's elements hold NaN. */
#define _DEFAULT_SOURCE
#include "support/test.h"

#include "cpu/gemm/plan.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const surd_dtype dtypes[] = {SURD_F32, SURD_F64, SURD_I32, SURD_I64};

static uint64_t random_state = 1;

static uint64_t random_bits(void) {
    uint64_t z = random_state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static int64_t random_below(int64_t limit) { return (int64_t)(random_bits() % (uint64_t)limit); }

static int64_t size_of(surd_dtype dtype) { return dtype == SURD_F32 || dtype == SURD_I32 ? 4 : 8; }

typedef struct {
    char *mapping, *data;
    size_t mapped;
} guarded;

/* Touches one of its two guard pages. All its bits are set, which makes a NaN. */
static guarded guarded_new(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (bytes / page + 1) * page;
    guarded buffer = {.mapped = usable + 2 * page};
    buffer.mapping = mmap(NULL, buffer.mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(buffer.mapping != MAP_FAILED);
    assert_int_equal(mprotect(buffer.mapping + page, usable, PROT_READ | PROT_WRITE), 0);
    buffer.data = buffer.mapping + page + (random_below(4) ? usable - bytes : 0);
    memset(buffer.data, 0xff, bytes);
    return buffer;
}

static void guarded_free(guarded buffer) { munmap(buffer.mapping, buffer.mapped); }

static double get_real(surd_dtype dtype, const void *data, int64_t at) {
    return dtype == SURD_F32 ? ((const float *)data)[at] : ((const double *)data)[at];
}

static void set_real(surd_dtype dtype, void *data, int64_t at, double value) {
    if (dtype == SURD_F32) ((float *)data)[at] = (float)value;
    if (dtype == SURD_F64) ((double *)data)[at] = value;
}

static uint64_t get_integer(surd_dtype dtype, const void *data, int64_t at) {
    return dtype == SURD_I32 ? ((const uint32_t *)data)[at] : ((const uint64_t *)data)[at];
}

/* Sums of small whole numbers are exact in any order, so one wrong term shows however long k is.
 * Fractions make the order show instead. */
typedef enum { WHOLE_NUMBERS, FRACTIONS, WITH_INFINITIES } filling;

static void set_random(surd_dtype dtype, void *data, int64_t at, filling values) {
    if (dtype == SURD_I32) ((uint32_t *)data)[at] = (uint32_t)random_bits();
    if (dtype == SURD_I64) ((uint64_t *)data)[at] = random_bits();
    double value = (double)(random_below(9) - 4);
    if (values == FRACTIONS) value = (double)(random_bits() >> 11) * 0x1p-52 - 1;
    if (values == WITH_INFINITIES && random_below(50) == 0) value = copysign(INFINITY, value);
    set_real(dtype, data, at, value);
}

static int64_t item_offset(const sd_dot *dot, const sd_dot_strides *strides, int64_t item) {
    int64_t offset = 0;
    for (int64_t axis = dot->batch.rank - 1; axis >= 0; axis--) {
        offset += item % dot->batch.dims[axis] * strides->batch[axis];
        item /= dot->batch.dims[axis];
    }
    return offset;
}

static int64_t item_count(const sd_dot *dot) {
    int64_t count = 1;
    for (int64_t axis = 0; axis < dot->batch.rank; axis++) count *= dot->batch.dims[axis];
    return count;
}

typedef struct {
    guarded buffer;
    char *origin;
} operand;

static operand operand_new(const sd_dot *dot, const sd_dot_strides *strides, int64_t rows,
                           int64_t columns, filling values) {
    int64_t reach[SURD_MAX_RANK + 2] = {(rows - 1) * strides->row, (columns - 1) * strides->column};
    for (int64_t axis = 0; axis < dot->batch.rank; axis++)
        reach[axis + 2] = (dot->batch.dims[axis] - 1) * strides->batch[axis];
    int64_t lowest = 0, highest = 0, size = size_of(dot->dtype);
    for (size_t i = 0; i < SD_COUNT(reach); i++) *(reach[i] < 0 ? &lowest : &highest) += reach[i];
    operand x = {.buffer = guarded_new((size_t)((highest - lowest + 1) * size))};
    x.origin = x.buffer.data - lowest * size;
    for (int64_t item = 0; item < item_count(dot); item++) {
        int64_t start = item_offset(dot, strides, item);
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++)
                set_random(dot->dtype, x.origin, start + i * strides->row + j * strides->column,
                           values);
    }
    return x;
}

/* `a`, `b` and `c` point at a row, a column and their product. */
static bool is_right(const sd_dot *dot, const void *a, const void *b, const void *c,
                     filling values) {
    surd_dtype dtype = dot->dtype;
    if (!sd_is_float(dtype)) {
        uint64_t sum = 0;
        for (int64_t p = 0; p < dot->k; p++)
            sum += get_integer(dtype, a, p * dot->a.column) * get_integer(dtype, b, p * dot->b.row);
        return get_integer(dtype, c, 0) == (dtype == SURD_I32 ? (uint32_t)sum : sum);
    }
    double sum = 0, magnitude = 0, actual = get_real(dtype, c, 0);
    for (int64_t p = 0; p < dot->k; p++) {
        double term = get_real(dtype, a, p * dot->a.column) * get_real(dtype, b, p * dot->b.row);
        sum += term;
        magnitude += fabs(term);
    }
    if (values != FRACTIONS) return actual == sum || (isnan(actual) && isnan(sum));
    /* The classical bound on a sum of k terms, for both sides together. */
    double epsilon = dtype == SURD_F32 ? FLT_EPSILON : DBL_EPSILON;
    return fabs(actual - sum) <= (double)dot->k * epsilon * magnitude;
}

static void fail_on(const sd_dot *dot, const char *complaint, int64_t number) {
    fail_msg("%s %lld: dtype %d, %lld of %lld x %lld x %lld, strides (%lld, %lld) and (%lld, %lld)",
             complaint, (long long)number, dot->dtype, (long long)item_count(dot),
             (long long)dot->m, (long long)dot->n, (long long)dot->k, (long long)dot->a.row,
             (long long)dot->a.column, (long long)dot->b.row, (long long)dot->b.column);
}

static void compare_with_loop(const sd_dot *dot, const char *a, const char *b, const char *c,
                              filling values) {
    int64_t size = size_of(dot->dtype), at = 0;
    for (int64_t item = 0; item < item_count(dot); item++) {
        const char *left = a + item_offset(dot, &dot->a, item) * size;
        const char *right = b + item_offset(dot, &dot->b, item) * size;
        for (int64_t i = 0; i < dot->m; i++)
            for (int64_t j = 0; j < dot->n; j++, at++)
                if (!is_right(dot, left + i * dot->a.row * size, right + j * dot->b.column * size,
                              c + at * size, values))
                    fail_on(dot, "wrong element", at);
    }
}

/* The ways through the driver that the plans so far have taken, a bit each. */
static unsigned paths_taken, path_count;

static void note_paths(const sd_gemm *g) {
    bool is_outer = g->method == SD_OUTER_PRODUCTS;
    bool is_inner = g->method == SD_INNER_PRODUCTS;
    bool paths[] = {
        g->method == SD_TINY_PRODUCTS && g->m > g->tile_rows,
        is_outer && !g->packs_a && !g->packs_b,
        is_outer && g->packs_a,
        is_outer && g->packs_b && g->b.column == 1,
        is_outer && g->packs_b && g->b.row == 1,
        is_inner && g->m * g->n == 1,
        is_inner && g->m * g->n > 1,
        is_inner && (g->packs_a || g->packs_b),
        g->c.column != 1,
        g->stages > 2,
        g->splits.count > 2,
        g->pass_depth < g->splits.size,
        g->strip_rows<g->row_blocks.size, g->group> 1 && g->packs_b,
        g->batch_rank > 1,
        g->looks_ahead,
        g->spare_turns > 0,
        is_outer && g->b_is_packed && g->column_blocks.count > 1 && g->looks_ahead,
        is_inner && g->b_is_packed,
        g->b_is_packed && g->swapped,
        g->a_is_packed && g->items > 1,
        g->packs_a_first && g->b_is_packed,
        g->b_is_packed && g->splits.count > 1,
        g->threads > 1 && g->item_runs.count > 1,
        g->threads > 1 && g->row_blocks.count > 1,
        g->threads > 1 && g->column_blocks.count > 1,
    };
    path_count = SD_COUNT(paths);
    for (unsigned i = 0; i < path_count; i++) paths_taken |= (unsigned)paths[i] << i;
}

static guarded multiply_lasting(const sd_kernels *kernels, const sd_dot *dot, const void *a,
                                const void *b, int threads, unsigned lasting) {
    sd_arena arena = {0};
    const sd_gemm *gemm = sd_gemm_prepare(&arena, kernels, dot, threads, lasting);
    assert_non_null(gemm);
    note_paths(gemm);
    size_t bytes = (size_t)(item_count(dot) * dot->m * dot->n * size_of(dot->dtype));
    guarded c = guarded_new(bytes), scratch = guarded_new(sd_gemm_scratch_bytes(gemm));
    assert_int_equal((uintptr_t)scratch.data % SD_ALIGNMENT, 0);
    const void *in[] = {a, b};
    int side = sd_gemm_packed_operand(gemm);
    guarded packed = guarded_new(sd_gemm_packed_bytes(gemm));
    if (side >= 0) {
        assert_true(lasting >> side & 1);
        /* Packed for one thread, it must serve any number. */
        sd_gemm_pack(sd_gemm_prepare(&arena, kernels, dot, 1, lasting), in[side], packed.data);
        in[side] = packed.data;
    }
    const sd_range next[SD_GEMM_RANGES] = {{c.data, (int64_t)bytes}};
    if (threads == 1)
        sd_gemm_run_before(gemm, in[0], in[1], c.data, false, scratch.data, next);
    else
        sd_gemm_run(gemm, in[0], in[1], c.data, scratch.data);
    guarded_free(packed);
    guarded_free(scratch);
    sd_arena_free(&arena);
    return c;
}

static guarded multiply(const sd_kernels *kernels, const sd_dot *dot, const void *a, const void *b,
                        int threads) {
    return multiply_lasting(kernels, dot, a, b, threads, 0);
}

static void check_lasting(const sd_kernels *kernels, const sd_dot *dot, const operand *a,
                          const operand *b, filling values, unsigned lasting) {
    guarded c = multiply_lasting(kernels, dot, a->origin, b->origin, 1, lasting);
    compare_with_loop(dot, a->origin, b->origin, c.data, values);
    static const int thread_counts[] = {2, 3, 7};
    int64_t elements = item_count(dot) * dot->m * dot->n;
    for (size_t i = 0; i < SD_COUNT(thread_counts) && elements * dot->k > 2000; i++) {
        guarded again =
            multiply_lasting(kernels, dot, a->origin, b->origin, thread_counts[i], lasting);
        if (memcmp(c.data, again.data, (size_t)(elements * size_of(dot->dtype))) != 0)
            fail_on(dot, "other bits on threads:", thread_counts[i]);
        guarded_free(again);
    }
    guarded_free(c);
}

static void check(const sd_kernels *kernels, const sd_dot *dot, filling values) {
    operand a = operand_new(dot, &dot->a, dot->m, dot->k, values);
    operand b = operand_new(dot, &dot->b, dot->k, dot->n, values);
    check_lasting(kernels, dot, &a, &b, values, 0);
    sd_arena arena = {0};
    for (unsigned lasting = SD_GEMM_A; lasting <= SD_GEMM_B; lasting++)
        if (sd_gemm_packed_operand(sd_gemm_prepare(&arena, kernels, dot, 1, lasting)) >= 0)
            check_lasting(kernels, dot, &a, &b, values, lasting);
    sd_arena_free(&arena);
    guarded_free(a.buffer);
    guarded_free(b.buffer);
}

/* Bit 0 of `transposes` is for a, and bit 1 for b. */
static sd_dot dense_dot(surd_dtype dtype, int64_t items, int64_t m, int64_t n, int64_t k,
                        int transposes) {
    return (sd_dot){dtype,
                    {1, {items}},
                    m,
                    n,
                    k,
                    .a = {{m * k}, transposes & 1 ? 1 : k, transposes & 1 ? m : 1},
                    .b = {{k * n}, transposes & 2 ? 1 : n, transposes & 2 ? k : 1}};
}

/* Gives an axis the stride `*span`, at times padded, reversed or broadcast. */
static int64_t random_stride(int64_t *span, int64_t extent, int64_t broadcasts_one_in) {
    if (random_below(broadcasts_one_in) == 0) return 0;
    int64_t stride = *span + (random_below(6) == 0 ? 1 + random_below(3) : 0);
    *span = stride * extent;
    return random_below(10) == 0 ? -stride : stride;
}

static sd_dot_strides random_strides(const sd_shape *batch, int64_t rows, int64_t columns) {
    sd_dot_strides strides = {0};
    int64_t span = 1;
    bool transposed = random_below(2);
    if (transposed) strides.row = random_stride(&span, rows, 20);
    strides.column = random_stride(&span, columns, 20);
    if (!transposed) strides.row = random_stride(&span, rows, 20);
    for (int64_t axis = batch->rank - 1; axis >= 0; axis--)
        strides.batch[axis] = random_stride(&span, batch->dims[axis], 4);
    return strides;
}

static int64_t random_extent(void) {
    static const int64_t limits[] = {1, 4, 10, 20, 70, 300, 3000};
    return 1 + random_below(limits[random_below(SD_COUNT(limits))]);
}

static sd_dot random_dot(int64_t most_work) {
    sd_dot dot = {.dtype = dtypes[random_below(3) ? random_below(2) : 2 + random_below(2)]};
    do {
        dot.m = random_extent(), dot.n = random_extent(), dot.k = random_extent();
        dot.batch = (sd_shape){.rank = random_below(4)};
        for (int64_t axis = 0; axis < dot.batch.rank; axis++)
            dot.batch.dims[axis] = 1 + random_below(random_below(4) ? 4 : 40);
    } while (item_count(&dot) * (dot.m + 2) * (dot.n + 2) * (dot.k + 2) > most_work);
    dot.a = random_strides(&dot.batch, dot.m, dot.k);
    dot.b = random_strides(&dot.batch, dot.k, dot.n);
    return dot;
}

static void every_size_of_tile(void **state) {
    (void)state;
    for (size_t type = 0; type < SD_COUNT(dtypes); type++) {
        int64_t lanes = sd_cpu_kernels()->gemm[dtypes[type]]->lanes;
        for (int64_t m = 1; m <= SD_TILE_ROWS + 1; m++) {
            for (int64_t n = 1; n <= SD_TILE_VECTORS * lanes + 1; n += is_quick() ? 3 : 1) {
                sd_dot outer = dense_dot(dtypes[type], 2, m, n, 5, 0);
                sd_dot inner = dense_dot(dtypes[type], 1, m, 1 + n % 9, 2 * lanes + n, 2);
                check(sd_cpu_kernels(), &outer, WHOLE_NUMBERS);
                check(sd_cpu_kernels(), &inner, WHOLE_NUMBERS);
            }
        }
    }
}

static void every_tiny_product(void **state) {
    (void)state;
    for (int size = 0; size < SD_TINY * SD_TINY; size++) {
        for (int variant = 0; variant < 8; variant++) {
            int64_t m = variant % 3 ? 1 + random_below(5) : 300;
            sd_dot dot = dense_dot(dtypes[variant / 4], 3, m, 1 + size % SD_TINY,
                                   1 + size / SD_TINY, variant % 4);
            check(sd_cpu_kernels(), &dot, WITH_INFINITIES);
        }
    }
}

static void random_shapes_and_strides(void **state) {
    (void)state;
    for (int trial = 0; trial < (is_quick() ? 150 : 1500); trial++) {
        sd_dot dot = random_dot(1000000);
        check(sd_cpu_kernels(), &dot, (filling)(trial % 3));
    }
}

/* Tiny blocks bring the loops that only huge products need within reach of small ones. */
static void check_in_tiny_blocks(const sd_dot *dot, filling values) {
    sd_kernels *kernels = test_malloc(sizeof *kernels);
    *kernels = *sd_cpu_kernels();
    sd_gemm_kernels tiny = *kernels->gemm[dot->dtype];
    tiny.depth = 16;
    tiny.block_bytes = 4096;
    tiny.is_narrow = false;
    kernels->gemm[dot->dtype] = &tiny;
    check(kernels, dot, values);
    test_free(kernels);
}

static void shapes_in_tiny_blocks(void **state) {
    (void)state;
    for (int transposes = 0; transposes < 4; transposes++) {
        sd_dot deep = dense_dot(SURD_F32, 1, 2, 16, 170001, transposes);
        sd_dot batched = dense_dot(SURD_F64, 5, 61, 45, 50, transposes);
        /* The rows of b, or the columns of a, lie so far apart that it is packed. */
        sd_dot wide = dense_dot(SURD_F64, 1, 48, 512, 33, transposes);
        sd_dot tall = dense_dot(SURD_F64, 1, 1024, 64, 33, transposes);
        sd_dot split = dense_dot(SURD_F32, 1, 24, 32, 1100, transposes);
        check_in_tiny_blocks(&split, WHOLE_NUMBERS);
        if (!transposes || !is_quick()) check_in_tiny_blocks(&deep, WHOLE_NUMBERS);
        check_in_tiny_blocks(&batched, FRACTIONS);
        check_in_tiny_blocks(&wide, WHOLE_NUMBERS);
        check_in_tiny_blocks(&tall, WHOLE_NUMBERS);
    }
    for (int trial = 0; trial < (is_quick() ? 60 : 600); trial++) {
        sd_dot dot = random_dot(1000000);
        check_in_tiny_blocks(&dot, (filling)(trial % 2));
    }
}

static void large_and_skinny_shapes(void **state) {
    (void)state;
    static const int64_t shapes[][4] = {
        {1, 1, 1, 70001},  {1, 3, 3, 40001},   {1, 1, 701, 300},  {1, 701, 1, 300},
        {1, 3, 530, 290},  {1, 2100, 2, 70},   {700, 3, 3, 3},    {90, 12, 12, 12},
        {1, 300, 2100, 1}, {1, 131, 150, 130}, {1, 61, 391, 400}, {1, 9, 9, 300001},
    };
    for (size_t i = 0; i < SD_COUNT(shapes) - (is_quick() ? 2 : 0); i++) {
        const int64_t *s = shapes[i];
        for (int transposes = 0; transposes < 4; transposes++) {
            sd_dot dot =
                dense_dot(dtypes[(i + transposes) % 4], s[0], s[1], s[2], s[3], transposes);
            check(sd_cpu_kernels(), &dot, WHOLE_NUMBERS);
            dot.dtype = SURD_F32;
            if (!is_quick()) check(sd_cpu_kernels(), &dot, FRACTIONS);
        }
    }
}

static void a_large_transposed_operand(void **state) {
    (void)state;
    sd_dot dot = dense_dot(SURD_F64, is_quick() ? 1 : 2, 520, 257, 20, 3);
    check(sd_cpu_kernels(), &dot, WHOLE_NUMBERS);
    dot = dense_dot(SURD_F32, 1, 1030, 256, 400, 1);
    if (!is_quick()) check(sd_cpu_kernels(), &dot, WHOLE_NUMBERS);
}

static void the_tests_above_took_every_path(void **state) {
    (void)state;
    assert_true(path_count > 0);
    assert_int_equal(paths_taken, (1U << path_count) - 1);
}

/* Equal terms are the hard case, as their rounding errors all lean one way: a running sum of these
 * is out by 9%. Zero strides give the long operands without their memory. */
static void a_long_sum_stays_accurate(void **state) {
    (void)state;
    enum { WIDTH = 5 };
    const float tenths[WIDTH] = {0.1F, 0.1F, 0.1F, 0.1F, 0.1F}, ones[WIDTH] = {1, 1, 1, 1, 1};
    for (int64_t side = 1; side <= WIDTH; side += WIDTH - 1) {
        sd_dot dot = {SURD_F32, .m = side, .n = side, .k = 10000000, .a.row = 1, .b.column = 1};
        guarded c = multiply(sd_cpu_kernels(), &dot, tenths, ones, 2);
        double exact = (double)dot.k * tenths[0];
        for (int64_t i = 0; i < side * side; i++)
            assert_true(fabs(get_real(SURD_F32, c.data, i) - exact) < 1e-5 * exact);
        guarded_free(c);
    }
}

static void a_long_inner_product_stays_accurate(void **state) {
    (void)state;
    sd_dot dot = dense_dot(SURD_F32, 1, 1, 1, is_quick() ? 1000000 : 10000000, 0);
    guarded x = guarded_new((size_t)dot.k * sizeof(float));
    for (int64_t p = 0; p < dot.k; p++) set_real(SURD_F32, x.data, p, 0.1);
    guarded c = multiply(sd_cpu_kernels(), &dot, x.data, x.data, 2);
    double exact = (double)dot.k * 0.1F * 0.1F;
    assert_true(fabs(get_real(SURD_F32, c.data, 0) - exact) < 1e-5 * exact);
    guarded_free(x);
    guarded_free(c);
}

static sd_gemm plan_of(const sd_dot *dot, int threads) {
    sd_arena arena = {0};
    sd_gemm plan = *sd_gemm_prepare(&arena, sd_cpu_kernels(), dot, threads, 0);
    sd_arena_free(&arena);
    return plan;
}

/* Wide strides have both operands packed, and the odd extents leave part of a panel and a pass. */
static void every_dense_kernel(void **state) {
    (void)state;
    for (size_t type = 0; type < 2; type++) {
        const sd_gemm_kernels *kernels = sd_cpu_kernels()->gemm[dtypes[type]];
        for (int vectors = 1; vectors <= SD_TILE_VECTORS; vectors++) {
            for (int layout = 0; layout < SD_A_LAYOUTS; layout++) {
                sd_tile_fn kernel = kernels->dense[vectors - 1][layout];
                for (int64_t m = 97; kernel && m < 103; m++) {
                    int64_t n = (int64_t)vectors * kernels->lanes * 5;
                    sd_dot dot = dense_dot(dtypes[type], 2, m, n, m - 60, layout);
                    *(layout == SD_A_IN_PANELS ? &dot.a.column : &dot.a.row) = 1100;
                    dot.b.row = 2100;
                    assert_true(plan_of(&dot, 1).dense == kernel);
                    check(sd_cpu_kernels(), &dot, WHOLE_NUMBERS);
                    check_in_tiny_blocks(&dot, FRACTIONS);
                }
            }
        }
    }
}

static void a_shared_operand_folds_the_batch(void **state) {
    (void)state;
    sd_dot dot = {SURD_F32, {2, {5, 7}}, 8, 48, 48, .a = {{2688, 384}, 48, 1}, .b = {{0}, 48, 1}};
    sd_gemm plan = plan_of(&dot, 1);
    assert_int_equal(plan.items, 1);
    assert_int_equal(plan.m * plan.n, 5 * 7 * 8 * 48);

    sd_dot vectors = {SURD_F32, {1, {9}}, 20, 1, 30, .a = {{0}, 30, 1}, .b = {{30}, 1, 0}};
    assert_int_equal(plan_of(&vectors, 1).items, 1);
    check(sd_cpu_kernels(), &vectors, WHOLE_NUMBERS);
}

static void huge_extents_are_planned_in_bounded_scratch(void **state) {
    (void)state;
    const int64_t huge = INT64_C(1) << 50, large = INT64_C(1) << 25;
    const int64_t shapes[][4] = {{huge, 2, 2, 2}, {1, huge, 2, 2},          {1, 2, huge, 2},
                                 {1, 2, 2, huge}, {1, large, large, large}, {1, 1, 1, huge}};
    for (size_t i = 0; i < SD_COUNT(shapes); i++) {
        for (int transposes = 0; transposes < 4; transposes++) {
            const int64_t *s = shapes[i];
            sd_dot dot = dense_dot(SURD_F64, s[0], s[1], s[2], s[3], transposes);
            sd_gemm plan = plan_of(&dot, 4);
            assert_int_equal(plan.threads, 4);
            assert_true(sd_gemm_scratch_bytes(&plan) < 64 << 20);
        }
    }
}

int main(void) {
    if (!sd_cpu_kernels()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_of_tile),
        cmocka_unit_test(every_tiny_product),
        cmocka_unit_test(random_shapes_and_strides),
        cmocka_unit_test(shapes_in_tiny_blocks),
        cmocka_unit_test(large_and_skinny_shapes),
        cmocka_unit_test(a_large_transposed_operand),
        cmocka_unit_test(every_dense_kernel),
        cmocka_unit_test(the_tests_above_took_every_path),
        cmocka_unit_test(a_long_sum_stays_accurate),
        cmocka_unit_test(a_long_inner_product_stays_accurate),
        cmocka_unit_test(a_shared_operand_folds_the_batch),
        cmocka_unit_test(huge_extents_are_planned_in_bounded_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
