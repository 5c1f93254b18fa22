#include "progress.h"

#include "base/shape.h"
#include "process.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BAR_PAUSE_MS = 100, LINE_PAUSE_MS = 10000, SHORTEST_BAR = 5, LONGEST_BAR = 30 };

progress progress_begin(void) {
    const char *terminal = getenv("TERM");
    bool is_dumb = terminal && strcmp(terminal, "dumb") == 0;
    progress bar = {.on_terminal = sd_terminal_columns() && !is_dumb, .began_ns = sd_nanoseconds()};
    bar.shown_ns = bar.began_ns;
    return bar;
}

bool progress_count(progress *bar, int64_t rows) {
    bar->batches++;
    bar->rows += rows;
    if (bar->on_terminal && bar->batches == 1) return true;
    return (sd_nanoseconds() - bar->shown_ns) / 1000000 >=
           (bar->on_terminal ? BAR_PAUSE_MS : LINE_PAUSE_MS);
}

double progress_seconds(const progress *bar) {
    return (double)(sd_nanoseconds() - bar->began_ns) / 1e9;
}

double progress_seconds_left(const progress *bar, double batches_left) {
    return progress_seconds(bar) / (double)sd_max(bar->batches, 1) * batches_left;
}

progress_text progress_rate(const progress *bar) {
    static const char *const prefixes[] = {"", "k", "M", "G"};
    double rate = (double)bar->rows / fmax(progress_seconds(bar), 1e-9);
    int prefix = 0;
    for (; rate >= 999.5 && prefix < 3; prefix++) rate /= 1000;
    progress_text text;
    snprintf(text.s, sizeof text.s, "%.3g%s rows/s", rate, prefixes[prefix]);
    return text;
}

progress_text progress_duration(double seconds) {
    int whole = (int)fmin(round(seconds), 9999 * 3600.0);
    progress_text text;
    if (whole < 3600)
        snprintf(text.s, sizeof text.s, "%d:%02d", whole / 60, whole % 60);
    else
        snprintf(text.s, sizeof text.s, "%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
    return text;
}

/* It stays short of the last column, since a line that wraps could not be drawn over. */
static void draw_bar(const char *left, double share, const char *right) {
    int room = sd_terminal_columns() - 1;
    int length = (int)sd_min(room - (int)strlen(left) - (int)strlen(right) - 4, LONGEST_BAR);
    char cells[LONGEST_BAR + 1] = "", line[256];
    for (int i = 0; i < length; i++) cells[i] = i < (int)(share * length) ? '=' : ' ';
    if (length >= SHORTEST_BAR)
        snprintf(line, sizeof line, "%s [%s] %s", left, cells, right);
    else
        snprintf(line, sizeof line, "%s %s", left, right);
    fprintf(stderr, "\r%.*s\033[K", room, line);
}

void progress_show(progress *bar, const progress_position *at) {
    if (!sd_await_room(stderr)) return;
    char left[64], right[160];
    snprintf(left, sizeof left, "epoch %" PRId64 "/%" PRId64, at->epoch, at->epochs);
    snprintf(right, sizeof right, "%" PRId64 "/%" PRId64 "  loss %.4g  %s  %s left", at->batch,
             at->batches_per_epoch, at->loss, progress_rate(bar).s,
             progress_duration(progress_seconds_left(bar, at->batches_left)).s);
    if (bar->on_terminal)
        draw_bar(left, (double)at->batch / (double)at->batches_per_epoch, right);
    else
        fprintf(stderr, "%s  batch %s\n", left, right);
    bar->is_drawn = bar->on_terminal;
    bar->shown_ns = sd_nanoseconds();
}

void progress_clear(progress *bar) {
    if (bar->is_drawn) fputs("\r\033[K", stderr);
    bar->is_drawn = false;
    if (!bar->on_terminal) bar->shown_ns = sd_nanoseconds();
}
