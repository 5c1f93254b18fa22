/* Tuples and lists, and the budgets that bound what a program may unroll. */
#include "text/machine.h"

#include <string.h>

surd_status sd_spend_steps(sd_evaluator *evaluator, size_t steps) {
    evaluator->steps += steps;
    if (evaluator->steps <= SD_TEXT_MAX_STEPS) return SURD_OK;
    return sd_fail(SURD_E_LIMIT, "the program unrolls to more than %d steps", SD_TEXT_MAX_STEPS);
}

surd_status sd_spend_on_text(sd_evaluator *evaluator, const char *text) {
    enum { BYTES_PER_STEP = 4 };
    return sd_spend_steps(evaluator, strlen(text) / BYTES_PER_STEP);
}

static surd_status fail_items(void) {
    return sd_fail(SURD_E_LIMIT, "the program's ranges, tuples and lists exceed %d items",
                   SD_TEXT_MAX_ITEMS);
}

sd_sequence *sd_sequence_new(sd_evaluator *evaluator, sd_integer count) {
    /* The header takes the room of an item, so even empty sequences run out. */
    if (count >= (sd_integer)(SD_TEXT_MAX_ITEMS - evaluator->items)) {
        (void)fail_items();
        return NULL;
    }
    evaluator->items += (size_t)count + 1;
    sd_sequence *sequence =
        sd_arena_alloc(evaluator->arena, 1, sizeof *sequence + (size_t)count * sizeof(sd_object));
    if (sequence) sequence->count = (size_t)count;
    return sequence;
}

surd_status sd_sequence_seal(sd_sequence *sequence, sd_object_kind kind, sd_object *result) {
    sequence->weight = sequence->count;
    sequence->depth = 1;
    sequence->numeric = true;
    for (size_t i = 0; i < sequence->count; i++) {
        const sd_object *item = &sequence->items[i];
        sequence->numeric &= sd_object_is_numeric(item);
        if (!sequence->missing) sequence->missing = sd_object_missing(item);
        if (!sd_object_has_items(item)) continue;
        const sd_sequence *inner = item->as.sequence;
        sequence->weight += inner->weight;
        if (sequence->weight > SD_TEXT_MAX_ITEMS) return fail_items();
        if (inner->depth >= sequence->depth) sequence->depth = inner->depth + 1;
    }
    if (sequence->depth > SD_TEXT_MAX_LIST_DEPTH)
        return sd_fail(SURD_E_LIMIT, "tuples and lists are nested more than %d deep",
                       SD_TEXT_MAX_LIST_DEPTH);
    *result = (sd_object){.kind = kind, .as.sequence = sequence};
    return SURD_OK;
}

surd_status sd_sequence_of(sd_evaluator *evaluator, sd_object_kind kind, const sd_object *items,
                           size_t count, sd_object *result) {
    sd_sequence *sequence = sd_sequence_new(evaluator, count);
    if (!sequence) return sd_failure();
    for (size_t i = 0; i < count; i++) sequence->items[i] = items[i];
    return sd_sequence_seal(sequence, kind, result);
}

surd_status sd_items_of(sd_evaluator *evaluator, const sd_object *object,
                        const sd_sequence **items) {
    if (sd_object_is_sequence(object)) {
        *items = object->as.sequence;
        return SURD_OK;
    }
    if (object->kind != SD_OBJECT_TENSOR)
        return sd_fail(SURD_E_TYPE, "%s has no items; expected a range, tuple, list or tensor",
                       sd_object_kind_name(object));
    int64_t count = surd_value_dim(object->as.tensor, 0);
    if (count < 0)
        return sd_fail(SURD_E_SHAPE, "a tensor of shape %s has no fixed number of rows",
                       surd_value_shape(object->as.tensor));
    sd_sequence *rows = sd_sequence_new(evaluator, count);
    if (!rows) return sd_failure();
    for (int64_t i = 0; i < count; i++)
        SD_TRY(
            sd_eval_apply_pair(evaluator, "getitem", *object, sd_int_object(i), &rows->items[i]));
    *items = rows;
    sd_object sealed;
    return sd_sequence_seal(rows, SD_OBJECT_TUPLE, &sealed);
}

sd_integer sd_range_length(sd_integer start, sd_integer stop, sd_integer step) {
    sd_integer span = step > 0 ? stop - start : start - stop;
    return span > 0 ? (span - 1) / (step > 0 ? step : -step) + 1 : 0;
}

/* A slice's start or stop, clamped as in Python. */
static sd_integer slice_bound(const sd_object *bound, sd_integer count, bool backward,
                              bool is_start) {
    sd_integer lowest = backward ? -1 : 0, highest = lowest + count;
    if (bound->kind == SD_OBJECT_NONE) return is_start == backward ? highest : lowest;
    sd_integer at = bound->as.integer < 0 ? bound->as.integer + count : bound->as.integer;
    if (at < lowest) return lowest;
    return at > highest ? highest : at;
}

static surd_status slice(sd_evaluator *evaluator, const sd_object *whole, const sd_object *parts,
                         sd_object *result) {
    for (int i = 0; i < 3; i++)
        if (parts[i].kind != SD_OBJECT_NONE && !sd_object_is_whole(&parts[i]))
            return sd_fail_kind("slice", "a plain integer", &parts[i]);
    sd_integer step = parts[2].kind == SD_OBJECT_NONE ? 1 : parts[2].as.integer;
    if (step == 0) return sd_fail(SURD_E_ARGUMENT, "slice: the step is 0");
    const sd_sequence *from = whole->as.sequence;
    sd_integer start = slice_bound(&parts[0], from->count, step < 0, true);
    sd_integer stop = slice_bound(&parts[1], from->count, step < 0, false);
    sd_sequence *to = sd_sequence_new(evaluator, sd_range_length(start, stop, step));
    if (!to) return sd_failure();
    for (size_t i = 0; i < to->count; i++, start += step) to->items[i] = from->items[start];
    return sd_sequence_seal(to, whole->kind, result);
}

surd_status sd_sequence_index(sd_evaluator *evaluator, const sd_object *sequence,
                              const sd_object *index, sd_object *result) {
    if (index->kind == SD_OBJECT_SLICE)
        return slice(evaluator, sequence, index->as.sequence->items, result);
    if (!sd_object_is_whole(index)) return sd_fail_kind("index", "a plain integer", index);
    sd_integer count = sequence->as.sequence->count, at = index->as.integer;
    if (at < -count || at >= count)
        return sd_fail(SURD_E_SHAPE, "index %.15g is out of range for %s of length %zu", (double)at,
                       sd_object_kind_name(sequence), (size_t)count);
    *result = sequence->as.sequence->items[at < 0 ? at + count : at];
    return SURD_OK;
}

surd_status sd_sequence_join(sd_evaluator *evaluator, const sd_object *a, const sd_object *b,
                             sd_integer times, sd_object *result) {
    size_t first = a->as.sequence->count, period = first + (b ? b->as.sequence->count : 0);
    if (times < 0) times = 0;
    if (times > SD_TEXT_MAX_ITEMS) times = SD_TEXT_MAX_ITEMS;
    sd_sequence *joined = sd_sequence_new(evaluator, times * period);
    if (!joined) return sd_failure();
    for (size_t i = 0, at = 0; i < joined->count; i++, at = at + 1 == period ? 0 : at + 1)
        joined->items[i] =
            b && at >= first ? b->as.sequence->items[at - first] : a->as.sequence->items[at];
    return sd_sequence_seal(joined, a->kind, result);
}
