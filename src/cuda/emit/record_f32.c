#define SD_TYPE_F32
#include "cuda/emit/recorder.h"

bool sd_record_f32(const sd_instr *map, const sd_recorded *in, sd_recorded *out) {
    return sd_math_apply(map->primitive, map->immediate, in, out);
}
