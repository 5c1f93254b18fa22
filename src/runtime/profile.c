/* Timing a run, and setting its work beside the device's limits. */
#include "runtime/profile.h"

#include "base/options.h"
#include "internal.h"
#include "plan/cost.h"
#include "plan/describe.h"
#include "runtime/runtime.h"
#include "system/clock.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_REPEAT = 10, STEPS_SUMMARISED = 4 };

/* Bandwidth is measured at powers of two, up to one that is beyond the usual caches. */
enum { LEAST_SIZE_CLASS = 12, MOST_SIZE_CLASS = 29 };

/* Each is measured when a row first needs it. */
typedef struct {
    const surd_options *options;
    double peak[SD_DTYPE_COUNT], bandwidth[MOST_SIZE_CLASS + 1];
} limits;

/* Rounding down errs towards the faster cache, so that the limit stays one. */
static int size_class(double bytes) {
    int found = LEAST_SIZE_CLASS;
    while (found < MOST_SIZE_CLASS && (double)((size_t)2 << found) <= bytes) found++;
    return found;
}

/* Adds the time that the flops take at best. */
static surd_status add_least_time(limits *known, surd_dtype dtype, double flops, double *seconds) {
    double *peak = &known->peak[dtype];
    if (flops <= 0) return SURD_OK;
    if (*peak == 0) SD_TRY(known->options->device->backend->peak(known->options, dtype, peak));
    *seconds += flops / *peak;
    return SURD_OK;
}

static surd_status set_limits(limits *known, const sd_cost *cost, surd_profile_row *row) {
    const sd_backend *backend = known->options->device->backend;
    int size = size_class(cost->bytes);
    double seconds = 0, *bandwidth = &known->bandwidth[size];
    SD_TRY(add_least_time(known, SURD_F32, cost->flops - cost->wide_flops, &seconds));
    SD_TRY(add_least_time(known, SURD_F64, cost->wide_flops, &seconds));
    if (*bandwidth == 0) SD_TRY(backend->bandwidth(known->options, (size_t)1 << size, bandwidth));
    row->limit_flops_per_second = seconds > 0 ? cost->flops / seconds : 0;
    row->limit_bytes_per_second = *bandwidth;
    return SURD_OK;
}

static const char *summarise(sd_arena *arena, const sd_plan *plan, const sd_part *part) {
    sd_string out = {0};
    for (size_t i = 0; i < part->step_count && i < STEPS_SUMMARISED; i++) {
        if (i) sd_string_printf(&out, "; ");
        sd_summarise_step(&out, &plan->steps.items[part->first_step + i]);
    }
    if (part->step_count > STEPS_SUMMARISED) sd_string_printf(&out, "; ...");
    char *text = sd_string_finish(&out);
    const char *kept = text ? sd_arena_string(arena, text, strlen(text)) : NULL;
    sd_free(text);
    return kept;
}

/* `known` is NULL if limits are not wanted. */
static surd_status make_rows(surd_profile *profile, const sd_specialisation *s, limits *known) {
    profile->row_count = s->executable->part_count;
    profile->rows = sd_arena_alloc(&profile->arena, profile->row_count, sizeof *profile->rows);
    if (!profile->rows) return SURD_E_MEMORY;
    for (size_t i = 0; i < profile->row_count; i++) {
        const sd_part *part = &s->executable->parts[i];
        const char *summary = summarise(&profile->arena, s->plan, part);
        sd_cost cost;
        if (!summary || !sd_cost_of(s->plan, part->first_step, part->step_count, &cost))
            return SURD_E_MEMORY;
        profile->rows[i] = (surd_profile_row){.first_kernel = part->first_step,
                                              .kernel_count = part->step_count,
                                              .engine = part->engine,
                                              .summary = summary,
                                              .flops = cost.flops,
                                              .bytes = cost.bytes};
        if (known) SD_TRY(set_limits(known, &cost, &profile->rows[i]));
    }
    return SURD_OK;
}

double surd_internal_run_work(const surd_run *run) {
    double work = 0;
    for (size_t i = 0; i < surd_run_kernels(run); i++) {
        sd_cost cost;
        if (!sd_cost_of(sd_run_specialisation(run)->plan, i, 1, &cost)) return -1;
        work += cost.operations + cost.bytes;
    }
    return work;
}

static bool make_executions(surd_profile *profile, size_t count) {
    profile->execution_count = count;
    profile->executions = sd_arena_alloc(&profile->arena, count, sizeof *profile->executions);
    int64_t *ends = sd_arena_alloc(&profile->arena, count, profile->row_count * sizeof *ends);
    if (!profile->executions || !ends) return false;
    for (size_t i = 0; i < count; i++) profile->executions[i].ends = ends + i * profile->row_count;
    return true;
}

static void find_medians(surd_profile *profile, int64_t *times) {
    size_t count = profile->execution_count;
    for (size_t row = 0; row < profile->row_count; row++) {
        for (size_t i = 0; i < count; i++) {
            const sd_timed_execution *execution = &profile->executions[i];
            times[i] = execution->ends[row] - sd_row_start(execution, row);
        }
        profile->rows[row].seconds = sd_median_nanoseconds(times, count) / 1e9;
    }
}

static surd_status time_executions(surd_profile *profile, surd_run *run,
                                   const sd_specialisation *s) {
    int64_t origin = 0;
    for (size_t i = 0; i < profile->execution_count; i++) {
        SD_TRY(surd_prepare(run));
        if (sd_run_specialisation(run) != s)
            return sd_fail(SURD_E_SHAPE, "run_profile: the shapes changed after an execution");
        int64_t now = sd_nanoseconds();
        if (i == 0) origin = now;
        profile->executions[i].start = now - origin;
        SD_TRY(sd_run_timed(run, profile->executions[i].ends));
    }
    return SURD_OK;
}

/* Whatever can fail for lack of memory comes before the first execution changes any state. */
static surd_status fill(surd_profile *profile, surd_run *run, const sd_specialisation *s,
                        const surd_profile_options *options) {
    limits known = {.options = sd_run_options(run)};
    size_t repeat = options->repeat ? (size_t)options->repeat : DEFAULT_REPEAT;
    profile->device = s->device->name;
    SD_TRY(make_rows(profile, s, options->no_limits ? NULL : &known));
    int64_t *times = sd_arena_alloc(&profile->arena, repeat, sizeof *times);
    if (!times || !make_executions(profile, repeat)) return SURD_E_MEMORY;
    SD_TRY(time_executions(profile, run, s));
    find_medians(profile, times);
    return SURD_OK;
}

static surd_status check(surd_run *run, const surd_profile_options *given,
                         surd_profile_options *options) {
    if (!run) return sd_fail_null("run_profile", "the run");
    SD_TRY(sd_read_options("run_profile", given, options, sizeof *options));
    if (options->repeat < 0) return sd_fail(SURD_E_ARGUMENT, "run_profile: repeat is negative");
    return surd_prepare(run);
}

surd_profile *surd_run_profile(surd_run *run, const surd_profile_options *options) {
    surd_profile_options read;
    if (check(run, options, &read) != SURD_OK) return NULL;
    surd_profile *profile = sd_calloc(1, sizeof *profile);
    if (!profile) return NULL;
    sd_specialisation *s = sd_run_specialisation(run);
    atomic_fetch_add(&s->references, 1);
    surd_status status = fill(profile, run, s, &read);
    sd_specialisation_free(s);
    if (status == SURD_OK) return profile;
    surd_profile_free(profile);
    return NULL;
}

void surd_profile_free(surd_profile *profile) {
    if (!profile) return;
    sd_arena_free(&profile->arena);
    sd_free(profile);
}

const surd_profile_row *surd_profile_at(const surd_profile *profile, size_t index) {
    return profile && index < profile->row_count ? &profile->rows[index] : NULL;
}
