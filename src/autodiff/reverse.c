/* Reverse mode. It appends ordinary nodes to the user's graph, which has not been simplified, so
 * it sees the program as it was written. */
#include "autodiff/reverse.h"

#include "autodiff/custom.h"
#include "base/queue.h"
#include "ops/indexing.h"

struct entry {
    bool active; /* it depends on some wrt, through floats */
    surd_value *gradient;
    surd_value *pieces; /* further terms, from its slices, which share a buffer */
};

typedef struct {
    const sd_node *node;
    struct entry results[SD_MAX_RESULTS];
} visit;

/* The nodes that the outputs depend on, from the latest back to the earliest `wrt`. A call costs
 * time in proportion to these, whatever else the graph holds. */
typedef SD_ARRAY(visit) sweep;

static struct entry *entry_of(const sweep *s, const surd_value *value) {
    size_t low = 0;
    for (size_t high = s->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (s->items[middle].node->id > value->node->id)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == s->count || s->items[low].node != value->node) return NULL;
    return &s->items[low].results[value - value->node->out];
}

static bool enqueue(sd_queue *pending, int first, size_t count, surd_value *const *values) {
    for (size_t i = 0; i < count; i++)
        if (values[i] && values[i]->node->id >= first &&
            !sd_queue_push(pending, (sd_queued){.key = (uint64_t)values[i]->node->id}))
            return false;
    return true;
}

static bool find_visits(const surd_graph *graph, int first, size_t out_count,
                        surd_value *const *outs, sweep *s) {
    sd_queue pending = {0};
    bool has_room = enqueue(&pending, first, out_count, outs);
    while (has_room && pending.count) {
        const sd_node *node = graph->nodes.items[sd_queue_pop(&pending).key];
        if (s->count && s->items[s->count - 1].node == node) continue;
        has_room = SD_PUSH(s, (visit){.node = node});
        if (!has_room || !node->op->vjp) continue;
        const sd_custom_rule *rule = sd_custom_rule_of(node);
        has_room = enqueue(&pending, first, (size_t)node->inputs, node->in) &&
                   (!rule || enqueue(&pending, first, rule->count, sd_rule_inputs(rule)));
    }
    sd_free(pending.items);
    return has_room;
}

static bool is_active(const sweep *s, const surd_value *value) {
    const struct entry *entry = entry_of(s, value);
    return entry && entry->active;
}

static bool has_active_operand(const sweep *s, const sd_node *node) {
    for (int i = 0; i < node->inputs; i++)
        if (is_active(s, node->in[i])) return true;
    const sd_custom_rule *rule = sd_custom_rule_of(node);
    for (size_t i = 0; rule && i < rule->count; i++)
        if (is_active(s, sd_rule_inputs(rule)[i])) return true;
    return false;
}

static void mark_active(const sweep *s, visit *at) {
    const sd_node *node = at->node;
    if (!node->op->vjp || !has_active_operand(s, node)) return;
    for (int i = 0; i < sd_result_count(node->op); i++)
        at->results[i].active |= sd_is_float(node->out[i].dtype);
}

/* A total of 16-bit terms stays in float32 until it is used. */
static void add_term(struct entry *entry, surd_value *term) {
    entry->gradient =
        entry->gradient ? surd_add(sd_widen(entry->gradient, entry->gradient->dtype), term) : term;
}

static void accumulate(const sweep *s, const sd_node *node, surd_value *x, surd_value *dx) {
    if (node->op->elementwise) dx = sd_sum_to(dx, x->shape);
    if (dx && (dx->dtype != x->dtype || sd_shapes_differ(dx->shape, x->shape))) {
        sd_graph_fail(node->graph, SURD_E_INTERNAL,
                      "internal error: the gradient of %s is %s %s, not %s %s", node->op->info.name,
                      surd_dtype_name(dx->dtype), sd_value_text(dx).s, surd_dtype_name(x->dtype),
                      sd_value_text(x).s);
        return;
    }
    struct entry *entry = entry_of(s, x);
    if (sd_is_piece(dx))
        entry->pieces = sd_add_piece(entry->pieces, dx);
    else /* Two symbolic shapes can be equal without being written alike. */
        add_term(entry, sd_expect_seed(dx, x));
}

static surd_value *gradient_of(const sweep *s, surd_value *value) {
    struct entry *entry = entry_of(s, value);
    if (!entry) return NULL;
    if (entry->pieces) add_term(entry, sd_assemble(entry->pieces, NULL));
    entry->pieces = NULL;
    return sd_cast(entry->gradient, value->dtype);
}

static void follow_custom_rule(const sweep *s, const sd_node *node, surd_value *dy) {
    const sd_custom_rule *rule = sd_custom_rule_of(node);
    surd_value **dx = rule ? sd_apply_custom_rule(node, dy) : NULL;
    for (size_t i = 0; dx && i < rule->count; i++)
        if (is_active(s, sd_rule_inputs(rule)[i]))
            accumulate(s, node, sd_rule_inputs(rule)[i], dx[i]);
}

static void pull_back(const sweep *s, const sd_node *node) {
    if (!node->op->vjp || !has_active_operand(s, node)) return;
    node->graph->line = node->line;
    node->graph->origin =
        (sd_origin){node->origin.op ? node->origin.op : node->op, true, node->origin.place};
    for (int r = 0; r < sd_result_count(node->op); r++) {
        surd_value *dy = gradient_of(s, &node->out[r]);
        if (!dy) continue;
        surd_value *dx[SD_MAX_OPERANDS] = {NULL};
        node->op->vjp(&node->out[r], dy, dx);
        for (int i = 0; i < node->inputs; i++)
            if (dx[i] && is_active(s, node->in[i])) accumulate(s, node, node->in[i], dx[i]);
        follow_custom_rule(s, node, dy);
    }
}

static surd_value *lower_gradient(const sd_node *node) { return node->in[0]; }

/* A result of grad: its first operand. Being a node of its own, it can be labelled and
 * differentiated against even where it is the seed, or another's gradient. The second operand is
 * the output. That is not computed for it, but its shape rules run when shapes are bound, and the
 * gradient's nodes count on those checks. */
static const sd_op gradient = {.info = {.name = "gradient"},
                               .infer = sd_infer_same,
                               .vjp = sd_identity_vjp,
                               .lower = lower_gradient};

surd_value *sd_derivative(surd_value *derivative, surd_value *like, surd_value *out) {
    if (!derivative) derivative = sd_full_like(like, 0);
    return sd_emit_on(&gradient, 2, (surd_value *[]){derivative, out}, NULL);
}

static bool check_float(const char *call, surd_value *out, const char *role, surd_value *value) {
    if (!sd_graph_of(call, 2, (surd_value *[]){out, value})) return false;
    if (sd_is_float(value->dtype)) return true;
    sd_graph_fail(sd_graph(out), SURD_E_TYPE, "%s: %s is %s %s, but only floats have gradients",
                  call, role, surd_dtype_name(value->dtype), sd_value_text(value).s);
    return false;
}

bool sd_check_differentiable(const char *call, surd_value *out, size_t count,
                             surd_value *const *wrt) {
    for (size_t i = 0; i < count; i++)
        if (!check_float(call, out, "what it is taken with respect to", wrt[i])) return false;
    return check_float(call, out, "the output", out);
}

surd_value *sd_seed_for(surd_value *out, surd_value *seed) {
    if (!seed) return sd_full_like(out, 1);
    if (!sd_graph_of("grad", 2, (surd_value *[]){out, seed})) return NULL;
    surd_value *cast = sd_cast(seed, out->dtype);
    return seed->weak ? sd_broadcast(cast, out->shape) : sd_expect_seed(cast, out);
}

void sd_pull_back(size_t out_count, surd_value *const *outs, surd_value *const *seeds, size_t count,
                  surd_value *const *wrt, surd_value **grads) {
    const surd_value *out = NULL;
    for (size_t i = 0; i < count; i++) grads[i] = NULL;
    for (size_t i = 0; i < out_count && !out; i++) out = outs[i];
    if (!out || sd_graph(out)->status != SURD_OK) return;
    surd_graph *graph = sd_graph(out);
    int first = out->node->id, line = graph->line;
    for (size_t i = 0; i < count; i++) first = wrt[i]->node->id < first ? wrt[i]->node->id : first;
    sweep s = {0};
    if (!find_visits(graph, first, out_count, outs, &s)) {
        sd_free(s.items);
        sd_graph_failed(graph);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (entry_of(&s, wrt[i])) entry_of(&s, wrt[i])->active = true;
    for (size_t i = s.count; i-- > 0;) mark_active(&s, &s.items[i]);

    for (size_t i = 0; i < out_count; i++)
        if (outs[i] && entry_of(&s, outs[i])) add_term(entry_of(&s, outs[i]), seeds[i]);
    sd_origin origin = graph->origin;
    for (size_t i = 0; i < s.count && graph->status == SURD_OK; i++) pull_back(&s, s.items[i].node);
    graph->line = line;
    graph->origin = origin;

    for (size_t i = 0; i < count; i++) grads[i] = gradient_of(&s, wrt[i]);
    sd_free(s.items);
}

static void differentiate(surd_value *out, surd_value *seed, size_t count, surd_value *const *wrt,
                          surd_value **grads) {
    if (!sd_check_differentiable("grad", out, count, wrt)) return;
    /* `grads` may be `wrt` itself. */
    surd_value **found = sd_calloc(count, sizeof(surd_value *));
    if (!found) {
        sd_graph_failed(sd_graph(out));
        return;
    }
    seed = sd_seed_for(out, seed);
    sd_pull_back(1, &out, &seed, count, wrt, found);
    for (size_t i = 0; i < count; i++) grads[i] = sd_derivative(found[i], wrt[i], out);
    sd_free((void *)found);
}

surd_status surd_grads(surd_value *out, surd_value *seed, size_t count, surd_value *const *wrt,
                       surd_value **grads) {
    surd_graph *graph = surd_value_graph(out);
    if (graph && count && (!wrt || !grads))
        sd_graph_fail(graph, SURD_E_ARGUMENT, "grad: an array is NULL");
    if (graph && graph->status == SURD_OK) differentiate(out, seed, count, wrt, grads);
    surd_status status = sd_graph_status(graph);
    for (size_t i = 0; status != SURD_OK && grads && i < count; i++) grads[i] = NULL;
    return status;
}

surd_value *surd_grad(surd_value *out, surd_value *wrt) {
    surd_value *grad = NULL;
    (void)surd_grads(out, NULL, 1, &wrt, &grad);
    return grad;
}
