/* Builds the part of a model that a value needs. */
#include "import/import.h"

#include "base/string.h"
#include "import/call.h"
#include "import/tuning/tuning.h"

#include <stdlib.h>
#include <string.h>

/* Of an input or a weight, or of a node that has been built. */
static surd_value *value_of(surd_import *import, const sd_model_tensor *tensor) {
    const surd_model *model = import->model;
    surd_value **value = &import->slots[tensor->id].value;
    if (*value || tensor->origin == SD_FROM_NODE) return *value;
    if (tensor->origin == SD_FROM_INPUT) {
        *value = sd_import_input(import, &model->inputs.items[tensor->index]);
        return *value;
    }
    const sd_model_weight *weight = &model->weights.items[tensor->index];
    *value = import->hooks.weight ? import->hooks.weight(import->hooks.context, import, weight)
                                  : sd_import_weight(import, weight, weight->role);
    return *value;
}

static void check_operands(const sd_import_call *call) {
    const sd_import_rule *rule = call->node->rule;
    if (call->node->input_count > (size_t)rule->most_inputs)
        sd_call_fail(call, SURD_E_FORMAT, "it has %zu inputs, but takes at most %d",
                     call->node->input_count, rule->most_inputs);
    for (int i = 0; i < rule->least_inputs; i++)
        if (!sd_operand(call, (size_t)i))
            sd_call_fail(call, SURD_E_FORMAT, "its input %d is missing", i);
}

static void keep_results(const sd_import_call *call) {
    surd_import *import = call->import;
    for (size_t i = 0; i < call->node->output_count; i++) {
        const sd_model_tensor *result = sd_model_find(import->model, call->node->outputs[i]);
        if (!result || import->slots[result->id].value) continue;
        if (!call->out[i]) {
            sd_call_fail(call, SURD_E_FORMAT, "it cannot give an output %zu", i);
            return;
        }
        sd_value_info info = surd_internal_inspect(call->out[i]);
        if (!info.label && !info.name) surd_label(call->out[i], result->name);
        import->slots[result->id].value = call->out[i];
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Names them all, so that nobody has to find them one at a time. */
static surd_status fail_unsupported(const surd_model *model) {
    const char **ops = sd_calloc(model->nodes.count, sizeof *ops);
    if (!ops) return SURD_E_MEMORY;
    size_t count = 0, distinct = 0;
    for (size_t i = 0; i < model->nodes.count; i++)
        if (!model->nodes.items[i].rule) ops[count++] = model->nodes.items[i].op;
    qsort((void *)ops, count, sizeof *ops, compare_names);
    sd_string list = {0};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(ops[i - 1], ops[i]) != 0)
            sd_string_printf(&list, "%s%.100s", distinct++ ? ", " : "", ops[i]);
    const char *advice = NULL;
    for (size_t i = 0; model->format->advice_on && !advice && i < count; i++)
        advice = model->format->advice_on(ops[i]);
    if (advice) sd_string_printf(&list, ". %s", advice);
    sd_free((void *)ops);
    char *text = sd_string_finish(&list);
    if (!text) return SURD_E_MEMORY;
    surd_internal_set_error(SURD_E_FORMAT, "the model has %zu %s operator%s that surd lacks: %s",
                            distinct, model->format->name, distinct == 1 ? "" : "s", text);
    sd_free(text);
    return SURD_E_FORMAT;
}

sd_import_call sd_import_new_call(surd_import *import, const sd_model_node *node) {
    surd_value **in = surd_internal_allocate(
        import->graph, node->input_count + node->output_count + 1, sizeof(surd_value *));
    return (sd_import_call){import, import->graph, node, in, in ? in + node->input_count : NULL};
}

void sd_import_apply(sd_import_call *call) {
    if (!call->node->rule) {
        (void)fail_unsupported(call->import->model);
        surd_internal_keep_error(call->graph);
        return;
    }
    check_operands(call);
    if (sd_call_is_sound(call)) call->out[0] = call->node->rule->build(call);
}

static void build_node(surd_import *import, const sd_model_node *node) {
    surd_graph *graph = import->graph;
    sd_text text = sd_node_text(node);
    sd_import_call call = sd_import_new_call(import, node);
    if (!call.in) return;
    for (size_t i = 0; i < node->input_count; i++)
        if (*node->inputs[i])
            call.in[i] = value_of(import, sd_model_find(import->model, node->inputs[i]));
    if (surd_graph_error(graph) || surd_graph_set_place(graph, text.s) != SURD_OK) return;

    sd_import_apply(&call);
    if (sd_call_is_sound(&call) && import->hooks.node)
        import->hooks.node(import->hooks.context, &call);
    if (sd_call_is_sound(&call)) keep_results(&call);
    surd_status status = surd_graph_set_place(graph, NULL);
    if (status == SURD_OK) return;
    surd_internal_set_error(status, "%s: %s", text.s, surd_last_error());
    surd_internal_keep_error(graph);
}

typedef SD_ARRAY(size_t) node_list;

static bool require(surd_import *import, const sd_model_tensor *tensor, node_list *needed) {
    if (!tensor || tensor->origin != SD_FROM_NODE || import->slots[tensor->id].value ||
        import->is_built[tensor->index])
        return true;
    import->is_built[tensor->index] = true;
    return SD_PUSH(needed, tensor->index);
}

static int compare_indices(const void *left, const void *right) {
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a > b) - (a < b);
}

/* The nodes that are yet to be built for the tensor, in order. */
static surd_status find_needed(surd_import *import, const sd_model_tensor *tensor,
                               node_list *needed) {
    const surd_model *model = import->model;
    if (!require(import, tensor, needed)) return SURD_E_MEMORY;
    for (size_t i = 0; i < needed->count; i++) {
        const sd_model_node *node = &model->nodes.items[needed->items[i]];
        if (!node->rule) return fail_unsupported(model);
        for (size_t k = 0; k < node->input_count; k++)
            if (!require(import, sd_model_find(model, node->inputs[k]), needed))
                return SURD_E_MEMORY;
    }
    if (needed->count) qsort(needed->items, needed->count, sizeof(size_t), compare_indices);
    return SURD_OK;
}

static surd_value *build(surd_import *import, const sd_model_tensor *tensor) {
    surd_graph *graph = import->graph;
    if (surd_graph_error(graph)) return NULL;
    node_list needed = {0};
    if (find_needed(import, tensor, &needed) != SURD_OK) surd_internal_keep_error(graph);
    int outer_limit = surd_internal_limit_nodes(graph, SD_MOST_READ_NODES);
    for (size_t i = 0; i < needed.count && !surd_graph_error(graph); i++)
        build_node(import, &import->model->nodes.items[needed.items[i]]);
    surd_internal_limit_nodes(graph, outer_limit);
    sd_free(needed.items);
    return surd_graph_error(graph) ? NULL : value_of(import, tensor);
}

static surd_value *provide_value(sd_provider *self, const char *name, bool ports_only) {
    surd_import *import = (surd_import *)self;
    const sd_model_tensor *tensor = sd_model_find(import->model, name);
    if (!tensor || (ports_only && !tensor->is_output && tensor->origin != SD_FROM_INPUT))
        return NULL;
    return build(import, tensor);
}

static surd_status provide_elements(const sd_provider *self, const char *name,
                                    surd_tensor *tensor) {
    const surd_model *model = ((const surd_import *)self)->model;
    return sd_weight_load(model, &model->weights.items[sd_model_find(model, name)->index], tensor);
}

static void release(sd_provider *self) { surd_model_free(((surd_import *)self)->model); }

surd_import *surd_import_model(surd_graph *graph, surd_model *model) {
    if (surd_internal_graph_status(graph) != SURD_OK) return NULL;
    if (!model) {
        (void)sd_fail_null("import_model", "the model");
        surd_internal_keep_error(graph);
        return NULL;
    }
    surd_import *import = surd_internal_allocate(graph, 1, sizeof *import);
    if (!import) return NULL;
    *import = (surd_import){
        .provider = {.find = provide_value, .load = provide_elements, .release = release},
        .graph = graph,
        .model = model,
        .slots = surd_internal_allocate(graph, model->tensors.count, sizeof(sd_import_slot)),
        .is_built = surd_internal_allocate(graph, model->nodes.count, sizeof(bool))};
    atomic_fetch_add(&model->references, 1);
    surd_internal_add_provider(graph, &import->provider);
    sd_import_declare_inputs(import);
    if (model->base) sd_hook_tuning(import);
    return surd_graph_error(graph) ? NULL : import;
}

static const sd_model_tensor *named(const surd_import *import, const char *name) {
    const sd_model_tensor *tensor = name ? sd_model_find(import->model, name) : NULL;
    if (!tensor)
        (void)sd_import_fail(import->graph, SURD_E_NAME, "the model has no tensor '%.200s'",
                             name ? name : "");
    return tensor;
}

surd_value *surd_import_value(surd_import *import, const char *name) {
    const sd_model_tensor *tensor = import ? named(import, name) : NULL;
    return tensor ? build(import, tensor) : NULL;
}

surd_status surd_import_outputs(surd_import *import) {
    if (!import) return sd_fail_null("import_outputs", "the import");
    const char *name;
    for (size_t i = 0; (name = surd_model_output(import->model, i)) != NULL; i++)
        SD_TRY(surd_output(name, surd_import_value(import, name)));
    return SURD_OK;
}

static surd_value **slot_of(surd_import *import, const char *name) {
    const sd_import_hooks *hooks = &import->hooks;
    bool is_other = name && hooks->slot && !sd_model_find(import->model, name);
    surd_value **other = is_other ? hooks->slot(hooks->context, import->model, name) : NULL;
    const sd_model_tensor *tensor = other ? NULL : named(import, name);
    return tensor ? &import->slots[tensor->id].value : other;
}

surd_status surd_import_set(surd_import *import, const char *name, surd_value *value) {
    if (!import) return sd_fail_null("import_set", "the import");
    surd_graph *graph = import->graph;
    surd_value **slot = slot_of(import, name);
    if (surd_value_graph(value) != graph)
        (void)sd_import_fail(graph, SURD_E_ARGUMENT,
                             "import_set: the value is NULL or of another graph");
    else if (slot && *slot)
        (void)sd_import_fail(graph, SURD_E_ARGUMENT,
                             "import_set: the model's '%.200s' is in use already", name);
    else if (slot)
        *slot = value;
    return surd_internal_graph_status(graph);
}
