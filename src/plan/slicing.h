/* How a step is cut into the units of a chain.
 *
 * A loop's leading axes are those of its domain. A dot's are its batch axes, and then m or k. A
 * routine's is that of its items. Taken in order, the first few of them number the units: the last
 * of these is the cut axis, of which a unit may take several indices. A slice stays at one index of
 * each axis before that. */
#ifndef SD_PLAN_SLICING_H
#define SD_PLAN_SLICING_H

#include "plan/plan.h"

/* The least, of two positive numbers. */
int64_t sd_common_multiple(int64_t a, int64_t b);

typedef struct {
    sd_shape leading; /* up to the cut axis */
    int64_t per_unit; /* indices of the cut axis */
    bool cuts_terms;
} sd_slicing;

/* All the axes that a step could be cut along. A dot must be merged. */
sd_shape sd_leading_axes(const sd_step *step, bool cuts_terms);
/* False if the step does not fall into that many units. */
bool sd_find_slicing(const sd_step *step, int64_t units, bool cuts_terms, sd_slicing *slicing);
/* Of a step in a chain. */
sd_slicing sd_slicing_of(const sd_step *step);

/* What the units of a step do to the buffer of one access. */
typedef struct {
    int64_t strides[SURD_MAX_RANK]; /* along the leading axes */
    /* Unless this is 0, unit u stays within the elements from u * pitch to (u + 1) * pitch. */
    int64_t pitch;
    int64_t elements; /* that one unit touches */
    /* Whether it stays where it is along the cut axis. If it is a write, it is a reduction of the
     * units, into `results` separate results of `elements` each. */
    bool is_shared;
    int64_t results;
} sd_reach;

sd_reach sd_reach_of(const sd_step *step, const sd_slicing *slicing, int access);
/* How far an access moves from the first unit to another, in elements. */
int64_t sd_reach_offset(const sd_slicing *slicing, const sd_reach *reach, int64_t unit);

/* The step that does the first `units` units. It has new accesses, in the same order and to the
 * same buffers, which lie in the arena. False if memory ran out. */
bool sd_slice_step(const sd_step *step, const sd_slicing *slicing, int64_t units, sd_arena *arena,
                   sd_step *slice);

/* Roughly what the step costs a core. */
double sd_step_cycles(const sd_step *step);

#endif
