#include "cuda/emit/scalar.h"

#include "cuda/emit/function.h"

#include <inttypes.h>
#include <math.h>

const char *sd_gen_type(surd_dtype dtype) {
    static const char *const names[SD_DTYPE_COUNT] = {
        [SURD_BOOL] = "u8",    [SURD_I8] = "i8",   [SURD_I16] = "i16",  [SURD_I32] = "i32",
        [SURD_I64] = "i64",    [SURD_U8] = "u8",   [SURD_U16] = "u16",  [SURD_U32] = "u32",
        [SURD_U64] = "u64",    [SURD_F16] = "u16", [SURD_BF16] = "u16", [SURD_F32] = "float",
        [SURD_F64] = "double",
    };
    return names[dtype];
}

sd_phrase sd_gen_literal(surd_dtype dtype, uint64_t element) {
    static const surd_dtype unsigned_of_size[] = {
        [1] = SURD_U8, [2] = SURD_U16, [4] = SURD_U32, [8] = SURD_U64};
    uint64_t bits;
    sd_convert(SURD_U64, &bits, unsigned_of_size[surd_dtype_size(dtype)], &element);
    if (dtype == SURD_F32) return sd_phrase_of("as_real(0x%" PRIx64 "u)", bits);
    if (dtype == SURD_F64) return sd_phrase_of("as_real(0x%" PRIx64 "ull)", bits);
    return sd_phrase_of("(%s)0x%" PRIx64 "ull", sd_gen_type(dtype), bits);
}

sd_phrase sd_gen_identity(sd_primitive primitive, surd_dtype dtype) {
    /* The conversion saturates, so the infinities give an integer's extremes. */
    double number = primitive == SD_ADD ? 0 : primitive == SD_MINIMUM ? INFINITY : -INFINITY;
    if (dtype == SURD_BOOL) number = number > 0;
    uint64_t element = 0;
    sd_convert(dtype, &element, SURD_F64, &number);
    return sd_gen_literal(dtype, element);
}

static sd_phrase cast(surd_dtype to, surd_dtype from, const char *operand) {
    if (sd_is_half(from)) return sd_phrase_of("from_%s(%s)", surd_dtype_name(from), operand);
    if (sd_is_half(to)) return sd_phrase_of("to_%s(sticky(%s))", surd_dtype_name(to), operand);
    if (to == SURD_BOOL) return sd_phrase_of("(u8)(%s != 0)", operand);
    if (sd_is_float(from) && !sd_is_float(to))
        return sd_phrase_of("saturated<%s>(%s)", sd_gen_type(to), operand);
    return sd_phrase_of("(%s)%s", sd_gen_type(to), operand);
}

sd_phrase sd_gen_map(sd_generator *g, const sd_instr *map, surd_dtype from, const char *operands,
                     bool by_call) {
    if (map->primitive == SD_CAST) return cast(map->dtype, from, operands);
    return sd_phrase_of("%s(%s)", sd_gen_function(g, map, by_call).s, operands);
}
