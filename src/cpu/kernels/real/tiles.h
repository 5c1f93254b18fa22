/* What kernels that keep a tile in registers share. */
#ifndef SD_CPU_KERNELS_REAL_TILES_H
#define SD_CPU_KERNELS_REAL_TILES_H

#include "cpu/kernels/real/lanes.h"

/* Hides where an address came from, or compilers give each use in an unrolled loop a register. */
#define OPAQUE(address) __asm__("" : "+r"(address))

/* With every register in use, GCC copies and spills sums unless it must update them in place. */
SD_INLINE vr add_product(vr sum, vr x, vr y) {
#if defined(SD_ISA_AVX2) && defined(SD_TYPE_F32)
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(x), "x"(y));
#elif defined(SD_ISA_AVX2)
    __asm__("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(y));
#else
    sum = vr_mul_add(x, y, sum);
#endif
    return sum;
}

SD_INLINE vr load_some(const real *from, int64_t count, bool partial) {
    return partial ? vr_load_partial(from, count) : vr_load(from);
}

SD_INLINE void store_some(real *to, vr v, int64_t count, bool partial) {
    if (partial) {
        vr_store_partial(to, v, count);
    } else {
        vr_store(to, v);
    }
}

#endif
