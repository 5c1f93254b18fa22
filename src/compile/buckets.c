/* Gathers the exchanges into buckets, and orders the nodes around those.
 *
 * Ranks may be given other shapes, and then their lowered graphs differ. So buckets and their order
 * depend only on the source, and on the shapes that are exchanged. */
#include "compile/passes.h"
#include "ops/ops.h"

#include <stdlib.h>

/* A bucket is a share of all the bytes, so that only the last share has no work to hide behind. */
enum { SHARES = 4, LEAST_BYTES = 1 << 20, MOST_BYTES = 32 << 20 };

typedef struct {
    const sd_node *first, *last;
    size_t bytes;
    bool is_urgent, is_open;
} bucket;

typedef struct {
    sd_lowered *lowered;
    const sd_site *sites;
    int fault_site;
    size_t most_bytes;
    int urgent_since; /* the earliest site in an urgent bucket that may still be open */
    SD_ARRAY(bucket) buckets;
    size_t first_open;
} gatherer;

bool sd_link_sites(const sd_node *const *nodes, size_t count, int value_count, sd_site *sites) {
    int *site_of = sd_calloc((size_t)value_count, sizeof *site_of);
    if (!site_of) return false;
    for (size_t site = 0; site < count; site++) {
        const sd_node *node = nodes[site];
        sites[site].after = -1;
        site_of[node->out->id] = (int)site;
        for (int i = 0; i < node->inputs; i++) {
            int from = site_of[node->in[i]->node->out->id];
            int latest = sites[from].is_collective ? from : sites[from].after;
            sites[site].after = (int)sd_max(sites[site].after, latest);
        }
    }
    for (size_t site = count; site-- > 0;) {
        const sd_node *node = nodes[site];
        for (int i = 0; (sites[site].is_awaited || sites[site].is_collective) && i < node->inputs;
             i++)
            sites[site_of[node->in[i]->node->out->id]].is_awaited = true;
    }
    sd_free(site_of);
    return true;
}

/* By place among the source's nodes. The last is for the exchange of faults. */
static sd_site *survey(const sd_source *source, sd_arena *arena) {
    size_t count = source->node_count;
    sd_site *sites = sd_arena_alloc(arena, count + 1, sizeof *sites);
    for (size_t site = 0; sites && site < count; site++)
        sites[site].is_collective = sd_is_collective(source->nodes[site]);
    return sites && sd_link_sites(source->nodes, count, source->value_count, sites) ? sites : NULL;
}

/* A lowered graph's nodes are the compiler's own, and it has done merging them. */
static sd_exchange_settings *settings_of(const sd_node *node) {
    return (sd_exchange_settings *)node->attrs.settings;
}

static size_t bytes_of(const sd_node *node) {
    return sd_align((size_t)sd_shape_count(node->out->shape) * surd_dtype_size(node->out->dtype));
}

static bool can_join(const gatherer *g, const bucket *b, const sd_node *node) {
    const sd_exchange_settings *own = settings_of(node), *first = settings_of(b->first);
    return b->is_open && own->site != g->fault_site && b->is_urgent == own->is_urgent &&
           first->op == own->op && first->root == own->root &&
           b->first->out->dtype == node->out->dtype;
}

static bool add_to_bucket(gatherer *g, const sd_node *node) {
    sd_exchange_settings *settings = settings_of(node);
    settings->is_urgent = g->sites[settings->site].is_awaited;
    if (g->sites[settings->site].after >= g->urgent_since) {
        for (size_t i = g->first_open; i < g->buckets.count; i++)
            g->buckets.items[i].is_open &= !g->buckets.items[i].is_urgent;
        g->urgent_since = settings->site;
    }
    while (g->first_open < g->buckets.count && !g->buckets.items[g->first_open].is_open)
        g->first_open++;
    size_t index = g->first_open;
    while (index < g->buckets.count && !can_join(g, &g->buckets.items[index], node)) index++;
    bucket fresh = {.first = node, .is_urgent = settings->is_urgent, .is_open = true};
    if (index == g->buckets.count && !SD_PUSH(&g->buckets, fresh)) return false;
    bucket *b = &g->buckets.items[index];
    b->last = node;
    b->bytes += bytes_of(node);
    b->is_open = b->bytes < g->most_bytes;
    settings->bucket = (int)index;
    return true;
}

static bool fill_buckets(gatherer *g) {
    const surd_graph *graph = g->lowered->graph;
    double total = 0;
    for (size_t id = 0; id < graph->nodes.count; id++)
        if (sd_is_exchange(graph->nodes.items[id]))
            total += (double)bytes_of(graph->nodes.items[id]);
    double share = total / SHARES;
    g->most_bytes = share < LEAST_BYTES  ? LEAST_BYTES
                    : share > MOST_BYTES ? MOST_BYTES
                                         : (size_t)share;
    for (size_t id = 0; id < graph->nodes.count; id++)
        if (sd_is_exchange(graph->nodes.items[id]) && !add_to_bucket(g, graph->nodes.items[id]))
            return false;
    return true;
}

/* An exchange works in place, so it needs a whole buffer that nothing else reads. */
static bool can_overwrite(surd_value *operand, const int *users) {
    const surd_value *base = sd_view_base(operand);
    return !sd_has_own_place(base) && sd_is_whole(operand) && users[operand->node->id] == 1 &&
           users[base->node->id] == 1;
}

typedef struct {
    int64_t time;
    sd_node *node;
} turn;

static int compare_turns(const void *left, const void *right) {
    const turn *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : a->node->id - b->node->id;
}

/* A node's time is twice its id, which leaves room after each. A bucket goes at its last member's.
 * What needs an urgent one comes straight after, and what needs another waits until the end. */
static int64_t time_of(const gatherer *g, const sd_node *node, const turn *turns, int64_t end) {
    int64_t time = 2 * (int64_t)node->id;
    for (int i = 0; i < node->inputs; i++) {
        const sd_node *operand = node->in[i]->node;
        int64_t ready = turns[operand->id].time;
        if (sd_is_exchange(operand))
            ready = sd_max(ready + 1, settings_of(operand)->is_urgent ? 0 : end);
        time = sd_max(time, ready);
    }
    if (!sd_is_exchange(node)) return time;
    return sd_max(time, 2 * (int64_t)g->buckets.items[settings_of(node)->bucket].last->id);
}

static surd_status reorder(const gatherer *g, const int *users, sd_arena *arena) {
    surd_graph *graph = g->lowered->graph;
    size_t count = graph->nodes.count;
    turn *turns = sd_arena_alloc(arena, 2 * count, sizeof *turns);
    if (!turns) return SURD_E_MEMORY;
    for (size_t id = 0; id < count; id++) {
        sd_node *node = graph->nodes.items[id];
        turns[id] = (turn){time_of(g, node, turns, 2 * (int64_t)count), node};
        if (!sd_is_exchange(node) || can_overwrite(node->in[0], users)) continue;
        sd_type type = sd_type_of(node->in[0]);
        sd_node draft = {.op = &sd_op_copy, .graph = graph, .in = node->in, .inputs = 1};
        surd_value *copy = sd_append(&draft, &type);
        if (!copy) return sd_graph_status(graph);
        *(surd_value **)node->in = copy;
        /* It goes just before the bucket, unless its operand is not there until then. */
        turns[id].time += turns[id].time >= 2 * (int64_t)count;
        turns[copy->node->id] = (turn){turns[id].time - 1, copy->node};
    }
    qsort(turns, graph->nodes.count, sizeof *turns, compare_turns);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        graph->nodes.items[id] = turns[id].node;
        turns[id].node->id = (int)id;
    }
    return SURD_OK;
}

surd_status sd_form_buckets(const sd_source *source, sd_lowered *lowered) {
    sd_arena arena = {0};
    gatherer g = {.lowered = lowered,
                  .sites = lowered->sites ? lowered->sites : survey(source, &arena),
                  .fault_site = lowered->sites ? -1 : (int)source->node_count};
    int *users = g.sites ? sd_count_users(lowered) : NULL;
    surd_status status = users && fill_buckets(&g) ? reorder(&g, users, &arena) : SURD_E_MEMORY;
    sd_free(users);
    sd_free(g.buckets.items);
    sd_arena_free(&arena);
    return status;
}
