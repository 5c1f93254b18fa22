/* Arithmetic with nothing to wait for, to measure the processor's limit. */
#include "cpu/kernels/entries.h"
#include "cpu/simd/real.h"

/* Enough independent sums to hide an FMA's latency on every unit, and few enough for registers. */
#if defined(SD_ISA_NEON)
enum { SUMS = 24 };
#else
enum { SUMS = 12 };
#endif

static double multiply_add(int64_t rounds) {
    /* Volatile, so that the sums are neither merged nor dropped. Small, so that they stay put. */
    volatile real opaque = (real)0x1p-40;
    vr factor = vr_splat(opaque), sums[SUMS];
    for (int i = 0; i < SUMS; i++) sums[i] = vr_splat(opaque);
    for (int64_t round = 0; round < rounds; round++) {
#pragma GCC unroll 24
        for (int i = 0; i < SUMS; i++) sums[i] = vr_mul_add(sums[i], factor, sums[i]);
    }
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++) opaque = vr_sum(sums[i]);
    return 2.0 * (double)rounds * SUMS * VR_LANES;
}

SD_ENTRY(sd_enter_peak) { table->peak[SD_REAL_DTYPE] = multiply_add; }
