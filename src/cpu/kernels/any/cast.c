/* Casts from every dtype to this one, and from this one to bool and the 16-bit floats. */
#include "base/shape.h"
#include "cpu/kernels/element.h"

#include <math.h>

#define IS_REAL (ELEMENT_DTYPE >= SURD_F32)
#define IS_FLOAT32 (IS_REAL && sizeof(element) == sizeof(float))
#define GREATEST (UINT64_MAX >> (64 - 8 * sizeof(element) + IS_SIGNED))
#define LEAST (IS_SIGNED ? -(int64_t)GREATEST - 1 : 0)
/* One past the greatest: a power of two, which every float holds exactly. */
#define LIMIT (2.0 * (double)((GREATEST >> 1) + 1))

/* What is out of range is kept from the conversion, for which C leaves it undefined. */
SD_INLINE element from_double(double x) {
    if (IS_REAL) return (element)x;
    element inside = (element)(((x > (double)LEAST) & (x < LIMIT)) ? x : 0);
    inside = x >= LIMIT ? (element)GREATEST : inside;
    return x <= (double)LEAST ? (element)LEAST : inside;
}

SD_INLINE element from_float(float x) {
    if (IS_REAL) return (element)x;
    element inside = (element)(((x > (float)LEAST) & (x < (float)LIMIT)) ? x : 0);
    inside = x >= (float)LIMIT ? (element)GREATEST : inside;
    return x <= (float)LEAST ? (element)LEAST : inside;
}

#define CAST_FROM(name, source, convert)                                                           \
    static void name(const sd_map_args *args) {                                                    \
        element *restrict out = args->out[0];                                                      \
        const source *restrict in = args->in[0];                                                   \
        int64_t count = args->count;                                                               \
        SD_COMPACT                                                                                 \
        for (int64_t i = 0; i < count; i++) out[i] = convert(in[i]);                               \
    }

CAST_FROM(from_i8, int8_t, (element))
CAST_FROM(from_i16, int16_t, (element))
CAST_FROM(from_i32, int32_t, (element))
CAST_FROM(from_i64, int64_t, (element))
CAST_FROM(from_u8, uint8_t, (element))
CAST_FROM(from_u16, uint16_t, (element))
CAST_FROM(from_u32, uint32_t, (element))
CAST_FROM(from_u64, uint64_t, (element))
CAST_FROM(from_f32, float, from_float)
CAST_FROM(from_f64, double, from_double)

static void to_bool(const sd_map_args *args) {
    uint8_t *restrict out = args->out[0];
    const element *restrict in = args->in[0];
    int64_t count = args->count;
    SD_COMPACT
    for (int64_t i = 0; i < count; i++) out[i] = in[i] != 0;
}

/* 16-bit floats convert to and from float32 in vector registers. */

typedef vf (*load_half_fn)(const uint16_t *from);
typedef void (*store_half_fn)(uint16_t *to, vf value);

SD_INLINE void widen(float *out, const uint16_t *in, int64_t count, load_half_fn load) {
    int64_t i = 0;
    for (; count - i >= VF_LANES; i += VF_LANES) vf_store(out + i, load(in + i));
    if (i == count) return;
    uint16_t tail[VF_LANES] = {0};
    memcpy(tail, in + i, (size_t)(count - i) * sizeof *in);
    vf_store_partial(out + i, load(tail), count - i);
}

SD_INLINE void narrow(uint16_t *out, const float *in, int64_t count, store_half_fn store) {
    int64_t i = 0;
    for (; count - i >= VF_LANES; i += VF_LANES) store(out + i, vf_load(in + i));
    if (i == count) return;
    uint16_t tail[VF_LANES];
    store(tail, vf_load_partial(in + i, count - i));
    memcpy(out + i, tail, (size_t)(count - i) * sizeof *out);
}

/* Rounds to odd, so that the rounding to 16 bits that follows is the only one that counts. */
SD_INLINE float sticky_float(element x) {
    double exact = (double)x;
    if (sizeof(element) <= sizeof(int16_t)) return (float)exact;
    if (!IS_REAL && sizeof(element) == sizeof(int64_t) && fabs(exact) >= 0x1p53) {
        uint64_t low = (uint64_t)x & 0x7FF;
        exact = (double)(element)(((uint64_t)x - low) | (low ? 0x800 : 0));
    }
    float rounded = (float)exact;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    bits = (bits - (fabs((double)rounded) > fabs(exact))) | (rounded != exact);
    memcpy(&rounded, &bits, sizeof bits);
    return rounded;
}

enum { CHUNK = 256 };

SD_INLINE void to_half(const sd_map_args *args, store_half_fn store) {
    uint16_t *out = args->out[0];
    if (IS_FLOAT32) {
        narrow(out, args->in[0], args->count, store);
        return;
    }
    const element *in = args->in[0];
    float wide[CHUNK];
    for (int64_t i = 0; i < args->count; i += CHUNK) {
        int64_t count = sd_min(args->count - i, CHUNK);
        SD_COMPACT
        for (int64_t k = 0; k < count; k++) wide[k] = sticky_float(in[i + k]);
        narrow(out + i, wide, count, store);
    }
}

static void from_f16(const sd_map_args *args) {
    widen(args->out[0], args->in[0], args->count, vf_load_f16);
}
static void from_bf16(const sd_map_args *args) {
    widen(args->out[0], args->in[0], args->count, vf_load_bf16);
}
static void to_f16(const sd_map_args *args) { to_half(args, vf_store_f16); }
static void to_bf16(const sd_map_args *args) { to_half(args, vf_store_bf16); }

/* The source's sign matters only where it is extended. */
SD_INLINE bool extends(size_t source_bytes) { return IS_REAL || source_bytes < sizeof(element); }

static void enter_signless(sd_kernels *table) {
    table->cast[SURD_I8][ELEMENT_DTYPE] = extends(sizeof(int8_t)) ? from_i8 : from_u8;
    table->cast[SURD_I16][ELEMENT_DTYPE] = extends(sizeof(int16_t)) ? from_i16 : from_u16;
    table->cast[SURD_I32][ELEMENT_DTYPE] = extends(sizeof(int32_t)) ? from_i32 : from_u32;
    table->cast[SURD_I64][ELEMENT_DTYPE] = extends(sizeof(int64_t)) ? from_i64 : from_u64;
    table->cast[SURD_U8][ELEMENT_DTYPE] = from_u8;
    table->cast[SURD_U16][ELEMENT_DTYPE] = from_u16;
    table->cast[SURD_U32][ELEMENT_DTYPE] = from_u32;
    table->cast[SURD_U64][ELEMENT_DTYPE] = from_u64;
    table->cast[ELEMENT_DTYPE][SURD_BOOL] = to_bool;
}

SD_ENTRY(sd_enter_casts) {
    if (!IS_SIGNED) enter_signless(table);
    table->cast[SURD_F32][ELEMENT_DTYPE] = from_f32;
    table->cast[SURD_F64][ELEMENT_DTYPE] = from_f64;
    if (IS_FLOAT32) {
        table->cast[SURD_F16][SURD_F32] = from_f16;
        table->cast[SURD_BF16][SURD_F32] = from_bf16;
    }
    table->cast[ELEMENT_DTYPE][SURD_F16] = to_f16;
    table->cast[ELEMENT_DTYPE][SURD_BF16] = to_bf16;
}
