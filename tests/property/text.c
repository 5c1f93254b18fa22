#include "text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void append(text *t, const char *format, ...) {
    size_t length = strlen(t->s);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->s + length, sizeof t->s - length, format, arguments);
    va_end(arguments);
}

static bool spell_scaled(extent symbol, int name, extent e, text *t) {
    for (int scale = 1; scale <= 4; scale++) {
        extent rest;
        for (int b = 0; b < BINDINGS; b++) rest.at[b] = e.at[b] - scale * symbol.at[b];
        if (!is_fixed(rest) || rest.at[0] < 0) continue;
        if (scale > 1) append(t, "%d * ", scale);
        append(t, "n%d", name);
        if (rest.at[0]) append(t, " + %" PRId64, rest.at[0]);
        return true;
    }
    return false;
}

/* The earliest symbols are preferred, so a symbol appears alone before it does in arithmetic. */
static bool spell(const program *p, extent e, text *t) {
    if (is_fixed(e)) {
        append(t, "%" PRId64, e.at[0]);
        return true;
    }
    for (int i = 0; i < p->symbol_count; i++) {
        if (spell_scaled(p->symbols[i], i, e, t)) return true;
        for (int j = 0; j <= i; j++)
            if (extent_equal(e, extent_product(p->symbols[i], p->symbols[j]))) {
                append(t, "n%d * n%d", j, i);
                return true;
            }
    }
    return false;
}

bool can_spell(const program *p, extent e) { return spell(p, e, &(text){""}); }

text form_text(const program *p, const form *f, int free_axis) {
    text t = {"("};
    for (int axis = 0; axis < f->rank; axis++) {
        if (axis) append(&t, ", ");
        if (axis == free_axis)
            append(&t, "-1");
        else if (!spell(p, f->dims[axis], &t))
            append(&t, "?");
    }
    append(&t, f->rank == 1 ? ",)" : ")");
    return t;
}

text index_text(const node *n) {
    text t = {""};
    for (int i = 0; i < n->index_count; i++) {
        const index_item *item = &n->index[i];
        append(&t, "%s", i ? ", " : "");
        if (item->kind == NEW_AXIS) append(&t, "None");
        if (item->kind == ELLIPSIS) append(&t, "...");
        if (item->kind == POSITION || item->has_start) append(&t, "%" PRId64, item->start);
        if (item->kind != RANGE) continue;
        append(&t, ":");
        if (item->has_stop) append(&t, "%" PRId64, item->stop);
        if (item->step != 1) append(&t, ":%" PRId64, item->step);
    }
    return t;
}

text integers_text(int count, const int64_t *items) {
    text t = {"("};
    for (int i = 0; i < count; i++) append(&t, "%s%" PRId64, i ? ", " : "", items[i]);
    append(&t, count == 1 ? ",)" : ")");
    return t;
}

text number_text(surd_dtype t, number x) {
    text result = {""};
    if (is_float(t))
        append(&result, "%.17g%s", x.real,
               x.real == floor(x.real) && fabs(x.real) < 1e17 ? ".0" : "");
    else if (is_signed(t))
        append(&result, "%" PRId64, (int64_t)x.bits);
    else
        append(&result, "%" PRIu64, x.bits);
    if (x.slack > 0) append(&result, " +- %.3g", x.slack);
    return result;
}

text name_text(const char *prefix, int i) {
    text t = {""};
    append(&t, "%s%d", prefix, i);
    return t;
}

static text call_text(const program *p, const node *n) {
    if (n->op == OP_LITERAL) return number_text(n->dtype, n->value[0]);
    text t = {""};
    if (n->op == OP_SLICE) {
        append(&t, "v%d[%s]", n->in[0], index_text(n).s);
        return t;
    }
    append(&t, "%s(", ops[n->op].name);
    for (int k = 0; k < operand_count(n); k++) append(&t, "%sv%d", k ? ", " : "", n->in[k]);
    if (n->op == OP_ASTYPE) append(&t, ", \"%s\"", facts[n->dtype].name);
    if (n->op == OP_RESHAPE || n->op == OP_BROADCAST_TO)
        append(&t, ", %s", form_text(p, &n->form, n->op == OP_RESHAPE ? n->free_axis : NONE).s);
    if (n->axis_count || is_reduction(n->op)) {
        int64_t axes[SURD_MAX_RANK];
        for (int i = 0; i < n->axis_count; i++) axes[i] = n->axes[i];
        append(&t, ", %s", integers_text(n->axis_count, axes).s);
    }
    append(&t, "%s%s%s)", n->keepdims ? ", keepdims=True" : "", n->trans_a ? ", trans_a=True" : "",
           n->trans_b ? ", trans_b=True" : "");
    return t;
}

void print_program(const program *p) {
    bool live[MAX_NODES];
    find_live(p, live);
    for (int i = 0; i < p->symbol_count; i++)
        fprintf(stderr, "    # n%d is in turn %s\n", i,
                integers_text(BINDINGS, p->symbols[i].at).s);
    for (int i = 0; i < p->node_count; i++) {
        const node *n = &p->nodes[i];
        fprintf(stderr, "    v%-2d = %-44s # %s%s%s %s\n", i, call_text(p, n).s,
                live[i] ? "" : "unused ", n->weak ? "weak " : "", facts[n->dtype].name,
                form_text(p, &n->form, NONE).s);
    }
    for (int i = 0; i < p->node_count; i++)
        if (is_updated(&p->nodes[i]))
            fprintf(stderr, "    update(v%d, v%d)\n", i, p->nodes[i].update);
    for (int i = 0; i < p->output_count; i++)
        fprintf(stderr, "    out%d = v%d\n", i, p->outputs[i]);
}
