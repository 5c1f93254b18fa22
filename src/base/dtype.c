#include "base/dtype.h"

#include "base/error.h"

#include <string.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[SD_DTYPE_COUNT] = {
    [SURD_BOOL] = {"bool", 1},   [SURD_I8] = {"int8", 1},       [SURD_I16] = {"int16", 2},
    [SURD_I32] = {"int32", 4},   [SURD_I64] = {"int64", 8},     [SURD_U8] = {"uint8", 1},
    [SURD_U16] = {"uint16", 2},  [SURD_U32] = {"uint32", 4},    [SURD_U64] = {"uint64", 8},
    [SURD_F16] = {"float16", 2}, [SURD_BF16] = {"bfloat16", 2}, [SURD_F32] = {"float32", 4},
    [SURD_F64] = {"float64", 8},
};

const char *surd_dtype_name(surd_dtype dtype) {
    return sd_is_dtype(dtype) ? dtypes[dtype].name : NULL;
}

size_t surd_dtype_size(surd_dtype dtype) { return sd_is_dtype(dtype) ? dtypes[dtype].size : 0; }

surd_status surd_dtype_from_name(const char *name, surd_dtype *dtype) {
    if (!name || !dtype) return sd_fail(SURD_E_ARGUMENT, "dtype_from_name: an argument is NULL");
    for (int i = 0; i < SD_DTYPE_COUNT; i++) {
        if (strcmp(name, dtypes[i].name) != 0) continue;
        *dtype = (surd_dtype)i;
        return SURD_OK;
    }
    return sd_fail(SURD_E_TYPE,
                   "unknown dtype '%.64s'; the dtypes are bool, int8 to int64, uint8 to uint64, "
                   "float16, bfloat16, float32 and float64",
                   name);
}

/* `a` is the later of the two in surd_dtype. */
static surd_dtype promote_ordered(surd_dtype a, surd_dtype b) {
    size_t size_a = dtypes[a].size, size_b = dtypes[b].size;
    if (b == SURD_BOOL || a == b) return a;
    if (a == SURD_BF16 && b == SURD_F16) return SURD_F32;
    if (sd_is_float(a)) {
        if (sd_is_float(b) || size_b < size_a) return a;
        return size_b == 2 ? SURD_F32 : SURD_F64;
    }
    if (sd_is_signed(a) == sd_is_signed(b)) return a;
    if (size_b > size_a) return b;
    return a == SURD_U64 ? SURD_F64 : (surd_dtype)(a - SURD_U8 + SURD_I16);
}

surd_dtype sd_promote(surd_dtype a, surd_dtype b) {
    return a < b ? promote_ordered(b, a) : promote_ordered(a, b);
}
