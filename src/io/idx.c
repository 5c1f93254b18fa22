/* Two zero bytes, the type, the rank, 32 bits for each dimension, and the data; all big-endian. */
#include "io/idx.h"

static surd_status dtype_of(int code, surd_dtype *dtype) {
    switch (code) {
    case 0x08: *dtype = SURD_U8; return SURD_OK;
    case 0x09: *dtype = SURD_I8; return SURD_OK;
    case 0x0B: *dtype = SURD_I16; return SURD_OK;
    case 0x0C: *dtype = SURD_I32; return SURD_OK;
    case 0x0D: *dtype = SURD_F32; return SURD_OK;
    case 0x0E: *dtype = SURD_F64; return SURD_OK;
    default: return sd_fail(SURD_E_FORMAT, "IDX has no type 0x%02X", (unsigned)code);
    }
}

static surd_status take_word(sd_byte_source *source, uint32_t *word) {
    if (source->left < sizeof *word)
        return sd_fail(SURD_E_FORMAT, "truncated inside the IDX header");
    SD_TRY(sd_take_bytes(source, word, sizeof *word));
    *word = __builtin_bswap32(*word);
    return SURD_OK;
}

surd_status sd_idx_read(sd_byte_source *source, surd_tensor **tensor) {
    uint32_t word;
    SD_TRY(take_word(source, &word));
    sd_stored stored = {.shape.rank = word & 0xFF, .swapped = true};
    SD_TRY(dtype_of((int)(word >> 8), &stored.dtype));
    if (stored.shape.rank > SURD_MAX_RANK)
        return sd_fail(SURD_E_LIMIT, "the IDX array has more than %d axes", SURD_MAX_RANK);
    for (int i = 0; i < stored.shape.rank; i++) {
        SD_TRY(take_word(source, &word));
        stored.shape.dims[i] = word;
    }
    if (!sd_shape_fits(&stored.shape))
        return sd_fail(SURD_E_LIMIT, "the IDX shape %s is too large",
                       sd_shape_text(&stored.shape).s);
    return sd_stored_read(source, &stored, tensor);
}
