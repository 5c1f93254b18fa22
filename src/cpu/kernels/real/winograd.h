/* The transforms of Winograd's F(2x2, 3x3), for conv.c. Each applies a small matrix to the rows of
 * a square, and then to its columns. */
#ifndef SD_CPU_KERNELS_REAL_WINOGRAD_H
#define SD_CPU_KERNELS_REAL_WINOGRAD_H

#include "cpu/conv/kernels.h"
#include "cpu/kernels/real/tiles.h"

enum { SIDE = 4 };

SD_INLINE vr half(vr v) { return vr_mul(v, vr_splat(0.5F)); }

SD_INLINE void transform_line(sd_transform kind, vr *v, int64_t step) {
    vr a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
    switch (kind) {
    case SD_FROM_IMAGE:
        v[0] = vr_sub(a, c), v[step] = vr_add(b, c);
        v[2 * step] = vr_sub(c, b), v[3 * step] = vr_sub(d, b);
        break;
    case SD_FROM_WEIGHTS:
        v[step] = half(vr_add(vr_add(a, c), b)), v[2 * step] = half(vr_sub(vr_add(a, c), b));
        v[3 * step] = c;
        break;
    case SD_FROM_RESULTS:
        v[step] = vr_add(a, b), v[2 * step] = vr_sub(a, b), v[3 * step] = b;
        break;
    case SD_TO_RESULTS: v[0] = vr_add(a, vr_add(b, c)), v[step] = vr_add(vr_sub(b, c), d); break;
    default:
        v[0] = vr_add(a, half(vr_add(b, c))), v[step] = half(vr_sub(b, c));
        v[2 * step] = vr_add(d, half(vr_add(b, c)));
    }
}

/* Adds what it stores outside the planes to `total`. */
SD_INLINE void transform_square(sd_transform kind, int side, const sd_squares *s, real *planes,
                                real *other, vr *total) {
    bool goes_back = kind >= SD_TO_RESULTS;
    int from_side = goes_back ? SIDE : side, to_side = goes_back ? side : SIDE;
    const real *from = goes_back ? planes : other;
    real *to = goes_back ? other : planes;
    int64_t plane = s->plane, row = s->row, column = s->column;
    vr v[SIDE * SIDE];
    UNROLLED for (int64_t i = 0; i < SIDE; i++) {
        UNROLLED for (int64_t j = 0; j < SIDE; j++) {
            bool exists = i < from_side && j < from_side;
            v[i * SIDE + j] = exists ? vr_load(from + j * (goes_back ? plane : column)) : vr_zero();
        }
        if (i < from_side) transform_line(kind, v + i * SIDE, 1);
        if (i + 1 < from_side) from += goes_back ? SIDE * plane : row;
        OPAQUE(from);
    }
    vr sum = vr_zero();
    UNROLLED for (int64_t j = 0; j < to_side; j++) {
        transform_line(kind, v + j, SIDE);
        UNROLLED for (int64_t i = 0; i < to_side; i++) {
            vr_store(to + i * (goes_back ? row : SIDE * plane), v[i * SIDE + j]);
            sum = i + j ? vr_add(sum, v[i * SIDE + j]) : v[0];
        }
        if (j + 1 < to_side) to += goes_back ? column : plane;
        OPAQUE(to);
    }
    if (goes_back) *total = vr_mul_add(sum, vr_zero(), *total);
}

SD_INLINE bool transform_all(sd_transform kind, int side, sd_squares s, real *planes, real *other) {
    sd_box_loops l = s.loops;
    vr total = vr_zero();
    for (int64_t i = 0; i < l.planes.count; i++) {
        for (int64_t j = 0; j < l.rows.count; j++) {
            real *to = planes + i * l.planes.to + j * l.rows.to;
            real *from = other + i * l.planes.from + j * l.rows.from;
            for (int64_t k = 0; k < l.columns.count; k++)
                for (int64_t v = 0; v < s.vectors * VR_LANES; v += VR_LANES)
                    transform_square(kind, side, &s, to + k * l.columns.to + v,
                                     from + k * l.columns.from + v, &total);
        }
    }
    return !vr_mask_any(vr_is_nan(total));
}

#define TRANSFORM(name, kind, side)                                                                \
    static bool name(const sd_squares *squares, void *planes, void *other) {                       \
        return transform_all(kind, side, *squares, planes, other);                                 \
    }

TRANSFORM(from_image, SD_FROM_IMAGE, 4)
TRANSFORM(from_weights, SD_FROM_WEIGHTS, 3)
TRANSFORM(from_results, SD_FROM_RESULTS, 2)
TRANSFORM(to_results, SD_TO_RESULTS, 2)
TRANSFORM(to_weights, SD_TO_WEIGHTS, 3)

static const sd_transform_fn transforms[SD_TRANSFORMS] = {from_image, from_weights, from_results,
                                                          to_results, to_weights};

#endif
