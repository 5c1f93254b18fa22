/* Records the steps of each elementary function, replays them on one number at a time, and expects
 * the kernels' bits. So every instruction set gives the same bits, whatever a lane's neighbours.
 * Compiled once per float type. */
#include "accuracy/recorder.h"
#include "accuracy/samples.h"

#include "plan/math/elementary.h"

#include <stdlib.h>
#include <string.h>

static const surd_dtype dtype = SD_BY_WIDTH(SURD_F32, SURD_F64);

/* Stands for whatever the vocabulary leaves unspecified. */
static const word junk = {.number = -1234.5F};

static word number(real x) { return (word){.number = x}; }
static word bits(real_bits x) { return (word){.bits = x}; }
static real fused(real a, real b, real c) { return SD_BY_WIDTH(fmaf, fma)(a, b, c); }

static real exponent_of(real a) {
    int exponent;
    double fraction = fabs(frexp(a, &exponent));
    return (real)(fraction < 0.75 ? exponent - 1 : exponent);
}

static word take(const step *s, const word *values) {
    word a = values[s->a];
    word b = values[s->b];
    word c = values[s->c];
    real x = a.number;
    real y = b.number;
    switch (s->kind) {
    case STEP_CONST: return s->immediate;
    case STEP_ADD: return number(x + y);
    case STEP_SUB: return number(x - y);
    case STEP_MUL: return number(x * y);
    case STEP_DIV: return number(x / y);
    case STEP_SQRT: return number(SD_BY_WIDTH(sqrtf, sqrt)(x));
    case STEP_FLOOR: return number(SD_BY_WIDTH(floorf, floor)(x));
    case STEP_FMA: return number(fused(x, y, c.number));
    case STEP_FMS: return number(fused(x, y, -c.number));
    case STEP_FNMA: return number(fused(-x, y, c.number));
    case STEP_AT_MOST: return y < x ? b : a;
    case STEP_AT_LEAST: return x < y ? b : a;
    case STEP_FRACTION:
        return isnormal(x) ? number((real)fabs(ldexp(x, -(int)exponent_of(x)))) : junk;
    case STEP_EXPONENT: return isnormal(x) ? number(exponent_of(x)) : junk;
    case STEP_AND: return bits(a.bits & b.bits);
    case STEP_OR: return bits(a.bits | b.bits);
    case STEP_XOR: return bits(a.bits ^ b.bits);
    case STEP_ADD_BITS: return bits(a.bits + b.bits);
    case STEP_SUB_BITS: return bits(a.bits - b.bits);
    case STEP_SHIFT_LEFT: return bits(a.bits << s->immediate.bits);
    case STEP_SHIFT_RIGHT: return bits(a.bits >> s->immediate.bits);
    case STEP_LOOKUP: return number(s->table[a.bits % SD_TABLE_SIZE * s->width]);
    case STEP_LT: return bits(x < y);
    case STEP_EQ: return bits(x == y);
    case STEP_NOT_LE: return bits(!(x <= y));
    case STEP_NE: return bits(x != y);
    case STEP_NOT_NORMAL: return bits(!isnormal(x));
    case STEP_SELECT:
    case STEP_PATCH: return c.bits ? a : b;
    case STEP_SIN: return c.bits ? number((real)sin((double)x)) : junk;
    case STEP_COS: return c.bits ? number((real)cos((double)x)) : junk;
    case STEP_FMOD: return c.bits ? number((real)fmod((double)x, (double)y)) : junk;
    default: return junk;
    }
}

/* Takes the steps after the inputs. A lane among others may see any block run, or none that it does
 * not need. */
static void replay(word *values, bool skip_blocks) {
    int skipped_depth = 0;
    for (int i = SD_MAX_OPERANDS; i < tape.count; i++) {
        const step *s = &tape.steps[i];
        if (s->kind == STEP_WHEN && (skipped_depth || (skip_blocks && !values[s->a].bits)))
            skipped_depth++;
        if (s->kind == STEP_END && skipped_depth) skipped_depth--;
        if (skipped_depth)
            values[i] = s->kind == STEP_PATCH ? values[s->b] : junk;
        else
            values[i] = take(s, values);
    }
}

static bool record_primitive(sd_primitive primitive, int immediate, vs *out) {
    vs in[SD_MAX_OPERANDS];
    tape.count = 0;
    for (int k = 0; k < SD_MAX_OPERANDS; k++) in[k].step = record((step){.kind = STEP_INPUT});
    return sd_math_apply(primitive, immediate, in, out);
}

/* With `tame`, most groups of lanes need no rare block. */
static void sample_operands(sd_primitive primitive, bool tame, batch *in) {
    bool is_pow_stage = sd_primitives[primitive].operands > 2;
    if (is_pow_stage)
        sample_powers(dtype, &in[0], &in[1]);
    else
        for (int k = 0; k < 2; k++) sample_arguments(dtype, &in[k]);
    for (int k = 0; tame && k < 2; k++)
        for (int i = 0; i < BATCH; i++) {
            double size = fabs(in[k].at[i]);
            in[k].at[i] = size > 0.01 && size < 10 ? size : 1.25;
        }
    if (is_pow_stage) prepare_pow_stage(primitive, dtype, in);
}

static int immediate_for(sd_primitive primitive, int turn) {
    if (primitive == SD_POW_PARTS) return turn % 3 == 2;
    if (primitive != SD_POW_SIMPLE) return 1 + turn % 3;
    int whole = turn % (2 * SD_LARGEST_SIMPLE_POWER + 1) - SD_LARGEST_SIMPLE_POWER;
    return whole ? 2 * whole : 1;
}

static void compare_batch(sd_primitive primitive, int immediate, const vs *out, const batch *in) {
    batch got[SD_MAX_RESULTS];
    word values[MAX_STEPS];
    run_kernel(primitive, dtype, immediate, in, got);
    for (int i = 0; i < 2 * BATCH; i++) {
        int lane = i / 2;
        for (int k = 0; k < SD_MAX_OPERANDS; k++) values[k].number = (real)in[k].at[lane];
        replay(values, i % 2);
        for (int k = 0; k < sd_primitives[primitive].results; k++)
            if (!identical(got[k].at[lane], values[out[k].step].number))
                fail_msg("%s(%a, %a): the kernel gives %a and the steps %a",
                         sd_primitives[primitive].name, in[0].at[lane], in[1].at[lane],
                         got[k].at[lane], values[out[k].step].number);
    }
}

static void recorded_steps_give_the_kernels_bits(void **state) {
    (void)state;
    int defined = 0;
    for (sd_primitive primitive = 0; primitive < SD_PRIMITIVE_COUNT; primitive++) {
        vs out[SD_MAX_RESULTS] = {{0}};
        if (!record_primitive(primitive, 1, out)) continue;
        defined++;
        for (int b = batch_count(96); b > 0; b--) {
            batch in[SD_MAX_OPERANDS] = {0};
            int immediate = immediate_for(primitive, b);
            record_primitive(primitive, immediate, out);
            sample_operands(primitive, b % 4 == 0, in);
            compare_batch(primitive, immediate, out, in);
        }
    }
    assert_int_equal(defined, 31);
}

/* In place. The `slack` elements that follow must stay as they are; with none, the address
 * sanitizer watches for reads too. */
static void compare_prefix(sd_primitive primitive, int count, int slack, const batch *in,
                           const batch *whole) {
    real *buffers[SD_MAX_OPERANDS];
    sd_map_args args = {.count = count, .immediate = 1};
    for (int k = 0; k < SD_MAX_OPERANDS; k++) {
        args.in[k] = buffers[k] = malloc((size_t)(count + slack) * sizeof(real));
        assert_non_null(buffers[k]);
        for (int i = 0; i < count + slack; i++) buffers[k][i] = (real)in[k].at[i];
    }
    memcpy((void *)args.out, (const void *)args.in, sizeof args.out);
    sd_cpu_kernels()->map[primitive][dtype](&args);
    for (int k = 0; k < sd_primitives[primitive].results; k++)
        for (int i = 0; i < count + slack; i++)
            assert_true(identical(buffers[k][i], i < count ? whole[k].at[i] : in[k].at[i]));
    for (int k = 0; k < SD_MAX_OPERANDS; k++) free(buffers[k]);
}

static void every_length_gives_the_same_bits(void **state) {
    (void)state;
    for (sd_primitive primitive = 0; primitive < SD_PRIMITIVE_COUNT; primitive++) {
        vs out[SD_MAX_RESULTS];
        if (!record_primitive(primitive, 1, out)) continue;
        batch in[SD_MAX_OPERANDS] = {0};
        batch whole[SD_MAX_RESULTS];
        sample_operands(primitive, false, in);
        run_kernel(primitive, dtype, 1, in, whole);
        for (int count = 1; count <= 130; count++)
            for (int slack = 0; slack <= 64; slack += 64)
                compare_prefix(primitive, count, slack, in, whole);
    }
}

int main(void) {
    if (!sd_cpu_kernels()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recorded_steps_give_the_kernels_bits),
        cmocka_unit_test(every_length_gives_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
