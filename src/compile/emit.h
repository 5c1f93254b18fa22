/* Turning groups into steps. */
#ifndef SD_COMPILE_EMIT_H
#define SD_COMPILE_EMIT_H

#include "compile/fusion.h"

/* Where a value is kept. */
typedef struct {
    bool exists;
    bool is_update; /* it may end up overwriting state */
    int buffer;
    const sd_layout *layout; /* NULL if dense */
} sd_storage;

/* Appends the groups' steps to the plan, in order. `storage` goes by value id: it starts with the
 * targets', and gains each value that passes from one step to another. */
surd_status sd_emit_steps(const surd_graph *graph, const sd_fusion *fusion, sd_storage *storage,
                          sd_plan *plan);
/* Appends a step that copies a dense buffer into another's layout; zeros if `from` is -1. */
bool sd_emit_copy(sd_plan *plan, int from, int to, const sd_layout *layout);
bool sd_add_buffer(sd_plan *plan, const surd_value *value, int *buffer);

#endif
