/* Builds a body a group of vectors at a time. Each step is taken for every vector in turn, which is
 * what keeps the arithmetic units busy through a long chain of dependent steps. */
#ifndef SD_CPU_JIT_STEPS_H
#define SD_CPU_JIT_STEPS_H

#include "cpu/jit/target.h"

typedef struct {
    int v[SD_GROUP_VECTORS];
} sd_vectors;

typedef struct {
    const sd_machine *machine;
    const sd_kernels *kernels;
    sd_ir *ir;
    int ways;       /* the vectors in the group */
    int last_lanes; /* how many of the last one's lanes hold elements */
} sd_stepper;

static const sd_vectors sd_no_vectors = {{SD_IR_NONE, SD_IR_NONE, SD_IR_NONE, SD_IR_NONE}};

static inline sd_vectors sd_same_vectors(int v) { return (sd_vectors){{v, v, v, v}}; }

sd_vectors sd_step3(const sd_stepper *s, sd_ir_code code, sd_vectors a, sd_vectors b, sd_vectors c);
static inline sd_vectors sd_step2(const sd_stepper *s, sd_ir_code code, sd_vectors a,
                                  sd_vectors b) {
    return sd_step3(s, code, a, b, sd_no_vectors);
}
sd_vectors sd_step1(const sd_stepper *s, sd_ir_code code, sd_vectors a, int64_t immediate);
sd_vectors sd_step_bits(const sd_stepper *s, uint64_t bits);
sd_vectors sd_step_number(const sd_stepper *s, double number);
/* The mask of the lanes that hold elements, in the last vector. */
int sd_step_last_lanes(const sd_stepper *s);

/* The steps of plan/math/vocabulary.h that take more than one op. */
sd_vectors sd_step_abs(const sd_stepper *s, sd_vectors a);
sd_vectors sd_step_fraction(const sd_stepper *s, sd_vectors a);
sd_vectors sd_step_exponent(const sd_stepper *s, sd_vectors a);
sd_vectors sd_step_not_normal(const sd_stepper *s, sd_vectors a);
sd_vectors sd_step_lookup(const sd_stepper *s, const void *table, int width, int column,
                          sd_vectors key);
void sd_step_when(const sd_stepper *s, sd_vectors mask);
void sd_step_when_nan(const sd_stepper *s, sd_vectors a);
sd_vectors sd_step_patch(const sd_stepper *s, sd_vectors old, sd_vectors mask, sd_vectors with);

/* The steps of a map whose first operand has dtype `from`. A bool is a mask, and 16-bit floats are
 * packed (maps.c). */
void sd_step_map(const sd_stepper *s, const sd_instr *instr, surd_dtype from, const sd_vectors *in,
                 sd_vectors *out);
/* SD_ADD, SD_MAXIMUM or SD_MINIMUM, on floats. */
sd_vectors sd_step_combine(const sd_stepper *s, sd_primitive primitive, sd_vectors a, sd_vectors b);

/* sd_math_apply, recorded (record_f32.c, record_f64.c). Unless `rare` is NULL, the rare blocks are
 * left out, and it gets the lanes that needed one. It must start as sd_no_vectors. */
bool sd_step_function_f32(const sd_stepper *s, const sd_instr *instr, const sd_vectors *in,
                          sd_vectors *out, sd_vectors *rare);
bool sd_step_function_f64(const sd_stepper *s, const sd_instr *instr, const sd_vectors *in,
                          sd_vectors *out, sd_vectors *rare);

#endif
