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

/* By buffer. */
typedef struct {
    int renamed;
    int fresh;              /* of state: the buffer of its new value; else -1 */
    const sd_access *store; /* of a buffer that the loop which starts it stores at each point */
    bool strays;            /* of state: that loop loads other elements than it then stores */
} buffer_notes;

static void note_loop(const sd_plan *plan, int index, buffer_notes *notes) {
    const sd_step *step = &plan->steps.items[index];
    for (int i = 0; i < step->loop.count; i++) {
        const sd_instr *instr = &step->loop.instrs[i];
        if (instr->kind != SD_INSTR_STORE || instr->axes != sd_first_axes(step->loop.domain.rank))
            continue;
        const sd_access *store = &step->accesses[instr->access];
        if (plan->buffers.items[store->buffer].first_step == index)
            notes[store->buffer].store = store;
    }
    for (int i = 0; i < step->access_count; i++) {
        const sd_access *load = &step->accesses[i];
        int fresh = notes[load->buffer].fresh;
        if (fresh < 0 || plan->buffers.items[fresh].first_step != index) continue;
        const sd_access *store = notes[fresh].store;
        notes[load->buffer].strays |=
            !store || load->offset != store->offset ||
            memcmp(load->strides, store->strides, sizeof load->strides) != 0;
    }
}

static bool can_overwrite(const sd_plan *plan, const sd_target *target, const buffer_notes *notes) {
    int fresh = notes[target->buffer].fresh;
    int last_read = plan->buffers.items[target->buffer].last_step;
    int written = plan->buffers.items[fresh].first_step;
    if (!sd_layout_is_dense(&target->layout) || last_read > written) return false;
    return last_read < written || (notes[fresh].store && !notes[target->buffer].strays);
}

static buffer_notes *take_notes(const sd_lowered *lowered, const sd_storage *storage,
                                const sd_plan *plan) {
    buffer_notes *notes = sd_calloc(plan->buffers.count, sizeof *notes);
    if (!notes) return NULL;
    for (size_t i = 0; i < plan->buffers.count; i++)
        notes[i] = (buffer_notes){.renamed = (int)i, .fresh = -1};
    for (size_t i = 0; i < lowered->targets.count; i++) {
        const sd_target *target = &lowered->targets.items[i];
        if (target->is_update) notes[target->buffer].fresh = storage[target->value->id].buffer;
    }
    for (int i = 0; i < (int)plan->steps.count; i++)
        if (plan->steps.items[i].kind == SD_STEP_LOOP) note_loop(plan, i, notes);
    return notes;
}

/* Writes new state straight over the old where nothing reads the old afterwards, and else copies
 * it there at the end. */
static surd_status place_updates(const sd_lowered *lowered, const sd_storage *storage,
                                 sd_plan *plan) {
    sd_find_lifetimes(plan);
    buffer_notes *notes = take_notes(lowered, storage, plan);
    if (!notes) return SURD_E_MEMORY;
    bool ok = true;
    for (size_t i = 0; ok && i < lowered->targets.count; i++) {
        const sd_target *target = &lowered->targets.items[i];
        int fresh = storage[target->value->id].buffer;
        if (!target->is_update) continue;
        if (can_overwrite(plan, target, notes))
            notes[fresh].renamed = target->buffer;
        else
            ok = sd_emit_copy(plan, fresh, target->buffer, &target->layout);
    }
    for (size_t i = 0; i < plan->steps.count; i++) {
        const sd_step *step = &plan->steps.items[i];
        for (int k = 0; k < step->access_count; k++)
            step->accesses[k].buffer = notes[step->accesses[k].buffer].renamed;
    }
    sd_free(notes);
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
