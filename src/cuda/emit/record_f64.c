#define SD_TYPE_F64
#include "cuda/emit/recorder.h"

bool sd_record_f64(const sd_instr *map, const sd_recorded *in, sd_recorded *out) {
    return sd_math_apply(map->primitive, map->immediate, in, out);
}
