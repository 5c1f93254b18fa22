#include "plan/dot.h"

sd_dot sd_dot_merged(const sd_dot *dot) {
    sd_dot merged = *dot;
    merged.batch = (sd_shape){0};
    int64_t last = -1;
    for (int axis = 0; axis < dot->batch.rank; axis++) {
        int64_t extent = dot->batch.dims[axis], a = dot->a.batch[axis], b = dot->b.batch[axis];
        if (extent == 1) continue;
        if (last < 0 || merged.a.batch[last] != a * extent || merged.b.batch[last] != b * extent)
            merged.batch.dims[++last] = 1;
        merged.batch.dims[last] *= extent;
        merged.a.batch[last] = a;
        merged.b.batch[last] = b;
    }
    if (last >= 0 && merged.b.batch[last] == 0 &&
        (dot->m == 1 || merged.a.batch[last] == dot->m * dot->a.row)) {
        if (dot->m == 1) merged.a.row = merged.a.batch[last];
        merged.m *= merged.batch.dims[last];
        merged.batch.dims[last--] = 0;
    }
    merged.batch.rank = last + 1;
    return merged;
}
