/* From gradients to updates: accumulation, clipping and the counters, around an optimizer's rule.
 */
#include "base/dtype.h"
#include "nn/optimizer.h"

#include <stdio.h>

/* Besides a parameter and its moments there is its accumulated gradient. */
enum { UPDATES_PER_PARAM = 2 + SD_MOST_MOMENTS, COUNTERS = 4 };

static surd_value *widened(surd_value *x) {
    return sd_is_half(surd_value_dtype(x)) ? surd_astype(x, SURD_F32) : x;
}

surd_value *sd_batch_input(surd_graph *graph, size_t count, surd_value *const *roots) {
    sd_ancestors ancestors;
    if (!sd_nn_can_build(graph)) return NULL;
    if (sd_find_ancestors(count, roots, &ancestors) != SURD_OK) return sd_nn_failed(graph);
    surd_value *batch = NULL;
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(graph, i)) != NULL; i++) {
        surd_value *input = surd_graph_find(graph, name);
        if (surd_graph_role(graph, name) != SURD_ROLE_INPUT || surd_value_rank(input) == 0 ||
            !sd_is_ancestor(&ancestors, input))
            continue;
        if (!batch || (surd_value_dim(batch, 0) >= 0 && surd_value_dim(input, 0) < 0))
            batch = input;
    }
    sd_free((void *)ancestors.by_id);
    return batch;
}

surd_value *sd_batch_size(surd_graph *graph, surd_value *batch) {
    return batch ? surd_astype(surd_size(batch, 0), SURD_F64) : sd_nn_scalar(graph, SURD_F64, 1);
}

/* The squares are float64, where those of float32 cannot overflow. */
static surd_value *clip_norm(surd_graph *graph, size_t count, surd_value **grads, double max_norm) {
    surd_value *squares = NULL;
    surd_dtype dtype = SURD_F32;
    for (size_t i = 0; i < count; i++) {
        surd_value *wide = sd_nn_cast(grads[i], SURD_F64),
                   *sum = surd_sum_all(surd_mul(wide, wide));
        if (surd_value_dtype(grads[i]) == SURD_F64) dtype = SURD_F64;
        squares = i ? surd_add(squares, sum) : sum;
    }
    surd_value *norm = surd_sqrt(squares), *divisor = surd_add(norm, surd_float(graph, 1e-6));
    surd_value *ratio = surd_div(surd_float(graph, max_norm), divisor);
    surd_value *factor = surd_minimum(ratio, surd_float(graph, 1));
    for (size_t i = 0; i < count; i++) {
        surd_value *wide = widened(grads[i]);
        surd_value *scaled = surd_mul(wide, sd_nn_cast(factor, surd_value_dtype(wide)));
        grads[i] = sd_nn_cast(scaled, surd_value_dtype(grads[i]));
    }
    return sd_nn_cast(norm, dtype);
}

/* The graph of the first value that is not NULL. */
static surd_graph *graph_of(size_t count, surd_value *const *values) {
    for (size_t i = 0; values && i < count; i++)
        if (values[i]) return surd_value_graph(values[i]);
    return NULL;
}

surd_value *surd_clip_grad_norm(size_t count, surd_value **grads, double max_norm) {
    surd_graph *graph = graph_of(count, grads);
    if (!count) surd_internal_set_error(SURD_E_ARGUMENT, "clip_grad_norm: there are no gradients");
    if (surd_internal_graph_status(graph) != SURD_OK) return NULL;
    if (!(max_norm > 0))
        return sd_nn_fail(graph, SURD_E_ARGUMENT,
                          "clip_grad_norm: max_norm is %g, but must be above 0", max_norm);
    for (size_t i = 0; i < count; i++)
        if (!sd_is_float(surd_value_dtype(grads[i])))
            return sd_nn_fail(graph, SURD_E_TYPE, "clip_grad_norm: gradient %zu is not a float", i);
    return clip_norm(graph, count, grads, max_norm);
}

typedef struct {
    surd_graph *graph;
    const surd_optimizer *optimizer;
    sd_descent *descent;
    sd_patterns no_decay;
    int earlier;        /* how many optimizers the graph has before this one */
    surd_value **grads; /* those in hand */
    surd_value *step;
} builder;

/* A second optimizer's is "surd.2.NAME". */
static surd_value *counter(const builder *b, const char *group, const char *what,
                           surd_dtype dtype) {
    char name[64], ordinal[16] = "";
    if (b->earlier) (void)snprintf(ordinal, sizeof ordinal, "%d.", b->earlier + 1);
    (void)snprintf(name, sizeof name, SD_RESERVED "%s%s%s%s", ordinal, group, *group ? "." : "",
                   what);
    return surd_internal_state(name, sd_nn_scalar(b->graph, dtype, 0));
}

static surd_value *plus_one(surd_value *x) { return surd_add(x, surd_int(surd_value_graph(x), 1)); }

static void clip(const builder *b) {
    const surd_optimizer *o = b->optimizer;
    for (size_t i = 0; o->clip_value != 0 && i < b->descent->count; i++) {
        surd_value *capped = surd_minimum(b->grads[i], surd_float(b->graph, o->clip_value));
        b->grads[i] = surd_maximum(capped, surd_float(b->graph, -o->clip_value));
    }
    if (o->clip_norm != 0 && b->descent->count)
        clip_norm(b->graph, b->descent->count, b->grads, o->clip_norm);
}

/* One update, from the gradients in hand. */
static void descend_once(const builder *b, sd_updates *updates) {
    const surd_optimizer *o = b->optimizer;
    sd_rule rule = {.graph = b->graph, .optimizer = o, .lr = b->descent->lr, .updates = updates};
    sd_add_update(updates, b->step, plus_one(b->step));
    if (sd_rule_counts(o) && b->descent->count) {
        /* Its own count, since another kind of optimizer may have made the steps so far. */
        surd_value *taken = counter(b, sd_optimizer_name(o->kind), "step", SURD_I64);
        sd_add_update(updates, taken, plus_one(taken));
        rule.taken = surd_astype(taken, SURD_F64);
    }
    clip(b);
    for (size_t i = 0; i < b->descent->count; i++) {
        surd_value *param = b->descent->params[i];
        bool decays = !sd_patterns_match(&b->no_decay, surd_internal_inspect(param).name);
        sd_apply_rule(&rule, param, b->grads[i], decays ? o->weight_decay : 0);
    }
}

static surd_value *zero_if(surd_value *condition, surd_value *x) {
    return surd_where(condition, surd_int(surd_value_graph(x), 0), x);
}

/* Adds a batch of `weight` to the group, and updates if that completes it. With `weight` NULL
 * there is no batch, and any group is complete. */
static void descend_if_due(const builder *b, surd_value *weight, sd_updates *updates) {
    surd_value *batches = counter(b, "group", "batches", SURD_I64);
    surd_value *weights = counter(b, "group", "weight", SURD_F64);
    surd_value *count = weight ? plus_one(batches) : batches;
    surd_value *total = weight ? surd_add(weights, weight) : weights;
    surd_value *due =
        surd_greater_equal(count, surd_int(b->graph, weight ? b->optimizer->accumulate : 1));
    sd_add_update(updates, batches, zero_if(due, count));
    sd_add_update(updates, weights, zero_if(due, total));
    surd_value *is_empty = surd_logical_not(total);
    surd_value *share = zero_if(is_empty, surd_reciprocal(total));
    for (size_t i = 0; i < b->descent->count; i++) {
        surd_value *grad = widened(b->descent->grads[i]);
        surd_dtype dtype = surd_value_dtype(grad);
        surd_value *kept = sd_state_beside(b->descent->params[i], "group", "sum", dtype, 0);
        surd_value *sum = weight ? surd_add(kept, surd_mul(grad, sd_nn_cast(weight, dtype))) : kept;
        sd_add_update(updates, kept, zero_if(due, sum));
        b->grads[i] = surd_mul(sum, sd_nn_cast(share, dtype));
    }
    size_t first = updates->count;
    descend_once(b, updates);
    for (sd_update *u = updates->items + first; u < updates->items + updates->count; u++)
        u->value = surd_where(due, u->value, u->state);
}

static bool make_room(const builder *b, sd_updates *updates) {
    updates->items = surd_internal_allocate(
        b->graph, b->descent->count * UPDATES_PER_PARAM + COUNTERS, sizeof(sd_update));
    return updates->items != NULL;
}

static surd_value *learning_rate(const builder *b, const sd_descent_request *request) {
    surd_value *lr = request->lr ? request->lr : surd_float(b->graph, b->optimizer->lr);
    lr = surd_astype(sd_as_scalar("the learning rate", lr), SURD_F64);
    return request->schedule ? surd_mul(lr, surd_schedule_factor(b->step, request->schedule)) : lr;
}

static void build_updates(builder *b, const sd_descent_request *request) {
    sd_descent *descent = b->descent;
    b->step = counter(b, "", "step", SURD_I64);
    descent->lr = learning_rate(b, request);
    if (!make_room(b, &descent->updates)) return;
    if (b->optimizer->accumulate <= 1) {
        for (size_t i = 0; i < descent->count; i++) b->grads[i] = widened(descent->grads[i]);
        descend_once(b, &descent->updates);
        return;
    }
    surd_value *weight = request->weight;
    if (!weight)
        weight = sd_batch_size(b->graph, sd_batch_input(b->graph, descent->count, descent->grads));
    if (!weight || !make_room(b, &descent->flush)) return;
    descend_if_due(b, weight, &descent->updates);
    descend_if_due(b, NULL, &descent->flush);
}

/* The descent has its parameters and gradients. */
static sd_descent *complete(surd_graph *graph, sd_descent *descent,
                            const sd_descent_request *request) {
    builder b = {.graph = graph, .optimizer = request->optimizer, .descent = descent};
    const sd_graph_notes *notes = sd_notes_of(graph);
    b.grads = surd_internal_allocate(graph, descent->count, sizeof(surd_value *));
    if (!notes || !b.grads || !sd_nn_can_build(graph)) return NULL;
    descent->earlier = notes->descents;
    if (!descent->count && descent->earlier) return descent;
    for (const sd_descent *other = notes->descents; other; other = other->earlier) b.earlier++;
    if (sd_read_patterns("no_decay", graph, b.optimizer->no_decay, &b.no_decay) == SURD_OK)
        build_updates(&b, request);
    else
        sd_nn_failed(graph);
    sd_free(b.no_decay.text);
    return sd_nn_can_build(graph) ? descent : NULL;
}

static sd_descent *descent_new(surd_graph *graph, size_t capacity) {
    sd_descent *descent = surd_internal_allocate(graph, 1, sizeof *descent);
    if (!descent) return NULL;
    descent->params = surd_internal_allocate(graph, capacity, sizeof(surd_value *));
    descent->grads = surd_internal_allocate(graph, capacity, sizeof(surd_value *));
    return descent->params && descent->grads ? descent : NULL;
}

/* Behind stop_gradient or argmax a parameter must not decay, nor be lost to a later optimizer. */
static void drop_unreached(sd_descent *descent) {
    size_t kept = 0;
    for (size_t i = 0; i < descent->count; i++) {
        if (surd_internal_is_zeros(descent->grads[i])) continue;
        descent->params[kept] = descent->params[i];
        descent->grads[kept++] = descent->grads[i];
    }
    descent->count = kept;
}

sd_descent *sd_descend(surd_value *loss, const sd_descent_request *request) {
    surd_graph *graph = surd_value_graph(loss);
    loss = sd_as_scalar("the loss", loss);
    if (!loss) return NULL;
    size_t inputs = 0;
    while (surd_graph_input(graph, inputs)) inputs++;
    sd_descent *descent = descent_new(graph, inputs);
    sd_ancestors ancestors;
    if (!descent || sd_find_ancestors(1, &loss, &ancestors) != SURD_OK) {
        sd_nn_failed(graph);
        return NULL;
    }
    for (size_t i = 0; i < inputs; i++) {
        const char *name = surd_graph_input(graph, i);
        surd_value *param = surd_graph_find(graph, name);
        if (surd_graph_role(graph, name) == SURD_ROLE_PARAM && sd_is_ancestor(&ancestors, param) &&
            !surd_internal_inspect(param).update)
            descent->params[descent->count++] = param;
    }
    sd_free((void *)ancestors.by_id);
    if (surd_grads(loss, NULL, descent->count, descent->params, descent->grads) != SURD_OK)
        return NULL;
    drop_unreached(descent);
    return complete(graph, descent, request);
}

/* Makes the descent's updates the graph's own. */
static surd_status adopt(surd_graph *graph, sd_descent *descent) {
    if (!descent) return surd_internal_graph_status(graph);
    for (size_t i = 0; i < descent->updates.count; i++) {
        const sd_update *u = &descent->updates.items[i];
        SD_TRY(surd_update(u->state, surd_where(surd_training(graph), u->value, u->state)));
    }
    sd_notes_of(graph)->descents = descent;
    return SURD_OK;
}

static surd_status keep_failure(surd_graph *graph, surd_status status) {
    if (status != SURD_OK) sd_nn_failed(graph);
    return status;
}

surd_status surd_minimize(surd_value *loss, const surd_optimizer *optimizer, surd_value *lr) {
    surd_graph *graph = surd_value_graph(loss);
    surd_optimizer read;
    SD_TRY(surd_internal_graph_status(graph));
    SD_TRY(keep_failure(graph, sd_read_optimizer(optimizer, &read)));
    sd_descent *descent = sd_descend(loss, &(sd_descent_request){.optimizer = &read, .lr = lr});
    if (descent && !descent->count)
        return keep_failure(graph, sd_fail(SURD_E_ARGUMENT, "%s: " SD_NOTHING_TO_TRAIN,
                                           sd_optimizer_name(read.kind)));
    return adopt(graph, descent);
}

static surd_status check_pair(const char *call, surd_graph *graph, surd_value *param,
                              surd_value *grad) {
    if (surd_value_graph(param) != graph || surd_value_graph(grad) != graph)
        return sd_fail(SURD_E_ARGUMENT, "%s: a value is NULL or of another graph", call);
    const char *name = surd_internal_inspect(param).name;
    if (!name || surd_graph_role(graph, name) == SURD_ROLE_INPUT)
        return sd_fail(SURD_E_ARGUMENT, "%s: only parameters and state can be trained", call);
    bool fits = surd_value_rank(grad) == surd_value_rank(param);
    for (int axis = 0; fits && axis < surd_value_rank(param); axis++) {
        int64_t wanted = surd_value_dim(param, axis), found = surd_value_dim(grad, axis);
        fits = wanted >= 0 && (found < 0 || found == wanted);
    }
    if (fits && sd_is_float(surd_value_dtype(param))) return SURD_OK;
    const char *shape = surd_value_shape(param), *grad_shape = surd_value_shape(grad);
    if (!shape || !grad_shape) return SURD_E_MEMORY;
    return sd_fail(fits ? SURD_E_TYPE : SURD_E_SHAPE,
                   "%s: '%s' is %s %s and its gradient %s, but they must be floats of one fixed "
                   "shape",
                   call, name, surd_dtype_name(surd_value_dtype(param)), shape, grad_shape);
}

surd_status surd_apply_gradients(size_t count, surd_value *const *params, surd_value *const *grads,
                                 const surd_optimizer *optimizer, surd_value *lr) {
    if (!count || !params || !grads)
        return sd_fail(SURD_E_ARGUMENT, "apply_gradients: there are no parameters or no gradients");
    surd_graph *graph = graph_of(count, params);
    surd_optimizer read;
    SD_TRY(surd_internal_graph_status(graph));
    SD_TRY(keep_failure(graph, sd_read_optimizer(optimizer, &read)));
    sd_descent *descent = descent_new(graph, count);
    for (size_t i = 0; descent && i < count; i++) {
        SD_TRY(keep_failure(graph,
                            check_pair(sd_optimizer_name(read.kind), graph, params[i], grads[i])));
        if (surd_graph_role(graph, surd_internal_inspect(params[i]).name) == SURD_ROLE_FROZEN)
            continue;
        /* A 16-bit parameter may be given a float32 gradient. */
        surd_dtype dtype = surd_value_dtype(params[i]);
        descent->params[descent->count] = params[i];
        descent->grads[descent->count++] =
            sd_nn_cast(grads[i], sd_is_half(dtype) ? SURD_F32 : dtype);
    }
    if (descent)
        descent = complete(graph, descent, &(sd_descent_request){.optimizer = &read, .lr = lr});
    return adopt(graph, descent);
}
