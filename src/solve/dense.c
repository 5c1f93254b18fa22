#include "solve/dense.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

/* The vector that every processor has. These loops wait for loads more than for arithmetic, and
 * one width gives every instruction set the same bits. */
typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));

enum { STRIDE = 8, MOST_SWEEPS = 60 };

double sd_dot(size_t count, const double *a, const double *b) {
    pair first = {0, 0}, second = first, third = first, fourth = first;
    size_t i = 0;
    for (; count - i >= STRIDE; i += STRIDE) {
        const pair *left = (const pair *)(a + i), *right = (const pair *)(b + i);
        first += left[0] * right[0];
        second += left[1] * right[1];
        third += left[2] * right[2];
        fourth += left[3] * right[3];
    }
    pair sums = (first + second) + (third + fourth);
    double sum = sums[0] + sums[1];
    for (; i < count; i++) sum += a[i] * b[i];
    return sum;
}

void sd_add_scaled(size_t count, double factor, const double *x, double *y) {
    pair factors = {factor, factor};
    size_t i = 0;
    for (; count - i >= STRIDE; i += STRIDE) {
        const pair *from = (const pair *)(x + i);
        pair *to = (pair *)(y + i);
        to[0] += factors * from[0];
        to[1] += factors * from[1];
        to[2] += factors * from[2];
        to[3] += factors * from[3];
    }
    for (; i < count; i++) y[i] += factor * x[i];
}

static bool is_moderate(double number) { return number > 1e-140 && number < 1e140; }

double sd_length(size_t count, const double *x) {
    double length = sqrt(sd_dot(count, x, x)), largest = 0, sum = 0;
    if (is_moderate(length) || isnan(length)) return length;
    for (size_t i = 0; i < count; i++) largest = fabs(x[i]) > largest ? fabs(x[i]) : largest;
    if (largest == 0 || isinf(largest)) return largest;
    for (size_t i = 0; i < count; i++) sum += (x[i] / largest) * (x[i] / largest);
    return largest * sqrt(sum);
}

static void divide(size_t count, double *x, double divisor) {
    size_t i = 0;
    pair factors = {1 / divisor, 1 / divisor};
    for (; is_moderate(fabs(divisor)) && count - i >= 2; i += 2) *(pair *)(x + i) *= factors;
    for (; i < count; i++) x[i] /= divisor;
}

/* Householder reflections. A column becomes the rest of its reflection's vector, after a 1. */
void sd_absorb_rows(size_t width, double *triangle, size_t rows, double *block) {
    for (size_t j = 0; j < width; j++) {
        double *column = block + j * rows, *diagonal = &triangle[j * width + j];
        double length = sd_length(rows, column);
        if (length == 0) continue;
        double pivot = -copysign(hypot(*diagonal, length), *diagonal), gap = *diagonal - pivot;
        *diagonal = pivot;
        if (j + 1 < width) divide(rows, column, gap);
        for (size_t other = j + 1; other < width; other++) {
            double *top = &triangle[other * width + j], *below = block + other * rows;
            double share = gap / pivot * (*top + sd_dot(rows, column, below));
            *top += share;
            sd_add_scaled(rows, share, column, below);
        }
    }
}

static void rotate(size_t count, double cosine, double sine, double *a, double *b) {
    for (size_t i = 0; i < count; i++) {
        double left = a[i], right = b[i];
        a[i] = cosine * left - sine * right;
        b[i] = sine * left + cosine * right;
    }
}

/* 0 for a column too short for its squares to be normal numbers. */
static double usable_length(size_t rows, const double *column) {
    double length = sqrt(sd_dot(rows, column, column));
    return is_moderate(length) ? length : 0;
}

void sd_svd(size_t rows, size_t columns, double *a, double *v, double *values) {
    for (size_t i = 0; i < columns * columns; i++) v[i] = i % (columns + 1) == 0;
    for (size_t j = 0; j < columns; j++) values[j] = usable_length(rows, a + j * rows);
    double least_cosine = DBL_EPSILON * sqrt((double)rows);
    bool has_rotated = true;
    for (int sweep = 0; has_rotated && sweep < MOST_SWEEPS; sweep++) {
        has_rotated = false;
        for (size_t i = 0; i < columns; i++)
            for (size_t j = i + 1; j < columns; j++) {
                if (values[i] == 0 || values[j] == 0) continue;
                double *left = a + i * rows, *right = a + j * rows;
                double overlap = sd_dot(rows, left, right) / values[i] / values[j];
                if (fabs(overlap) <= least_cosine) continue;
                double zeta = (values[j] / values[i] - values[i] / values[j]) / (2 * overlap);
                double tangent = copysign(1, zeta) / (fabs(zeta) + hypot(1, zeta));
                double cosine = 1 / sqrt(1 + tangent * tangent);
                rotate(rows, cosine, cosine * tangent, left, right);
                rotate(columns, cosine, cosine * tangent, v + i * columns, v + j * columns);
                values[i] = usable_length(rows, left);
                values[j] = usable_length(rows, right);
                has_rotated = true;
            }
    }
    for (size_t i = 0; i < rows * columns; i++)
        a[i] = values[i / rows] > 0 ? a[i] / values[i / rows] : 0;
}
