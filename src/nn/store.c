/* Tensors by name, and the making of a graph's state. */
#include "base/dtype.h"
#include "base/shape.h"
#include "base/table.h"
#include "base/tensors.h"
#include "nn/nn.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    const char *name;
    surd_tensor *tensor;
    bool is_trained; /* a parameter, or an optimizer's state */
    char text[];
} entry;

typedef SD_ARRAY(entry *) entry_list;

struct surd_store {
    atomic_int references;
    surd_device *device;
    uint64_t seed;
    entry_list entries;
    sd_table by_name;
    bool is_replica;
};

static surd_device *host(void) { return surd_device_at(0); }

surd_store *surd_store_new(surd_device *device, uint64_t seed) {
    surd_store *store = sd_calloc(1, sizeof *store);
    if (!store) return NULL;
    atomic_init(&store->references, 1);
    store->device = device ? device : host();
    store->seed = seed;
    return store;
}

void sd_store_retain(surd_store *store) { atomic_fetch_add(&store->references, 1); }

void sd_store_make_replica(surd_store *store) { store->is_replica = true; }

bool surd_internal_is_replica(const surd_store *store) { return store->is_replica; }

size_t surd_internal_store_count(const surd_store *store) {
    return store ? store->entries.count : 0;
}

void surd_internal_store_truncate(surd_store *store, size_t count) {
    if (!store || count == store->entries.count) return;
    while (store->entries.count > count) {
        entry *last = store->entries.items[--store->entries.count];
        surd_tensor_free(last->tensor);
        sd_free(last);
    }
    /* The table keeps its room, so these cannot fail. */
    sd_table_clear(&store->by_name);
    for (size_t i = 0; i < count; i++)
        (void)sd_table_add_named(&store->by_name, store->entries.items[i]);
}

void surd_store_free(surd_store *store) {
    if (!store || atomic_fetch_sub(&store->references, 1) > 1) return;
    surd_internal_store_truncate(store, 0);
    sd_free((void *)store->entries.items);
    sd_table_free(&store->by_name);
    sd_free(store);
}

surd_device *surd_store_device(const surd_store *store) { return store ? store->device : NULL; }

const char *surd_store_name(const surd_store *store, size_t index) {
    return store && index < store->entries.count ? store->entries.items[index]->name : NULL;
}

surd_tensor *surd_store_get(const surd_store *store, const char *name) {
    const entry *found = store && name ? sd_table_find_named(&store->by_name, name) : NULL;
    return found ? found->tensor : NULL;
}

/* Takes over the tensor, which is NULL after a failure. */
static surd_status add(surd_store *store, const char *name, surd_tensor *tensor) {
    if (!tensor) return sd_fail(sd_failure(), "'%.200s': %s", name, surd_last_error());
    size_t size = strlen(name) + 1;
    entry *fresh = sd_calloc(1, sizeof *fresh + size);
    if (fresh) {
        fresh->name = memcpy(fresh->text, name, size);
        fresh->tensor = tensor;
    }
    if (fresh && SD_RESERVE(&store->entries, store->entries.count + 1) &&
        sd_table_add_named(&store->by_name, fresh)) {
        store->entries.items[store->entries.count++] = fresh;
        return SURD_OK;
    }
    sd_free(fresh);
    surd_tensor_free(tensor);
    return SURD_E_MEMORY;
}

static surd_tensor *copy_to(surd_device *device, const surd_tensor *tensor) {
    surd_tensor *copy = surd_tensor_new(device, surd_tensor_dtype(tensor), surd_tensor_rank(tensor),
                                        surd_tensor_shape(tensor));
    if (!copy || surd_tensor_copy(copy, tensor, NULL) == SURD_OK) return copy;
    surd_tensor_free(copy);
    return NULL;
}

/* The caller frees it. */
static surd_tensor *on_host(const surd_store *store, surd_tensor *held) {
    return store->device == host() ? surd_tensor_retain(held) : copy_to(NULL, held);
}

/* A dimension of -1 stands for any. */
static surd_status check_type(const char *call, const char *name, const surd_tensor *held,
                              const char *other, surd_dtype dtype, const sd_shape *shape,
                              const char *shape_text) {
    sd_shape held_shape = sd_tensor_shape(held);
    bool same_dtype = surd_tensor_dtype(held) == dtype, fits = held_shape.rank == shape->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = shape->dims[axis] < 0 || shape->dims[axis] == held_shape.dims[axis];
    if (same_dtype && fits) return SURD_OK;
    return sd_fail(same_dtype ? SURD_E_SHAPE : SURD_E_TYPE,
                   "%s: the stored '%.200s' is %s %s, but %s is %s %s", call, name,
                   surd_dtype_name(surd_tensor_dtype(held)), sd_shape_text(&held_shape).s, other,
                   surd_dtype_name(dtype), shape_text);
}

surd_status surd_store_set(surd_store *store, const char *name, const surd_tensor *tensor) {
    if (!store || !tensor) return sd_fail_null("store_set", store ? "the tensor" : "the store");
    if (!name || !*name) return sd_fail(SURD_E_NAME, "store_set: the name is empty");
    surd_tensor *held = surd_store_get(store, name);
    if (!held) return add(store, name, copy_to(store->device, tensor));
    sd_shape shape = sd_tensor_shape(tensor);
    SD_TRY(check_type("store_set", name, held, "the new one", surd_tensor_dtype(tensor), &shape,
                      sd_shape_text(&shape).s));
    return held == tensor ? SURD_OK : surd_tensor_copy(held, tensor, NULL);
}

surd_status surd_store_bind(surd_store *store, surd_run *run) {
    if (!store || !run) return sd_fail_null("store_bind", store ? "the run" : "the store");
    for (size_t i = 0; i < store->entries.count; i++) {
        const entry *e = store->entries.items[i];
        if (surd_program_needs(surd_internal_run_program(run), e->name))
            SD_TRY(surd_bind(run, e->name, e->tensor));
    }
    return SURD_OK;
}

/* Adding one to an exponent carries into the sign bit only if the number is infinite or NaN. */
static bool is_all_finite(surd_dtype dtype, const char *data, size_t bytes) {
    static const uint64_t exponents[] = {[SURD_F16] = 0x7C007C007C007C00,
                                         [SURD_BF16] = 0x7F807F807F807F80,
                                         [SURD_F32] = 0x7F8000007F800000,
                                         [SURD_F64] = 0x7FF0000000000000};
    uint64_t mask = exponents[dtype], ones = mask & ~(mask << 1), word = 0;
    memcpy(&word, data + bytes - bytes % sizeof word, bytes % sizeof word);
    uint64_t sums = (word & mask) + ones;
    for (size_t at = 0; at + sizeof word <= bytes; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        sums |= (word & mask) + ones;
    }
    return (sums & ~mask) == 0;
}

static surd_status check_finite(const surd_store *store, const entry *e) {
    surd_dtype dtype = surd_tensor_dtype(e->tensor);
    size_t bytes = sd_tensor_bytes(e->tensor);
    if (!e->is_trained || !sd_is_float(dtype) || !bytes) return SURD_OK;
    surd_tensor *tensor = on_host(store, e->tensor);
    if (!tensor) return sd_failure();
    bool is_finite = is_all_finite(dtype, surd_tensor_data(tensor), bytes);
    surd_tensor_free(tensor);
    return is_finite ? SURD_OK : sd_fail(SURD_E_NOT_FINITE, "'%.200s' holds inf or NaN", e->name);
}

surd_status surd_internal_check_finite(const surd_store *store) {
    for (size_t i = 0; i < store->entries.count; i++)
        SD_TRY(check_finite(store, store->entries.items[i]));
    return SURD_OK;
}

/* Initial values are computed on the CPU. So they are the same for every device, and a GPU need
 * not compile kernels that run once. */

typedef surd_status (*bind_fn)(surd_run *run, const char *name, surd_tensor *tensor);

static surd_status bind_on_host(const surd_store *store, surd_run *run, bind_fn bind,
                                const char *name) {
    surd_tensor *tensor = on_host(store, surd_store_get(store, name));
    surd_status status = tensor ? bind(run, name, tensor) : sd_failure();
    surd_tensor_free(tensor);
    return status;
}

static surd_status run_initial_values(const surd_store *store, const surd_graph *graph,
                                      surd_program *program, surd_run *run) {
    if (!run) return sd_failure();
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(graph, i)) != NULL; i++)
        if (surd_program_needs(program, name)) SD_TRY(bind_on_host(store, run, surd_bind, name));
    for (size_t i = 0; store->device == host() && (name = surd_program_output(program, i)); i++)
        SD_TRY(bind_on_host(store, run, surd_bind_output, name));
    SD_TRY(surd_execute(run, NULL));
    for (size_t i = 0; store->device != host() && (name = surd_program_output(program, i)); i++)
        SD_TRY(surd_tensor_copy(surd_store_get(store, name), surd_result(run, name), NULL));
    return SURD_OK;
}

/* An input that the program needs, and that has no value yet. */
static const char *find_lacking(const surd_store *store, const surd_graph *graph,
                                const surd_program *program, const sd_selection *selection) {
    for (size_t i = 0; i < selection->output_count; i++)
        if (surd_program_needs(program, selection->outputs[i].name))
            return selection->outputs[i].name;
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(graph, i)) != NULL; i++)
        if (surd_program_needs(program, name) && !surd_store_get(store, name)) return name;
    return NULL;
}

/* One program computes them all, unless some depend on others. Those come earlier, so halving
 * parts them. */
static surd_status compute(const surd_store *store, const surd_graph *graph,
                           const sd_output *outputs, size_t count) {
    if (count == 0) return SURD_OK;
    sd_selection selection = {.outputs = outputs, .output_count = count, .seed = store->seed};
    /* One thread and no machine code: it is quick, and starts nothing that the caller may not want.
     */
    surd_options options = {.size = sizeof options, .threads = 1, .no_jit = 1};
    surd_program *program = surd_internal_compile(graph, &options, &selection);
    if (!program) return sd_failure();
    const char *lacking = find_lacking(store, graph, program, &selection);
    surd_run *run = lacking ? NULL : surd_run_new(program);
    surd_status status = lacking ? SURD_OK : run_initial_values(store, graph, program, run);
    surd_run_free(run);
    surd_program_free(program);
    if (!lacking) return status;
    if (count == 1)
        return sd_fail(SURD_E_NAME,
                       "store_init: the initial value of '%.200s' needs the input '%.200s', but "
                       "may use only constants and other state",
                       outputs->name, lacking);
    SD_TRY(compute(store, graph, outputs, count / 2));
    return compute(store, graph, outputs + count / 2, count - count / 2);
}

typedef SD_ARRAY(sd_output) output_list;

static surd_status provide(surd_store *store, surd_value *state, output_list *pending) {
    sd_value_info info = surd_internal_inspect(state);
    sd_shape shape = {0};
    shape.rank = sd_nn_dims(state, shape.dims);
    const surd_tensor *held = surd_store_get(store, info.name);
    bool is_fixed = true;
    for (int axis = 0; axis < shape.rank; axis++) is_fixed &= shape.dims[axis] >= 0;
    if (held)
        return check_type("store_init", info.name, held, "the graph's", surd_value_dtype(state),
                          &shape, is_fixed ? sd_shape_text(&shape).s : "of another shape or dtype");
    if (!is_fixed)
        return sd_fail(SURD_E_SHAPE,
                       "store_init: the state '%.200s' has no fixed shape, so set its tensor first",
                       info.name);
    SD_TRY(
        add(store, info.name,
            surd_tensor_new(store->device, surd_value_dtype(state), (int)shape.rank, shape.dims)));
    if (info.provider)
        return info.provider->load(info.provider, info.name, surd_store_get(store, info.name));
    if (!info.initial || surd_internal_is_zeros(info.initial)) return SURD_OK;
    return SD_PUSH(pending, (sd_output){info.name, info.initial}) ? SURD_OK : SURD_E_MEMORY;
}

static void mark_trained(surd_store *store, const surd_graph *graph) {
    for (size_t i = 0; i < store->entries.count; i++) {
        entry *e = store->entries.items[i];
        e->is_trained |= surd_graph_role(graph, e->name) == SURD_ROLE_PARAM ||
                         strncmp(e->name, SD_RESERVED, strlen(SD_RESERVED)) == 0;
    }
}

surd_status surd_store_init(surd_store *store, const surd_graph *graph) {
    if (!store) return sd_fail_null("store_init", "the store");
    SD_TRY(surd_internal_graph_status(graph));
    size_t before = store->entries.count;
    output_list pending = {0};
    surd_status status = SURD_OK;
    const char *name;
    for (size_t i = 0; status == SURD_OK && (name = surd_graph_input(graph, i)) != NULL; i++)
        if (surd_graph_role(graph, name) != SURD_ROLE_INPUT)
            status = provide(store, surd_graph_find(graph, name), &pending);
    if (status == SURD_OK) status = compute(store, graph, pending.items, pending.count);
    if (status == SURD_OK)
        mark_trained(store, graph);
    else
        surd_internal_store_truncate(store, before);
    sd_free(pending.items);
    return status;
}
