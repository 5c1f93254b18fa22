/* Philox on vectors, and the elements that are made of its words. */
#include "cpu/routines/random.h"

#include "base/memory.h"
#include "base/shape.h"
#include "cpu/kernels/entries.h"
#include "cpu/simd/simd.h"

/* Each 64-bit lane holds one word of a block in its low half, and anything in its high half. */
enum { LANES = VD_LANES };

#if VD_LANES == 1
typedef uint64_t lanes;
#else
typedef uint64_t lanes __attribute__((vector_size(sizeof(vd))));
#endif

/* The whole product of each low half with the factor. */
SD_INLINE lanes multiply(lanes a, uint32_t factor) {
#if defined(SD_ISA_AVX512)
    return (lanes)_mm512_mul_epu32((__m512i)a, _mm512_set1_epi64(factor));
#elif defined(SD_ISA_AVX2)
    return (lanes)_mm256_mul_epu32((__m256i)a, _mm256_set1_epi64x(factor));
#elif defined(SD_ISA_NEON)
    return (lanes)vmull_n_u32(vmovn_u64((uint64x2_t)a), factor);
#else
    return (a & UINT32_MAX) * factor;
#endif
}

/* Stores the pairs (a, b) of the even lanes, and then those of the odd ones. */
SD_INLINE void store_pairs(uint64_t *to, lanes a, lanes b) {
#if defined(SD_ISA_AVX512)
    _mm512_storeu_si512(to, _mm512_unpacklo_epi64((__m512i)a, (__m512i)b));
    _mm512_storeu_si512(to + LANES, _mm512_unpackhi_epi64((__m512i)a, (__m512i)b));
#elif defined(SD_ISA_AVX2)
    _mm256_storeu_si256((__m256i_u *)to, _mm256_unpacklo_epi64((__m256i)a, (__m256i)b));
    _mm256_storeu_si256((__m256i_u *)(to + LANES), _mm256_unpackhi_epi64((__m256i)a, (__m256i)b));
#elif defined(SD_ISA_NEON)
    vst1q_u64(to, vzip1q_u64((uint64x2_t)a, (uint64x2_t)b));
    vst1q_u64(to + LANES, vzip2q_u64((uint64x2_t)a, (uint64x2_t)b));
#else
    to[0] = a;
    to[1] = b;
#endif
}

/* Which block each lane takes, so that store_pairs leaves the blocks in order. */
SD_INLINE lanes lane_blocks(void) {
    uint64_t blocks[LANES];
    for (unsigned l = 0; l < LANES; l++) blocks[l] = l / 2 + l % 2 * (LANES / 2);
    lanes all;
    memcpy(&all, blocks, sizeof all);
    return all;
}

/* A round waits for the one before, so several vectors of blocks go through them side by side. */
enum { GROUP = 3, GROUP_BLOCKS = GROUP * LANES, CHUNK_BLOCKS = GROUP * 64 };

typedef union {
    _Alignas(SD_ALIGNMENT) uint64_t wide[CHUNK_BLOCKS * SD_PHILOX_WORDS / 2];
    uint32_t narrow[CHUNK_BLOCKS * SD_PHILOX_WORDS];
} chunk;

#define UNROLLED _Pragma("GCC unroll 10")

SD_NOINLINE void philox(chunk *words, const sd_draw *draw, uint64_t first, int64_t blocks) {
    lanes keys[SD_PHILOX_ROUNDS][2];
    for (uint64_t r = 0; r < SD_PHILOX_ROUNDS; r++) {
        keys[r][0] = (lanes){0} + (draw->key + r * SD_PHILOX_BUMP_0);
        keys[r][1] = (lanes){0} + ((draw->key >> 32) + r * SD_PHILOX_BUMP_1);
    }
    lanes next = lane_blocks() + first, stream = (lanes){0} + draw->settings.stream;
    for (int64_t done = 0; done < blocks; done += GROUP_BLOCKS) {
        lanes a[GROUP], b[GROUP], c[GROUP], d[GROUP];
        UNROLLED for (int g = 0; g < GROUP; g++, next += LANES) {
            a[g] = next;
            b[g] = next >> 32;
            c[g] = stream;
            d[g] = (lanes){0};
        }
        UNROLLED for (int r = 0; r < SD_PHILOX_ROUNDS; r++) {
            UNROLLED for (int g = 0; g < GROUP; g++) {
                lanes from_a = multiply(a[g], SD_PHILOX_FACTOR_0);
                lanes from_c = multiply(c[g], SD_PHILOX_FACTOR_1);
                a[g] = from_c >> 32 ^ (b[g] ^ keys[r][0]);
                c[g] = from_a >> 32 ^ (d[g] ^ keys[r][1]);
                b[g] = from_c;
                d[g] = from_a;
            }
        }
        UNROLLED for (int64_t g = 0; g < GROUP; g++) {
            store_pairs(words->wide + 2 * (done + g * LANES), (a[g] & UINT32_MAX) | b[g] << 32,
                        (c[g] & UINT32_MAX) | d[g] << 32);
        }
    }
}

typedef void (*convert_fn)(void *restrict to, const chunk *restrict words, int64_t count,
                           const sd_draw *draw);

static void draw_by(convert_fn convert, int64_t size, char *result, int64_t count,
                    const sd_draw *draw) {
    int64_t per_block = size > 4 ? 2 : SD_PHILOX_WORDS;
    chunk words;
    for (int64_t done = 0; done < count; done += CHUNK_BLOCKS * per_block) {
        int64_t n = sd_min(count - done, CHUNK_BLOCKS * per_block);
        philox(&words, draw, draw->first + (uint64_t)(done / per_block), sd_ceil_div(n, per_block));
        if (convert)
            convert(result + done * size, &words, n, draw);
        else
            memcpy(result + done * size, &words, (size_t)(n * size));
    }
}

static void to_bools(void *restrict to, const chunk *restrict words, int64_t count,
                     const sd_draw *draw) {
    uint8_t *result = to, is_certain = draw->threshold > UINT32_MAX;
    uint32_t threshold = (uint32_t)draw->threshold;
    for (int64_t i = 0; i < count; i++) result[i] = (words->narrow[i] < threshold) | is_certain;
}

static void to_floats(void *restrict to, const chunk *restrict words, int64_t count,
                      const sd_draw *draw) {
    int digits = draw->settings.digits;
    float *result = to, unit = 1 / (float)(1U << digits);
    for (int64_t i = 0; i < count; i++)
        result[i] = (float)(int32_t)(words->narrow[i] >> (32 - digits)) * unit;
}

/* In two parts, since only AVX-512 converts vectors of 64-bit integers. Nothing is rounded. */
static void to_doubles(void *restrict to, const chunk *restrict words, int64_t count,
                       const sd_draw *draw) {
    enum { HIGH_DIGITS = 31 };
    int low_digits = draw->settings.digits - HIGH_DIGITS;
    double *result = to, unit = 0x1p-31 / (1U << low_digits);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = words->wide[i];
        int32_t high = (int32_t)(bits >> (64 - HIGH_DIGITS));
        int32_t low = (int32_t)(bits << HIGH_DIGITS >> (64 - low_digits));
        result[i] = high * 0x1p-31 + low * unit;
    }
}

static void draw_bools(void *result, int64_t count, const sd_draw *draw) {
    draw_by(to_bools, sizeof(uint8_t), result, count, draw);
}
static void draw_words(void *result, int64_t count, const sd_draw *draw) {
    draw_by(NULL, sizeof(uint32_t), result, count, draw);
}
static void draw_long_words(void *result, int64_t count, const sd_draw *draw) {
    draw_by(NULL, sizeof(uint64_t), result, count, draw);
}
static void draw_floats(void *result, int64_t count, const sd_draw *draw) {
    draw_by(to_floats, sizeof(float), result, count, draw);
}
static void draw_doubles(void *result, int64_t count, const sd_draw *draw) {
    draw_by(to_doubles, sizeof(double), result, count, draw);
}

void SD_FOR_ISA(sd_enter_random)(sd_kernels *table);

void SD_FOR_ISA(sd_enter_random)(sd_kernels *table) {
    static const struct sd_random_kernels kernels[SD_DTYPE_COUNT] = {
        [SURD_BOOL] = {draw_bools}, [SURD_U32] = {draw_words},   [SURD_U64] = {draw_long_words},
        [SURD_F32] = {draw_floats}, [SURD_F64] = {draw_doubles},
    };
    for (int dtype = 0; dtype < SD_DTYPE_COUNT; dtype++) table->random[dtype] = &kernels[dtype];
}
