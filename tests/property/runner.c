#include "runner.h"

#include "buffer.h"
#include "build.h"
#include "data.h"
#include "report.h"
#include "support/test.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>

bool runner_open(runner *r, const program *p, int threads, run_mode mode) {
    *r = (runner){.program = p,
                  .options = {.size = sizeof r->options,
                              .device = test_device(),
                              .threads = threads,
                              .plan_cache = (int)(p->seed % 3), /* so that some plans are evicted */
                              .onednn = mode == UNFUSED && getenv("SURD_TEST_ONEDNN"),
                              .no_fusion = mode == UNFUSED,
                              .no_jit = mode == INTERPRETED}};
    surd_graph *g = build_graph(p);
    if (!g) return false;
    surd_program *compiled = surd_compile(g, &r->options);
    surd_graph_free(g);
    r->run = surd_run_new(compiled);
    surd_program_free(compiled);
    return r->run || complain("%s", surd_last_error());
}

void runner_close(runner *r) { surd_run_free(r->run); }

void bound_values(const program *p, int binding, array leaves[MAX_NODES]) {
    for (int i = 0; i < MAX_NODES; i++)
        leaves[i] =
            i < p->node_count && is_bound(p->nodes[i].op) ? leaf_values(p, i, binding) : (array){0};
}

bool check_array(const char *what, int node_index, const array *want, const array *got) {
    int64_t wrong = 0, first = 0;
    for (int64_t i = want->count - 1; i >= 0; i--)
        if (!admits(want->dtype, want->items[i], got->items[i])) {
            first = i;
            wrong++;
        }
    return wrong == 0 ||
           complain("%s: element %" PRId64 " of v%d %s is %s, expected %s; %" PRId64 " are wrong",
                    what, first, node_index, integers_text(want->shape.rank, want->shape.dims).s,
                    number_text(want->dtype, got->items[first]).s,
                    number_text(want->dtype, want->items[first]).s, wrong);
}

/* An output stays bound, so whether it is must not depend on the binding. */
static bool is_users_output(const program *p, int k) {
    dice d = dice_for(~p->seed, (uint64_t)k);
    return chance(&d, 60);
}

typedef struct {
    buffer inputs[MAX_NODES], outputs[MAX_OUTPUTS];
} buffers;

static bool bind_all(runner *r, int binding, const array *leaves, buffers *memory) {
    const program *p = r->program;
    dice d = dice_for(p->seed, ~(uint64_t)binding);
    bool ok = true;
    for (int i = 0; ok && i < p->node_count; i++)
        if (is_bound(p->nodes[i].op))
            ok = buffer_new(&memory->inputs[i], &d, &leaves[i], p->nodes[i].repeated_axes) &&
                 succeeded(surd_bind(r->run, name_text("v", i).s, memory->inputs[i].tensor));
    for (int k = 0; ok && k < p->output_count; k++) {
        const node *n = &p->nodes[p->outputs[k]];
        array blank = {.dtype = n->dtype, .shape = form_at(&n->form, binding)};
        if (is_users_output(p, k))
            ok = buffer_new(&memory->outputs[k], &d, &blank, 0) &&
                 succeeded(
                     surd_bind_output(r->run, name_text("out", k).s, memory->outputs[k].tensor));
    }
    return ok;
}

static bool read_result(const runner *r, int k, int binding, array *x) {
    const node *n = &r->program->nodes[r->program->outputs[k]];
    const surd_tensor *tensor = surd_result(r->run, name_text("out", k).s);
    if (!tensor) return complain("%s", surd_last_error());
    shape want = form_at(&n->form, binding), got = {.rank = surd_tensor_rank(tensor)};
    for (int axis = 0; axis < got.rank; axis++) got.dims[axis] = surd_tensor_shape(tensor)[axis];
    if (surd_tensor_dtype(tensor) != n->dtype || !shape_equal(&want, &got))
        return complain("out%d is %s %s", k, surd_dtype_name(surd_tensor_dtype(tensor)),
                        integers_text(got.rank, got.dims).s);
    *x = array_new(n->dtype, &want);
    int size = facts[n->dtype].bytes;
    char *bytes = allocate(x->count, (size_t)size);
    bool ok = succeeded(surd_tensor_read(tensor, bytes, (size_t)(x->count * size)));
    for (int64_t i = 0; ok && i < x->count; i++) x->items[i] = load(n->dtype, bytes + i * size);
    free(bytes);
    return ok;
}

static bool read_buffer(const buffer *b, text name, array *x) {
    return buffer_read(b, x) || complain("a gap in %s, whose strides are %s, was written", name.s,
                                         integers_text(b->layout.shape.rank, b->layout.strides).s);
}

/* Takes `x`. A value that leaves the program twice must be the same both times. */
static bool keep(array *results, int i, array *x, bool was_read) {
    if (!results[i].items) {
        results[i] = *x;
        return was_read;
    }
    bool ok = was_read && check_array("the second copy", i, &results[i], x);
    array_free(x);
    return ok;
}

static bool read_all(const runner *r, int binding, const buffers *memory, array *results) {
    const program *p = r->program;
    bool ok = true;
    for (int k = 0; ok && k < p->output_count; k++) {
        array x = {0};
        ok = is_users_output(p, k) ? read_buffer(&memory->outputs[k], name_text("out", k), &x)
                                   : read_result(r, k, binding, &x);
        ok = keep(results, p->outputs[k], &x, ok);
    }
    for (int i = 0; ok && i < p->node_count; i++) {
        array x = {0};
        if (is_updated(&p->nodes[i])) {
            ok = read_buffer(&memory->inputs[i], name_text("v", i), &x);
            ok = keep(results, p->nodes[i].update, &x, ok);
        } else if (is_bound(p->nodes[i].op)) {
            ok = buffer_is_untouched(&memory->inputs[i]) || complain("input v%d was written", i);
        }
    }
    return ok;
}

bool runner_run(runner *r, int binding, const array *leaves, array *results) {
    buffers *memory = allocate(1, sizeof *memory);
    *memory = (buffers){0};
    for (int i = 0; i < MAX_NODES; i++) results[i] = (array){0};
    bool ok = bind_all(r, binding, leaves, memory) && succeeded(surd_execute(r->run, NULL)) &&
              read_all(r, binding, memory, results);
    for (int i = 0; i < MAX_NODES; i++) buffer_free(&memory->inputs[i]);
    for (int k = 0; k < MAX_OUTPUTS; k++) buffer_free(&memory->outputs[k]);
    free(memory);
    return ok || complain("  %s%s, on %d threads", r->options.no_fusion ? "unfused" : "fused",
                          r->options.no_jit ? " and interpreted" : "", r->options.threads);
}

bool check_same_bits(runner *others, int count, int binding, const array *leaves,
                     const array *results) {
    bool ok = true;
    for (runner *r = others; ok && r < others + count; r++) {
        array again[MAX_NODES];
        ok = runner_run(r, binding, leaves, again);
        for (int i = 0; ok && i < MAX_NODES; i++)
            if (results[i].items)
                ok = check_array(name_text(r->options.no_jit ? "interpreted, with threads = "
                                                             : "with threads = ",
                                           r->options.threads)
                                     .s,
                                 i, &results[i], &again[i]);
        arrays_free(again, MAX_NODES);
    }
    return ok;
}
