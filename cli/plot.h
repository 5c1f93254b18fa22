/* Charts of lines and dots, as SVG. Any text may be a user's. */
#ifndef CLI_PLOT_H
#define CLI_PLOT_H

#include <surd/core.h>

/* Point i is (x[i * stride], y[i * stride]). One that is not finite leaves a gap. */
typedef struct {
    const char *name; /* in the legend; may be NULL */
    const double *x, *y;
    size_t count, stride;
    bool line, dots;
} plot_series;

enum { PLOT_MOST_SERIES = 3, PLOT_MOST_PANELS = 4 };

typedef struct {
    const char *label;
    plot_series series[PLOT_MOST_SERIES];
    bool may_be_logarithmic; /* it is, if the values are positive and span a wide range */
} plot_panel;

/* The panels lie one above the other, and share their x axis. */
typedef struct {
    const char *title, *x_label;
    bool x_is_whole; /* so that no tick falls between two steps */
    plot_panel panels[PLOT_MOST_PANELS];
    size_t panel_count;
} plot;

surd_status plot_save(const plot *figure, const char *path);

#endif
