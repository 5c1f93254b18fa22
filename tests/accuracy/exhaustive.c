/* Prints the worst error of each unary function, or of those named, over every float32. The C
 * library's double function screens the results, and MPFR measures each that may be the worst. */
#include "accuracy/reference.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = 4096 };

/* In ULP: far above the error of a double. */
static const double screen_margin = 1e-6;

/* Only ever too large, but for the margin. */
static double rough_error(float got, double wanted) {
    if (isnan(got) && isnan(wanted)) return 0;
    if (isnan(got) || isnan(wanted) || !signbit(got) != !signbit(wanted)) return INFINITY;
    if (isinf(got) && fabs(wanted) >= 0x1p128) return 0;
    /* The power of two at or below `wanted`. */
    uint64_t bits;
    double binade;
    memcpy(&bits, &wanted, sizeof bits);
    bits &= UINT64_C(0x7ff) << 52;
    memcpy(&binade, &bits, sizeof binade);
    if (isinf(binade)) return INFINITY;
    return fabs(got - wanted) / ((binade < FLT_MIN ? FLT_MIN : binade) * FLT_EPSILON);
}

static bool measure(const sd_kernels *kernels, const unary_function *f) {
    static float x[BLOCK];
    static float got[BLOCK];
    double worst = 0;
    float worst_at = 0;
    for (uint64_t start = 0; start <= UINT32_MAX; start += BLOCK) {
        for (uint32_t i = 0; i < BLOCK; i++) {
            uint32_t bits = (uint32_t)start + i;
            memcpy(&x[i], &bits, sizeof bits);
        }
        kernels->map[f->primitive][SURD_F32](
            &(sd_map_args){.out = {got}, .in = {x}, .count = BLOCK});
        for (int i = 0; i < BLOCK; i++) {
            /* Up to half an ULP is correct rounding. */
            double to_beat = worst < 0.5 ? 0.5 : worst - screen_margin;
            if (isinf(worst) || rough_error(got[i], f->rough(x[i])) <= to_beat) continue;
            double error = unary_error(f, SURD_F32, x[i], got[i]);
            if (error <= worst) continue;
            worst = error;
            worst_at = x[i];
        }
    }
    bool holds = worst <= f->bound;
    printf("%-10s %.3f ULP at %-16a %s %.1f\n", sd_primitives[f->primitive].name, worst, worst_at,
           holds ? "within" : "BEYOND", f->bound);
    return fflush(stdout) == 0 && holds;
}

static const unary_function *find(const char *name) {
    for (const unary_function *f = unary_functions; f < unary_functions + UNARY_COUNT; f++)
        if (strcmp(sd_primitives[f->primitive].name, name) == 0) return f;
    return NULL;
}

int main(int argc, char **argv) {
    const sd_kernels *kernels = sd_cpu_kernels();
    if (!kernels) {
        (void)fprintf(stderr, "SURD_ISA names an instruction set that cannot run here\n");
        return 1;
    }
    printf("every float32, on %s\n", kernels->isa);
    bool holds = true;
    for (int k = 0; k < (argc > 1 ? argc - 1 : UNARY_COUNT); k++) {
        const unary_function *f = argc > 1 ? find(argv[k + 1]) : &unary_functions[k];
        if (!f) {
            (void)fprintf(stderr, "%s is not a unary elementary function\n", argv[k + 1]);
            return 2;
        }
        holds &= measure(kernels, f);
    }
    mpfr_free_cache();
    return !holds;
}
