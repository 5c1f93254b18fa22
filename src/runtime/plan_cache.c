/* A program's plans: one per set of shapes, with the least recently used making way. */
#include "cpu/onednn/trial.h"
#include "cpu/processor.h"
#include "runtime/runtime.h"
#include "system/threads.h"

#include <string.h>

void sd_specialisation_free(sd_specialisation *s) {
    if (!s || atomic_fetch_sub(&s->references, 1) > 1) return;
    if (s->executable) s->device->backend->discard(s->executable);
    sd_plan_free(s->plan);
    sd_free(s->key);
    sd_free(s);
}

bool sd_has_key(const sd_specialisation *s, const sd_key *key) {
    return s->key_length == key->count &&
           memcmp(s->key, key->items, key->count * sizeof *key->items) == 0;
}

static surd_status evaluate_on_host(const sd_plan *plan, void *const *bound) {
    surd_device *host = sd_device(NULL);
    sd_executable *executable;
    SD_TRY(host->backend->prepare(host, plan, &(surd_options){.threads = 1, .no_jit = 1},
                                  &executable));
    void **buffers = sd_calloc(plan->buffers.count, sizeof *buffers);
    char *workspace = buffers ? sd_alloc_aligned(sd_workspace_bytes(plan, executable)) : NULL;
    surd_status status = SURD_E_MEMORY;
    if (workspace) {
        memcpy(buffers, bound, plan->bound_count * sizeof *bound);
        sd_launch launch = sd_locate_buffers(host, plan, executable, workspace, buffers);
        status = host->backend->launch(executable, &launch);
    }
    sd_free(workspace);
    sd_free(buffers);
    host->backend->discard(executable);
    return status;
}

/* oneDNN takes whole products, so a chain would keep them from it. */
static bool can_run_chains(const surd_options *options) {
    return sd_is_host(options->device) && !(options->onednn && sd_dnnl_can_do(SD_DNNL_MATMUL));
}

static surd_status make_plan(const surd_program *program, const sd_bindings *bound, sd_arena *arena,
                             sd_specialisation *s) {
    const sd_source *source = &program->source;
    sd_dim_values dims = {source->dims, sd_arena_alloc(arena, source->dim_count, sizeof(int64_t)),
                          source->dim_count};
    const sd_layout **layouts = sd_arena_alloc(arena, source->port_count, sizeof(sd_layout *));
    if (!dims.numbers || !layouts) return SURD_E_MEMORY;
    for (size_t i = 0; i < source->port_count; i++)
        layouts[i] = bound->tensors[i] ? &bound->tensors[i]->layout : NULL;
    SD_TRY(sd_solve_dims(source, bound, &dims));
    sd_request request = {.source = source,
                          .dims = &dims,
                          .layouts = layouts,
                          .rank = surd_group_rank(program->options.group),
                          .ranks = surd_group_size(program->options.group),
                          .ieee_gradients = program->options.ieee_gradients != 0,
                          .no_fusion = program->options.no_fusion != 0,
                          .chains = can_run_chains(&program->options),
                          .evaluate = evaluate_on_host,
                          .share = bound->is_shared ? &bound->share : NULL,
                          .holds_rows = bound->holds_rows};
    SD_TRY(sd_compile(&request, &s->plan));
    return s->device->backend->prepare(s->device, s->plan, &program->options, &s->executable);
}

static surd_status specialise(const surd_program *program, const sd_bindings *bound,
                              const sd_key *key, sd_specialisation *s) {
    atomic_init(&s->references, 1);
    s->device = program->options.device;
    s->key_length = key->count;
    s->key = sd_calloc(key->count, sizeof *key->items);
    if (!s->key) return SURD_E_MEMORY;
    memcpy(s->key, key->items, key->count * sizeof *key->items);
    sd_arena arena = {0};
    /* Literals are rounded to their dtypes in here. */
    uint32_t callers_mode = sd_float_mode();
    sd_set_float_mode(sd_ieee_float_mode);
    surd_status status = make_plan(program, bound, &arena, s);
    sd_set_float_mode(callers_mode);
    sd_arena_free(&arena);
    return status;
}

/* One lock for all programs, so that a fork can wait for it. The child would otherwise inherit it
 * from a thread that it does not have. A run that keeps its shapes never takes it. */
static sd_mutex lock = SD_MUTEX_INIT;

static void lock_caches(void) { sd_lock(&lock); }
static void unlock_caches(void) { sd_unlock(&lock); }

static void watch_for_fork(void) { (void)sd_on_fork(lock_caches, unlock_caches, unlock_caches); }

/* These two need the lock. */

static sd_specialisation *look_up(surd_program *program, const sd_key *key, uint64_t hash) {
    for (size_t i = 0; i < program->cache.count; i++) {
        sd_specialisation *s = program->cache.items[i];
        if (s->hash != hash || !sd_has_key(s, key)) continue;
        s->last_used = ++program->clock;
        atomic_fetch_add(&s->references, 1);
        return s;
    }
    return NULL;
}

static bool insert(surd_program *program, sd_specialisation *s, sd_specialisation **evicted) {
    if (program->cache.count == (size_t)program->options.plan_cache) {
        sd_specialisation **oldest = program->cache.items;
        for (size_t i = 1; i < program->cache.count; i++)
            if (program->cache.items[i]->last_used < (*oldest)->last_used)
                oldest = &program->cache.items[i];
        *evicted = *oldest;
        *oldest = program->cache.items[--program->cache.count];
    }
    if (!SD_PUSH(&program->cache, s)) return false;
    s->last_used = ++program->clock;
    atomic_fetch_add(&s->references, 1);
    return true;
}

surd_status sd_specialise(surd_program *program, const sd_bindings *bound, const sd_key *key,
                          sd_specialisation **found) {
    uint64_t hash = sd_hash(0, key->items, key->count * sizeof *key->items);
    static sd_once once = SD_ONCE_INIT;
    sd_call_once(&once, watch_for_fork);
    lock_caches();
    *found = look_up(program, key, hash);
    unlock_caches();
    if (*found) return SURD_OK;

    /* Compiling holds no lock, so another thread may get there first. */
    sd_specialisation *fresh = sd_calloc(1, sizeof *fresh);
    surd_status status = fresh ? specialise(program, bound, key, fresh) : SURD_E_MEMORY;
    if (status == SURD_OK) {
        fresh->hash = hash;
        sd_specialisation *evicted = NULL;
        lock_caches();
        *found = look_up(program, key, hash);
        if (!*found && insert(program, fresh, &evicted)) *found = fresh;
        unlock_caches();
        sd_specialisation_free(evicted);
        if (!*found) status = SURD_E_MEMORY;
    }
    if (*found != fresh) sd_specialisation_free(fresh);
    return status;
}
