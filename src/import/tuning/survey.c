/* Who reads each tensor, and who in the end computes with each weight. */
#include "import/tuning/tuning.h"

#include <string.h>

bool sd_reader_is(sd_reader reader, const char *list) {
    size_t length = strlen(reader.node->op);
    for (const char *word = list; *word; word += strspn(word, " ")) {
        size_t op_length = strcspn(word, ": "), word_length = strcspn(word, " ");
        bool takes_input = op_length == word_length ||
                           (reader.input <= 9 && memchr(word + op_length, '0' + (int)reader.input,
                                                        word_length - op_length));
        if (op_length == length && strncmp(word, reader.node->op, length) == 0 && takes_input)
            return true;
        word += word_length;
    }
    return false;
}

bool sd_any_reader_is(sd_readers readers, const char *list) {
    for (size_t i = 0; i < readers.count; i++)
        if (sd_reader_is(readers.items[i], list)) return true;
    return false;
}

bool sd_only_rearranges(sd_reader reader) {
    return reader.input == 0 && reader.node->output_count == 1 &&
           sd_reader_is(reader,
                        "Identity Transpose Cast CastLike Reshape Flatten Squeeze Unsqueeze "
                        "Expand Tile Slice ExpandDims StridedSlice BroadcastTo");
}

sd_readers sd_readers_of(const surd_model *model, const char *tensor) {
    const sd_model_tensor *found = sd_model_find(model, tensor);
    return found ? model->survey->readers[found->id] : (sd_readers){0};
}

const sd_model_weight *sd_weight_named(const surd_model *model, const char *name) {
    const sd_model_tensor *found = name ? sd_model_find(model, name) : NULL;
    return found && found->origin == SD_FROM_WEIGHT ? &model->weights.items[found->index] : NULL;
}

/* Only counts them, until their lists have room. */
static void list_readers(const surd_model *model) {
    for (size_t i = 0; i < model->nodes.count; i++) {
        const sd_model_node *node = &model->nodes.items[i];
        for (size_t k = 0; k < node->input_count; k++) {
            const sd_model_tensor *tensor = sd_model_find(model, node->inputs[k]);
            sd_reader reader = {node, k};
            if (!tensor || sd_reader_is(reader, "Shape Size CastLike:1 ZerosLike")) continue;
            sd_readers *list = &model->survey->readers[tensor->id];
            if (list->items) list->items[list->count] = reader;
            list->count++;
        }
    }
}

static surd_status find_readers(surd_model *model) {
    list_readers(model);
    for (size_t id = 0; id < model->tensors.count; id++) {
        sd_readers *list = &model->survey->readers[id];
        *list =
            (sd_readers){.items = sd_arena_alloc(&model->arena, list->count, sizeof(sd_reader))};
        if (!list->items) return SURD_E_MEMORY;
    }
    list_readers(model);
    return SURD_OK;
}

typedef SD_ARRAY(sd_reader) reader_list;

static bool append(reader_list *list, sd_readers readers) {
    for (size_t i = 0; i < readers.count; i++)
        if (!SD_PUSH(list, readers.items[i])) return false;
    return true;
}

static surd_status find_users(surd_model *model, const sd_model_weight *weight, reader_list *seen) {
    size_t count = seen->count = 0;
    if (!append(seen, sd_readers_of(model, weight->name))) return SURD_E_MEMORY;
    for (size_t i = 0; i < seen->count; i++) {
        sd_reader reader = seen->items[i];
        if (!sd_only_rearranges(reader))
            seen->items[count++] = reader;
        else if (!append(seen, sd_readers_of(model, reader.node->outputs[0])))
            return SURD_E_MEMORY;
    }
    if (!count) return SURD_OK;
    sd_readers *users = &sd_notes_on(model, weight)->users;
    users->items = sd_arena_copy(&model->arena, seen->items, count, sizeof(sd_reader));
    users->count = users->items ? count : 0;
    return users->items ? SURD_OK : SURD_E_MEMORY;
}

surd_status sd_survey_model(surd_model *model) {
    sd_arena *arena = &model->arena;
    sd_survey *survey = model->survey = sd_arena_alloc(arena, 1, sizeof *survey);
    if (!survey) return SURD_E_MEMORY;
    survey->readers = sd_arena_alloc(arena, model->tensors.count, sizeof *survey->readers);
    survey->notes = sd_arena_alloc(arena, model->weights.count, sizeof *survey->notes);
    if (!survey->readers || !survey->notes) return SURD_E_MEMORY;
    SD_TRY(find_readers(model));
    reader_list seen = {0};
    surd_status status = SURD_OK;
    for (size_t i = 0; status == SURD_OK && i < model->weights.count; i++)
        status = find_users(model, &model->weights.items[i], &seen);
    sd_free(seen.items);
    return status == SURD_OK ? sd_find_disguises(model) : status;
}
