/* Prints the worst error of each unary function, or of those named, over every float32. The C
 * library's double function screens the results, and MPFR measures each that may be the worst. */
#include "accuracy/reference.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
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

/* Each function gets a thread. */
typedef struct {
    const unary_function *f;
    pthread_t thread;
    double worst;
    float worst_at;
    bool started;
} survey;

static void *measure(void *argument) {
    survey *s = argument;
    const unary_function *f = s->f;
    const sd_kernels *kernels = sd_cpu_kernels();
    float x[BLOCK];
    float got[BLOCK];
    double worst = 0;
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
            s->worst_at = x[i];
        }
    }
    s->worst = worst;
    mpfr_free_cache();
    return NULL;
}

static bool report(const survey *s) {
    bool holds = s->worst <= s->f->bound;
    printf("%-10s %.3f ULP at %-16a %s %.1f\n", sd_primitives[s->f->primitive].name, s->worst,
           s->worst_at, holds ? "within" : "BEYOND", s->f->bound);
    return fflush(stdout) == 0 && holds;
}

/* UNARY_COUNT if there is none of that name. */
static int find(const char *name) {
    int k = 0;
    while (k < UNARY_COUNT && strcmp(sd_primitives[unary_functions[k].primitive].name, name) != 0)
        k++;
    return k;
}

int main(int argc, char **argv) {
    const sd_kernels *kernels = sd_cpu_kernels();
    if (!kernels) {
        (void)fprintf(stderr, "SURD_ISA names an instruction set that cannot run here\n");
        return 1;
    }
    survey surveys[UNARY_COUNT] = {0};
    for (int k = 0; argc == 1 && k < UNARY_COUNT; k++) surveys[k].f = &unary_functions[k];
    for (int i = 1; i < argc; i++) {
        int k = find(argv[i]);
        if (k == UNARY_COUNT) {
            (void)fprintf(stderr, "%s is not a unary elementary function\n", argv[i]);
            return 2;
        }
        surveys[k].f = &unary_functions[k];
    }

    printf("Measuring every float32 on %s. This takes minutes.\n", kernels->isa);
    bool holds = fflush(stdout) == 0;
    for (survey *s = surveys; s < surveys + UNARY_COUNT; s++)
        s->started =
            s->f && mpfr_buildopt_tls_p() && pthread_create(&s->thread, NULL, measure, s) == 0;
    for (survey *s = surveys; s < surveys + UNARY_COUNT; s++) {
        if (!s->f) continue;
        if (s->started)
            pthread_join(s->thread, NULL);
        else
            measure(s);
        holds &= report(s);
    }
    return !holds;
}
