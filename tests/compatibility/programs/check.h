/* What the four programs check their results with. Never edit this file. */
#ifndef CHECK_H
#define CHECK_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <surd/surd.h>

#define CHECK(condition) check((condition), #condition, __LINE__)
#define OK(call) CHECK((call) == SURD_OK)

static inline void check(bool holds, const char *text, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, text, surd_last_error());
    exit(1);
}

static inline bool near(double got, double wanted, double tolerance) {
    if (fabs(got - wanted) <= tolerance * fmax(1, fabs(wanted))) return true;
    fprintf(stderr, "%.17g is not %.17g\n", got, wanted);
    return false;
}

#endif
