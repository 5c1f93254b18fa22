#include "cpu/onednn/trial.h"

#include "base/memory.h"
#include "cpu/processor.h"
#include "system/threads.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* An odd number of them, so that a vector's tail is tried too. */
static const float samples[] = {
    0.0F,    -0.0F,   1,           -1,           3,        0.1F,      -7e-3F, 0x1.fffffep0F, 1e20F,
    FLT_MAX, FLT_MIN, FLT_MIN / 3, FLT_TRUE_MIN, INFINITY, -INFINITY, NAN,    -FLT_TRUE_MIN};
enum { SIDE = SD_COUNT(samples), PAIRS = SIDE * SIDE };

static const float numerator = 3;

static float right_answer(sd_dnnl_operation operation, float a, float b) {
    switch (operation) {
    case SD_DNNL_MATMUL: return a * b;
    case SD_DNNL_DIVIDE: return a / b;
    case SD_DNNL_SQRT: return sqrtf(a);
    default: return numerator / a;
    }
}

/* A sum may start from 0, so the sign of a zero product is open. */
static bool is_right(sd_dnnl_operation operation, float got, float want) {
    if (isnan(want)) return isnan(got);
    return got == want && (operation == SD_DNNL_MATMUL || !signbit(got) == !signbit(want));
}

/* Either way the result has each sample as a with each as b. */
static sd_dnnl_problem trial_problem(sd_dnnl_operation operation) {
    sd_dnnl_array square = {{SIDE, SIDE}, {SIDE, 1}};
    sd_dnnl_problem problem = {operation, numerator, 2, {square, square, square}};
    if (operation == SD_DNNL_MATMUL)
        problem.arrays[SD_DNNL_A].dims[1] = problem.arrays[SD_DNNL_B].dims[0] = 1;
    return problem;
}

static bool passes(sd_dnnl_operation operation) {
    float a[PAIRS], b[PAIRS], result[PAIRS] = {0};
    for (int i = 0; i < PAIRS; i++) {
        a[i] = samples[i / SIDE];
        b[i] = samples[i % SIDE];
    }
    sd_dnnl_problem problem = trial_problem(operation);
    sd_dnnl_call call;
    void *scratch =
        sd_dnnl_call_make(&problem, &call) ? sd_alloc_aligned(call.scratch_bytes) : NULL;
    bool ok = scratch && sd_dnnl_call_run(&call, (float *[]){a, b, result}, scratch);
    sd_free(scratch);
    sd_dnnl_call_free(&call);
    for (int i = 0; ok && i < PAIRS; i++)
        ok = is_right(operation, result[i], right_answer(operation, a[i], b[i]));
    return ok;
}

static bool passed[SD_DNNL_OPERATION_COUNT];
static char description[128];
static sd_saved_error absence;

static void describe(void) {
    const char *uses[] = {passed[SD_DNNL_MATMUL] ? "matmul" : NULL,
                          passed[SD_DNNL_SQRT] ? "sqrt" : NULL,
                          passed[SD_DNNL_SQRT] && passed[SD_DNNL_DIVIDE_INTO] ? "rsqrt" : NULL,
                          passed[SD_DNNL_DIVIDE] ? "division" : NULL};
    char list[64] = "nothing";
    int used = 0;
    for (size_t i = 0; i < SD_COUNT(uses); i++)
        if (uses[i])
            used += snprintf(list + used, sizeof list - (size_t)used, "%s%s", used ? ", " : "",
                             uses[i]);
    (void)snprintf(description, sizeof description, "oneDNN %d.%d.%d (for %s)",
                   sd_dnnl.version->major, sd_dnnl.version->minor, sd_dnnl.version->patch, list);
}

static void load_and_try(void) {
    sd_saved_error before;
    sd_save_error(&before);
    /* Loading a library that was built with -ffast-math changes the mode too. */
    uint32_t callers_mode = sd_float_mode();
    if (sd_dnnl_load() == SURD_OK) {
        sd_set_float_mode(sd_ieee_float_mode);
        for (int i = 0; i < SD_DNNL_OPERATION_COUNT; i++) passed[i] = passes((sd_dnnl_operation)i);
        describe();
    } else {
        sd_save_error(&absence);
    }
    sd_set_float_mode(callers_mode);
    sd_restore_error(&before);
}

static void open_once(void) {
    static sd_once once = SD_ONCE_INIT;
    sd_call_once(&once, load_and_try);
}

bool sd_dnnl_can_do(sd_dnnl_operation operation) {
    open_once();
    return passed[operation];
}

const char *sd_dnnl_description(void) {
    open_once();
    return *description ? description : NULL;
}

const char *sd_dnnl_absence(void) {
    open_once();
    return *description ? NULL : absence.text;
}
