/* A plan, made ready for the CPU, is a list of jobs. Each does one step, or several in a row. */
#ifndef SD_CPU_JOB_H
#define SD_CPU_JOB_H

#include "base/table.h"
#include "cpu/kernels.h"
#include "plan/plan.h"

#include <surd/program.h>

/* What preparing a job draws on. */
typedef struct {
    const sd_plan *plan;
    const surd_options *options;
    const sd_kernels *kernels;
    sd_arena *arena;            /* lasts as long as the jobs do */
    struct sd_jit *jit;         /* NULL if loops are to be interpreted */
    sd_table *packed_constants; /* so that the products with one weight share its packed copy */
} sd_cpu_context;

typedef struct {
    /* `buffers` are the plan's. `scratch` is aligned to SD_ALIGNMENT. NULL for an exchange. */
    void (*run)(const void *work, void *const *buffers, void *scratch);
    const void *work;
    size_t scratch_bytes;
    size_t step_count;
    const char *engine; /* what does the work, for people */
} sd_job;

/* Each of these makes the job that starts at a step. False if memory ran out. */
bool sd_prepare_loop(const sd_cpu_context *context, size_t step, sd_job *job);
bool sd_prepare_product(const sd_cpu_context *context, size_t step, sd_job *job);
bool sd_prepare_routine(const sd_cpu_context *context, size_t step, sd_job *job);
bool sd_prepare_chain(const sd_cpu_context *context, size_t step, sd_job *job);

#endif
