#include "tally.h"

#include "json.h"

#include <stdlib.h>
#include <string.h>

surd_status tally_init(tally *total, size_t columns, sd_arena *arena) {
    *total = (tally){columns, sd_arena_alloc(arena, 1 + columns, sizeof(double))};
    return total->sums ? SURD_OK : SURD_E_MEMORY;
}

void tally_add(tally *total, double weight, const double *values) {
    total->sums[0] += weight;
    for (size_t i = 0; i < total->columns; i++) total->sums[1 + i] += weight * values[i];
}

void tally_clear(tally *total) { memset(total->sums, 0, (1 + total->columns) * sizeof(double)); }

surd_status history_init(history *past, size_t columns, sd_arena *arena) {
    *past = (history){.width = 2 + columns, .span = 1};
    past->points = sd_arena_alloc(arena, HISTORY_POINTS * past->width, sizeof(double));
    return past->points ? SURD_OK : SURD_E_MEMORY;
}

void history_clear(history *past) {
    past->samples = 0;
    past->span = 1;
}

size_t history_length(const history *past) {
    return (size_t)(past->samples / past->span + (past->samples % past->span != 0));
}

static void blend(const history *past, double *point, double weight, double step,
                  const double *values) {
    double share = weight / (point[0] += weight);
    point[1] = point[1] * (1 - share) + step * share;
    for (size_t i = 2; i < past->width; i++)
        point[i] = point[i] * (1 - share) + values[i - 2] * share;
}

static void merge_neighbours(history *past) {
    for (size_t i = 0; i < HISTORY_POINTS / 2; i++) {
        double *first = past->points + 2 * i * past->width, *second = first + past->width;
        blend(past, first, second[0], second[1], second + 2);
        memmove(past->points + i * past->width, first, past->width * sizeof *first);
    }
    past->span *= 2;
}

void history_add(history *past, double weight, int64_t step, const double *values) {
    if (past->samples / past->span == HISTORY_POINTS) merge_neighbours(past);
    double *point = past->points + (size_t)(past->samples / past->span) * past->width;
    if (past->samples++ % past->span == 0) memset(point, 0, past->width * sizeof *point);
    blend(past, point, weight, (double)step, values);
}

static json_t *numbers_json(const double *numbers, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        if (report_append(list, report_real(numbers[i])) != SURD_OK) {
            json_decref(list);
            return NULL;
        }
    return list;
}

static bool read_numbers(double *numbers, size_t count, const json_t *list) {
    if (json_array_size(list) != count) return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        numbers[i] =
            json_is_string(item) ? strtod(json_string_value(item), NULL) : json_number_value(item);
    }
    return true;
}

json_t *tally_json(const tally *total) { return numbers_json(total->sums, 1 + total->columns); }

bool tally_read(tally *total, const json_t *saved) {
    return read_numbers(total->sums, 1 + total->columns, saved);
}

json_t *history_json(const history *past) {
    return json_pack("{s:I, s:I, s:o}", "samples", (json_int_t)past->samples, "span",
                     (json_int_t)past->span, "points",
                     numbers_json(past->points, history_length(past) * past->width));
}

bool history_read(history *past, json_t *saved) {
    json_int_t samples, span;
    json_t *points;
    if (json_unpack(saved, "{s:I, s:I, s:o}", "samples", &samples, "span", &span, "points",
                    &points) != 0 ||
        span < 1 || span > INT64_MAX / HISTORY_POINTS / 4 || samples < 0 ||
        samples > span * HISTORY_POINTS)
        return false;
    past->samples = samples;
    past->span = span;
    return read_numbers(past->points, history_length(past) * past->width, points);
}
