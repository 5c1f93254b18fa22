/* Forming chains. chains.c finds which steps could share one, and chain_cost.c says how it would
 * be sliced and what that is worth. */
#ifndef SD_COMPILE_CHAINS_H
#define SD_COMPILE_CHAINS_H

#include "compile/passes.h"
#include "plan/slicing.h"

/* One step, as it would be cut. Sizes are in bytes, and of one unit. */
typedef struct {
    const sd_step *step;
    sd_slicing slicing;
    double own;      /* what no other unit touches */
    double shared;   /* what all the units of a row read */
    double reduced;  /* what they all add to */
    int64_t results; /* the most separate results of any such reduction; 0 if there is none */
    double reused;   /* its own that an earlier step leaves in cache, twice if that wrote it */
} sd_link;

/* Whether the step is worth cutting at all, and into so many units. */
bool sd_is_worth_cutting(const sd_plan *plan, const sd_step *step);
bool sd_is_sound_link(const sd_link *link);
/* Fills in how the chain is cut, and returns the cycles that it should save, if any. */
double sd_size_chain(const sd_link *const *links, int count, int64_t units, sd_chain *chain);

#endif
