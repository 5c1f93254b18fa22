/* Gives each target a node to own, has the steps made, and decides how state is overwritten. */
#include "compile/emit.h"
#include "ops/ops.h"

#include <string.h>

static int axis_with(const sd_layout *layout, int64_t extent, int64_t stride) {
    for (int i = 0; i < layout->shape.rank; i++)
        if (layout->shape.dims[i] == extent && layout->strides[i] == stride) return i;
    return -1;
}

/* If the target only puts the axes of an elementwise node in another order, makes it that node, to
 * be stored in that order. */
static bool store_transposed(sd_target *target) {
    surd_value *base = sd_view_base(target->value);
    sd_layout view = sd_view_layout(target->value), dense = sd_layout_dense(base->shape);
    sd_layout stored = {.shape = *base->shape, .offset = target->layout.offset};
    if (sd_kind(base) != SD_OP_MAP || target->is_update ||
        sd_shape_count(base->shape) != sd_shape_count(&view.shape))
        return false;
    for (int i = 0; i < dense.shape.rank; i++) {
        if (dense.shape.dims[i] == 1) continue;
        int axis = axis_with(&view, dense.shape.dims[i], dense.strides[i]);
        if (axis < 0) return false;
        stored.strides[i] = target->layout.strides[axis];
    }
    target->value = base;
    target->layout = stored;
    return true;
}

int *sd_count_users(const sd_lowered *lowered) {
    bool *needed = sd_needed_nodes(lowered);
    int *users = needed ? sd_calloc(lowered->graph->nodes.count, sizeof *users) : NULL;
    for (size_t id = 0; users && id < lowered->graph->nodes.count; id++) {
        const sd_node *node = lowered->graph->nodes.items[id];
        for (int i = 0; needed[id] && i < node->inputs; i++) users[node->in[i]->node->id]++;
    }
    for (size_t i = 0; users && i < lowered->targets.count; i++)
        users[lowered->targets.items[i].value->node->id]++;
    sd_free(needed);
    return users;
}

/* A target is written by the node that computes it, if their memory can be the same and no other
 * target has claimed that node. Otherwise it gets a copy, which usually fuses. */
static surd_status claim_values(sd_lowered *lowered) {
    bool *claimed = sd_calloc((size_t)lowered->graph->value_count, sizeof *claimed);
    int *users = claimed ? sd_count_users(lowered) : NULL;
    if (!users) {
        sd_free(claimed);
        return SURD_E_MEMORY;
    }
    for (size_t i = 0; i < lowered->targets.count; i++) {
        sd_target *target = &lowered->targets.items[i];
        surd_value *value = target->value, *base = sd_view_base(value);
        if (!sd_has_own_place(base) && !claimed[base->id] && sd_is_whole(value) &&
            (target->is_update || sd_layout_is_dense(&target->layout))) {
            claimed[base->id] = true;
            target->value = base;
            continue;
        }
        /* Nothing else may load it, since views take memory to be dense. */
        if (users[value->node->id] == 1 && users[base->node->id] == 1 && store_transposed(target))
            continue;
        sd_type type = sd_type_of(value);
        sd_node copy = {.op = &sd_op_copy, .graph = lowered->graph, .in = &value, .inputs = 1};
        target->value = sd_append(&copy, &type);
    }
    sd_free(users);
    sd_free(claimed);
    return sd_graph_status(lowered->graph);
}

/* New state goes to a buffer of its own at first. */
static surd_status store_targets(const sd_lowered *lowered, sd_storage *storage, sd_plan *plan) {
    for (size_t i = 0; i < lowered->targets.count; i++) {
        const sd_target *target = &lowered->targets.items[i];
        sd_storage *kept = &storage[target->value->id];
        *kept = (sd_storage){true, target->is_update, target->buffer, NULL};
        if (!target->is_update && !sd_layout_is_dense(&target->layout))
            kept->layout = &target->layout;
        if (target->is_update && !sd_add_buffer(plan, target->value, &kept->buffer))
            return SURD_E_MEMORY;
    }
    return SURD_OK;
}

/* Whether each point of the loop loads only the element of `state` that it then stores. */
static bool stores_where_it_loads(const sd_step *step, int state, int fresh) {
    if (step->kind != SD_STEP_LOOP) return false;
    const sd_access *store = NULL;
    for (int i = 0; i < step->loop.count; i++) {
        const sd_instr *instr = &step->loop.instrs[i];
        if (instr->kind == SD_INSTR_STORE && step->accesses[instr->access].buffer == fresh &&
            instr->axes == sd_first_axes(step->loop.domain.rank))
            store = &step->accesses[instr->access];
    }
    for (int i = 0; store && i < step->access_count; i++) {
        const sd_access *load = &step->accesses[i];
        if (load->buffer == state &&
            (load->offset != store->offset ||
             memcmp(load->strides, store->strides, sizeof load->strides) != 0))
            return false;
    }
    return store != NULL;
}

static bool can_overwrite(const sd_plan *plan, const sd_target *target, int fresh) {
    int last_read = plan->buffers.items[target->buffer].last_step;
    int written = plan->buffers.items[fresh].first_step;
    if (!sd_layout_is_dense(&target->layout) || last_read > written) return false;
    return last_read < written ||
           stores_where_it_loads(&plan->steps.items[written], target->buffer, fresh);
}

/* Writes new state straight over the old where nothing reads the old afterwards, and else copies
 * it there at the end. */
static surd_status place_updates(const sd_lowered *lowered, const sd_storage *storage,
                                 sd_plan *plan) {
    int *renamed = sd_calloc(plan->buffers.count, sizeof *renamed);
    if (!renamed) return SURD_E_MEMORY;
    for (size_t i = 0; i < plan->buffers.count; i++) renamed[i] = (int)i;
    sd_find_lifetimes(plan);
    bool ok = true;
    for (size_t i = 0; ok && i < lowered->targets.count; i++) {
        const sd_target *target = &lowered->targets.items[i];
        int fresh = storage[target->value->id].buffer;
        if (!target->is_update) continue;
        if (can_overwrite(plan, target, fresh))
            renamed[fresh] = target->buffer;
        else
            ok = sd_emit_copy(plan, fresh, target->buffer, &target->layout);
    }
    for (size_t i = 0; i < plan->steps.count; i++) {
        const sd_step *step = &plan->steps.items[i];
        for (int k = 0; k < step->access_count; k++)
            step->accesses[k].buffer = renamed[step->accesses[k].buffer];
    }
    sd_free(renamed);
    return ok ? SURD_OK : SURD_E_MEMORY;
}

static surd_status make_steps(const sd_lowered *lowered, bool no_fusion, sd_fusion *fusion,
                              sd_storage *storage, sd_plan *plan) {
    SD_TRY(store_targets(lowered, storage, plan));
    SD_TRY(sd_fuse(lowered, no_fusion, fusion));
    SD_TRY(sd_emit_steps(lowered->graph, fusion, storage, plan));
    return place_updates(lowered, storage, plan);
}

surd_status sd_schedule(sd_lowered *lowered, bool no_fusion, sd_plan *plan) {
    SD_TRY(claim_values(lowered));
    SD_TRY(sd_check_lowered(lowered->graph));
    sd_storage *storage = sd_calloc((size_t)lowered->graph->value_count, sizeof *storage);
    sd_fusion fusion = {0};
    surd_status status =
        storage ? make_steps(lowered, no_fusion, &fusion, storage, plan) : SURD_E_MEMORY;
    sd_fusion_free(&fusion);
    sd_free(storage);
    return status;
}
