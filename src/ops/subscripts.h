/* The subscripts of einsum. A label names an axis: a letter, in the order of ASCII, or one of those
 * that an ellipsis stands for. */
#ifndef SD_OPS_SUBSCRIPTS_H
#define SD_OPS_SUBSCRIPTS_H

#include "graph/graph.h"

enum { SD_LETTERS = 52, SD_LABELS = SD_LETTERS + SURD_MAX_RANK, SD_MAX_FACTORS = 64 };

typedef struct {
    int count;
    int at[SURD_MAX_RANK];
} sd_labels;

/* -1 if it is not there. */
static inline int sd_find_label(const sd_labels *list, int label) {
    for (int i = 0; i < list->count; i++)
        if (list->at[i] == label) return i;
    return -1;
}

typedef struct {
    sd_labels operands[SD_MAX_FACTORS], output;
    sd_dim extents[SD_LABELS];
} sd_subscripts;

/* Holds the text to the operands' shapes. An error names neither. */
surd_status sd_read_subscripts(const char *text, int count, surd_value *const *operands,
                               sd_subscripts *subscripts);

#endif
