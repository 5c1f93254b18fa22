/* A routine, as a back end sees it. graph/routine.h says what each computes. */
#ifndef SD_PLAN_ROUTINE_H
#define SD_PLAN_ROUTINE_H

#include "base/shape.h"
#include "graph/routine.h"

/* No extent is 0. The layout's offset is 0, as the step's access holds that. */
typedef struct {
    surd_dtype dtype;
    sd_layout layout;
} sd_routine_array;

typedef struct {
    sd_routine_kind kind;
    const char *name;
    const void *settings;
    sd_routine_array *arrays; /* by access: the operands, then the results */
    int operand_count;
    sd_routine_work work;
} sd_routine;

static inline bool sd_is_itemised(const sd_routine *routine, int array) {
    return routine->work.itemised >> array & 1;
}

/* For a routine that has items. */
static inline int64_t sd_item_count(const sd_routine *routine) {
    return routine->arrays[__builtin_ctz(routine->work.itemised)].layout.shape.dims[0];
}

#endif
