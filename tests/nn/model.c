#include "nn/model.h"

#include <math.h>
#include <string.h>

static surd_value *parse_into(surd_graph *graph, const char *source) {
    surd_input(graph, "x", SURD_F64, "(n, 3)");
    surd_input(graph, "y", SURD_F64, "(n,)");
    surd_scope *scope = surd_scope_new(graph);
    bool is_parsed = surd_scope_parse(scope, source, NULL) == SURD_OK;
    surd_value *loss = is_parsed ? surd_scope_value(scope, "loss") : NULL;
    surd_scope_free(scope);
    return loss;
}

surd_value *parse_loss(const char *source) {
    surd_graph *graph = surd_graph_new();
    surd_value *loss = parse_into(graph, source);
    if (!loss) surd_graph_free(graph);
    return loss;
}

model parse_model(const char *source, uint64_t seed) {
    model m = {.graph = surd_graph_new(), .store = surd_store_new(NULL, seed)};
    m.loss = parse_into(m.graph, source);
    return m;
}

model start_model(const char *source, surd_trainer_options options) {
    model m = parse_model(source, 1);
    options.size = sizeof options;
    m.trainer = surd_trainer_new(m.loss, m.store, &options);
    if (!m.trainer) fail_msg("%s", surd_last_error());
    return m;
}

void free_model(model *m) {
    surd_graph_free(m->graph);
    surd_store_free(m->store);
    surd_trainer_free(m->trainer);
}

surd_optimizer optimizer_named(const char *name) {
    surd_optimizer optimizer = {.size = sizeof optimizer};
    assert_ok(surd_optimizer_defaults(&optimizer, name));
    return optimizer;
}

static surd_tensor *waves(surd_tensor *tensor) {
    double *data = surd_tensor_data(tensor);
    for (int64_t i = 0; i < surd_tensor_count(tensor); i++) data[i] = sin(data[i] * data[i]);
    return tensor;
}

surd_tensor *batch_x(int first, int count) {
    return waves(ramp(SURD_F64, DIMS(count, 3), 3 * first, 1));
}

surd_tensor *batch_y(int first, int count) { return waves(ramp(SURD_F64, DIMS(count), first, 1)); }

void bind_batch(surd_trainer *trainer, int first, int count) {
    surd_tensor *x = batch_x(first, count), *y = batch_y(first, count);
    assert_ok(surd_trainer_bind(trainer, "x", x));
    assert_ok(surd_trainer_bind(trainer, "y", y));
    surd_tensor_free(x);
    surd_tensor_free(y);
}

double step_on(const model *m, int first, int count) {
    bind_batch(m->trainer, first, count);
    assert_ok(surd_trainer_step(m->trainer));
    return surd_trainer_metric(m->trainer, "loss");
}

surd_store *copy_of(const surd_store *store) {
    surd_store *copy = surd_store_new(NULL, 0);
    const char *name;
    for (size_t i = 0; (name = surd_store_name(store, i)) != NULL; i++)
        assert_ok(surd_store_set(copy, name, surd_store_get(store, name)));
    return copy;
}

bool same_bits(const surd_tensor *a, const surd_tensor *b) {
    assert_non_null(a);
    assert_non_null(b);
    assert_int_equal(surd_tensor_count(a), surd_tensor_count(b));
    size_t bytes = (size_t)surd_tensor_count(a) * surd_dtype_size(surd_tensor_dtype(a));
    return memcmp(surd_tensor_data(a), surd_tensor_data(b), bytes) == 0;
}

void expect_same_stores(const surd_store *a, const surd_store *b) {
    const char *name;
    size_t i = 0;
    for (; (name = surd_store_name(a, i)) != NULL; i++)
        if (!same_bits(surd_store_get(a, name), surd_store_get(b, name)))
            fail_msg("'%s' differs", name);
    assert_null(surd_store_name(b, i));
}

void expect_close(double got, double wanted, double tolerance) {
    if (!(fabs(got - wanted) <= tolerance)) fail_msg("%.17g is not %.17g", got, wanted);
}
