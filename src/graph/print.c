#include "graph/print.h"

#include "graph/graph.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

surd_status sd_check_format(const char *call, surd_format format) {
    if (format == SURD_FORMAT_TEXT || format == SURD_FORMAT_GRAPHVIZ) return SURD_OK;
    if (format == SURD_FORMAT_SOURCE)
        return sd_fail(SURD_E_ARGUMENT, "%s: only a run has generated source", call);
    return sd_fail(SURD_E_ARGUMENT, "%s: %d is not a format", call, (int)format);
}

/* The fewest digits that read back as the same element. */
static void print_float(sd_string *out, surd_dtype dtype, const void *element) {
    enum { MOST_DIGITS = 17, PLAIN_DIGITS = 6 };
    double number = sd_to_double(dtype, element);
    char text[32];
    for (int digits = PLAIN_DIGITS; digits <= MOST_DIGITS; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        double read = strtod(text, NULL);
        uint64_t rounded;
        sd_convert(dtype, &rounded, SURD_F64, &read);
        if (isnan(number) || sd_to_double(dtype, &rounded) == number) break;
    }
    char *comma = strchr(text, ','); /* the locale's */
    if (comma) *comma = '.';
    sd_string_printf(out, "%s", text);
}

void sd_print_element(sd_string *out, surd_dtype dtype, const void *element) {
    int64_t integer;
    sd_convert(SURD_I64, &integer, dtype, element);
    if (sd_is_float(dtype))
        print_float(out, dtype, element);
    else if (dtype == SURD_BOOL)
        sd_string_printf(out, integer ? "True" : "False");
    else if (dtype == SURD_U64)
        sd_string_printf(out, "%" PRIu64, (uint64_t)integer);
    else
        sd_string_printf(out, "%" PRId64, integer);
}

void sd_print_box(sd_string *out, const char *prefix, size_t id, sd_string *label) {
    char *text = sd_string_finish(label);
    out->failed |= !text;
    sd_string_printf(out, "  %s%zu [label=\"", prefix, id);
    if (text) sd_string_graphviz(out, text);
    sd_string_printf(out, "\"];\n");
    sd_free(text);
}

/* Scalar constants, and their casts, are written where they are used. */
static const surd_value *literal_of(const surd_value *value) {
    bool is_cast = sd_kind(value) == SD_OP_MAP && value->node->op->primitive == SD_CAST;
    if (is_cast && value->node->in[0]->weak) value = value->node->in[0];
    return sd_kind(value) == SD_OP_CONSTANT && sd_rank(value) == 0 ? value : NULL;
}

static void print_name(sd_string *out, const surd_value *value) {
    const surd_value *literal = literal_of(value);
    if (literal)
        sd_print_element(out, literal->dtype, literal->node->attrs.data);
    else if (sd_kind(value) == SD_OP_INPUT)
        sd_string_printf(out, "%s", (const char *)value->node->attrs.data);
    else
        sd_string_printf(out, "%s%%%d", value->label ? value->label : "", value->id);
}

static void print_param(sd_string *out, const char *name, int param) {
    sd_string_printf(out, ", %s=", name);
    if (strcmp(name, "axes") != 0) {
        sd_string_printf(out, "%d", param);
        return;
    }
    sd_shape axes = {0};
    for (int i = 0; i < SURD_MAX_RANK; i++)
        if (sd_has_axis((sd_axes)param, i)) axes.dims[axes.rank++] = i;
    sd_string_printf(out, "%s", sd_shape_text(&axes).s);
}

static void print_window(sd_string *out, const sd_node *node) {
    const sd_window *window = node->attrs.window;
    const char *names[] = {"start", "step"};
    const int64_t *lists[] = {window->start, window->step};
    bool is_permutation = strcmp(node->op->info.name, "transpose") == 0;
    for (int i = 0; i < 2; i++) {
        sd_shape list = {.rank = node->out->shape->rank};
        memcpy(list.dims, lists[i], sizeof list.dims);
        if (sd_shape_equal(&list, &(sd_shape){.rank = list.rank})) continue;
        sd_string_printf(out, ", %s=%s", is_permutation ? "axes" : names[i],
                         sd_dims_text(&node->graph->dims, &list).s);
    }
}

static void print_node(sd_string *out, const sd_node *node) {
    if (node->op->kind == SD_OP_INPUT) {
        bool is_state = sd_port_of(node->out)->role != SURD_ROLE_INPUT;
        sd_string_printf(out, is_state ? "state " : "input ");
    }
    print_name(out, node->out);
    sd_string_printf(out, ": %s %s", surd_dtype_name(node->out->dtype), sd_value_text(node->out).s);
    if (node->op->kind != SD_OP_INPUT) {
        sd_string_printf(out, " = %s(", node->op->info.name);
        for (int i = 0; i < node->inputs; i++) {
            if (i) sd_string_printf(out, ", ");
            print_name(out, node->in[i]);
        }
        for (int i = 0; i < 2; i++)
            if (node->op->params[i] && node->attrs.param[i])
                print_param(out, node->op->params[i], node->attrs.param[i]);
        if (node->attrs.window && node->inputs)
            print_window(out, node);
        else if (node->attrs.window && node->op->kind == SD_OP_COMPOSITE)
            sd_string_printf(out, "%s",
                             sd_dim_text(&node->graph->dims, *node->attrs.window->start).s);
        sd_string_printf(out, ")");
    }
    sd_string_printf(out, "\n");
}

static void print_edge(sd_string *out, const surd_value *from, const char *prefix, size_t id) {
    if (!literal_of(from)) sd_string_printf(out, "  n%d -> %s%zu;\n", from->node->id, prefix, id);
}

static void print_port(sd_string *out, surd_format format, const char *role, const sd_port *port,
                       const surd_value *value) {
    sd_string label = {0}, *line = format == SURD_FORMAT_TEXT ? out : &label;
    sd_string_printf(line, "%s %s = ", role, port->name);
    print_name(line, value);
    sd_string_printf(line, "\n");
    if (format == SURD_FORMAT_TEXT) return;
    sd_print_box(out, role, (size_t)port->slot, &label);
    print_edge(out, value, role, (size_t)port->slot);
}

char *surd_graph_describe(const surd_graph *graph, surd_format format) {
    if (sd_graph_status(graph) != SURD_OK || sd_check_format("graph_describe", format) != SURD_OK)
        return NULL;
    bool *live = sd_live_nodes(graph);
    if (!live) return NULL;
    bool drawing = format == SURD_FORMAT_GRAPHVIZ;
    sd_string out = {0};
    if (drawing) sd_string_printf(&out, "digraph graph_ {\n  node [shape=box];\n");
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const sd_node *node = graph->nodes.items[id];
        if (!live[id] || literal_of(node->out)) continue;
        sd_string label = {0};
        print_node(drawing ? &label : &out, node);
        if (!drawing) continue;
        sd_print_box(&out, "n", id, &label);
        for (int i = 0; i < node->inputs; i++) print_edge(&out, node->in[i], "n", id);
    }
    sd_free(live);
    for (size_t i = 0; i < graph->outputs.list.count; i++) {
        const sd_port *port = graph->outputs.list.items[i];
        print_port(&out, format, "output", port, port->value);
    }
    for (size_t i = 0; i < graph->inputs.list.count; i++) {
        const sd_port *port = graph->inputs.list.items[i];
        if (port->update) print_port(&out, format, "update", port, port->update);
    }
    if (drawing) sd_string_printf(&out, "}\n");
    return sd_string_finish(&out);
}
