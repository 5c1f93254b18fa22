/* Where a run's time goes. Only surd_run_profile reads a clock; surd_execute pays nothing for it.
 */
#ifndef SURD_PROFILE_H
#define SURD_PROFILE_H

#include <surd/program.h>

typedef struct surd_profile surd_profile;

/* Zero is every field's default, as in surd_options. */
typedef struct surd_profile_options {
    size_t size;
    int repeat;    /* how many executions are timed; 0: 10 */
    int no_limits; /* nonzero: the device's limits, which take a moment to measure, are left at 0 */
} surd_profile_options;

/* One kernel, or several in a row that run as one. Fields may be added at the end. */
typedef struct surd_profile_row {
    size_t first_kernel, kernel_count; /* as surd_run_describe numbers them */
    const char *engine;                /* as from surd_run_engine */
    const char *summary;               /* as in "dot float32 m=128 n=10 k=784" */
    double seconds;                    /* the median over the executions */
    /* A multiplication or an addition counts 1, and a dearer operation its rough cost in those. */
    double flops;
    /* Each element that is read or written counts once. */
    double bytes;
    /* What the device does at best, with the program's threads, on data of these types and size.
     * The first is 0 for a row without flops. */
    double limit_flops_per_second, limit_bytes_per_second;
} surd_profile_row;

/* Executes the run `repeat` times, each as surd_execute(run, NULL) would, state's updates included.
 * `options` may be NULL. The profile does not need the run. */
SURD_API surd_profile *surd_run_profile(surd_run *run, const surd_profile_options *options);
SURD_API void surd_profile_free(surd_profile *profile);

/* In the order that they run. NULL past the last. */
SURD_API const surd_profile_row *surd_profile_at(const surd_profile *profile, size_t index);
/* The rows as a table for people. Free it with surd_string_free. */
SURD_API char *surd_profile_table(const surd_profile *profile);
/* Every execution, in the JSON that Chrome's and Perfetto's trace viewers open. Free it likewise.
 */
SURD_API char *surd_profile_trace(const surd_profile *profile);

#endif
