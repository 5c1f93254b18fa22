#include "ops/subscripts.h"

#include <string.h>

static surd_status too_many_axes(void) {
    return sd_fail(SURD_E_SHAPE, "a tensor has at most %d axes", SURD_MAX_RANK);
}

typedef struct {
    char s[8];
} label_text;

static label_text text_of(int label) {
    if (label >= SD_LETTERS) return (label_text){"'...'"};
    return (label_text){{'\'', (char)(label < 26 ? 'A' + label : 'a' + label - 26), '\''}};
}

/* One operand's subscripts, or the output's. `ellipsis` is where that stands, or -1. */
typedef struct {
    sd_labels letters;
    int ellipsis;
} written;

static surd_status read_term(const char **cursor, written *w) {
    *w = (written){.ellipsis = -1};
    const char *at = *cursor;
    for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
        bool is_upper = *at >= 'A' && *at <= 'Z', is_lower = *at >= 'a' && *at <= 'z';
        if (is_upper || is_lower) {
            if (w->letters.count == SURD_MAX_RANK) return too_many_axes();
            w->letters.at[w->letters.count++] = is_upper ? *at - 'A' : *at - 'a' + 26;
        } else if (strncmp(at, "...", 3) == 0 && w->ellipsis < 0) {
            w->ellipsis = w->letters.count;
            at += 2;
        } else if (*at != ' ') {
            return sd_fail(SURD_E_ARGUMENT, "a subscript must be a letter, or a term's one '...'");
        }
    }
    *cursor = at;
    return SURD_OK;
}

/* The axes of an ellipsis line up at their ends, as in broadcasting. */
static surd_status spell_out(const written *w, int unnamed, sd_labels *list) {
    if (w->letters.count + unnamed > SURD_MAX_RANK) return too_many_axes();
    *list = (sd_labels){0};
    for (int i = 0; i <= w->letters.count; i++) {
        for (int k = unnamed; i == w->ellipsis && k > 0; k--)
            list->at[list->count++] = SD_LABELS - k;
        if (i < w->letters.count) list->at[list->count++] = w->letters.at[i];
    }
    return SURD_OK;
}

static surd_status read_operands(const char **cursor, int count, surd_value *const *operands,
                                 sd_labels *labels, int *most_unnamed) {
    int given = 1;
    for (const char *at = *cursor; *at && strncmp(at, "->", 2) != 0; at++) given += *at == ',';
    if (given != count)
        return sd_fail(SURD_E_ARGUMENT, "there are subscripts for %d operand%s, not %d", given,
                       given == 1 ? "" : "s", count);
    for (int i = 0; i < count; i++) {
        written w;
        *cursor += i > 0;
        SD_TRY(read_term(cursor, &w));
        int rank = sd_rank(operands[i]), unnamed = rank - w.letters.count;
        if (unnamed < 0 || (unnamed > 0 && w.ellipsis < 0))
            return sd_fail(SURD_E_SHAPE, "operand %d has %d %s, but its subscripts name %d", i + 1,
                           rank, rank == 1 ? "axis" : "axes", w.letters.count);
        SD_TRY(spell_out(&w, unnamed, &labels[i]));
        if (unnamed > *most_unnamed) *most_unnamed = unnamed;
    }
    return SURD_OK;
}

/* `uses` counts each label in the operands. Without an arrow, the output is the ellipsis and then
 * the letters that occur once. */
static surd_status read_output(const char *at, const int *uses, written *w) {
    *w = (written){0};
    for (int label = 0; !*at && label < SD_LETTERS; label++) {
        if (uses[label] != 1) continue;
        if (w->letters.count == SURD_MAX_RANK) return too_many_axes();
        w->letters.at[w->letters.count++] = label;
    }
    if (!*at) return SURD_OK;
    at += strlen("->");
    SD_TRY(read_term(&at, w));
    if (*at) return sd_fail(SURD_E_ARGUMENT, "only one term may follow '->'");
    for (int i = 0; i < w->letters.count; i++) {
        int label = w->letters.at[i];
        if (!uses[label] || sd_find_label(&w->letters, label) < i)
            return sd_fail(SURD_E_ARGUMENT, "the output has %s%s", text_of(label).s,
                           uses[label] ? " twice" : ", which no operand has");
    }
    return SURD_OK;
}

/* An axis of extent 1 broadcasts against those of other operands. */
static surd_status find_extents(int count, surd_value *const *operands, sd_subscripts *s) {
    sd_dims *dims = &sd_graph(operands[0])->dims;
    for (int label = 0; label < SD_LABELS; label++) s->extents[label] = 1;
    for (int k = 0; k < count; k++) {
        const sd_labels *labels = &s->operands[k];
        const sd_dim *own = operands[k]->shape->dims;
        for (int i = 0; i < labels->count; i++) {
            sd_dim *extent = &s->extents[labels->at[i]];
            if (sd_dims_differ(own[i], own[sd_find_label(labels, labels->at[i])]) ||
                (*extent != 1 && own[i] != 1 && sd_dims_differ(*extent, own[i])))
                return sd_fail(SURD_E_SHAPE, "the axes of %s differ in extent",
                               text_of(labels->at[i]).s);
            *extent = sd_dim_apply(dims, SD_DIM_BROADCAST, *extent, own[i]);
            if (*extent == SD_DIM_FAILED) return sd_failure();
        }
    }
    return SURD_OK;
}

surd_status sd_read_subscripts(const char *text, int count, surd_value *const *operands,
                               sd_subscripts *subscripts) {
    int unnamed = 0, uses[SD_LABELS] = {0};
    SD_TRY(read_operands(&text, count, operands, subscripts->operands, &unnamed));
    for (const sd_labels *term = subscripts->operands; term < subscripts->operands + count; term++)
        for (int i = 0; i < term->count; i++) uses[term->at[i]]++;
    written w;
    SD_TRY(read_output(text, uses, &w));
    if (unnamed && w.ellipsis < 0)
        return sd_fail(SURD_E_SHAPE, "the output lacks the '...' of the operands");
    SD_TRY(spell_out(&w, unnamed, &subscripts->output));
    return find_extents(count, operands, subscripts);
}
