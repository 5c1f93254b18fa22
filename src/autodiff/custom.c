#include "autodiff/custom.h"

#include "internal.h"
#include "ops/ops.h"

#include <surd/binding.h>

static surd_value *lower_to_operand(const sd_node *node) { return node->in[0]; }

/* data: the rule. The operand is the result, computed from inputs whose gradients are stopped, so
 * whatever else it depends on gets its usual gradient. */
static const sd_op custom = {.info = {.name = "custom_gradient"},
                             .infer = sd_infer_same,
                             .vjp = sd_identity_vjp,
                             .lower = lower_to_operand};

static surd_value *lower_placeholder(const sd_node *node) {
    return sd_graph_fail(node->graph, SURD_E_ARGUMENT,
                         "a gradient's placeholder has no value outside its custom gradient");
}

/* The operand is the result whose gradient it stands for. */
static const sd_op placeholder = {
    .info = {.name = "gradient_placeholder"}, .infer = sd_infer_same, .lower = lower_placeholder};

static const sd_op alias = {.info = {.name = "alias"},
                            .infer = sd_infer_same,
                            .vjp = sd_identity_vjp,
                            .lower = lower_to_operand};

surd_value *surd_alias(surd_value *x) {
    surd_value *same = sd_emit_on(&alias, 1, &x, NULL);
    if (same) same->weak = x->weak;
    return same;
}

const sd_custom_rule *sd_custom_rule_of(const sd_node *node) {
    return node->op == &custom ? node->attrs.data : NULL;
}

static size_t value_count(const sd_custom_rule *rule) { return rule ? 1 + 2 * rule->count : 0; }

static sd_custom_rule *new_rule(surd_graph *graph, size_t count) {
    size_t bytes = sizeof(sd_custom_rule) + (1 + 2 * count) * sizeof(surd_value *);
    sd_custom_rule *rule = sd_arena_alloc(&graph->arena, 1, bytes);
    if (rule)
        rule->count = count;
    else
        sd_graph_failed(graph);
    return rule;
}

/* Building a stretch of the graph again, with some values replaced. */
typedef struct {
    int first, count; /* value ids */
    struct entry {
        bool needed;
        surd_value *replacement;
    } * entries;
} copier;

static struct entry *entry_of(const copier *c, const surd_value *value) {
    int index = value->id - c->first;
    return index >= 0 && index < c->count ? &c->entries[index] : NULL;
}

static void need(const copier *c, size_t count, surd_value *const *values) {
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = entry_of(c, values[i]);
        if (entry && !entry->replacement) entry->needed = true;
    }
}

static bool is_needed(const copier *c, const sd_node *node) {
    for (int i = 0; i < sd_result_count(node->op); i++)
        if (entry_of(c, &node->out[i]) && entry_of(c, &node->out[i])->needed) return true;
    return false;
}

/* Whether any is replaced. `to` may be NULL, or `from` itself. */
static bool translate(const copier *c, size_t count, surd_value *const *from, surd_value **to) {
    bool changed = false;
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = entry_of(c, from[i]);
        bool is_replaced = entry && entry->replacement;
        if (to) to[i] = is_replaced ? entry->replacement : from[i];
        changed |= is_replaced;
    }
    return changed;
}

static void copy_node(const copier *c, const sd_node *node) {
    surd_graph *graph = node->graph;
    surd_value *in[SD_MAX_OPERANDS];
    sd_attrs attrs = node->attrs;
    bool changed = translate(c, (size_t)node->inputs, node->in, in);
    const sd_custom_rule *rule = sd_custom_rule_of(node);
    if (rule && translate(c, value_count(rule), rule->values, NULL)) {
        sd_custom_rule *copy = new_rule(graph, rule->count);
        if (!copy) return;
        changed = translate(c, value_count(rule), rule->values, copy->values);
        attrs.data = copy;
    }
    if (!changed) return;
    graph->line = node->line;
    surd_value *first = sd_emit(graph, node->op, node->inputs, in, &attrs);
    for (int i = 0; first && i < sd_result_count(node->op); i++) {
        struct entry *entry = entry_of(c, &node->out[i]);
        first[i].weak = node->out[i].weak;
        first[i].label = node->out[i].label;
        if (entry && !entry->replacement) entry->replacement = &first[i];
    }
}

/* Changes each root to what it would be with to[i] in place of from[i]. Neither list is empty. */
static void substitute(size_t count, surd_value *const *from, surd_value *const *to,
                       size_t root_count, surd_value **roots) {
    const surd_value *earliest = from[0], *latest = roots[0];
    for (size_t i = 0; i < count; i++) earliest = from[i]->id < earliest->id ? from[i] : earliest;
    for (size_t i = 0; i < root_count; i++) latest = roots[i]->id > latest->id ? roots[i] : latest;
    if (latest->id < earliest->id) return;
    surd_graph *graph = sd_graph(latest);
    copier c = {.first = earliest->id, .count = latest->id - earliest->id + 1};
    c.entries = sd_calloc((size_t)c.count, sizeof *c.entries);
    if (!c.entries) {
        sd_graph_failed(graph);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (entry_of(&c, from[i])) entry_of(&c, from[i])->replacement = to[i];
    need(&c, root_count, roots);
    int first = earliest->node->id, last = latest->node->id, line = graph->line;
    for (int id = last; id >= first; id--) {
        const sd_node *node = graph->nodes.items[id];
        if (!is_needed(&c, node)) continue;
        const sd_custom_rule *rule = sd_custom_rule_of(node);
        need(&c, (size_t)node->inputs, node->in);
        if (rule) need(&c, value_count(rule), rule->values);
    }
    for (int id = first; id <= last && graph->status == SURD_OK; id++)
        if (is_needed(&c, graph->nodes.items[id])) copy_node(&c, graph->nodes.items[id]);
    graph->line = line;
    translate(&c, root_count, roots, roots);
    sd_free(c.entries);
}

/* Where the rule uses the result, it gets the one with the custom gradient, so that higher
 * derivatives follow the rule too. A result that is just an input stays that input. */
surd_value **sd_apply_custom_rule(const sd_node *node, surd_value *dy) {
    const sd_custom_rule *rule = sd_custom_rule_of(node);
    surd_value *const *inputs = sd_rule_inputs(rule);
    surd_value *from[] = {rule->values[0], rule->values[0]->node->in[0]}, *to[] = {dy, node->out};
    size_t count = 2;
    for (size_t i = 0; i < rule->count; i++) count = inputs[i] == from[1] ? 1 : count;
    surd_value **grads =
        sd_arena_copy(&node->graph->arena, inputs + rule->count, rule->count, sizeof(surd_value *));
    if (grads)
        substitute(count, from, to, rule->count, grads);
    else
        sd_graph_failed(node->graph);
    return node->graph->status == SURD_OK ? grads : NULL;
}

surd_value *surd_gradient_placeholder(surd_value *y) {
    if (y && !sd_is_float(y->dtype))
        return sd_graph_fail(sd_graph(y), SURD_E_TYPE,
                             "custom_gradient: the result is %s %s, but only floats have gradients",
                             surd_dtype_name(y->dtype), sd_value_text(y).s);
    return sd_emit_on(&placeholder, 1, &y, NULL);
}

/* A literal stands for a tensor full of it. A larger gradient is that of a broadcast input. */
static surd_value *fitted(surd_value *dx, surd_value *x) {
    if (!dx) return sd_full_like(x, 0);
    if (dx->weak) return sd_broadcast(sd_cast(dx, x->dtype), x->shape);
    int added = sd_rank(dx) - sd_rank(x);
    bool fits = added >= 0;
    for (int i = 0; fits && i < sd_rank(x); i++)
        fits = x->shape->dims[i] == 1 ||
               !sd_dims_differ(x->shape->dims[i], dx->shape->dims[added + i]);
    if (!fits)
        return sd_graph_fail(
            sd_graph(x), SURD_E_SHAPE,
            "custom_gradient: an input has shape %s, but its gradient has shape %s",
            sd_value_text(x).s, sd_value_text(dx).s);
    if (dx->shape != x->shape) dx = sd_sum_to(sd_widen(dx, x->dtype), x->shape);
    return sd_cast(dx, x->dtype);
}

static bool check_input(surd_value *y, surd_value *x, surd_value *dx) {
    if (!sd_graph_of("custom_gradient", dx ? 3 : 2, (surd_value *[]){y, x, dx})) return false;
    if (sd_is_float(x->dtype)) return true;
    sd_graph_fail(sd_graph(y), SURD_E_TYPE,
                  "custom_gradient: an input is %s %s, but only floats have gradients",
                  surd_dtype_name(x->dtype), sd_value_text(x).s);
    return false;
}

surd_value *surd_custom_gradient(surd_value *y, surd_value *dy, size_t count,
                                 surd_value *const *inputs, surd_value *const *grads) {
    surd_graph *graph = sd_graph_of("custom_gradient", 2, (surd_value *[]){y, dy});
    if (!graph) return NULL;
    if (dy->node->op != &placeholder || dy->node->in[0] != y)
        return sd_graph_fail(graph, SURD_E_ARGUMENT,
                             "custom_gradient: dy must be surd_gradient_placeholder(y)");
    if (count == 0) return y;
    if (!inputs || !grads)
        return sd_graph_fail(graph, SURD_E_ARGUMENT, "custom_gradient: an array is NULL");
    for (size_t i = 0; i < count; i++)
        if (!check_input(y, inputs[i], grads[i])) return NULL;
    sd_custom_rule *rule = new_rule(graph, count);
    if (!rule) return NULL;

    surd_value **stopped = rule->values + 1 + count; /* for now */
    for (size_t i = 0; i < count; i++) stopped[i] = surd_stop_gradient(inputs[i]);
    if (graph->status == SURD_OK) substitute(count, inputs, stopped, 1, &y);
    rule->values[0] = dy;
    for (size_t i = 0; i < count; i++) {
        rule->values[1 + i] = inputs[i];
        rule->values[1 + count + i] = fitted(grads[i], inputs[i]);
    }
    surd_value *result = sd_emit(graph, &custom, 1, &y, &(sd_attrs){.data = rule});
    if (result) result->weak = y->weak;
    return result;
}
