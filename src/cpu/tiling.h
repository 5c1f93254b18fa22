/* How a loop's domain is cut up: into tiles, which stay in a core's own cache, and tasks, which are
 * boxes of tiles for one thread. It never depends on the number of threads, so neither do the
 * results. */
#ifndef SD_CPU_TILING_H
#define SD_CPU_TILING_H

#include "plan/plan.h"

typedef struct {
    sd_shape domain;
    sd_shape tile;            /* the extents of a tile that no edge cuts short */
    sd_shape task;            /* likewise, in elements */
    sd_shape chunks;          /* the number of tasks along each axis */
    sd_axes inside;           /* the axes on which a tile has several points */
    sd_axes looped;           /* the axes on which there are several tiles */
    int order[SURD_MAX_RANK]; /* in which a task steps through its tiles, fastest first */
    int64_t task_count;
    int useful_threads;
} sd_tiling;

/* `scratch` holds an int for each instruction. */
void sd_choose_tiling(const sd_step *step, bool suits_jit, int *scratch, sd_tiling *tiling);

/* Whether the part of a tile on `axes` is one run of memory, in order, under these strides. */
bool sd_tile_is_dense(const sd_tiling *tiling, sd_axes axes, const int64_t *strides);

#endif
