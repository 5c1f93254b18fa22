#include "accuracy/samples.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double plain_specials[] = {0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 7, 1001, INFINITY, NAN};
enum { PLAIN = sizeof plain_specials / sizeof *plain_specials, BY_WIDTH = 9 };

int special_count(void) { return 2 * (PLAIN + BY_WIDTH); }

double special_value(surd_dtype dtype, int index) {
    static const double narrow[BY_WIDTH] = {FLT_TRUE_MIN, FLT_MIN / 2, FLT_MIN,
                                            1 - 0x1p-24,  1 + 0x1p-23, 0x1p23 - 0.5,
                                            0x1p24 - 1,   0x1p25,      FLT_MAX};
    static const double wide[BY_WIDTH] = {DBL_TRUE_MIN, DBL_MIN / 2, DBL_MIN,
                                          1 - 0x1p-53,  1 + 0x1p-52, 0x1p52 - 0.5,
                                          0x1p53 - 1,   0x1p54,      DBL_MAX};
    int k = index / 2;
    const double *by_width = dtype == SURD_F32 ? narrow : wide;
    double size = k < PLAIN ? plain_specials[k] : by_width[k - PLAIN];
    return index % 2 ? -size : size;
}

double round_to(surd_dtype dtype, double x) { return dtype == SURD_F32 ? (float)x : x; }

bool identical(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

int batch_count(int usual) {
    const char *asked = getenv("SURD_TEST_BATCHES");
    if (asked) return (int)strtol(asked, NULL, 10);
    return getenv("SURD_TEST_QUICK") ? usual / 8 : usual;
}

/* The top halves of two steps of a linear congruential generator. */
static uint64_t random_bits(void) {
    static uint64_t state = 1;
    uint64_t bits = 0;
    for (int half = 0; half < 2; half++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        bits = bits << 32 | state >> 32;
    }
    return bits;
}

static int below(int n) { return (int)(random_bits() % (uint64_t)n); }
static double either_sign(double x) { return below(2) ? x : -x; }
static double within(double radius) {
    return either_sign(radius * 0x1p-64 * (double)random_bits());
}
static int precision(surd_dtype dtype) { return dtype == SURD_F32 ? FLT_MANT_DIG : DBL_MANT_DIG; }

static double any_bits(surd_dtype dtype) {
    uint64_t bits = random_bits();
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return dtype == SURD_F32 ? narrow : wide;
}

/* From a few last places away to a quarter away. */
static double near(surd_dtype dtype, double x) {
    return x * (1 + within(ldexp(0.25, -below(precision(dtype)))));
}

/* Where a function changes its method, saturates, overflows or underflows. */
static double threshold(surd_dtype dtype) {
    static const double narrow[] = {3.92, 9.01,    13,      14.2,    17.3, 20,
                                    87,   87.3365, 88.7228, 103.972, 110,  0x1p17,
                                    0.5,  10,      89.416,  128,     149};
    static const double wide[] = {5.92, 19.06,   37.4,    37.5,    38.5, 40,
                                  708,  708.396, 709.783, 745.133, 750,  0x1p40,
                                  0.5,  27.2,    710.476, 1024,    1074};
    return (dtype == SURD_F32 ? narrow : wide)[below(sizeof narrow / sizeof *narrow)];
}

static double argument(surd_dtype dtype) {
    switch (below(12)) {
    case 0: return special_value(dtype, below(special_count()));
    case 1: return any_bits(dtype);
    case 2:
        return within(ldexp(dtype == SURD_F32 ? FLT_MIN : DBL_MIN, 2 - below(precision(dtype))));
    case 3: return either_sign(near(dtype, 1));
    case 4: return 1 + within(0.5);
    case 5: return either_sign(near(dtype, threshold(dtype)));
    case 6: return rint(within(ldexp(1, below(precision(dtype))))) * acos(0);
    case 7: return within(ldexp(1, -below(precision(dtype) + 4)));
    default: return within(ldexp(1, below(14) - 3));
    }
}

void sample_arguments(surd_dtype dtype, batch *x) {
    for (int i = 0; i < BATCH; i++) x->at[i] = round_to(dtype, argument(dtype));
}

void sample_powers(surd_dtype dtype, batch *x, batch *y) {
    double largest = log(dtype == SURD_F32 ? FLT_MAX : DBL_MAX);
    sample_arguments(dtype, x);
    sample_arguments(dtype, y);
    for (int i = 0; i < BATCH; i++) {
        /* The logarithm is relatively least accurate a few hundredths from 1. */
        if (below(4) == 0) x->at[i] = round_to(dtype, 1 + within(0.125));
        if (below(4) == 0) continue;
        double log_z = below(2) ? within(1.25 * largest) : either_sign(near(dtype, largest));
        double exponent = log_z / log(fabs(x->at[i]));
        y->at[i] = round_to(dtype, x->at[i] < 0 ? rint(exponent) : exponent);
    }
}

void run_kernel(sd_primitive primitive, surd_dtype dtype, int immediate, const batch *in,
                batch *out) {
    const sd_primitive_info *info = &sd_primitives[primitive];
    float narrow_in[SD_MAX_OPERANDS][BATCH];
    float narrow_out[SD_MAX_RESULTS][BATCH] = {{0}};
    bool narrow = dtype == SURD_F32;
    sd_map_args args = {.count = BATCH, .immediate = immediate};
    for (int k = 0; k < info->operands; k++) {
        for (int i = 0; narrow && i < BATCH; i++) narrow_in[k][i] = (float)in[k].at[i];
        args.in[k] = narrow ? (const void *)narrow_in[k] : in[k].at;
    }
    for (int k = 0; k < info->results; k++)
        args.out[k] = narrow ? (void *)narrow_out[k] : out[k].at;
    sd_cpu_kernels()->map[primitive][dtype](&args);
    for (int k = 0; narrow && k < info->results; k++)
        for (int i = 0; i < BATCH; i++) out[k].at[i] = narrow_out[k][i];
}

void prepare_pow_stage(sd_primitive stage, surd_dtype dtype, batch in[SD_MAX_OPERANDS]) {
    run_kernel(SD_LOG_PARTS, dtype, 0, in, &in[2]);
    if (stage == SD_POW_PARTS) return;
    batch z;
    run_kernel(SD_POW_PARTS, dtype, 0, in, &z);
    in[3] = stage == SD_POW_LOG ? in[2] : in[1];
    in[2] = z;
}
