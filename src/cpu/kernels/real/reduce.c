/* Float reductions, in the order that kernels.h gives. */
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/lanes.h"
#include "cpu/kernels/real/map.h"
#include "cpu/simd/bits.h"

enum { GROUP = SD_GROUP_VECTORS * VR_LANES, LONGEST_LEAF = SD_LEAF_VECTORS * VR_LANES };

SD_INLINE vr fold_group(const real *x, sd_binary_fn f) {
    return f(f(vr_load(x), vr_load(x + VR_LANES)),
             f(vr_load(x + 2 * VR_LANES), vr_load(x + 3 * VR_LANES)));
}

/* On x86 an exact maximum takes several instructions, and one that is wrong only for NaN and for
 * two zeros takes one. Returns how many elements it has folded: none, if it met such a case. */
/* NOLINTNEXTLINE(readability-non-const-parameter): only x86 writes it */
SD_INLINE int64_t fold_hastily(const real *x, int64_t count, sd_binary_fn f, vr *total) {
#if defined(SD_ISA_AVX2) || defined(SD_ISA_AVX512)
    if (f == vr_add || count < 2 * GROUP) return 0;
    sd_binary_fn hasty = f == vr_maximum ? vr_at_least : vr_at_most;
    vr extreme = *total, sum = vr_zero();
    int64_t i = 0;
    for (; count - i >= GROUP; i += GROUP) {
        extreme = hasty(extreme, fold_group(x + i, hasty));
        sum = vr_add(sum, fold_group(x + i, vr_add));
    }
    if (vr_mask_any(vr_mask_or(vr_is_nan(sum), vr_eq(extreme, vr_zero())))) return 0;
    *total = extreme;
    return i;
#else
    (void)x, (void)count, (void)f, (void)total;
    return 0;
#endif
}

/* Folds a row into one vector. */
SD_INLINE vr fold_leaf(const real *x, int64_t count, sd_binary_fn f, vr identity) {
    vr total = identity;
    int64_t i = fold_hastily(x, count, f, &total);
    for (; count - i >= GROUP; i += GROUP) total = f(total, fold_group(x + i, f));
    for (; count - i >= VR_LANES; i += VR_LANES) total = f(total, vr_load(x + i));
    if (i == count) return total;
    vr tail = vr_load_partial(x + i, count - i);
    return f(total, vr_select(vr_first_lanes(count - i), tail, identity));
}

/* Each level gathers a leaf's worth of vectors from the one below, like a counter's digits. */
SD_INLINE vr fold_row(const real *x, int64_t count, sd_binary_fn f, vr identity) {
    enum { LEVELS = 10 }; /* enough for SD_MAX_ELEMENTS */
    real gathered[LEVELS][LONGEST_LEAF];
    int64_t filled[LEVELS];
    vr total = identity;
    for (int64_t done = 0, levels = 0; done < count; done += LONGEST_LEAF) {
        bool is_last = count - done <= LONGEST_LEAF;
        const real *leaf = x + done;
        int64_t length = is_last ? count - done : LONGEST_LEAF;
        for (int level = 0; is_last || length == LONGEST_LEAF; level++) {
            total = fold_leaf(leaf, length, f, identity);
            if (level == levels && is_last) break;
            if (level == levels) filled[levels++] = 0;
            vr_store(gathered[level] + filled[level], total);
            leaf = gathered[level];
            length = filled[level] + VR_LANES;
            filled[level] = length % LONGEST_LEAF;
        }
    }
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
            vr_store(out + row, f(identity, fold_across(v, f)));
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

SD_INLINE void fold_in_sequence(real *out, const real *in, int64_t count, int64_t inner,
                                sd_binary_fn f, vr identity) {
    int64_t i = 0;
    for (; inner - i >= 2 * VR_LANES; i += 2 * VR_LANES) {
        vr left = identity, right = identity;
        for (int64_t at = i; at < count * inner; at += inner)
            left = f(left, vr_load(in + at)), right = f(right, vr_load(in + at + VR_LANES));
        vr_store(out + i, left);
        vr_store(out + i + VR_LANES, right);
    }
    for (; i < inner; i += VR_LANES) {
        int64_t lanes = inner - i < VR_LANES ? inner - i : VR_LANES;
        vr total = identity;
        for (int64_t row = 0; row < count; row++)
            total = f(total, vr_load_partial(in + row * inner + i, lanes));
        vr_store_partial(out + i, total, lanes);
    }
}

/* Folds quarters of the block onto each other. A quarter is one run of memory however narrow the
 * rows are, so three columns use the lanes as well as a thousand do. */
SD_INLINE void reduce_columns(real *out, const real *in, int64_t count, int64_t inner,
                              real *scratch, sd_binary_fn f, vr identity) {
    while (count > SD_ROWS_IN_SEQUENCE) {
        int64_t quarter = count / 4, left_over = count % 4;
        const real *rest = in + 4 * quarter * inner;
        fold_parts(scratch, in, quarter * inner, quarter * inner, 4, f, identity);
        if (left_over)
            fold_parts(scratch + quarter * inner, rest, inner, inner, (int)left_over, f, identity);
        in = scratch;
        count = quarter + (left_over > 0);
    }
    fold_in_sequence(out, in, count, inner, f, identity);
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

SD_ENTRY(sd_enter_reductions) {
    table->reduce[SD_ADD][SD_REAL_DTYPE] = reduce_sum;
    table->reduce[SD_MAXIMUM][SD_REAL_DTYPE] = reduce_max;
    table->reduce[SD_MINIMUM][SD_REAL_DTYPE] = reduce_min;
}
