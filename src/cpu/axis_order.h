/* Vectors run along a loop's last axis, which is also the one that is adjacent in memory. But where
 * that axis is short and only small operands have it, as with the distances between all pairs of
 * some points, a long axis serves better. */
#ifndef SD_CPU_AXIS_ORDER_H
#define SD_CPU_AXIS_ORDER_H

#include "plan/plan.h"

/* The step itself, or a copy in `arena` with its axes in a better order. NULL if memory ran out. */
const sd_step *sd_order_axes(sd_arena *arena, const sd_step *step);

#endif
