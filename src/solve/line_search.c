/* Bracketing and zooming, after Nocedal and Wright's Numerical Optimization, section 3.5. */
#include "solve/line_search.h"

#include <math.h>

enum { MOST_TRIALS = 50 };

static const double least_decrease = 1e-4, most_slope = 0.9;

/* Where the cubic through two points is least, or else the parabola; kept away from both. */
static double between(const sd_line_point *low, const sd_line_point *high) {
    double width = high->distance - low->distance;
    double near = low->slope * width, far = high->slope * width, rise = high->loss - low->loss;
    double bend = near + far - 3 * rise, root = sqrt(bend * bend - near * far);
    double share = 1 - (far + root - bend) / (far - near + 2 * root);
    if (!isfinite(share)) share = -near / (2 * (rise - near));
    return low->distance + width * fmin(fmax(share, 0.1), 0.9);
}

surd_status sd_search_line(const sd_line *line, sd_line_point *found) {
    const sd_line_point *origin = &line->origin;
    sd_line_point low = *origin, high = {INFINITY, INFINITY, 0};
    for (int trial = 0; trial < MOST_TRIALS; trial++) {
        SD_TRY(line->measure(line->context, found));
        /* Within the noise only the slope can tell, which keeps the last digits coming. */
        double needed = origin->loss + least_decrease * found->distance * origin->slope;
        if (found->loss > fmin(needed, low.loss) + line->noise) {
            high = *found;
        } else {
            if (fabs(found->slope) <= -most_slope * origin->slope) return SURD_OK;
            if ((found->slope > 0) == (high.distance > found->distance)) high = low;
            low = *found;
        }
        found->distance = isinf(high.distance) ? 4 * low.distance : between(&low, &high);
        if (found->distance == low.distance || found->distance == high.distance) break;
    }
    *found = low.loss < origin->loss ? low : *origin;
    return found->distance > 0 ? line->measure(line->context, found) : SURD_OK;
}
