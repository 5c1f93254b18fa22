#define SD_TYPE_F64
#include "cpu/jit/recorder.h"

bool sd_step_function_f64(const sd_stepper *s, const sd_instr *instr, const sd_vectors *in,
                          sd_vectors *out, sd_vectors *rare) {
    return record(s, instr, in, out, rare);
}
