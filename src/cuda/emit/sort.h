/* A stable sort of many lines at once, which argsort and scatter-add share. */
#ifndef SD_CUDA_EMIT_SORT_H
#define SD_CUDA_EMIT_SORT_H

#include "cuda/emit/routine.h"

typedef struct {
    int64_t lines, length;
    int64_t wanted; /* only so many of each line come out in order */
    bool is_wide;   /* keys have 64 bits, not 32 */
    /* Writes statements that set `key` for element `at` of line `line`. */
    void (*write_key)(sd_code *body, const sd_step *step);
    int64_t sorted; /* set by the sort: where in the scratch its result lies */
} sd_cuda_sort;

bool sd_gen_sort(sd_generator *g, const sd_step *step, sd_cuda_sort *sort);
/* Declares `sorted`, in which entry line * length + rank has the key `first` and came from the
 * place `second`. */
void sd_gen_sorted(sd_code *body, const sd_step *step, const sd_cuda_sort *sort);

#endif
