/* A search along a line for a point that meets the strong Wolfe conditions. */
#ifndef SD_SOLVE_LINE_SEARCH_H
#define SD_SOLVE_LINE_SEARCH_H

#include "base/error.h"

/* The loss and its slope, `distance` along the line. */
typedef struct {
    double distance, loss, slope;
} sd_line_point;

typedef struct {
    /* Fills in the loss, which is infinite unless it and the gradient are finite, and the slope. */
    surd_status (*measure)(void *context, sd_line_point *point);
    void *context;
    sd_line_point origin; /* its slope is negative */
    double noise;         /* losses this close cannot be told apart */
} sd_line;

/* Starts at found->distance, and ends on the point that it measured last. If the conditions cannot
 * be met that is the lowest that it saw, or has the distance 0 if none was lower. */
surd_status sd_search_line(const sd_line *line, sd_line_point *found);

#endif
