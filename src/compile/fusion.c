#include "compile/fusion.h"

#include <string.h>

enum {
    DEEPEST_CHAIN = 200,  /* of nodes without a root among them */
    LARGEST_GROUP = 2000, /* that still takes more roots */
    MOST_HELD = 12,       /* large results that one kernel makes wait in memory */
    CHEAP_COST = 4,       /* up to this, computing a value again beats storing it */
    MANY_ELEMENTS = 16,
    /* Nor may it take more than one large operand in its place, or two that are there anyway. */
    INPUT_LOAD = 1,
    OTHER_LOAD = 2,
    SMALL_DOMAIN = 4096, /* elements, for which a launch costs about as much as the work */
    LONGEST_ROW = 1 << 16,
    FEWEST_LONG_ROWS = 4, /* a row is one thread's work */
    SHORTEST_RUN = 64 /* of adjacent elements, to take along with a row that is not the last axis */
};

typedef struct {
    int depth, held;
    int cost, loads; /* of computing it again from memory */
    bool is_cheap;
    int reader;        /* the last group that loaded it */
    bool is_continued; /* it is a pad that another follows */
    int finisher;      /* of a pad that ends a longer chain: the last group to store to it */
    int visit;         /* the root that `seen` belongs to */
    uint64_t seen[(1 << SURD_MAX_RANK) / 64];
} node_notes;

typedef SD_ARRAY(sd_use) use_list;

typedef struct {
    sd_fusion *fusion;
    node_notes *notes;
    bool no_fusion;
    sd_table small_groups; /* by domain: the latest group */
    /* What reads any exchange runs after this one, so it joins no loop that ought to run while
     * the exchanges are under way. */
    int latest_exchange;
    sd_arena arena;

    /* The root in hand, with axes that refer to its own domain. */
    const sd_node *root;
    sd_shape domain;
    use_list pending, pulled, frontier;
} fuser;

static sd_placement *placement_of(const fuser *f, surd_value *value) {
    return &f->fusion->placements[sd_view_base(value)->node->id];
}

static sd_group *group_at(const fuser *f, int index) { return &f->fusion->groups.items[index]; }

static int current(const sd_fusion *fusion, int index) {
    while (index != SD_NO_GROUP && fusion->groups.items[index].merged_into != index)
        index = fusion->groups.items[index].merged_into;
    return index;
}

static int group_of(const fuser *f, surd_value *value) {
    const sd_node *node = sd_view_base(value)->node;
    if (sd_is_exchange(node)) return f->latest_exchange;
    return current(f->fusion, sd_pad_before(node) ? f->notes[node->id].finisher
                                                  : placement_of(f, value)->group);
}

static sd_axes all_axes(const sd_shape *domain) { return sd_first_axes(domain->rank); }

/* Finding the roots. */

static void keep_in_memory(const fuser *f, surd_value *value) {
    sd_op_kind kind = sd_kind(sd_view_base(value));
    if (kind != SD_OP_INPUT && kind != SD_OP_CONSTANT) placement_of(f, value)->is_root = true;
}

static void mark_roots(const fuser *f, const sd_node *node) {
    sd_op_kind kind = node->op->kind;
    if (sd_pad_before(node)) f->notes[sd_pad_before(node)->id].is_continued = true;
    if (kind == SD_OP_VIEW) {
        if (sd_needs_memory(node->out)) keep_in_memory(f, node->out);
    } else if (kind != SD_OP_MAP || f->no_fusion) {
        keep_in_memory(f, node->out);
    }
    for (int i = 0; sd_stands_alone(node) && i < node->inputs; i++) keep_in_memory(f, node->in[i]);
}

static bool is_large(const sd_node *node) {
    return sd_shape_count(node->out->shape) > SMALL_DOMAIN;
}

/* A result that waits in memory counts against the first node to need it, and passes from there
 * to the first root. */
static void take_over_held(const fuser *f, const sd_node *node) {
    for (int i = 0; i < node->inputs; i++) {
        const sd_node *operand = sd_view_base(node->in[i])->node;
        f->notes[node->id].held += f->notes[operand->id].held;
        f->notes[operand->id].held = 0;
    }
}

static void weigh(const fuser *f, const sd_node *node) {
    node_notes *notes = &f->notes[node->id];
    sd_placement *placement = &f->fusion->placements[node->id];
    notes->cost = sd_primitives[node->op->primitive].cost;
    for (int i = 0; i < node->inputs; i++) {
        surd_value *operand = sd_view_base(node->in[i]);
        const node_notes *below = &f->notes[operand->node->id];
        if (i && node->in[i] == node->in[i - 1]) continue;
        bool is_inner = sd_kind(operand) == SD_OP_MAP && !placement_of(f, operand)->is_root;
        if (is_inner) notes->depth = (int)sd_max(notes->depth, below->depth + 1);
        /* What is computed once for many elements adds next to nothing to each. */
        if (sd_shape_count(operand->shape) <= sd_shape_count(node->out->shape) / MANY_ELEMENTS)
            continue;
        if (is_inner && below->is_cheap) {
            notes->cost += below->cost;
            notes->loads += below->loads;
        } else if (2 * sd_shape_count(operand->shape) > sd_shape_count(node->out->shape)) {
            notes->loads += sd_kind(operand) == SD_OP_INPUT ? INPUT_LOAD : OTHER_LOAD;
        }
    }
    placement->is_root |= notes->depth >= DEEPEST_CHAIN || notes->held >= MOST_HELD;
    notes->is_cheap =
        !placement->is_root && notes->cost <= CHEAP_COST && notes->loads <= OTHER_LOAD;
}

/* Gathering what a root pulls in, and the frontier of values that it finds already placed. */

static bool first_visit(const fuser *f, sd_use use) {
    node_notes *notes = &f->notes[use.value->node->id];
    if (notes->visit != f->root->id) memset(notes->seen, 0, sizeof notes->seen);
    notes->visit = f->root->id;
    uint64_t *word = &notes->seen[use.axes / 64], bit = UINT64_C(1) << use.axes % 64;
    bool is_first = !(*word & bit);
    *word |= bit;
    return is_first;
}

static bool push_operands(fuser *f, const sd_node *node, sd_axes axes) {
    for (int i = 0; i < node->inputs; i++)
        if (!SD_PUSH(&f->pending, sd_operand_use(node, axes, i))) return false;
    return true;
}

static bool gather(fuser *f, const sd_node *root) {
    f->root = root;
    f->pulled.count = f->frontier.count = 0;
    surd_value *looped = root->op->kind == SD_OP_MAP ? root->out : root->in[0];
    f->domain = sd_shape_select(looped->shape, sd_shape_long_axes(looped->shape));
    bool ok = root->op->kind == SD_OP_MAP
                  ? push_operands(f, root, all_axes(&f->domain))
                  : SD_PUSH(&f->pending, sd_see_through(sd_whole_use(looped)));
    while (ok && f->pending.count) {
        sd_use use = f->pending.items[--f->pending.count];
        if (!first_visit(f, use) || sd_uniform_element(use.value)) continue;
        if (sd_kind(use.value) == SD_OP_MAP && group_of(f, use.value) == SD_NO_GROUP)
            ok = SD_PUSH(&f->pulled, use) && push_operands(f, use.value->node, use.axes);
        else
            ok = SD_PUSH(&f->frontier, use);
    }
    return ok;
}

/* Choosing a group. */

static bool rows_fit_in_cache(const sd_shape *domain, sd_axes over) {
    int64_t run = 1;
    for (int64_t i = domain->rank - 1; i >= 0 && !sd_has_axis(over, i); i--) run *= domain->dims[i];
    /* A row in pieces, as of a batch norm, has to be gathered; passes over it all are faster. */
    sd_axes joined = over + (over & -over);
    if ((joined & over) && sd_shape_count(domain) > SMALL_DOMAIN) return false;
    int64_t slab = sd_shape_count_over(domain, over) * sd_min(run, SHORTEST_RUN);
    return slab <= SMALL_DOMAIN ||
           (slab <= LONGEST_ROW && slab * FEWEST_LONG_ROWS <= sd_shape_count(domain));
}

/* Whether a value of the group can be had inside it, on `axes`. That may settle `row_axes`. */
static bool is_usable(const fuser *f, const sd_group *group, surd_value *value, sd_axes axes,
                      sd_axes *row_axes) {
    const sd_placement *placement = placement_of(f, value);
    if (!sd_is_computable(value) || placement->axes != axes) return false;
    if (sd_kind(value) == SD_OP_MAP) return true;
    if ((placement->axes | placement->over) != all_axes(&group->domain)) return false;
    if (!*row_axes && rows_fit_in_cache(&group->domain, placement->over))
        *row_axes = placement->over;
    return *row_axes == placement->over;
}

static void settle(const fuser *f, int index) {
    if (group_at(f, index)->order == SD_UNORDERED)
        group_at(f, index)->order = f->fusion->order_count++;
}

/* `from` has no readers yet, so it can move to wherever its own operands are ready. */
static bool try_merge(const fuser *f, int into, int from) {
    sd_group *kept = group_at(f, into), *moved = group_at(f, from);
    if (moved->order != SD_UNORDERED || kept->size + moved->size > LARGEST_GROUP ||
        (kept->order != SD_UNORDERED && moved->after >= kept->order) ||
        (kept->row_axes && moved->row_axes && kept->row_axes != moved->row_axes))
        return false;
    kept->row_axes |= moved->row_axes;
    kept->after = (int)sd_max(kept->after, moved->after);
    kept->size += moved->size;
    kept->held += moved->held;
    moved->merged_into = into;
    return true;
}

/* A root that draws on several groups of its own domain makes one of them. */
static void merge_sources(const fuser *f) {
    int first = SD_NO_GROUP;
    for (size_t i = 0; i < f->frontier.count; i++) {
        sd_use use = f->frontier.items[i];
        int index = group_of(f, use.value);
        if (index == SD_NO_GROUP || index == first) continue;
        const sd_group *group = group_at(f, index);
        sd_axes row_axes = group->row_axes;
        if (group->stands_alone || !sd_shape_equal(&group->domain, &f->domain) ||
            !is_usable(f, group, use.value, use.axes, &row_axes))
            continue;
        if (first == SD_NO_GROUP || (!try_merge(f, first, index) && try_merge(f, index, first)))
            first = index;
    }
}

typedef struct {
    int group;
    sd_axes axes; /* the group's axes that the root's domain lies on: all, or all but the row's */
    sd_axes row_axes;
} choice;

static sd_axes embed(const fuser *f, const choice *c, sd_axes axes) {
    return sd_domain_axes(&f->domain, c->axes, axes);
}

static bool find_axes(const fuser *f, choice *c) {
    const sd_shape *domain = &group_at(f, c->group)->domain;
    c->axes = all_axes(domain);
    if (sd_shape_equal(domain, &f->domain)) return true;
    sd_axes over = c->row_axes;
    for (size_t i = 0; !over && i < f->frontier.count; i++)
        if (group_of(f, f->frontier.items[i].value) == c->group)
            over = placement_of(f, f->frontier.items[i].value)->over;
    c->axes &= ~over;
    sd_shape rows = sd_shape_select(domain, c->axes);
    return sd_shape_equal(&rows, &f->domain);
}

/* Joining a group that already has its place moves the root's own result earlier as well. */
static int held_by_root(const fuser *f, const sd_group *group) {
    return f->notes[f->root->id].held + (group->order != SD_UNORDERED && is_large(f->root));
}

/* To use a sum over long columns within its kernel, tiles must be as tall as they, and so read
 * short runs. What only works on the sums themselves saves too little to pay for that. */
static bool needlessly_narrows(const sd_group *group, const choice *c) {
    const sd_shape *domain = &group->domain;
    return c->row_axes != group->row_axes && c->axes != all_axes(domain) &&
           !sd_has_axis(c->row_axes, (int)domain->rank - 1) &&
           sd_shape_count(domain) > SMALL_DOMAIN &&
           sd_shape_count_over(domain, c->row_axes) > SMALL_DOMAIN / SHORTEST_RUN;
}

static bool can_join(const fuser *f, int index, choice *c) {
    if (index == SD_NO_GROUP) return false;
    const sd_group *group = group_at(f, index);
    *c = (choice){.group = index, .row_axes = group->row_axes};
    if (group->held >= MOST_HELD && held_by_root(f, group) > 0) return false;
    if (group->stands_alone || (size_t)group->size + f->pulled.count > LARGEST_GROUP ||
        !find_axes(f, c))
        return false;
    for (size_t i = 0; i < f->frontier.count; i++) {
        sd_use use = f->frontier.items[i];
        int source = group_of(f, use.value);
        if (source == index) {
            if (!is_usable(f, group, use.value, embed(f, c, use.axes), &c->row_axes)) return false;
        } else if (source != SD_NO_GROUP && group->order != SD_UNORDERED) {
            int order = group_at(f, source)->order;
            if (order == SD_UNORDERED || order > group->order) return false;
        }
    }
    return !needlessly_narrows(group, c);
}

typedef struct {
    sd_shape domain;
    int group;
} small_group;

static bool has_domain(const void *item, const void *domain) {
    return sd_shape_equal(&((const small_group *)item)->domain, domain);
}

static small_group *find_small_group(const fuser *f) {
    return sd_table_find(&f->small_groups, sd_hash(0, &f->domain, sizeof f->domain), has_domain,
                         &f->domain);
}

static bool note_small_group(fuser *f, int index) {
    if (sd_shape_count(&f->domain) > SMALL_DOMAIN) return true;
    small_group *entry = find_small_group(f), fresh = {f->domain, index};
    if (entry) {
        *entry = fresh;
        return true;
    }
    entry = sd_arena_copy(&f->arena, &fresh, 1, sizeof fresh);
    return entry && sd_table_add(&f->small_groups, sd_hash(0, &f->domain, sizeof f->domain), entry);
}

static bool choose(const fuser *f, choice *c) {
    /* Each try walks the frontier, so a wide one gets only so many. */
    enum { MOST_TRIES = 32 };
    if (f->no_fusion) return false;
    merge_sources(f);
    for (int siblings = 0; siblings < 2; siblings++) {
        for (size_t i = 0, tries = 0; i < f->frontier.count && tries < MOST_TRIES; i++) {
            surd_value *base = sd_view_base(f->frontier.items[i].value);
            int index =
                siblings ? current(f->fusion, f->notes[base->node->id].reader) : group_of(f, base);
            if (can_join(f, index, c)) return true;
            tries += index != SD_NO_GROUP;
        }
    }
    const small_group *small = find_small_group(f);
    return small && can_join(f, current(f->fusion, small->group), c);
}

/* Placing. */

static bool add_group(const fuser *f, const sd_shape *domain, bool stands_alone, int *index) {
    *index = (int)f->fusion->groups.count;
    sd_group group = {.domain = *domain,
                      .stands_alone = stands_alone,
                      .order = SD_UNORDERED,
                      .after = SD_UNORDERED,
                      .merged_into = *index};
    return SD_PUSH(&f->fusion->groups, group);
}

static void read_from(const fuser *f, int reader, surd_value *value) {
    int source = group_of(f, value);
    if (source == SD_NO_GROUP) return;
    settle(f, source);
    group_at(f, reader)->after =
        (int)sd_max(group_at(f, reader)->after, group_at(f, source)->order);
}

static bool place_alone(const fuser *f, const sd_node *node) {
    int *index = &f->fusion->placements[node->id].group;
    if (!add_group(f, &(sd_shape){0}, true, index)) return false;
    for (int i = 0; i < node->inputs; i++) read_from(f, *index, node->in[i]);
    settle(f, *index);
    return true;
}

static int bucket_of(const sd_node *node) {
    return sd_is_exchange(node) ? ((const sd_exchange_settings *)node->attrs.settings)->bucket : -1;
}

/* Nothing may run between the members of a bucket, so the first has all their operands computed. */
static bool place_exchange(fuser *f, const sd_node *node) {
    sd_node *const *nodes = node->graph->nodes.items;
    size_t count = node->graph->nodes.count, id = (size_t)node->id;
    bool is_first = bucket_of(nodes[id - 1]) != bucket_of(node);
    for (; is_first && id < count && bucket_of(nodes[id]) == bucket_of(node); id++)
        settle(f, group_of(f, nodes[id]->in[0]));
    if (!place_alone(f, node)) return false;
    f->latest_exchange = f->fusion->placements[node->id].group;
    return true;
}

static void join(const fuser *f, const choice *c) {
    group_at(f, c->group)->row_axes = c->row_axes;
    group_at(f, c->group)->held += held_by_root(f, group_at(f, c->group));
    group_at(f, c->group)->size += (int)sd_min((int64_t)f->pulled.count, LARGEST_GROUP) + 1;
    for (size_t i = 0; i < f->frontier.count; i++) {
        surd_value *value = f->frontier.items[i].value;
        if (group_of(f, value) == c->group) {
            placement_of(f, value)->ends_phase = sd_kind(value) == SD_OP_REDUCE;
        } else {
            read_from(f, c->group, value);
            f->notes[sd_view_base(value)->node->id].reader = c->group;
        }
    }
    for (size_t i = 0; i < f->pulled.count; i++) {
        sd_use use = f->pulled.items[i];
        sd_placement *placement = placement_of(f, use.value);
        if (placement->group == SD_NO_GROUP && !f->notes[use.value->node->id].is_cheap)
            *placement = (sd_placement){.group = c->group, .axes = embed(f, c, use.axes)};
    }
    sd_placement *root = &f->fusion->placements[f->root->id];
    if (f->root->op->kind == SD_OP_REDUCE)
        root->over = sd_domain_axes(f->root->in[0]->shape, c->axes, sd_reduced_axes(f->root));
    root->group = c->group;
    root->axes = c->axes & ~root->over;
}

/* The pads of a chain need nothing from each other, so they may share loops, or run in any order.
 * What reads the chain reads from the last of them to run. */
static void close_chain(const fuser *f, const sd_node *last) {
    sd_placement *placements = f->fusion->placements, *opener = &placements[last->id];
    int *finisher = &f->notes[last->id].finisher;
    *finisher = current(f->fusion, opener->group);
    for (const sd_node *pad = last; pad; pad = sd_pad_before(pad)) {
        sd_placement *own = &placements[pad->id];
        own->whole = last->out;
        own->group = current(f->fusion, own->group);
        if (sd_pad_before(last)) settle(f, own->group);
        int order = group_at(f, own->group)->order;
        if (order > group_at(f, *finisher)->order) *finisher = own->group;
        if (order < group_at(f, opener->group)->order) opener = own;
    }
    opener->opens_whole = true;
}

static bool place(fuser *f, const sd_node *root) {
    if (sd_is_exchange(root)) return place_exchange(f, root);
    if (sd_stands_alone(root)) return place_alone(f, root);
    if (!gather(f, root)) return false;
    choice c;
    if (!choose(f, &c)) {
        c = (choice){.axes = all_axes(&f->domain)};
        if (!add_group(f, &f->domain, false, &c.group) || !note_small_group(f, c.group))
            return false;
    }
    join(f, &c);
    if (root->op->kind == SD_OP_PAD && !f->notes[root->id].is_continued) close_chain(f, root);
    return true;
}

static bool fuse(fuser *f, const sd_lowered *lowered, const bool *needed) {
    sd_node *const *nodes = lowered->graph->nodes.items;
    size_t count = lowered->graph->nodes.count;
    sd_fusion *fusion = f->fusion;
    for (size_t id = 0; id < count; id++) {
        fusion->placements[id].group = f->notes[id].reader = SD_NO_GROUP;
        f->notes[id].visit = -1;
        if (needed[id]) mark_roots(f, nodes[id]);
    }
    for (size_t i = 0; i < lowered->targets.count; i++)
        keep_in_memory(f, lowered->targets.items[i].value);
    for (size_t id = 0; id < count; id++) {
        sd_op_kind kind = nodes[id]->op->kind;
        if (!needed[id] || kind == SD_OP_VIEW) continue;
        take_over_held(f, nodes[id]);
        if (kind == SD_OP_MAP) weigh(f, nodes[id]);
        if (!fusion->placements[id].is_root) continue;
        if (!place(f, nodes[id])) return false;
        bool waits =
            sd_stands_alone(nodes[id]) || (kind == SD_OP_PAD && !f->notes[id].is_continued);
        f->notes[id].held = waits && is_large(nodes[id]);
    }
    for (int i = 0; i < (int)fusion->groups.count; i++)
        if (current(fusion, i) == i) settle(f, i);
    for (size_t id = 0; id < count; id++)
        fusion->placements[id].group = current(fusion, fusion->placements[id].group);
    return true;
}

surd_status sd_fuse(const sd_lowered *lowered, bool no_fusion, sd_fusion *fusion) {
    size_t count = lowered->graph->nodes.count;
    *fusion = (sd_fusion){.placements = sd_calloc(count, sizeof(sd_placement))};
    fuser f = {
        .fusion = fusion, .notes = sd_calloc(count, sizeof(node_notes)), .no_fusion = no_fusion};
    bool *needed = sd_needed_nodes(lowered);
    bool fused = fusion->placements && f.notes && needed && fuse(&f, lowered, needed);
    sd_free(needed);
    sd_free(f.notes);
    sd_free(f.pending.items);
    sd_free(f.pulled.items);
    sd_free(f.frontier.items);
    sd_table_free(&f.small_groups);
    sd_arena_free(&f.arena);
    return fused ? SURD_OK : SURD_E_MEMORY;
}

void sd_fusion_free(sd_fusion *fusion) {
    sd_free(fusion->groups.items);
    sd_free(fusion->placements);
}
