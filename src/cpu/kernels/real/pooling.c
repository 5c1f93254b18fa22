/* The kernels of max pooling. */
#include "cpu/conv/kernels.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/real/strided.h"
#include "graph/sliding.h"

/* The taps, with their numbers as the lanes hold them. */
typedef struct {
    const sd_pool_tap *taps;
    int64_t count, step;
    real numbers[SD_MOST_NARROW_TAPS];
} window;

SD_INLINE void compare_taps(const window *w, const real *x, real *y, real *chosen, int known_step,
                            int64_t count, bool partial) {
    vr best = load_strided(x, known_step, w->step, count, partial), number = vr_splat(*w->numbers);
    for (int64_t i = 1; i < w->count; i++) {
        vr rival = load_strided(x + w->taps[i].offset, known_step, w->step, count, partial);
        vr_mask wins = vr_mask_or(vr_lt(best, rival), vr_is_nan(rival));
        best = vr_select(wins, rival, best);
        number = vr_select(wins, vr_splat(w->numbers[i]), number);
    }
    store_some(y, best, count, partial);
    store_some(chosen, number, count, partial);
}

/* A row's last vector overlaps the one before, unless it is the only one. */
SD_INLINE void maxima_of_rows(sd_box_loops l, const window *restrict w, const real *x, real *y,
                              real *chosen, int known_step) {
    int64_t count = l.columns.count, last = count - VR_LANES;
    for (int64_t plane = 0; plane < l.planes.count; plane++) {
        for (int64_t row = 0; row < l.rows.count; row++) {
            const real *from = x + plane * l.planes.from + row * l.rows.from;
            int64_t at = plane * l.planes.to + row * l.rows.to;
            if (last < 0) {
                compare_taps(w, from, y + at, chosen + at, known_step, count, true);
                continue;
            }
            for (int64_t column = 0; column < count; column += VR_LANES) {
                int64_t j = sd_min(column, last);
                compare_taps(w, from + j * w->step, y + at + j, chosen + at + j, known_step,
                             VR_LANES, false);
            }
        }
    }
}

static void maxima(const sd_box_loops *loops, const sd_pool_tap *taps, int64_t tap_count,
                   const void *x, void *y, void *chosen) {
    window w;
    w.taps = taps, w.count = tap_count, w.step = loops->columns.from;
    w.numbers[0] = (real)taps->number;
    for (int64_t i = 1; i < tap_count; i++) w.numbers[i] = (real)taps[i].number;
    if (w.step == 1 || loops->columns.count == 1)
        maxima_of_rows(*loops, &w, x, y, chosen, 1);
    else if (w.step == 2)
        maxima_of_rows(*loops, &w, x, y, chosen, 2);
    else
        maxima_of_rows(*loops, &w, x, y, chosen, ANY_STEP);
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

SD_ENTRY(sd_enter_pooling) {
    static const sd_pooling_kernels kernels = {maxima, maximum, pick, place};
    table->pooling[SD_REAL_DTYPE] = &kernels;
}
