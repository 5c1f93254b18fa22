/* Writes a copy of an ONNX file with other weights. Messages may be joined end to end, so each is
 * packed without its large parts, and those follow it one weight at a time. */

#include "base/options.h"
#include "base/string.h"
#include "import/onnx/onnx.h"
#include "import/protobuf.h"
#include "import/tuning/tuning.h"
#include "io/output.h"
#include "io/system.h"
#include "system/files.h"

#include <inttypes.h>

enum {
    MODEL_GRAPH = 7,
    GRAPH_INITIALIZER = 5,
    TENSOR_RAW = 9,
    SMALLEST_EXTERNAL = 1024, /* bytes; tools that infer shapes want smaller ones at hand */
    PAGE = 4096,              /* so that readers can map the data */
    FREE_INITIALIZERS = 4,    /* the IR version from which they need not be inputs too */
    LONGEST_PREFIX = 11
};

typedef struct {
    Sd__Onnx__Tensor head; /* without the elements */
    size_t bytes;
    bool is_external;
    uint64_t offset;
} initializer;

typedef struct {
    const surd_model *model;
    const surd_store *store;
    sd_arena arena;
    Sd__Onnx__Model head;  /* without the graph */
    Sd__Onnx__Graph graph; /* without the initializers */
    initializer *initializers;
} writer;

/* Planning. */

static const Sd__Onnx__Model *message_of(const surd_model *model) {
    return ((const sd_onnx_model *)model->source)->message;
}

static surd_status plan_nodes(writer *w) {
    w->graph.n_nodes = 0;
    w->graph.nodes = sd_arena_alloc(&w->arena, w->model->nodes.count, sizeof(Sd__Onnx__Node *));
    if (!w->graph.nodes) return SURD_E_MEMORY;
    for (size_t i = 0; i < w->model->nodes.count; i++) {
        const sd_model_node *own = &w->model->nodes.items[i];
        if (!own->source) continue; /* it lies within another */
        Sd__Onnx__Node *node = w->graph.nodes[w->graph.n_nodes++] =
            sd_arena_copy(&w->arena, own->source, 1, sizeof *node);
        if (!node) return SURD_E_MEMORY;
        node->inputs = (char **)own->inputs;
    }
    return sd_onnx_take_in(w->model, &w->head, &w->graph, &w->arena);
}

static surd_status plan_initializer(const sd_model_weight *weight, initializer *plan) {
    plan->head = *(const Sd__Onnx__Tensor *)weight->source;
    plan->head.name = (char *)weight->name;
    if (!weight->problem) {
        plan->bytes = sd_weight_bytes(weight);
        sd_onnx_drop_elements(&plan->head);
        return SURD_OK;
    }
    if (plan->head.location == SD_ONNX_EXTERNAL)
        return sd_fail(SURD_E_FORMAT, "the external weight '%.200s' %s", weight->name,
                       weight->problem);
    plan->bytes = plan->head.has_raw ? sd_span_of(&plan->head.raw).size : 0;
    plan->head.has_raw = false;
    return SURD_OK;
}

static surd_status plan_file(writer *w) {
    const surd_model *model = w->model;
    w->head = *message_of(model);
    w->graph = *w->head.graph;
    if (model->weights.count > w->graph.n_initializers)
        w->head.ir_version = sd_max(w->head.ir_version, FREE_INITIALIZERS);
    w->head.graph = NULL;
    w->graph.n_initializers = 0;
    w->initializers = sd_arena_alloc(&w->arena, model->weights.count, sizeof(initializer));
    if (!w->initializers) return SURD_E_MEMORY;
    for (size_t i = 0; i < model->weights.count; i++)
        SD_TRY(plan_initializer(&model->weights.items[i], &w->initializers[i]));
    return plan_nodes(w);
}

static surd_status plan_external(writer *w, const char *location) {
    enum { ENTRIES = 3 };
    typedef struct {
        Sd__Onnx__Entry *list[ENTRIES], entries[ENTRIES];
        char offset[24], length[24];
    } place;
    static const char *const keys[ENTRIES] = {"location", "offset", "length"};
    uint64_t end = 0;
    for (initializer *at = w->initializers; at < w->initializers + w->model->weights.count; at++) {
        if (at->bytes < SMALLEST_EXTERNAL) continue;
        place *p = sd_arena_alloc(&w->arena, 1, sizeof *p);
        if (!p) return SURD_E_MEMORY;
        at->is_external = true;
        at->offset = (end + PAGE - 1) / PAGE * PAGE;
        end = at->offset + at->bytes;
        (void)snprintf(p->offset, sizeof p->offset, "%" PRIu64, at->offset);
        (void)snprintf(p->length, sizeof p->length, "%zu", at->bytes);
        const char *values[ENTRIES] = {location, p->offset, p->length};
        for (int i = 0; i < ENTRIES; i++) {
            sd__onnx__entry__init(p->list[i] = &p->entries[i]);
            p->entries[i].key = (char *)keys[i];
            p->entries[i].value = (char *)values[i];
        }
        at->head.external = p->list;
        at->head.n_external = ENTRIES;
        at->head.has_location = true;
        at->head.location = SD_ONNX_EXTERNAL;
    }
    return SURD_OK;
}

/* Sizes. */

/* The tag and the length of a field that holds so many bytes. Gives their size. */
static size_t prefix(unsigned field, uint64_t bytes, unsigned char text[LONGEST_PREFIX]) {
    size_t size = 0;
    text[size++] = (unsigned char)(field << 3 | 2);
    for (; bytes >= 0x80; bytes >>= 7) text[size++] = (unsigned char)(bytes | 0x80);
    text[size++] = (unsigned char)bytes;
    return size;
}

static uint64_t field_size(uint64_t bytes) {
    return prefix(0, bytes, (unsigned char[LONGEST_PREFIX]){0}) + bytes;
}

static bool has_raw(const initializer *plan) { return plan->bytes && !plan->is_external; }

static uint64_t initializer_size(const initializer *plan) {
    return protobuf_c_message_get_packed_size(&plan->head.base) +
           (has_raw(plan) ? field_size(plan->bytes) : 0);
}

static uint64_t graph_size(const writer *w) {
    uint64_t size = protobuf_c_message_get_packed_size(&w->graph.base);
    for (size_t i = 0; i < w->model->weights.count; i++)
        size += field_size(initializer_size(&w->initializers[i]));
    return size;
}

static bool is_too_large(const writer *w) {
    return protobuf_c_message_get_packed_size(&w->head.base) + field_size(graph_size(w)) >
           INT32_MAX;
}

/* Writing. */

static surd_status put(FILE *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, file) == size ? SURD_OK : sd_fail_system("write");
}

static surd_status put_prefix(FILE *file, unsigned field, uint64_t bytes) {
    unsigned char text[LONGEST_PREFIX];
    return put(file, text, prefix(field, bytes, text));
}

static surd_status put_message(FILE *file, const ProtobufCMessage *message) {
    uint8_t *bytes = sd_calloc(protobuf_c_message_get_packed_size(message), 1);
    surd_status status =
        bytes ? put(file, bytes, protobuf_c_message_pack(message, bytes)) : SURD_E_MEMORY;
    sd_free(bytes);
    return status;
}

static surd_status put_untouched(FILE *file, const surd_model *model, const sd_model_weight *weight,
                                 size_t size) {
    void *bytes = sd_alloc_aligned(size);
    if (!bytes) return SURD_E_MEMORY;
    const Sd__Onnx__Tensor *source = weight->source;
    surd_status status =
        weight->problem
            ? sd_contents_read(&model->file, sd_span_of(&source->raw).offset, bytes, size)
            : sd_weight_read(model, weight, bytes);
    if (status == SURD_OK) status = put(file, bytes, size);
    sd_free(bytes);
    return status;
}

static surd_status put_elements(FILE *file, const writer *w, size_t index) {
    const sd_model_weight *weight = &w->model->weights.items[index];
    size_t size = w->initializers[index].bytes;
    surd_tensor *tuned;
    SD_TRY(sd_tuned_weight(w->model, w->store, weight, &tuned));
    surd_status status = tuned ? put(file, surd_tensor_data(tuned), size)
                               : put_untouched(file, w->model, weight, size);
    surd_tensor_free(tuned);
    return status;
}

static surd_status write_model(FILE *file, const void *context) {
    const writer *w = context;
    SD_TRY(put_message(file, &w->head.base));
    SD_TRY(put_prefix(file, MODEL_GRAPH, graph_size(w)));
    SD_TRY(put_message(file, &w->graph.base));
    for (size_t i = 0; i < w->model->weights.count; i++) {
        const initializer *plan = &w->initializers[i];
        SD_TRY(put_prefix(file, GRAPH_INITIALIZER, initializer_size(plan)));
        SD_TRY(put_message(file, &plan->head.base));
        if (!has_raw(plan)) continue;
        SD_TRY(put_prefix(file, TENSOR_RAW, plan->bytes));
        SD_TRY(put_elements(file, w, i));
    }
    return SURD_OK;
}

static surd_status write_data(FILE *file, const void *context) {
    const writer *w = context;
    for (size_t i = 0; i < w->model->weights.count; i++) {
        if (!w->initializers[i].is_external) continue;
        if (!sd_seek(file, w->initializers[i].offset)) return sd_fail_system("seek");
        SD_TRY(put_elements(file, w, i));
    }
    return SURD_OK;
}

/* No data is ever replaced, since two files cannot be replaced at once: whenever this is cut short,
 * the model that has the name has its own data. */
static char *unused_data_path(sd_arena *arena, const char *path) {
    size_t size = strlen(path) + sizeof ".4294967295.data";
    char *name = sd_arena_alloc(arena, size, 1);
    if (name) (void)snprintf(name, size, "%s.data", path);
    for (unsigned serial = 1; name && sd_name_is_taken(name); serial++)
        (void)snprintf(name, size, "%s.%u.data", path, serial);
    return name;
}

static surd_status check_target(const surd_model *model, const char *path, bool may_replace) {
    sd_file_facts target = sd_path_facts(path);
    if (!may_replace && target.kind == SD_PLAIN_FILE)
        return sd_fail(SURD_E_IO, "%.400s exists", path);
    for (size_t i = 0; i < model->weights.count; i++) {
        const char *file = model->weights.items[i].file;
        if (file && sd_is_same_file(target, sd_path_facts(file)))
            return sd_fail(SURD_E_IO, "%.400s holds the model's external data", path);
    }
    return SURD_OK;
}

static surd_status check_store(const writer *w) {
    sd_trained_kinds found = {0};
    const char *name;
    for (size_t i = 0; (name = surd_store_name(w->store, i)) != NULL; i++)
        SD_TRY(sd_check_trained_array(w->model, name, &found));
    if (found.has_weights || found.has_factors) return surd_internal_check_finite(w->store);
    return sd_fail(SURD_E_NAME, "nothing that was trained is one of the model's weights");
}

static surd_status save(writer *w, const char *path, const surd_save_model_options *options) {
    surd_status (*write_file)(const char *, sd_file_writer, const void *) =
        options->replace ? sd_write_file : sd_write_new_file;
    SD_TRY(check_target(w->model, path, options->replace));
    if (check_store(w) != SURD_OK)
        return sd_fail(sd_failure(), "%.400s: not saved: %s", path, surd_last_error());
    SD_TRY(plan_file(w));
    if (!options->external_data && !is_too_large(w)) return write_file(path, write_model, w);
    const char *data = unused_data_path(&w->arena, path);
    if (!data) return SURD_E_MEMORY;
    const char *slash = strrchr(data, '/');
    SD_TRY(plan_external(w, slash ? slash + 1 : data));
    if (is_too_large(w)) return sd_fail(SURD_E_LIMIT, "the graph alone is over protobuf's 2 GB");
    SD_TRY(sd_write_new_file(data, write_data, w));
    surd_status status = write_file(path, write_model, w);
    if (status != SURD_OK) (void)remove(data);
    return status;
}

surd_status surd_save_model(const char *path, const surd_model *model, const surd_store *store,
                            const surd_save_model_options *options) {
    if (!model || !store) return sd_fail_null("save_model", model ? "the store" : "the model");
    if (!path) return sd_fail(SURD_E_ARGUMENT, "save_model: the path is NULL");
    if (model->format != &sd_onnx_format)
        return sd_fail(SURD_E_FORMAT, "save_model: only ONNX models can be written, not %s ones",
                       model->format->name);
    surd_save_model_options read;
    SD_TRY(sd_read_options("save_model", options, &read, sizeof read));
    writer w = {.model = model, .store = store};
    surd_status status = save(&w, path, &read);
    sd_arena_free(&w.arena);
    return status;
}
