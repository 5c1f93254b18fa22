/* Gathers the exchanges into buckets, and orders the nodes around those.
 *
 * Ranks may be given other shapes, and then their lowered graphs differ. So buckets and their order
 * depend only on the source, and on the shapes that are exchanged. */
#include "compile/passes.h"
#include "ops/ops.h"

#include <math.h>
#include <stdlib.h>

/* A bucket is a share of all the bytes, so that only the last share has no work to hide behind. */
enum { SHARES = 4, LEAST_BYTES = 1 << 20, MOST_BYTES = 32 << 20 };

/* Nodes are sorted by their times, and then by their ids. */
typedef struct {
    int64_t time;
    sd_node *node;
} turn;

typedef struct {
    const sd_node *first;
    size_t last; /* its last member's place among the exchanges */
    size_t bytes;
    bool is_urgent, is_open;
    int64_t time;
} bucket;

typedef struct {
    surd_graph *graph;
    const sd_site *sites;
    int fault_site;
    SD_ARRAY(turn) exchanges; /* in the order that is the same on all ranks */
    size_t most_bytes;
    int64_t urgent_since; /* the earliest turn in an urgent bucket that may still be open */
    SD_ARRAY(bucket) buckets;
    size_t first_open;
} gatherer;

/* Any other node can be moved up to where its operands are, and costs little there. So a gradient
 * leaves when it is computed, even if it is scaled and exchanged after the whole backward pass. */
static bool keeps_its_place(const sd_node *node) {
    const sd_op *op = node->op;
    if (op->elementwise || op->kind == SD_OP_MAP) return false;
    /* The node that marks a result of grad has two operands, but is only the first again. */
    bool only_marks = op->kind == SD_OP_COMPOSITE && op->infer == sd_infer_same;
    return op->kind == SD_OP_REDUCE || (node->inputs > 1 && !only_marks);
}

bool sd_link_sites(const sd_node *const *nodes, size_t count, int value_count, sd_site *sites) {
    int *site_of = sd_calloc((size_t)value_count, sizeof *site_of);
    if (!site_of) return false;
    for (size_t site = 0; site < count; site++) {
        const sd_node *node = nodes[site];
        int64_t ready = keeps_its_place(node) ? (int64_t)site : 0;
        sites[site].after = -1;
        site_of[node->out->id] = (int)site;
        for (int i = 0; i < node->inputs; i++) {
            const sd_site *from = &sites[site_of[node->in[i]->node->out->id]];
            sites[site].after =
                sd_max(sites[site].after, from->is_collective ? from->turn : from->after);
            ready = sd_max(ready, from->turn / (int64_t)count);
        }
        sites[site].turn = ready * (int64_t)count + (int64_t)site;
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
    if (sites) sites[count].turn = INT64_MAX;
    return sites && sd_link_sites(source->nodes, count, source->value_count, sites) ? sites : NULL;
}

/* A lowered graph's nodes are the compiler's own, and it has done merging them. */
static sd_exchange_settings *settings_of(const sd_node *node) {
    return (sd_exchange_settings *)node->attrs.settings;
}

static size_t bytes_of(const sd_node *node) {
    return sd_align((size_t)sd_shape_count(node->out->shape) * surd_dtype_size(node->out->dtype));
}

static int compare_turns(const void *left, const void *right) {
    const turn *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : a->node->id - b->node->id;
}

static bool list_exchanges(gatherer *g) {
    double total = 0;
    for (size_t id = 0; id < g->graph->nodes.count; id++) {
        sd_node *node = g->graph->nodes.items[id];
        if (!sd_is_exchange(node)) continue;
        if (!SD_PUSH(&g->exchanges, (turn){g->sites[settings_of(node)->site].turn, node}))
            return false;
        total += (double)bytes_of(node);
    }
    if (g->exchanges.count)
        qsort(g->exchanges.items, g->exchanges.count, sizeof(turn), compare_turns);
    /* A little less than a share, or a loss would tip the balance among equal layers. */
    g->most_bytes = (size_t)fmin(fmax(0.95 * total / SHARES, LEAST_BYTES), MOST_BYTES);
    return true;
}

static bool is_like(const bucket *b, const sd_node *node) {
    const sd_exchange_settings *own = settings_of(node), *first = settings_of(b->first);
    return b->is_urgent == own->is_urgent && first->op == own->op && first->root == own->root &&
           b->first->out->dtype == node->out->dtype;
}

static bool can_join(const gatherer *g, const bucket *b, const sd_node *node) {
    return b->is_open && settings_of(node)->site != g->fault_site && is_like(b, node);
}

/* A bucket closes before anything that needs it arrives. So they can run in the order of their last
 * members. */
static bool add_to_bucket(gatherer *g, size_t place) {
    const sd_node *node = g->exchanges.items[place].node;
    sd_exchange_settings *settings = settings_of(node);
    const sd_site *site = &g->sites[settings->site];
    settings->is_urgent = site->is_awaited;
    if (site->after >= g->urgent_since) {
        for (size_t i = g->first_open; i < g->buckets.count; i++)
            g->buckets.items[i].is_open &= !g->buckets.items[i].is_urgent;
        g->urgent_since = site->turn;
    }
    while (g->first_open < g->buckets.count && !g->buckets.items[g->first_open].is_open)
        g->first_open++;
    size_t index = g->first_open;
    while (index < g->buckets.count && !can_join(g, &g->buckets.items[index], node)) index++;
    bucket fresh = {.first = node, .is_urgent = site->is_awaited, .is_open = true};
    if (index == g->buckets.count && !SD_PUSH(&g->buckets, fresh)) return false;
    bucket *b = &g->buckets.items[index];
    b->last = place;
    b->bytes += bytes_of(node);
    b->is_open = b->bytes < g->most_bytes;
    settings->bucket = (int)index;
    return true;
}

static bucket *bucket_of(const gatherer *g, const sd_node *exchange) {
    return &g->buckets.items[settings_of(exchange)->bucket];
}

/* The time between two ids, which has room for all the buckets, and a moment around each. */
static int64_t interval(const gatherer *g) { return 2 * (int64_t)g->buckets.count + 2; }

/* A bucket goes as early as its operands and the buckets before it allow. */
static void time_buckets(const gatherer *g, turn *earliest) {
    for (size_t id = 0; id < g->graph->nodes.count; id++) {
        const sd_node *node = g->graph->nodes.items[id];
        int64_t time = keeps_its_place(node) ? (int64_t)id * interval(g) : 0;
        for (int i = 0; i < node->inputs; i++)
            time = sd_max(time, earliest[node->in[i]->node->id].time);
        earliest[id].time = time;
        if (sd_is_exchange(node)) bucket_of(g, node)->time = sd_max(bucket_of(g, node)->time, time);
    }
    int64_t time = 0;
    for (size_t place = 0; place < g->exchanges.count; place++) {
        bucket *b = bucket_of(g, g->exchanges.items[place].node);
        if (b->last == place) time = b->time = sd_max(time, b->time) + 2;
    }
}

/* What needs an urgent bucket may come straight after it, and what needs another waits until the
 * end. What a bucket needs comes before it in any case. */
static void time_nodes(const gatherer *g, turn *turns) {
    size_t count = g->graph->nodes.count;
    for (size_t id = 0; id < count; id++) {
        sd_node *node = g->graph->nodes.items[id];
        int64_t time = (int64_t)id * interval(g);
        for (int i = 0; i < node->inputs; i++) {
            const sd_node *operand = node->in[i]->node;
            bool is_exchange = sd_is_exchange(operand);
            time = sd_max(time, is_exchange && !settings_of(operand)->is_urgent
                                    ? (int64_t)count * interval(g)
                                    : turns[operand->id].time + is_exchange);
        }
        turns[id] = (turn){sd_is_exchange(node) ? bucket_of(g, node)->time : time, node};
    }
    for (size_t id = count; id-- > 0;) {
        const sd_node *node = turns[id].node;
        for (int i = 0; i < node->inputs; i++) {
            int64_t *time = &turns[node->in[i]->node->id].time;
            *time = sd_min(*time, turns[id].time - sd_is_exchange(node));
        }
    }
}

/* An exchange works in place, so it needs a whole buffer that nothing else reads. */
static bool can_overwrite(surd_value *operand, const int *users) {
    const surd_value *base = sd_view_base(operand);
    return !sd_has_own_place(base) && sd_is_whole(operand) && users[operand->node->id] == 1 &&
           users[base->node->id] == 1;
}

static surd_status add_copies(const gatherer *g, const int *users, turn *turns) {
    for (size_t place = 0; place < g->exchanges.count; place++) {
        const sd_node *node = g->exchanges.items[place].node;
        if (can_overwrite(node->in[0], users)) continue;
        sd_type type = sd_type_of(node->in[0]);
        sd_node draft = {.op = &sd_op_copy, .graph = g->graph, .in = node->in, .inputs = 1};
        surd_value *copy = sd_append(&draft, &type);
        if (!copy) return sd_graph_status(g->graph);
        *(surd_value **)node->in = copy;
        turns[copy->node->id] = (turn){turns[node->id].time - 1, copy->node};
    }
    return SURD_OK;
}

/* The last of the gradients has no work to hide behind, and MPI's blocking calls are the faster. */
static void hurry_last_bucket(const gatherer *g) {
    const bucket *largest = NULL, *last = NULL;
    for (size_t i = 0; i < g->buckets.count; i++) {
        const bucket *b = &g->buckets.items[i];
        if (!b->is_urgent && (!largest || b->bytes > largest->bytes)) largest = b;
    }
    for (size_t place = 0; largest && place < g->exchanges.count; place++)
        if (is_like(largest, g->exchanges.items[place].node))
            last = bucket_of(g, g->exchanges.items[place].node);
    for (size_t place = 0; place < g->exchanges.count; place++)
        if (bucket_of(g, g->exchanges.items[place].node) == last)
            settings_of(g->exchanges.items[place].node)->is_urgent = true;
}

static surd_status gather(gatherer *g, const int *users, sd_arena *arena) {
    surd_graph *graph = g->graph;
    if (!list_exchanges(g)) return SURD_E_MEMORY;
    for (size_t place = 0; place < g->exchanges.count; place++)
        if (!add_to_bucket(g, place)) return SURD_E_MEMORY;
    turn *turns = sd_arena_alloc(arena, graph->nodes.count + g->exchanges.count, sizeof *turns);
    if (!turns) return SURD_E_MEMORY;
    time_buckets(g, turns);
    time_nodes(g, turns);
    hurry_last_bucket(g);
    SD_TRY(add_copies(g, users, turns));
    qsort(turns, graph->nodes.count, sizeof *turns, compare_turns);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        graph->nodes.items[id] = turns[id].node;
        turns[id].node->id = (int)id;
    }
    return SURD_OK;
}

surd_status sd_form_buckets(const sd_source *source, sd_lowered *lowered) {
    sd_arena arena = {0};
    gatherer g = {.graph = lowered->graph,
                  .sites = lowered->sites ? lowered->sites : survey(source, &arena),
                  .fault_site = lowered->sites ? -1 : (int)source->node_count};
    int *users = g.sites ? sd_count_users(lowered) : NULL;
    surd_status status = users ? gather(&g, users, &arena) : SURD_E_MEMORY;
    sd_free(users);
    sd_free(g.exchanges.items);
    sd_free(g.buckets.items);
    sd_arena_free(&arena);
    return status;
}
