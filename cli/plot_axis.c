#include "plot_axis.h"

#include <float.h>
#include <math.h>

static const double margin = 0.04;

/* The least of 1, 2, 5, 10, 20, ... times a power of ten that reaches `step`. */
static double round_step(double step) {
    double power = pow(10, floor(log10(step))), lead = step / power;
    if (lead > 5) return 10 * power;
    if (lead > 2) return 5 * power;
    return lead > 1 ? 2 * power : power;
}

static void add_tick(plot_axis *axis, double value) {
    if (value >= axis->low && value <= axis->high && axis->tick_count < AXIS_MOST_TICKS)
        axis->ticks[axis->tick_count++] = value + 0.0; /* not -0 */
}

plot_axis axis_linear(double least, double most, int most_ticks, bool whole) {
    if (least > most) least = most = 0;
    /* Halves, since the whole span may overflow. */
    double size = fmax(fabs(least), fabs(most)), half = most / 2 - least / 2;
    bool is_flat = half <= size * 1e-12 || half < 1e-300;
    double room = 2 * margin * half;
    if (is_flat) room = size > 1e-290 && !whole ? size / 10 : 1;
    plot_axis axis = {.low = fmax(least - room, -DBL_MAX), .high = fmin(most + room, DBL_MAX)};
    double step = round_step((axis.high / 2 - axis.low / 2) / most_ticks * 2);
    if (whole) step = fmax(step, 1);
    for (int i = 0; i < AXIS_MOST_TICKS; i++) add_tick(&axis, (ceil(axis.low / step) + i) * step);
    axis.digits = (int)fmax(6, ceil(log10(fmax(size / step, 1))) + 1);
    return axis;
}

plot_axis axis_logarithmic(double least, double most) {
    double decades = log10(most) - log10(least), room = pow(10, margin * decades);
    plot_axis axis = {.low = fmax(least / room, DBL_TRUE_MIN),
                      .high = fmin(most * room, DBL_MAX),
                      .logarithmic = true,
                      .digits = 3};
    int step = (int)fmax(1, round_step(decades / 7));
    for (int power = (int)floor(log10(axis.low) / step) * step; power <= DBL_MAX_10_EXP;
         power += step) {
        add_tick(&axis, pow(10, power));
        if (decades > 2.5) continue;
        add_tick(&axis, 2 * pow(10, power));
        add_tick(&axis, 5 * pow(10, power));
    }
    return axis;
}

double axis_share(const plot_axis *axis, double value) {
    if (axis->logarithmic)
        return (log(value) - log(axis->low)) / (log(axis->high) - log(axis->low));
    return (value / 2 - axis->low / 2) / (axis->high / 2 - axis->low / 2);
}
