/* A routine, made ready to run by itself or as a slice of a chain. */
#ifndef SD_CPU_ROUTINES_ROUTINE_H
#define SD_CPU_ROUTINES_ROUTINE_H

#include "cpu/job.h"

typedef struct {
    /* `arrays` point at element (0, ..., 0) of each operand and then each result. `scratch` is
     * aligned to SD_ALIGNMENT, and may hold anything. */
    void (*run)(const void *work, void *const *arrays, void *scratch);
    const void *work;
    size_t scratch_bytes; /* for all its threads together */
} sd_routine_job;

/* The routine outlives the job. The number of threads changes no bit of a result. False if memory
 * ran out. */
typedef bool sd_routine_planner(const sd_cpu_context *context, const sd_routine *routine,
                                int threads, sd_routine_job *job);

/* Calls the one of the routine's kind. */
sd_routine_planner sd_plan_routine;

sd_routine_planner sd_plan_iota;
sd_routine_planner sd_plan_conv, sd_plan_pooling;
sd_routine_planner sd_plan_random;
sd_routine_planner sd_plan_gather, sd_plan_scatter_add, sd_plan_cumsum, sd_plan_argsort;

#endif
