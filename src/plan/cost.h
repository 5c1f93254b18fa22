/* The work in a plan's steps, counted in the same way for every back end. */
#ifndef SD_PLAN_COST_H
#define SD_PLAN_COST_H

#include "plan/plan.h"

typedef struct {
    double flops, bytes;
    double wide_flops; /* those of the flops that are in float64; the rest are in float32 */
    double operations; /* the flops, and the like on integers */
} sd_cost;

/* Of `count` steps that run as one, so that a buffer which only they use need not be in memory.
 * False if memory ran out. */
bool sd_cost_of(const sd_plan *plan, size_t first, size_t count, sd_cost *cost);

#endif
