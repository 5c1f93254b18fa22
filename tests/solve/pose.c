#include "solve/pose.h"

#include <stdlib.h>

bool is_on_gpu(void) { return test_device() != surd_device_at(0); }

problem pose(const char *program, int64_t rows) {
    problem p = {.graph = surd_graph_new(), .store = surd_store_new(test_device(), 1)};
    surd_input(p.graph, "x", SURD_F64, "(n,)");
    surd_scope *scope = surd_scope_new(p.graph);
    assert_ok(surd_scope_parse(scope, program, NULL));
    p.target = surd_scope_value(scope, surd_scope_returned(scope, 0));
    surd_scope_free(scope);
    surd_tensor *x = ramp(SURD_F64, 1, &rows, 1, 2 / (double)rows);
    assert_ok(surd_store_set(p.store, "x", x));
    surd_tensor_free(x);
    return p;
}

void drop(problem *p) {
    surd_solution_free(p->solution);
    surd_store_free(p->store);
    surd_graph_free(p->graph);
}

double stored(const problem *p, const char *name, int64_t index) {
    const surd_tensor *held = surd_store_get(p->store, name);
    surd_tensor *copy = surd_tensor_new(NULL, surd_tensor_dtype(held), surd_tensor_rank(held),
                                        surd_tensor_shape(held));
    assert_ok(surd_tensor_copy(copy, held, NULL));
    double number = element(copy, index);
    surd_tensor_free(copy);
    return number;
}
