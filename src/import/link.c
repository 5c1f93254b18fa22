/* Joins a model's nodes by the names of their tensors, and puts them in order. */
#include "import/model.h"

#include <stdio.h>
#include <string.h>

sd_text sd_node_text(const sd_model_node *node) {
    sd_text text;
    if (*node->name || !node->output_count)
        (void)snprintf(text.s, sizeof text.s, "node '%.160s' (%.64s)", node->name, node->op);
    else
        (void)snprintf(text.s, sizeof text.s, "the %.64s node that gives '%.160s'", node->op,
                       node->outputs[0]);
    return text;
}

typedef struct {
    const char *text;
    size_t length;
} spelling;

static bool is_spelled(const void *tensor, const void *key) {
    const spelling *wanted = key;
    const char *name = ((const sd_model_tensor *)tensor)->name;
    return strncmp(name, wanted->text, wanted->length) == 0 && !name[wanted->length];
}

static sd_model_tensor *find(const surd_model *model, const char *name) {
    size_t (*plain_length)(const char *) = model->format->plain_length;
    spelling key = {name, plain_length ? plain_length(name) : strlen(name)};
    return sd_table_find(&model->tensors, sd_hash(0, name, key.length), is_spelled, &key);
}

const sd_model_tensor *sd_model_find(const surd_model *model, const char *name) {
    return find(model, name);
}

static surd_status define(surd_model *model, const char *name, sd_tensor_origin origin,
                          size_t index) {
    if (!*name) return sd_fail(SURD_E_FORMAT, "an input or a weight has no name");
    if (find(model, name))
        return sd_fail(SURD_E_FORMAT, "the tensor '%.200s' is defined twice", name);
    sd_model_tensor *tensor = sd_arena_alloc(&model->arena, 1, sizeof *tensor);
    if (!tensor) return SURD_E_MEMORY;
    *tensor = (sd_model_tensor){
        .name = name, .id = model->tensors.count, .origin = origin, .index = index};
    return sd_table_add(&model->tensors, sd_hash(0, name, strlen(name)), tensor) ? SURD_OK
                                                                                 : SURD_E_MEMORY;
}

static surd_status define_tensors(surd_model *model) {
    for (size_t i = 0; i < model->inputs.count; i++)
        SD_TRY(define(model, model->inputs.items[i].name, SD_FROM_INPUT, i));
    for (size_t i = 0; i < model->weights.count; i++)
        SD_TRY(define(model, model->weights.items[i].name, SD_FROM_WEIGHT, i));
    for (size_t i = 0; i < model->nodes.count; i++) {
        const sd_model_node *node = &model->nodes.items[i];
        for (size_t k = 0; k < node->output_count; k++)
            if (*node->outputs[k]) SD_TRY(define(model, node->outputs[k], SD_FROM_NODE, i));
    }
    /* ONNX may list an output twice. */
    size_t distinct = 0;
    for (size_t i = 0; i < model->outputs.count; i++) {
        sd_model_tensor *output = find(model, model->outputs.items[i]);
        if (!output)
            return sd_fail(SURD_E_FORMAT, "nothing gives the output '%.200s'",
                           model->outputs.items[i]);
        if (!output->is_output) model->outputs.items[distinct++] = model->outputs.items[i];
        output->is_output = true;
    }
    model->outputs.count = distinct;
    return SURD_OK;
}

/* A depth-first walk, whose path is kept in the nodes' own marks, so that no stack can overflow. */
typedef struct {
    enum { UNSEEN, ON_PATH, PLACED } state;
    size_t next_input, caller, place;
} mark;

static surd_status place_from(const surd_model *model, size_t root, mark *marks, size_t *placed) {
    for (size_t at = root; marks[root].state != PLACED;) {
        const sd_model_node *node = &model->nodes.items[at];
        marks[at].state = ON_PATH;
        if (marks[at].next_input == node->input_count + node->control_count) {
            marks[at].state = PLACED;
            marks[at].place = (*placed)++;
            at = marks[at].caller;
            continue;
        }
        const char *name = node->inputs[marks[at].next_input++];
        const sd_model_tensor *input = find(model, name);
        if (*name && !input)
            return sd_fail(SURD_E_FORMAT, "%s uses '%.200s', which nothing gives",
                           sd_node_text(node).s, name);
        if (!input || input->origin != SD_FROM_NODE || marks[input->index].state == PLACED)
            continue;
        if (marks[input->index].state == ON_PATH)
            return sd_fail(SURD_E_FORMAT, "the graph has a cycle: %s uses '%.200s', which needs it",
                           sd_node_text(node).s, name);
        marks[input->index].caller = at;
        at = input->index;
    }
    return SURD_OK;
}

/* Nodes that are in order already keep it. */
static surd_status order_nodes(surd_model *model, mark *marks, sd_model_node *ordered) {
    size_t count = model->nodes.count, placed = 0;
    for (size_t i = 0; i < count; i++) SD_TRY(place_from(model, i, marks, &placed));
    for (size_t i = 0; i < count; i++) ordered[marks[i].place] = model->nodes.items[i];
    for (size_t i = 0; i < count; i++) {
        model->nodes.items[i] = ordered[i];
        for (size_t k = 0; k < ordered[i].output_count; k++)
            if (*ordered[i].outputs[k]) find(model, ordered[i].outputs[k])->index = i;
    }
    return SURD_OK;
}

surd_status sd_model_link(surd_model *model) {
    SD_TRY(define_tensors(model));
    mark *marks = sd_calloc(model->nodes.count, sizeof *marks);
    sd_model_node *ordered = marks ? sd_calloc(model->nodes.count, sizeof *ordered) : NULL;
    surd_status status = ordered ? order_nodes(model, marks, ordered) : SURD_E_MEMORY;
    sd_free(ordered);
    sd_free(marks);
    return status;
}
