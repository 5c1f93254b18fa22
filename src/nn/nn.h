/* What the parts of src/nn share. Whatever builds nodes takes the NULL of an earlier failure. */
#ifndef SD_NN_NN_H
#define SD_NN_NN_H

#include "base/memory.h"
#include "internal.h"

#include <surd/ops.h>
#include <surd/train.h>

/* values.c */

/* Makes the error that was just reported the graph's, if it is the first. Returns NULL. */
surd_value *sd_nn_failed(surd_graph *graph);
#define sd_nn_fail(graph, ...) (surd_internal_set_error(__VA_ARGS__), sd_nn_failed(graph))

static inline bool sd_nn_can_build(const surd_graph *graph) {
    return graph && !surd_graph_error(graph);
}

/* Fills `dims`, with -1 for a symbolic one, and returns the rank. */
int sd_nn_dims(const surd_value *value, int64_t dims[SURD_MAX_RANK]);
surd_value *sd_nn_scalar(surd_graph *graph, surd_dtype dtype, double number);
/* `like` has a fixed shape. */
surd_value *sd_nn_full(surd_value *like, surd_dtype dtype, double number);
/* x itself if it has that dtype. */
surd_value *sd_nn_cast(surd_value *x, surd_dtype dtype);
/* x * factor, in x's dtype. */
surd_value *sd_nn_scale(surd_value *x, double factor);

/* The value as a scalar, which it must be but for axes of extent 1. */
surd_value *sd_as_scalar(const char *what, surd_value *value);

/* The roots and all that they depend on, by id, with NULL for the others. */
typedef struct {
    surd_value **by_id; /* for sd_free */
    size_t count;
} sd_ancestors;

surd_status sd_find_ancestors(size_t count, surd_value *const *roots, sd_ancestors *ancestors);
bool sd_is_ancestor(const sd_ancestors *ancestors, const surd_value *value);

/* What src/nn keeps with a graph. */
typedef struct {
    uint64_t keys_drawn;
    struct sd_descent *descents; /* of the optimizers added by hand, the latest first */
} sd_graph_notes;

static inline sd_graph_notes *sd_notes_of(surd_graph *graph) {
    return surd_internal_notes(graph, sizeof(sd_graph_notes));
}

/* param.c */

/* The initial value that surd_param_sized gives `name`; any dtype may be zeros or ones. */
surd_value *sd_initial_value(surd_graph *graph, const char *name, surd_dtype dtype, int rank,
                             const int64_t *shape, const char *init, double scale);

/* patterns.c */

/* Patterns as surd_freeze takes them. */
typedef struct {
    char *text; /* for sd_free; each pattern ends in a zero byte */
    size_t count;
} sd_patterns;

/* Fails unless each matches a parameter of the graph. NULL gives none. */
surd_status sd_read_patterns(const char *call, const surd_graph *graph, const char *text,
                             sd_patterns *patterns);
bool sd_patterns_match(const sd_patterns *patterns, const char *name);

/* schedule.c */

surd_status sd_check_schedule(const surd_schedule *schedule);

/* store.c */

void sd_store_retain(surd_store *store);
/* From now on it is a copy of rank 0's, which that rank saves. */
void sd_store_make_replica(surd_store *store);

#endif
