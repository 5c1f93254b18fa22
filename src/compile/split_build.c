/* Builds one rank's part of a marked graph. Every choice here depends on that graph alone, so the
 * ranks agree on what they exchange, whatever their shares. */
#include "compile/split.h"
#include "graph/random.h"
#include "ops/indexing.h"

#include <surd/parallel.h>

/* What is wanted of a node. One that no row reaches is computed only in part, if that is all that
 * its users want and it can be. */
typedef struct {
    int users;
    const sd_node *user; /* the first; NULL if it is a target */
    bool is_wanted_whole;
    sd_split wanted;
    sd_cut cut;
    bool is_term;   /* the rank has only a term of the sum */
    bool is_passed; /* and hands that on, since its user is linear */
    bool follows_input, follows_rows, feeds_rows;
    bool reuses_row_work; /* it follows a whole tensor that is computed for the rows too */
    bool moves_state;     /* its last bits reach the state, with no exchange on the way */
} demand;

typedef struct {
    const sd_marking *marking;
    const sd_share *share;
    const surd_graph *whole_graph;
    surd_graph *graph;
    demand *demands;              /* by node id */
    surd_value **wholes, **parts; /* by value id */
    sd_site *sites;               /* by node id */
} builder;

static demand *demand_of(const builder *b, const surd_value *value) {
    return &b->demands[value->node->id];
}

static sd_split split_under(const builder *b, const sd_node *node, sd_cut cut, int operand) {
    return sd_split_under(node, cut, operand, b->share->total);
}

static bool holds_rows(const builder *b, const sd_node *node) {
    return sd_is_split(split_under(b, node, b->marking->marks.items[node->id].cut, SD_THE_RESULT));
}

static surd_status refuse(const sd_node *node, const char *problem) {
    const char *name = sd_called_name(node);
    if (!node->origin.is_gradient && sd_is_piece(node->out) && node->origin.op == node->op)
        name = node->attrs.data ? node->attrs.data : "pad";
    surd_internal_set_error(SURD_E_SHAPE, "%s%s: %s",
                            node->origin.is_gradient ? "the gradient of " : "", name, problem);
    return sd_locate_error(node);
}

/* What each node is wanted for, from the targets back. */

static void want(const builder *b, const surd_value *value, sd_split split, const sd_node *user) {
    demand *d = demand_of(b, value);
    d->users++;
    d->user = user;
    if (sd_is_split(split) && !sd_is_split(d->wanted)) d->wanted = split;
    d->is_wanted_whole |= !sd_is_split(split) || !sd_same_split(split, d->wanted);
}

static bool is_random(const sd_node *node) {
    return node->op->kind == SD_OP_ROUTINE && node->op->routine.kind == SD_RANDOM;
}

/* Only a list of pieces is built in both forms, since a part of it would no longer be a list. */
static sd_cut cut_for_users(const builder *b, const sd_node *node) {
    const demand *d = &b->demands[node->id];
    const sd_shape *shape = node->out->shape;
    sd_split split = d->wanted;
    bool is_list = sd_is_piece(node->out);
    if (!sd_is_split(split) || (d->is_wanted_whole && !is_list) || sd_is_assembly(node->out))
        return (sd_cut){0};
    sd_cut cut = {.role = split.axis, .inner = split.inner};
    bool can = is_random(node) ? sd_shape_count_over(shape, sd_first_axes(split.axis + 1)) ==
                                     split.inner * b->share->total
                               : sd_find_cut(node, SD_THE_RESULT, split, b->share->total, &cut);
    return can ? cut : (sd_cut){0};
}

static bool is_built_whole(const builder *b, const sd_node *node) {
    const demand *d = &b->demands[node->id];
    return !b->marking->marks.items[node->id].cut.inner && (d->is_wanted_whole || !d->cut.inner);
}

static void find_demands(const builder *b, const sd_lowered *lowered) {
    for (size_t i = 0; i < lowered->targets.count; i++)
        want(b, lowered->targets.items[i].value, (sd_split){0}, NULL);
    for (size_t id = b->whole_graph->nodes.count; id-- > 0;) {
        const sd_node *node = b->whole_graph->nodes.items[id];
        demand *d = &b->demands[id];
        if (!d->users) continue;
        d->cut = b->marking->marks.items[id].cut;
        if (!d->cut.inner) d->cut = cut_for_users(b, node);
        for (int i = 0; i < node->inputs; i++) {
            if (d->cut.inner) want(b, node->in[i], split_under(b, node, d->cut, i), node);
            if (is_built_whole(b, node)) want(b, node->in[i], (sd_split){0}, node);
        }
    }
}

static surd_status check_rows_stay_apart(const builder *b, const sd_lowered *lowered) {
    for (size_t id = 0; id < b->whole_graph->nodes.count; id++) {
        const sd_node *node = b->whole_graph->nodes.items[id];
        const demand *d = &b->demands[id];
        bool loses_list = sd_is_piece(node->out) && sd_is_split(d->wanted) && !d->cut.inner;
        if (d->users && (b->marking->marks.items[id].mixes_rows || loses_list))
            return refuse(node, SD_MIXES_ROWS);
    }
    for (size_t i = 0; i < lowered->targets.count; i++) {
        const sd_target *target = &lowered->targets.items[i];
        if (holds_rows(b, target->value->node))
            return sd_fail(SURD_E_SHAPE,
                           "the %s '%.200s' would hold values for each row of the batch, which is "
                           "divided among ranks; reduce them over the batch",
                           target->is_update ? "state" : "output",
                           b->marking->request->source->ports[target->buffer].name);
    }
    return SURD_OK;
}

/* Terms are added up before they are exchanged, so a weight that is used twice is sent once. */

static bool is_map(const sd_node *node, sd_primitive primitive) {
    return node && node->op->kind == SD_OP_MAP && node->op->primitive == primitive;
}

static bool is_addition(const sd_node *node) {
    return (is_map(node, SD_ADD) || is_map(node, SD_SUB)) &&
           node->in[0]->shape == node->in[1]->shape;
}

static bool rearranges(const sd_node *node) {
    return node->op == &sd_op_reshape || node->op == &sd_op_transpose || is_map(node, SD_NEG);
}

static surd_combine combination_of(const sd_node *node, sd_cut cut) {
    switch (sd_is_summed(cut) ? node->op->primitive : SD_ADD) {
    case SD_MAXIMUM: return SURD_COMBINE_MAX;
    case SD_MINIMUM: return SURD_COMBINE_MIN;
    case SD_MUL: return SURD_COMBINE_PROD;
    default: return SURD_COMBINE_SUM;
    }
}

static bool can_pass(const builder *b, const surd_value *value) {
    const demand *d = demand_of(b, value);
    return d->is_term && d->users == 1 && combination_of(value->node, d->cut) == SURD_COMBINE_SUM;
}

/* Whether the first operand is what a scatter adds to. */
static bool adds_to_operand(const sd_node *node) {
    return node->op->axis_role && node->inputs == 3;
}

static const surd_value *piece_before(const surd_value *piece) {
    return piece->node->inputs > 1 ? piece->node->in[1] : NULL;
}

/* The gradients of a weight's slices are put together first, if that is less to send. */
static void pass_pieces(const builder *b, const sd_node *assembly) {
    int64_t saved = -sd_shape_count(assembly->out->shape);
    for (const surd_value *p = assembly->in[0]; p; p = piece_before(p)) {
        if (!sd_is_piece(p) || demand_of(b, p)->users > 1) return;
        if (can_pass(b, p->node->in[0])) saved += sd_shape_count(p->node->in[0]->shape);
    }
    if (saved <= 0) return;
    b->demands[assembly->id].is_term = true;
    for (const surd_value *p = assembly->in[0]; p; p = piece_before(p)) {
        demand_of(b, p)->is_term = demand_of(b, p)->is_passed = true;
        demand_of(b, p->node->in[0])->is_passed = can_pass(b, p->node->in[0]);
    }
}

static void find_terms(const builder *b) {
    for (size_t id = 0; id < b->whole_graph->nodes.count; id++) {
        const sd_node *node = b->whole_graph->nodes.items[id];
        demand *d = &b->demands[id];
        int linear = 0, terms = 0; /* operands */
        d->is_term = sd_is_summed(d->cut);
        if (d->is_term)
            linear = adds_to_operand(node);
        else if (d->users && !d->cut.inner && sd_is_assembly(node->out))
            pass_pieces(b, node);
        else if (d->users && !d->cut.inner)
            linear = is_addition(node) ? 2 : rearranges(node);
        for (int i = 0; i < linear; i++) terms += can_pass(b, node->in[i]);
        bool goes_on = d->users == 1 && d->user && is_addition(d->user);
        if (!terms || (terms < linear && !goes_on)) continue;
        d->is_term = true;
        for (int i = 0; i < linear; i++)
            demand_of(b, node->in[i])->is_passed = can_pass(b, node->in[i]);
    }
}

/* How a sum rounds depends on what shares its loop, which may depend on the rank's share. Where
 * such a sum moves the state, as in weight normalisation, the ranks' copies would drift apart, so
 * all take the first rank's. A sum of plain gradients, as in clipping, needs no such care: it comes
 * after all work on the rows, and reuses nothing of that. */

static bool is_taken_from_first(const builder *b, const sd_node *node) {
    const demand *d = &b->demands[node->id];
    bool is_sum = node->op->kind == SD_OP_REDUCE && node->op->primitive == SD_ADD;
    bool may_differ = d->reuses_row_work || (d->follows_input && !d->follows_rows);
    return is_sum && may_differ && d->moves_state;
}

static bool is_row_work(const demand *d) { return d->cut.inner || d->is_term; }

static void find_what_feeds_rows(const builder *b) {
    for (size_t id = b->whole_graph->nodes.count; id-- > 0;) {
        const sd_node *node = b->whole_graph->nodes.items[id];
        const demand *d = &b->demands[id];
        for (int i = 0; d->users && i < node->inputs; i++)
            demand_of(b, node->in[i])->feeds_rows |= d->feeds_rows || is_row_work(d);
    }
}

static void find_origins(const builder *b) {
    for (size_t id = 0; id < b->whole_graph->nodes.count; id++) {
        const sd_node *node = b->whole_graph->nodes.items[id];
        demand *d = &b->demands[id];
        for (int i = 0; i < node->inputs; i++) {
            const demand *from = demand_of(b, node->in[i]);
            d->follows_input |= from->follows_input;
            d->follows_rows |= from->follows_rows;
            d->reuses_row_work |= from->reuses_row_work;
        }
        d->reuses_row_work |=
            d->follows_input && d->feeds_rows && sd_shape_count(node->out->shape) > 1;
        d->reuses_row_work &= !is_row_work(d);
        d->follows_input |= node->op->kind == SD_OP_INPUT;
        d->follows_rows |= sd_is_batched(b->marking->request, node);
    }
}

static void find_what_moves_state(const builder *b, const sd_lowered *lowered) {
    for (size_t i = 0; i < lowered->targets.count; i++) {
        const sd_target *target = &lowered->targets.items[i];
        demand_of(b, target->value)->moves_state |=
            target->is_update && sd_is_float(target->value->dtype);
    }
    for (size_t id = b->whole_graph->nodes.count; id-- > 0;) {
        const sd_node *node = b->whole_graph->nodes.items[id];
        const demand *d = &b->demands[id];
        if (!d->moves_state || d->is_term || is_taken_from_first(b, node)) continue;
        for (int i = 0; i < node->inputs; i++)
            demand_of(b, node->in[i])->moves_state |= sd_is_float(node->in[i]->dtype);
    }
}

/* Building. */

static sd_shape share_of(const builder *b, sd_shape shape, sd_split split) {
    if (sd_is_split(split))
        shape.dims[split.axis] = shape.dims[split.axis] / b->share->total * b->share->count;
    return shape;
}

static surd_value *range_of(surd_value *x, int axis, int64_t start, int64_t count) {
    return surd_slice_axis(x, axis, start, start + count, 1);
}

static surd_value *own_rows_of(const builder *b, surd_value *whole, sd_split split) {
    if (!whole) return NULL;
    const sd_share *share = b->share;
    const sd_shape *shape = whole->shape;
    int64_t outer = shape->dims[split.axis] / (split.inner * share->total);
    if (outer == 1)
        return range_of(whole, split.axis, share->first * split.inner, share->count * split.inner);
    sd_shape own = share_of(b, *shape, split);
    sd_shape around = {3,
                       {outer * sd_shape_count_over(shape, sd_first_axes(split.axis)), share->total,
                        split.inner * sd_shape_count_over(shape, ~sd_first_axes(split.axis + 1))}};
    return sd_reshape(range_of(sd_reshape(whole, &around), 1, share->first, share->count), &own);
}

static surd_value *operand_as(const builder *b, const surd_value *value, sd_split split) {
    const demand *d = demand_of(b, value);
    if (!sd_is_split(split)) return b->wholes[value->id];
    if (sd_same_split(split, split_under(b, value->node, d->cut, SD_THE_RESULT)))
        return b->parts[value->id];
    return own_rows_of(b, b->wholes[value->id], split);
}

/* What all ranks have is a term only on the first. */
static surd_value *operand_as_term(const builder *b, const surd_value *value) {
    if (demand_of(b, value)->is_passed) return b->parts[value->id];
    surd_value *whole = b->wholes[value->id];
    return b->graph->peers.rank == 0 ? whole : sd_full_like(whole, 0);
}

/* From places on the whole axis to places in the rank's part of it. */
static surd_value *relocate(const builder *b, surd_value *indices, int64_t extent, int64_t inner) {
    surd_graph *graph = b->graph;
    surd_value *period = surd_int(graph, b->share->total * inner);
    surd_value *place =
        surd_sub(surd_mod(indices, period), surd_int(graph, b->share->first * inner));
    if (extent == b->share->total * inner) return place;
    surd_value *outer = surd_floor_div(surd_mod(indices, surd_int(graph, extent)), period);
    return surd_add(surd_mul(outer, surd_int(graph, b->share->count * inner)), place);
}

/* The rank's rows are one run of the numbers, which may start within a block. */
static surd_value *draw_own_rows(const builder *b, const sd_node *node, surd_value **in,
                                 const sd_shape *own) {
    int64_t per_block = SD_PHILOX_WORDS / (surd_dtype_size(node->out->dtype) == 8 ? 2 : 1);
    int64_t before = sd_shape_count(node->out->shape) / b->share->total * b->share->first;
    int64_t blocks = before / per_block, skipped = before % per_block, count = sd_shape_count(own);
    in[SD_RANDOM_FIRST] =
        surd_add(in[SD_RANDOM_FIRST], sd_scalar_from(b->graph, SURD_U64, SURD_I64, &blocks));
    sd_window window = {.shape = skipped ? (sd_shape){1, {skipped + count}} : *own};
    sd_attrs attrs = node->attrs;
    attrs.window = &window;
    surd_value *drawn = sd_emit_on(node->op, node->inputs, in, &attrs);
    return skipped ? sd_reshape(range_of(drawn, 0, skipped, count), own) : drawn;
}

/* The node on other operands, with a result of that shape. `results` goes by value id. */
static void emit_like(const builder *b, const sd_node *node, surd_value *const *in,
                      const sd_shape *shape, surd_value **results) {
    sd_attrs attrs = node->attrs;
    sd_window window;
    if (attrs.window && attrs.window->shape.rank) {
        window = *attrs.window;
        window.shape = *shape;
        attrs.window = &window;
    }
    surd_value *first = sd_emit(b->graph, node->op, node->inputs, in, &attrs);
    for (int i = 0; first && i < sd_result_count(node->op); i++)
        results[node->out[i].id] = sd_cast(sd_result(first, i), node->out[i].dtype);
}

static void build_part(const builder *b, const sd_node *node) {
    const demand *d = &b->demands[node->id];
    surd_value *in[SD_MAX_OPERANDS] = {NULL};
    for (int i = 0; i < node->inputs; i++) {
        bool is_added = d->is_term && (!d->cut.inner || (i == 0 && adds_to_operand(node)));
        in[i] = is_added ? operand_as_term(b, node->in[i])
                         : operand_as(b, node->in[i], split_under(b, node, d->cut, i));
    }
    sd_split indexed = d->cut.indexed;
    if (sd_is_split(indexed))
        in[1] = relocate(b, in[1], node->in[0]->shape->dims[indexed.axis], indexed.inner);
    sd_shape own = share_of(b, *node->out->shape, split_under(b, node, d->cut, SD_THE_RESULT));
    if (is_random(node))
        b->parts[node->out->id] = draw_own_rows(b, node, in, &own);
    else
        emit_like(b, node, in, &own, b->parts);
}

static surd_value *exchange(const builder *b, const sd_node *node, const sd_op *op, surd_value *x,
                            int param) {
    b->graph->peers.site = node->id;
    b->sites[node->id].is_collective = true;
    return sd_emit_on(op, 1, &x, &(sd_attrs){.param = {param}});
}

static void build_input(const builder *b, const sd_node *node) {
    const sd_request *request = b->marking->request;
    size_t slot = (size_t)node->attrs.param[1];
    const sd_layout *layout = slot < request->source->input_count ? request->layouts[slot] : NULL;
    surd_value **results = holds_rows(b, node) ? b->parts : b->wholes;
    surd_value **value = &results[node->out->id];
    emit_like(b, node, NULL, layout ? &layout->shape : node->out->shape, results);
    if (layout) *value = sd_view(*value, layout);
    if (results == b->parts || !sd_is_batched(request, node) || !*value) return;
    if (!b->share->count) *value = sd_broadcast(sd_like(*value, 0), node->out->shape);
    *value = exchange(b, node, &sd_op_broadcast, *value, b->share->owner);
}

static void build_node(const builder *b, const sd_node *node) {
    const demand *d = &b->demands[node->id];
    int id = node->out->id;
    if (node->op->kind == SD_OP_INPUT) {
        build_input(b, node);
        return;
    }
    if (d->cut.inner || d->is_term) build_part(b, node);
    if (d->is_term && !d->is_passed)
        b->wholes[id] =
            exchange(b, node, &sd_op_all_reduce, b->parts[id], combination_of(node, d->cut));
    else if (!d->is_term && is_built_whole(b, node))
        sd_rebuild_node(b->graph, node, b->wholes);
    if (is_taken_from_first(b, node))
        b->wholes[id] = exchange(b, node, &sd_op_broadcast, b->wholes[id], 0);
}

static surd_status build(builder *b, sd_lowered *lowered) {
    find_demands(b, lowered);
    SD_TRY(check_rows_stay_apart(b, lowered));
    find_terms(b);
    find_what_feeds_rows(b);
    find_origins(b);
    find_what_moves_state(b, lowered);
    b->graph->peers = sd_peers_of(b->marking->request);
    for (size_t id = 0; id < b->whole_graph->nodes.count; id++) {
        if (b->demands[id].users) build_node(b, b->whole_graph->nodes.items[id]);
        SD_TRY(sd_graph_status(b->graph));
    }
    const surd_graph *whole = b->whole_graph;
    if (!sd_link_sites((const sd_node *const *)whole->nodes.items, whole->nodes.count,
                       whole->value_count, b->sites))
        return SURD_E_MEMORY;
    lowered->has_exchanges = b->graph->peers.exchange_count > 0;
    sd_replace_graph(lowered, b->graph, b->wholes);
    b->graph = NULL;
    return SURD_OK;
}

surd_status sd_take_share(const sd_marking *marking, sd_lowered *lowered) {
    const surd_graph *whole = lowered->graph;
    builder b = {.marking = marking,
                 .share = marking->request->share,
                 .whole_graph = whole,
                 .graph = sd_lowered_graph_new(whole->ieee_gradients),
                 .demands = sd_calloc(whole->nodes.count, sizeof(demand)),
                 .sites = sd_calloc(whole->nodes.count, sizeof(sd_site)),
                 .wholes = sd_calloc((size_t)whole->value_count, sizeof(surd_value *)),
                 .parts = sd_calloc((size_t)whole->value_count, sizeof(surd_value *))};
    lowered->sites = b.sites;
    bool is_ready = b.graph && b.sites && b.demands && b.wholes && b.parts;
    surd_status status = is_ready ? build(&b, lowered) : SURD_E_MEMORY;
    surd_graph_free(b.graph);
    sd_free(b.demands);
    sd_free(b.wholes);
    sd_free(b.parts);
    return status;
}
