/* Groups are emitted last to first, so that each knows which of its values later ones load. */
#include "compile/emit.h"

#include <string.h>

enum { NONE = -1 };

struct record {
    sd_axes axes;
    int instr, earlier;
};

typedef struct {
    const sd_fusion *fusion;
    sd_storage *storage;
    sd_plan *plan;
    int group;
    SD_ARRAY(sd_instr) instrs;
    SD_ARRAY(sd_access) accesses;
    SD_ARRAY(sd_use) pending;
    /* A node may be needed on several sets of axes, so its instructions form a list. */
    struct emitted {
        int group, latest;
    } * emitted; /* by key_of */
    SD_ARRAY(struct record) records;
} emitter;

bool sd_add_buffer(sd_plan *plan, const surd_value *value, int *buffer) {
    bool is_constant = sd_kind(value) == SD_OP_CONSTANT;
    sd_buffer added = {.kind = is_constant ? SD_BUFFER_CONSTANT : SD_BUFFER_WORKSPACE,
                       .dtype = value->dtype,
                       .shape = *value->shape,
                       .data = is_constant ? value->node->attrs.data : NULL};
    /* A lone element may lie in the lowered graph, which the plan outlives. */
    if (sd_uniform_element(value)) {
        added.data = sd_arena_copy(&plan->arena, added.data, 1, surd_dtype_size(value->dtype));
        if (!added.data) return false;
    }
    *buffer = (int)plan->buffers.count;
    return SD_PUSH(&plan->buffers, added);
}

static bool find_buffer(const emitter *e, surd_value *value, int *buffer) {
    surd_value *base = sd_view_base(value);
    sd_storage *storage = &e->storage[base->id];
    if (sd_kind(base) == SD_OP_INPUT)
        storage->buffer = base->node->attrs.param[1];
    else if (!storage->exists && !sd_add_buffer(e->plan, base, &storage->buffer))
        return false;
    storage->exists = true;
    *buffer = storage->buffer;
    return true;
}

static sd_access access_to(int buffer, const sd_layout *layout, sd_axes axes, bool writes) {
    sd_access access = {.buffer = buffer, .writes = writes, .offset = layout->offset};
    for (int i = 0, axis = 0; i < layout->shape.rank; i++) {
        if (layout->shape.dims[i] == 1) continue;
        while (!sd_has_axis(axes, axis)) axis++;
        access.strides[axis++] = layout->strides[i];
    }
    return access;
}

static bool add_loop(sd_plan *plan, sd_loop loop, const sd_access *accesses, size_t access_count) {
    sd_step step = {.kind = SD_STEP_LOOP, .loop = loop, .access_count = (int)access_count};
    step.loop.instrs =
        sd_arena_copy(&plan->arena, loop.instrs, (size_t)loop.count, sizeof(sd_instr));
    step.accesses = sd_arena_copy(&plan->arena, accesses, access_count, sizeof *accesses);
    if (!step.loop.instrs || !step.accesses) return false;
    sd_loop_merge_axes(&step.loop, step.accesses, step.access_count);
    return SD_PUSH(&plan->steps, step);
}

bool sd_emit_copy(sd_plan *plan, int from, int to, const sd_layout *layout) {
    sd_shape domain = sd_shape_select(&layout->shape, sd_shape_long_axes(&layout->shape));
    sd_axes all = sd_first_axes(domain.rank);
    sd_layout dense = sd_layout_dense(&layout->shape);
    surd_dtype dtype = plan->buffers.items[to].dtype;
    sd_access accesses[] = {access_to(to, layout, all, true), access_to(from, &dense, all, false)};
    sd_instr instrs[] = {
        {.kind = SD_INSTR_LOAD, .dtype = dtype, .axes = all, .access = 1},
        {.kind = SD_INSTR_STORE, .dtype = dtype, .axes = all, .operand_count = 1},
    };
    if (from == NONE) instrs[0] = (sd_instr){.kind = SD_INSTR_CONSTANT, .dtype = dtype};
    sd_loop loop = {.domain = domain, .instrs = instrs, .count = SD_COUNT(instrs)};
    return add_loop(plan, loop, accesses, from == NONE ? 1 : 2);
}

static bool emit_dot(const emitter *e, const sd_node *node) {
    const sd_shape *shape = node->out->shape;
    int64_t rows = shape->rank - 2, columns = shape->rank - 1;
    sd_step step = {.kind = SD_STEP_DOT, .access_count = 3};
    step.dot = (sd_dot){.dtype = node->out->dtype,
                        .batch = sd_shape_select(shape, sd_first_axes(rows)),
                        .m = shape->dims[rows],
                        .n = shape->dims[columns],
                        .k = node->in[0]->shape->dims[columns]};
    step.accesses = sd_arena_alloc(&e->plan->arena, 3, sizeof(sd_access));
    if (!step.accesses || !find_buffer(e, node->out, &step.accesses[2].buffer)) return false;
    step.accesses[2].writes = true;
    for (int i = 0; i < 2; i++) {
        sd_layout layout = sd_view_layout(node->in[i]);
        sd_dot_strides *strides = i ? &step.dot.b : &step.dot.a;
        memcpy(strides->batch, layout.strides, (size_t)rows * sizeof(int64_t));
        strides->row = layout.strides[rows];
        strides->column = layout.strides[columns];
        step.accesses[i].offset = layout.offset;
        if (!find_buffer(e, node->in[i], &step.accesses[i].buffer)) return false;
    }
    return SD_PUSH(&e->plan->steps, step);
}

/* An exchange's operand is computed straight into the buffer of its result. */
static bool share_buffer(const emitter *e, const sd_node *exchange) {
    sd_storage *operand = &e->storage[sd_view_base(exchange->in[0])->id];
    operand->exists = true;
    return find_buffer(e, exchange->out, &operand->buffer);
}

static bool emit_routine(const emitter *e, const sd_node *node) {
    const sd_routine_rule *rule = &node->op->routine;
    sd_arena *arena = &e->plan->arena;
    sd_step step = {.kind = SD_STEP_ROUTINE,
                    .access_count = node->inputs + sd_result_count(node->op)};
    step.accesses = sd_arena_alloc(arena, (size_t)step.access_count, sizeof(sd_access));
    step.routine = (sd_routine){
        .kind = rule->kind,
        .name = node->op->info.name,
        .arrays = sd_arena_alloc(arena, (size_t)step.access_count, sizeof(sd_routine_array)),
        .operand_count = node->inputs};
    if (rule->work) step.routine.work = rule->work(node);
    if (node->attrs.settings) {
        step.routine.settings =
            sd_arena_copy(arena, node->attrs.settings, 1, node->attrs.settings_size);
        if (!step.routine.settings) return false;
    }
    if (!step.accesses || !step.routine.arrays) return false;
    if (sd_is_exchange(node) && !share_buffer(e, node)) return false;
    for (int i = 0; i < step.access_count; i++) {
        bool writes = i >= node->inputs;
        surd_value *value = writes ? &node->out[i - node->inputs] : node->in[i];
        sd_layout layout = sd_view_layout(value);
        step.accesses[i] = (sd_access){.writes = writes, .offset = layout.offset};
        layout.offset = 0;
        step.routine.arrays[i] = (sd_routine_array){value->dtype, layout};
        if (!find_buffer(e, value, &step.accesses[i].buffer)) return false;
    }
    return SD_PUSH(&e->plan->steps, step);
}

static const sd_placement *placement_of(const emitter *e, const sd_node *node) {
    return &e->fusion->placements[node->id];
}

static bool is_computed_here(const emitter *e, const surd_value *value) {
    int group = placement_of(e, value->node)->group;
    return sd_is_computable(value) && (group == e->group || group == SD_NO_GROUP);
}

/* A node is known by its first result if it is computed here, since all come at once. */
static int key_of(const emitter *e, const surd_value *value) {
    return is_computed_here(e, value) ? value->node->out->id : value->id;
}

static int instr_of(const emitter *e, sd_use use) {
    int key = key_of(e, use.value);
    const struct emitted *emitted = &e->emitted[key];
    int at = emitted->group == e->group ? emitted->latest : NONE;
    while (at != NONE && e->records.items[at].axes != use.axes) at = e->records.items[at].earlier;
    return at == NONE ? NONE : e->records.items[at].instr + use.value->id - key;
}

static bool add_value(emitter *e, sd_use use, sd_instr instr) {
    struct emitted *emitted = &e->emitted[key_of(e, use.value)];
    struct record record = {use.axes, (int)e->instrs.count,
                            emitted->group == e->group ? emitted->latest : NONE};
    *emitted = (struct emitted){e->group, (int)e->records.count};
    return SD_PUSH(&e->records, record) && SD_PUSH(&e->instrs, instr);
}

static bool add_leaf(emitter *e, sd_use use) {
    sd_instr instr = {.kind = SD_INSTR_CONSTANT, .dtype = use.value->dtype};
    const void *element = sd_uniform_element(use.value);
    if (element) {
        memcpy(&instr.constant, element, surd_dtype_size(instr.dtype));
        return add_value(e, use, instr);
    }
    int buffer;
    if (!find_buffer(e, use.value, &buffer)) return false;
    sd_layout layout = sd_view_layout(use.value);
    sd_access access = access_to(buffer, &layout, use.axes, false);
    instr.kind = SD_INSTR_LOAD;
    instr.access = (int)e->accesses.count;
    for (int axis = 0; axis < SURD_MAX_RANK; axis++)
        if (access.strides[axis]) instr.axes |= sd_axis(axis);
    return SD_PUSH(&e->accesses, access) && add_value(e, use, instr);
}

/* A reduction or a pad loops over its operand. */
static sd_use operand_use(const emitter *e, const sd_node *node, sd_axes axes, int index) {
    if (node->op->kind == SD_OP_MAP) return sd_operand_use(node, axes, index);
    return sd_see_through((sd_use){node->in[0], axes | placement_of(e, node)->over});
}

static bool add_computation(emitter *e, sd_use use, const int *operands) {
    const sd_node *node = use.value->node;
    sd_instr instr = {.kind = SD_INSTR_MAP,
                      .primitive = node->op->primitive,
                      .dtype = use.value->dtype,
                      .operand_count = node->inputs};
    for (int i = 0; i < node->inputs; i++) {
        instr.operands[i] = operands[i];
        instr.axes |= e->instrs.items[operands[i]].axes;
    }
    if (sd_primitives[instr.primitive].has_immediate) instr.immediate = node->attrs.param[0];
    if (node->op->kind == SD_OP_REDUCE) {
        instr.kind = SD_INSTR_REDUCE;
        instr.axes = use.axes;
        instr.over = placement_of(e, node)->over;
    }
    sd_instr second = {.kind = SD_INSTR_SECOND,
                       .dtype = instr.dtype,
                       .axes = instr.axes,
                       .operand_count = 1,
                       .operands = {(int)e->instrs.count}};
    return add_value(e, use, instr) &&
           (sd_result_count(node->op) == 1 || SD_PUSH(&e->instrs, second));
}

/* Emits a value after all that it needs. Returns its instruction, or NONE if memory ran out. */
static int compute(emitter *e, sd_use wanted) {
    bool ok = SD_PUSH(&e->pending, wanted);
    while (ok && e->pending.count) {
        sd_use use = e->pending.items[e->pending.count - 1];
        const sd_node *node = use.value->node;
        if (instr_of(e, use) != NONE) {
            e->pending.count--;
        } else if (!is_computed_here(e, use.value)) {
            ok = add_leaf(e, use);
        } else {
            /* The latest operand goes first: it tends to be the deepest, and the others would
             * hold their registers while it was computed. */
            int operands[SD_MAX_OPERANDS] = {0};
            sd_use missing = {0};
            for (int i = 0; i < node->inputs; i++) {
                sd_use operand = operand_use(e, node, use.axes, i);
                operands[i] = instr_of(e, operand);
                if (operands[i] == NONE &&
                    (!missing.value || operand.value->id > missing.value->id))
                    missing = operand;
            }
            ok = missing.value ? SD_PUSH(&e->pending, missing) : add_computation(e, use, operands);
        }
    }
    return ok ? instr_of(e, wanted) : NONE;
}

static bool is_sink(const emitter *e, const sd_node *node) {
    return node->op->kind == SD_OP_REDUCE && !placement_of(e, node)->ends_phase;
}

static bool stores_operand(const emitter *e, const sd_node *node) {
    return is_sink(e, node) || node->op->kind == SD_OP_PAD;
}

static int compute_stored(emitter *e, surd_value *value) {
    const sd_node *node = value->node;
    sd_axes axes = placement_of(e, node)->axes;
    return compute(e,
                   stores_operand(e, node) ? operand_use(e, node, axes, 0) : (sd_use){value, axes});
}

static const sd_storage *storage_of(const emitter *e, const surd_value *value) {
    const surd_value *whole = placement_of(e, value->node)->whole;
    return &e->storage[(whole ? whole : value)->id];
}

static bool add_store(emitter *e, surd_value *value, int operand) {
    const sd_node *node = value->node;
    const sd_storage *storage = storage_of(e, value);
    sd_layout layout = storage->layout ? *storage->layout : sd_layout_dense(value->shape);
    if (node->op->kind == SD_OP_PAD) layout = sd_pad_layout(node);
    sd_instr instr = {.kind = SD_INSTR_STORE,
                      .dtype = value->dtype,
                      .axes = placement_of(e, node)->axes,
                      .operand_count = 1,
                      .operands = {operand},
                      .access = (int)e->accesses.count};
    if (is_sink(e, node)) {
        instr.kind = SD_INSTR_SINK;
        instr.primitive = node->op->primitive;
        instr.over = placement_of(e, node)->over;
    }
    return SD_PUSH(&e->accesses, access_to(storage->buffer, &layout, instr.axes, true)) &&
           SD_PUSH(&e->instrs, instr);
}

/* The values of a group's nodes, earliest first. */
typedef struct {
    surd_value **values;
    size_t count;
} members;

static bool emit_loop(emitter *e, members m) {
    e->instrs.count = e->accesses.count = e->records.count = 0;
    /* What may overwrite state is stored in a second round, once every load is behind. */
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < m.count; i++) {
            const sd_storage *storage = storage_of(e, m.values[i]);
            if (!storage->exists) continue;
            int operand = compute_stored(e, m.values[i]);
            if (operand == NONE) return false;
            bool is_late = storage->is_update && !is_sink(e, m.values[i]->node);
            if (is_late == round && !add_store(e, m.values[i], operand)) return false;
        }
    }
    const sd_group *group = &e->fusion->groups.items[e->group];
    sd_loop loop = {group->domain, group->row_axes, e->instrs.items, (int)e->instrs.count};
    if (!add_loop(e->plan, loop, e->accesses.items, e->accesses.count)) return false;
    for (size_t i = 0; i < m.count; i++) {
        const surd_value *value = m.values[i];
        if (!placement_of(e, value->node)->opens_whole || !value->node->attrs.param[0]) continue;
        sd_layout dense = sd_layout_dense(value->shape);
        if (!sd_emit_copy(e->plan, NONE, storage_of(e, value)->buffer, &dense)) return false;
    }
    return true;
}

/* By place in the order. */
static members *sort_members(const surd_graph *graph, const sd_fusion *fusion, sd_arena *arena) {
    members *all = sd_arena_alloc(arena, (size_t)fusion->order_count, sizeof *all);
    for (int filling = 0; all && filling < 2; filling++) {
        for (int order = 0; filling && order < fusion->order_count; order++) {
            all[order] =
                (members){sd_arena_alloc(arena, all[order].count, sizeof(surd_value *)), 0};
            if (!all[order].values) return NULL;
        }
        for (size_t id = 0; id < graph->nodes.count; id++) {
            const sd_node *node = graph->nodes.items[id];
            int group = fusion->placements[id].group;
            for (int i = 0; group != SD_NO_GROUP && i < sd_result_count(node->op); i++) {
                members *m = &all[fusion->groups.items[group].order];
                if (filling) m->values[m->count] = &node->out[i];
                m->count++;
            }
        }
    }
    return all;
}

surd_status sd_emit_steps(const surd_graph *graph, const sd_fusion *fusion, sd_storage *storage,
                          sd_plan *plan) {
    sd_arena arena = {0};
    emitter e = {.fusion = fusion, .storage = storage, .plan = plan};
    e.emitted = sd_arena_alloc(&arena, (size_t)graph->value_count, sizeof *e.emitted);
    const members *all = e.emitted ? sort_members(graph, fusion, &arena) : NULL;
    bool ok = all != NULL;
    for (int id = 0; ok && id < graph->value_count; id++) e.emitted[id].group = SD_NO_GROUP;
    for (int order = fusion->order_count - 1; ok && order >= 0; order--) {
        const sd_node *first = all[order].values[0]->node;
        e.group = placement_of(&e, first)->group;
        ok = first->op->kind == SD_OP_DOT       ? emit_dot(&e, first)
             : first->op->kind == SD_OP_ROUTINE ? emit_routine(&e, first)
                                                : emit_loop(&e, all[order]);
    }
    for (size_t i = 0, count = plan->steps.count; i < count / 2; i++) {
        sd_step step = plan->steps.items[i];
        plan->steps.items[i] = plan->steps.items[count - 1 - i];
        plan->steps.items[count - 1 - i] = step;
    }
    sd_free(e.instrs.items);
    sd_free(e.accesses.items);
    sd_free(e.pending.items);
    sd_free(e.records.items);
    sd_arena_free(&arena);
    return ok ? SURD_OK : SURD_E_MEMORY;
}
