/* The kernels of max pooling. */
#include "cpu/conv/kernels.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/strided.h"
#include "graph/sliding.h"

/* The taps, with their numbers as the lanes hold them. */
typedef struct {
    int64_t count, step, offsets[SD_MOST_NARROW_TAPS];
    real numbers[SD_MOST_NARROW_TAPS];
} window;

/* Where a field is 0, the window has it. */
typedef struct {
    int step, taps;
} known;

SD_INLINE void compare_tap(const window *w, int64_t i, vr rival, vr *best, vr *number) {
    vr_mask wins = vr_mask_or(vr_lt(*best, rival), vr_is_nan(rival));
    *best = vr_select(wins, rival, *best);
    *number = vr_select(wins, vr_splat(w->numbers[i]), *number);
}

SD_INLINE void compare_taps(const window *w, const real *x, real *y, real *chosen, known k,
                            int64_t count, bool partial) {
    vr best = load_strided(x, k.step, w->step, count, partial), number = vr_splat(*w->numbers);
    UNROLLED for (int i = 1; i < k.taps; i++) {
        compare_tap(w, i, load_strided(x + w->offsets[i], k.step, w->step, count, partial), &best,
                    &number);
    }
    for (int64_t i = 1; !k.taps && i < w->count; i++)
        compare_tap(w, i, load_strided(x + w->offsets[i], k.step, w->step, count, partial), &best,
                    &number);
    store_some(y, best, count, partial);
    store_some(chosen, number, count, partial);
}

/* A row's last vector overlaps the one before, unless it is the only one. */
SD_INLINE void maxima_of_rows(sd_box_loops l, const window *restrict w, const real *x, real *y,
                              real *chosen, known k) {
    int64_t count = l.columns.count, last = count - VR_LANES, step = k.step ? k.step : w->step;
    for (int64_t plane = 0; plane < l.planes.count; plane++) {
        for (int64_t row = 0; row < l.rows.count; row++) {
            const real *from = x + plane * l.planes.from + row * l.rows.from;
            int64_t at = plane * l.planes.to + row * l.rows.to;
            if (last < 0) {
                compare_taps(w, from, y + at, chosen + at, k, count, true);
                continue;
            }
            for (int64_t column = 0; column < count; column += VR_LANES) {
                int64_t j = sd_min(column, last);
                compare_taps(w, from + j * step, y + at + j, chosen + at + j, k, VR_LANES, false);
            }
        }
    }
}

static void maxima(const sd_box_loops *loops, const sd_pool_tap *taps, int64_t tap_count,
                   const void *x, void *y, void *chosen) {
    window w;
    w.count = tap_count, w.step = loops->columns.from;
    w.numbers[0] = (real)taps->number;
    for (int64_t i = 1; i < tap_count; i++)
        w.offsets[i] = taps[i].offset, w.numbers[i] = (real)taps[i].number;
    if (w.step == 1 || loops->columns.count == 1)
        maxima_of_rows(*loops, &w, x, y, chosen, (known){.step = 1});
    else if (w.step == 2 && tap_count == 4)
        maxima_of_rows(*loops, &w, x, y, chosen, (known){.step = 2, .taps = 4});
    else if (w.step == 2)
        maxima_of_rows(*loops, &w, x, y, chosen, (known){.step = 2});
    else
        maxima_of_rows(*loops, &w, x, y, chosen, (known){.step = ANY_STEP});
}

/* A step of the search that a vector can vouch for is skipped. */
SD_INLINE void search_row(const real *row, sd_pack_loop columns, int64_t first_tap, real *best,
                          int64_t *chosen) {
    for (int64_t j = 0; j < columns.count;) {
        int64_t end = sd_min(j + VR_LANES, columns.count);
        if (columns.from == 1 && end - j == VR_LANES &&
            !vr_mask_any(vr_mask_not(vr_le(vr_load(row + j), vr_splat(*best))))) {
            j = end;
            continue;
        }
        for (; j < end; j++) {
            real rival = row[j * columns.from];
            bool wins = rival > *best || isnan(rival);
            *best = wins ? rival : *best;
            *chosen = wins ? first_tap + j : *chosen;
        }
    }
}

static int64_t maximum(const sd_box_loops *l, const void *x, void *y) {
    real best = *(const real *)x;
    int64_t chosen = 0;
    for (int64_t plane = 0; plane < l->planes.count; plane++)
        for (int64_t row = 0; row < l->rows.count; row++)
            search_row((const real *)x + plane * l->planes.from + row * l->rows.from, l->columns,
                       plane * l->planes.to + row * l->rows.to, &best, &chosen);
    *(real *)y = best;
    return chosen;
}

SD_INLINE void follow(const sd_pool_choices *how, real *restrict x, real *restrict y,
                      const void *choices, bool places, bool is_wide) {
    sd_box_loops l = how->loops;
    const int64_t *offsets = how->offsets;
    int64_t none = is_wide ? -1 : UINT8_MAX;
    for (int64_t plane = 0; plane < l.planes.count; plane++) {
        for (int64_t row = 0; row < l.rows.count; row++) {
            int64_t start = how->start + plane * l.planes.from + row * l.rows.from;
            int64_t at = plane * l.planes.to + row * l.rows.to;
            for (int64_t end = at + l.columns.count; at < end; at++, start += l.columns.from) {
                int64_t tap =
                    is_wide ? ((const int32_t *)choices)[at] : ((const uint8_t *)choices)[at];
                if (!places) y[at] = tap == none ? 0 : x[start + offsets[tap]];
                if (places && tap != none) x[start + offsets[tap]] += y[at];
            }
        }
    }
}

static void pick(const sd_pool_choices *how, void *x, void *y, const void *choices) {
    follow(how, x, y, choices, false, how->is_wide);
}

static void place(const sd_pool_choices *how, void *x, void *y, const void *choices) {
    if (how->is_wide)
        follow(how, x, y, choices, true, true);
    else
        follow(how, x, y, choices, true, false);
}

SD_INLINE void place_pair(real *x, vr values, vr chosen, real tap, int64_t count, bool partial) {
    vr low = vr_select(vr_eq(chosen, vr_splat(tap)), values, vr_zero());
    vr high = vr_select(vr_eq(chosen, vr_splat(tap + 1)), values, vr_zero());
    zip(&low, &high);
    store_some(x, low, 2 * count, partial && 2 * count < VR_LANES);
    if (2 * count > VR_LANES) store_some(x + VR_LANES, high, 2 * count - VR_LANES, partial);
}

SD_INLINE void place_square(real *x, int64_t below, const real *y, const real *chosen,
                            int64_t count, bool partial) {
    /* As in a sum from zero, -0 becomes 0. */
    vr values = vr_add(load_some(y, count, partial), vr_zero()),
       taps = load_some(chosen, count, partial);
    place_pair(x, values, taps, 0, count, partial);
    if (below) place_pair(x + below, values, taps, 2, count, partial);
}

static void place_pairs(const sd_box_loops *loops, int64_t below, void *x, const void *y,
                        const void *chosen) {
    sd_box_loops l = *loops;
    int64_t count = l.columns.count, last = count - VR_LANES;
    for (int64_t plane = 0; plane < l.planes.count; plane++) {
        for (int64_t row = 0; row < l.rows.count; row++) {
            real *to = (real *)x + plane * l.planes.from + row * l.rows.from;
            int64_t at = plane * l.planes.to + row * l.rows.to;
            const real *values = (const real *)y + at, *taps = (const real *)chosen + at;
            if (last < 0) place_square(to, below, values, taps, count, true);
            for (int64_t column = 0; last >= 0 && column < count; column += VR_LANES) {
                int64_t j = sd_min(column, last);
                place_square(to + 2 * j, below, values + j, taps + j, VR_LANES, false);
            }
        }
    }
}

SD_ENTRY(sd_enter_pooling) {
    static const sd_pooling_kernels kernels = {VR_LANES, maxima, maximum, pick, place, place_pairs};
    table->pooling[SD_REAL_DTYPE] = &kernels;
}
