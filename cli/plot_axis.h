/* An axis of a chart: its range, and round numbers to mark on it. */
#ifndef CLI_PLOT_AXIS_H
#define CLI_PLOT_AXIS_H

#include <stdbool.h>

enum { AXIS_MOST_TICKS = 16 };

typedef struct {
    double low, high;
    bool logarithmic;
    double ticks[AXIS_MOST_TICKS];
    int tick_count;
    int digits; /* how many significant ones tell the ticks apart */
} plot_axis;

/* Each holds the finite range from `least` to `most`, with a margin. The range may be empty. */
plot_axis axis_linear(double least, double most, int most_ticks, bool whole);
plot_axis axis_logarithmic(double least, double most);
/* From 0 at the low end to 1 at the high end. */
double axis_share(const plot_axis *axis, double value);

#endif
