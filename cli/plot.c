#include "plot.h"

#include "base/shape.h"
#include "base/string.h"
#include "files.h"
#include "plot_axis.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    WIDTH = 800,
    LABEL_ROOM = 42,
    RIGHT = WIDTH - 24,
    TOP = 48,
    FIRST_HEIGHT = 300,
    OTHER_HEIGHT = 160,
    GAP = 18,
    FOOT = 56,
    LETTER_WIDTH = 7,
    LEGEND_LETTERS = 20,
    X_TICKS = 8,
    TICK_HEIGHT = 28,
    LOGARITHMIC_RATIO = 20
};

/* It paints its own ground, so it can be read whichever theme the page around it has. */
static const char style[] =
    "text { font: 13px sans-serif; fill: #1f2328 } .title { font-size: 16px; font-weight: bold }\n"
    ".ground { fill: #ffffff } .grid { stroke: #e1e5ea } .frame { stroke: #8c959f; fill: none }\n"
    ".line, .dots { fill: none; stroke-linecap: round; stroke-linejoin: round }\n"
    ".line { stroke-width: 1.6 } .dots { stroke-width: 6 }\n"
    ".s0 { stroke: #0969da } .s1 { stroke: #bc4c00 } .s2 { stroke: #8250df }\n"
    "@media (prefers-color-scheme: dark) {\n"
    "text { fill: #e6edf3 } .ground { fill: #0d1117 } .grid { stroke: #262c36 }\n"
    ".s0 { stroke: #58a6ff } .s1 { stroke: #f0883e } .s2 { stroke: #d2a8ff }\n"
    "}\n";

/* The bytes of the character at `at`; 0 unless it is UTF-8, and one that XML allows. */
static size_t character_length(const unsigned char *at) {
    static const uint32_t least[] = {0, ' ', 0x80, 0x800, 0x10000};
    size_t length = *at < 0x80 ? 1 : (size_t)(*at >= 0xC0) * 2 + (*at >= 0xE0) + (*at >= 0xF0);
    if (!length || *at >= 0xF8) return 0;
    uint32_t code = length == 1 ? *at : *at & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    bool is_barred = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
    return code < least[length] || code > 0x10FFFF || is_barred ? 0 : length;
}

static void append_escaped(sd_string *svg, const char *text, int most_letters) {
    for (int letters = 0; *text && letters < most_letters; letters++) {
        size_t length = character_length((const unsigned char *)text);
        if (strchr("<>&\"'", *text))
            sd_string_printf(svg, "&#%d;", *text);
        else if (length)
            sd_string_append(svg, text, length);
        else
            sd_string_printf(svg, "%s", strchr("\n\r\t", *text) ? " " : "&#xFFFD;");
        text += length ? length : 1;
    }
    if (*text) sd_string_printf(svg, "&#x2026;");
}

static void draw_text(sd_string *svg, double x, double y, const char *attributes, const char *text,
                      int most_letters) {
    sd_string_printf(svg, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    append_escaped(svg, text ? text : "", most_letters);
    sd_string_printf(svg, "</text>\n");
}

static void draw_tick(sd_string *svg, double x, double y, const char *anchor, const plot_axis *axis,
                      int index) {
    sd_string_printf(svg, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%.*g</text>\n", x, y,
                     anchor, axis->digits, axis->ticks[index]);
}

typedef struct {
    double least, most;
} range;

static bool is_shown(const plot_series *series, size_t i) {
    return i < series->count && isfinite(series->x[i * series->stride]) &&
           isfinite(series->y[i * series->stride]);
}

static range widen(range old, const plot_panel *panel, bool along_x) {
    for (const plot_series *s = panel->series; s < panel->series + PLOT_MOST_SERIES; s++)
        for (size_t i = 0; i < s->count; i++) {
            double value = (along_x ? s->x : s->y)[i * s->stride];
            if (is_shown(s, i)) old = (range){fmin(old.least, value), fmax(old.most, value)};
        }
    return old;
}

static plot_axis fit_x(const plot *figure) {
    range x = {INFINITY, -INFINITY};
    for (size_t i = 0; i < figure->panel_count; i++) x = widen(x, &figure->panels[i], true);
    return axis_linear(x.least, x.most, X_TICKS, figure->x_is_whole);
}

static int height_of(size_t panel) { return panel ? OTHER_HEIGHT : FIRST_HEIGHT; }

static plot_axis fit_y(const plot *figure, size_t index) {
    const plot_panel *panel = &figure->panels[index];
    range y = widen((range){INFINITY, -INFINITY}, panel, false);
    if (panel->may_be_logarithmic && y.least > 0 && y.most / LOGARITHMIC_RATIO > y.least)
        return axis_logarithmic(y.least, y.most);
    return axis_linear(y.least, y.most, height_of(index) / TICK_HEIGHT, false);
}

/* Where the panels start, so that every label and tick fits before them. */
static int fit_left(const plot *figure) {
    int letters = 4;
    for (size_t i = 0; i < figure->panel_count; i++) {
        plot_axis y = fit_y(figure, i);
        for (int k = 0; k < y.tick_count; k++)
            letters = (int)sd_max(letters, snprintf(NULL, 0, "%.*g", y.digits, y.ticks[k]));
    }
    return LABEL_ROOM + letters * (LETTER_WIDTH + 1);
}

typedef struct {
    plot_axis x, y;
    int left, top, height;
} frame;

static double across(const frame *f, double x) {
    return f->left + (RIGHT - f->left) * axis_share(&f->x, x);
}

static double down(const frame *f, double y) {
    return f->top + f->height * (1 - axis_share(&f->y, y));
}

/* A dot is a stroke without length. A point that no line reaches gets one too. */
static void draw_path(sd_string *svg, const frame *f, const plot_series *s, int colour, bool dots) {
    sd_string_printf(svg, "<path class=\"%s s%d\" d=\"", dots ? "dots" : "line", colour);
    for (size_t i = 0; i < s->count; i++) {
        bool continues = i && is_shown(s, i - 1), is_alone = !continues && !is_shown(s, i + 1);
        if (!is_shown(s, i) || (dots && !s->dots && !is_alone)) continue;
        sd_string_printf(svg, "%c%.1f %.1f%s", continues && !dots ? 'L' : 'M',
                         across(f, s->x[i * s->stride]), down(f, s->y[i * s->stride]),
                         dots ? "h0" : "");
    }
    sd_string_printf(svg, "\"/>\n");
}

static void draw_panel(sd_string *svg, const frame *f, const plot_panel *panel) {
    for (int i = 0; i < f->x.tick_count; i++)
        sd_string_printf(svg, "<path class=\"grid\" d=\"M%.1f %dv%d\"/>\n",
                         across(f, f->x.ticks[i]), f->top, f->height);
    for (int i = 0; i < f->y.tick_count; i++) {
        double y = down(f, f->y.ticks[i]);
        sd_string_printf(svg, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>\n", f->left, y, RIGHT);
        draw_tick(svg, f->left - 7, y + 4, "end", &f->y, i);
    }
    sd_string_printf(svg, "<path class=\"frame\" d=\"M%d %dH%dv%dH%dz\"/>\n", f->left, f->top,
                     RIGHT, f->height, f->left);
    draw_text(svg, -f->top - f->height / 2.0, 22,
              "text-anchor=\"middle\" transform=\"rotate(-90)\"", panel->label,
              f->height / LETTER_WIDTH);
    for (int i = 0; i < PLOT_MOST_SERIES; i++) {
        const plot_series *series = &panel->series[i];
        if (series->count && series->line) draw_path(svg, f, series, i, false);
        if (series->count) draw_path(svg, f, series, i, true);
    }
}

/* Returns where it starts. */
static int draw_legend(sd_string *svg, const plot_panel *panel) {
    int x = RIGHT;
    for (int i = PLOT_MOST_SERIES - 1; i >= 0; i--) {
        const plot_series *series = &panel->series[i];
        if (!series->count || !series->name) continue;
        size_t letters = strlen(series->name);
        x -= LETTER_WIDTH * (letters < LEGEND_LETTERS ? (int)letters : LEGEND_LETTERS) + 40;
        if (series->line)
            sd_string_printf(svg, "<path class=\"line s%d\" d=\"M%d 26h22\"/>\n", i, x + 10);
        if (series->dots)
            sd_string_printf(svg, "<path class=\"dots s%d\" d=\"M%d 26h0\"/>\n", i, x + 21);
        draw_text(svg, x + 38, 30, "", series->name, LEGEND_LETTERS);
    }
    return x;
}

static void draw(sd_string *svg, const plot *figure) {
    int height = TOP + FIRST_HEIGHT + ((int)figure->panel_count - 1) * (GAP + OTHER_HEIGHT) + FOOT;
    sd_string_printf(svg,
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"%d\" "
                     "height=\"%d\" viewBox=\"0 0 %d %d\">\n<style>\n%s</style>\n"
                     "<rect class=\"ground\" width=\"%d\" height=\"%d\" rx=\"6\"/>\n",
                     WIDTH, height, WIDTH, height, style, WIDTH, height);
    frame f = {.x = fit_x(figure), .left = fit_left(figure), .top = TOP};
    int title_room = draw_legend(svg, &figure->panels[0]) - f.left;
    draw_text(svg, f.left, 31, "class=\"title\"", figure->title, title_room / (LETTER_WIDTH + 3));
    for (size_t i = 0; i < figure->panel_count; i++, f.top += f.height + GAP) {
        f.y = fit_y(figure, i);
        f.height = height_of(i);
        draw_panel(svg, &f, &figure->panels[i]);
    }
    for (int i = 0; i < f.x.tick_count; i++)
        draw_tick(svg, across(&f, f.x.ticks[i]), height - FOOT + 18, "middle", &f.x, i);
    draw_text(svg, (f.left + RIGHT) / 2.0, height - 14, "text-anchor=\"middle\"", figure->x_label,
              (RIGHT - f.left) / LETTER_WIDTH);
    sd_string_printf(svg, "</svg>\n");
}

surd_status plot_save(const plot *figure, const char *path) {
    sd_string svg = {0};
    draw(&svg, figure);
    char *text = sd_string_finish(&svg);
    surd_status status = text ? file_save_text(path, text) : SURD_E_MEMORY;
    sd_free(text);
    return status;
}
