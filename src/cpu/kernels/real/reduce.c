/* Float reductions. A sum is a tree in which no more than 16 terms are added in sequence. */
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/lanes.h"
#include "cpu/kernels/real/map.h"

#include <math.h>

/* Four accumulators of 16 terms. */
enum { LONGEST_LEAF = 64 * VR_LANES };

/* Folds a row into one vector. */
SD_INLINE vr fold_leaf(const real *x, int64_t count, sd_binary_fn f, vr identity) {
    vr total = identity;
    int64_t i = 0;
    if (count >= 4 * VR_LANES) {
        vr parts[4];
        UNROLLED for (int k = 0; k < 4; k++) parts[k] = vr_load(x + k * VR_LANES);
        for (i = 4 * VR_LANES; count - i >= 4 * VR_LANES; i += 4 * VR_LANES) {
            UNROLLED for (int k = 0; k < 4; k++) parts[k] =
                f(parts[k], vr_load(x + i + k * VR_LANES));
        }
        total = f(total, f(f(parts[0], parts[1]), f(parts[2], parts[3])));
    }
    for (; count - i >= VR_LANES; i += VR_LANES) total = f(total, vr_load(x + i));
    if (i == count) return total;
    vr tail = vr_load_partial(x + i, count - i);
    return f(total, vr_select(vr_first_lanes(count - i), tail, identity));
}

/* The leaves are combined like the digits of a binary counter. */
SD_INLINE vr fold_row(const real *x, int64_t count, sd_binary_fn f, vr identity) {
    vr stack[64];
    int depth = 0;
    for (int64_t leaf = 0; leaf * LONGEST_LEAF < count; leaf++) {
        int64_t left = count - leaf * LONGEST_LEAF;
        vr total = fold_leaf(x + leaf * LONGEST_LEAF, left < LONGEST_LEAF ? left : LONGEST_LEAF, f,
                             identity);
        for (int64_t carries = leaf; carries & 1; carries >>= 1) total = f(stack[--depth], total);
        stack[depth++] = total;
    }
    vr total = identity;
    while (depth) total = f(stack[--depth], total);
    return total;
}

/* Lane i of the result folds the lanes of v[i]. */
SD_INLINE vr fold_across(vr v[VR_LANES], sd_binary_fn f) {
    UNROLLED for (int bit = 0; bit < LANE_BITS; bit++) {
        UNROLLED for (int i = 0; i < VR_LANES / 2; i++) {
            if (i >= VR_LANES >> (bit + 1)) continue;
            vr x = v[2 * i], y = v[(2 * i + 1) % VR_LANES];
            exchange(&x, &y, sizeof(real) << bit);
            v[i] = f(x, y);
        }
    }
    (void)f;
    return v[0];
}

/* The same tree, for one vector. */
SD_INLINE vr fold_within(vr v, sd_binary_fn f) {
    UNROLLED for (int bit = 0; bit < LANE_BITS; bit++) {
        vr other = v;
        exchange(&v, &other, sizeof(real) << bit);
        v = f(v, other);
    }
    (void)f;
    return v;
}

/* Rows are finished a vector of them at a time, so short ones fill the lanes too. */
SD_INLINE void reduce_rows(real *out, const real *in, int64_t rows, int64_t count, sd_binary_fn f,
                           vr identity) {
    int64_t row = 0;
    if (count <= VR_LANES) {
        vr_mask inside = vr_first_lanes(count);
        /* Whole vectors are loaded, as long as they end within the block. */
        for (; (rows - row - VR_LANES + 1) * count >= VR_LANES; row += VR_LANES) {
            vr v[VR_LANES];
            UNROLLED for (int k = 0; k < VR_LANES; k++) v[k] =
                vr_select(inside, vr_load(in + (row + k) * count), identity);
            vr_store(out + row, fold_across(v, f));
        }
    }
    for (; count <= LONGEST_LEAF && rows - row >= VR_LANES; row += VR_LANES) {
        vr v[VR_LANES];
        for (int k = 0; k < VR_LANES; k++)
            v[k] = fold_leaf(in + (row + k) * count, count, f, identity);
        vr_store(out + row, fold_across(v, f));
    }
    for (; row < rows; row++)
        vr_store_partial(out + row, fold_within(fold_row(in + row * count, count, f, identity), f),
                         1);
}

/* out[i] folds in[i + k * length] for k below `ways`, which is at most 4. */
SD_INLINE vr fold_ways(const real *in, int64_t length, int ways, int64_t lanes, sd_binary_fn f) {
    vr v[4];
    UNROLLED for (int k = 0; k < 4; k++) {
        const real *at = in + (k < ways ? k : 0) * length;
        v[k] = lanes == VR_LANES ? vr_load(at) : vr_load_partial(at, lanes);
    }
    if (ways == 1) return v[0];
    vr first = f(v[0], v[1]);
    return ways == 2 ? first : f(first, ways == 3 ? v[2] : f(v[2], v[3]));
}

SD_INLINE void fold_parts(real *out, const real *in, int64_t length, int64_t apart, int ways,
                          sd_binary_fn f, vr identity) {
    int64_t i = 0;
    for (; length - i >= VR_LANES; i += VR_LANES)
        vr_store(out + i, f(identity, fold_ways(in + i, apart, ways, VR_LANES, f)));
    if (i < length)
        vr_store_partial(out + i, f(identity, fold_ways(in + i, apart, ways, length - i, f)),
                         length - i);
}

/* Folds quarters of the block onto each other. A quarter is one run of memory however narrow the
 * rows are, so three columns use the lanes as well as a thousand do. */
SD_INLINE void reduce_columns(real *out, const real *in, int64_t count, int64_t inner,
                              real *scratch, sd_binary_fn f, vr identity) {
    while (count > 4) {
        int64_t quarter = count / 4, left_over = count % 4;
        const real *rest = in + 4 * quarter * inner;
        fold_parts(scratch, in, quarter * inner, quarter * inner, 4, f, identity);
        if (left_over)
            fold_parts(scratch + quarter * inner, rest, inner, inner, (int)left_over, f, identity);
        in = scratch;
        count = quarter + (left_over > 0);
    }
    fold_parts(out, in, inner, inner, (int)count, f, identity);
}

SD_INLINE void reduce(real *out, const real *in, int64_t outer, int64_t count, int64_t inner,
                      real *scratch, sd_binary_fn f, real identity) {
    if (inner == 1) {
        reduce_rows(out, in, outer, count, f, vr_splat(identity));
        return;
    }
    for (int64_t i = 0; i < outer; i++)
        reduce_columns(out + i * inner, in + i * count * inner, count, inner, scratch, f,
                       vr_splat(identity));
}

static void reduce_sum(void *out, const void *in, int64_t outer, int64_t count, int64_t inner,
                       void *scratch) {
    reduce(out, in, outer, count, inner, scratch, vr_add, 0);
}

static void reduce_max(void *out, const void *in, int64_t outer, int64_t count, int64_t inner,
                       void *scratch) {
    reduce(out, in, outer, count, inner, scratch, vr_maximum, -INFINITY);
}

static void reduce_min(void *out, const void *in, int64_t outer, int64_t count, int64_t inner,
                       void *scratch) {
    reduce(out, in, outer, count, inner, scratch, vr_minimum, INFINITY);
}

void SD_FOR_TYPE(sd_enter_reductions)(sd_kernels *table) {
    table->reduce[SD_ADD][SD_REAL_DTYPE] = reduce_sum;
    table->reduce[SD_MAXIMUM][SD_REAL_DTYPE] = reduce_max;
    table->reduce[SD_MINIMUM][SD_REAL_DTYPE] = reduce_min;
}
