#include "autodiff/forward.h"

#include "internal.h"
#include "ops/ops.h"

surd_value **sd_new_values(surd_graph *graph, size_t count) {
    return surd_internal_allocate(graph, count, sizeof(surd_value *));
}

surd_status sd_finish_derivatives(const surd_graph *graph, size_t count, surd_value **results) {
    surd_status status = sd_graph_status(graph);
    for (size_t i = 0; status != SURD_OK && results && i < count; i++) results[i] = NULL;
    return status;
}

bool sd_linearise(size_t out_count, surd_value *const *outs, size_t count, surd_value *const *wrt,
                  sd_linearised *linear) {
    surd_graph *graph = sd_graph(outs[0]);
    surd_value **values = sd_new_values(graph, out_count + count);
    if (!values) return false;
    *linear = (sd_linearised){values, values + out_count};
    /* Their value matters only to a custom gradient that is not linear, such as one that clips.
     * The alias keeps a rule from taking them for constants. */
    for (size_t i = 0; i < out_count; i++) linear->seeds[i] = surd_alias(sd_full_like(outs[i], 0));
    sd_pull_back(out_count, outs, linear->seeds, count, wrt, linear->gradients);
    return graph->status == SURD_OK;
}

static surd_value *tangent_for(const char *call, surd_value *x, surd_value *tangent) {
    if (!tangent) return sd_seed_for(x, NULL);
    if (!sd_graph_of(call, 2, (surd_value *[]){x, tangent})) return NULL;
    if (tangent->weak || !sd_shapes_differ(tangent->shape, x->shape))
        return sd_seed_for(x, tangent);
    return sd_graph_fail(sd_graph(x), SURD_E_SHAPE,
                         "%s: the direction has shape %s, but what moves along it has shape %s",
                         call, sd_value_text(tangent).s, sd_value_text(x).s);
}

/* `results` may be any of the other arrays. */
static void push_forward(const char *call, size_t out_count, surd_value *const *outs, size_t count,
                         surd_value *const *wrt, surd_value *const *tangents,
                         surd_value **results) {
    surd_graph *graph = sd_graph(outs[0]);
    for (size_t i = 0; i < out_count; i++)
        if (!sd_graph_of(call, 2, (surd_value *[]){outs[0], outs[i]}) ||
            !sd_check_differentiable(call, outs[i], i ? 0 : count, wrt))
            return;
    surd_value **directions = sd_new_values(graph, count + out_count);
    sd_linearised linear;
    if (!directions) return;
    for (size_t i = 0; i < count; i++) directions[i] = tangent_for(call, wrt[i], tangents[i]);
    if (!sd_linearise(out_count, outs, count, wrt, &linear)) return;
    surd_value **found = directions + count;
    sd_pull_back(count, linear.gradients, directions, out_count, linear.seeds, found);
    for (size_t i = 0; i < out_count; i++) results[i] = sd_derivative(found[i], outs[i], outs[i]);
}

surd_status surd_jvps(size_t out_count, surd_value *const *outs, size_t count,
                      surd_value *const *wrt, surd_value *const *tangents, surd_value **results) {
    if (out_count == 0) return SURD_OK;
    if (!outs) return sd_fail(SURD_E_ARGUMENT, "jvp: an array is NULL");
    surd_graph *graph = surd_value_graph(outs[0]);
    if (graph && (!results || (count && (!wrt || !tangents))))
        sd_graph_fail(graph, SURD_E_ARGUMENT, "jvp: an array is NULL");
    else if (graph)
        push_forward("jvp", out_count, outs, count, wrt, tangents, results);
    return sd_finish_derivatives(graph, out_count, results);
}

surd_value *surd_jvp(surd_value *out, surd_value *wrt, surd_value *tangent) {
    surd_value *result = NULL;
    (void)surd_jvps(1, &out, 1, &wrt, &tangent, &result);
    return result;
}

surd_status surd_hvps(surd_value *out, size_t count, surd_value *const *wrt,
                      surd_value *const *vectors, surd_value **results) {
    surd_graph *graph = surd_value_graph(out);
    if (graph && count && (!wrt || !vectors || !results)) {
        sd_graph_fail(graph, SURD_E_ARGUMENT, "hvp: an array is NULL");
    } else if (graph && count && sd_check_differentiable("hvp", out, count, wrt)) {
        surd_value **grads = sd_new_values(graph, count);
        if (grads && surd_grads(out, NULL, count, wrt, grads) == SURD_OK)
            push_forward("hvp", count, grads, count, wrt, vectors, results);
    }
    return sd_finish_derivatives(graph, count, results);
}

surd_value *surd_hvp(surd_value *out, surd_value *wrt, surd_value *vector) {
    surd_value *result = NULL;
    (void)surd_hvps(out, 1, &wrt, &vector, &result);
    return result;
}
