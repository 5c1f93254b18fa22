/* Weighted means of a run's metrics, and their history, in memory that does not grow. */
#ifndef CLI_TALLY_H
#define CLI_TALLY_H

#include "base/memory.h"

#include <jansson.h>

/* Sums of `columns` values. */
typedef struct {
    size_t columns;
    double *sums; /* the weight, and then each column times its weight */
} tally;

surd_status tally_init(tally *total, size_t columns, sd_arena *arena);
void tally_add(tally *total, double weight, const double *values);
void tally_clear(tally *total);
static inline bool tally_is_empty(const tally *total) { return total->sums[0] == 0; }
static inline double tally_mean(const tally *total, size_t column) {
    return total->sums[1 + column] / total->sums[0];
}

enum { HISTORY_POINTS = 256 };

/* Each point is the mean of `span` samples. When the points run out, neighbours merge. */
typedef struct {
    size_t width;   /* of a point: its weight, its step and then its columns */
    double *points; /* the last may have fewer samples */
    int64_t samples, span;
} history;

surd_status history_init(history *past, size_t columns, sd_arena *arena);
void history_add(history *past, double weight, int64_t step, const double *values);
void history_clear(history *past);
size_t history_length(const history *past);

/* These keep every bit. Reading is false if the JSON is not what was written for these columns. */
json_t *tally_json(const tally *total);
bool tally_read(tally *total, const json_t *saved);
json_t *history_json(const history *past);
bool history_read(history *past, json_t *saved);

#endif
