/* Opening a model's file, and reading its weights. */

#include "import/model.h"

#include "base/dtype.h"
#include "import/tuning/tuning.h"
#include "io/system.h"
#include "system/files.h"
#include "system/pages.h"

static const sd_model_format *const formats[] = {&sd_tensorflow_format, &sd_onnx_format};

static surd_status open_file(sd_contents *file, const char *path) {
    *file = (sd_contents){.descriptor = sd_open_to_read(path, false)};
    if (file->descriptor < 0) return sd_fail_system("open");
    sd_file_facts about = sd_descriptor_facts(file->descriptor);
    if (about.kind != SD_PLAIN_FILE)
        return sd_fail(SURD_E_IO, "a model must be a plain file, not a folder or a pipe");
    file->size = (size_t)about.size;
    return SURD_OK;
}

/* What people take for a model. */
static const char *mistake_in(const sd_contents *file) {
    static const char *const mistakes[][2] = {
        {"version https://git-lfs", "it is only a Git LFS pointer; fetch it with 'git lfs pull'"},
        {"PK\3\4", "it is a zip archive, such as torch.save and Keras write; export it as ONNX"},
        {"\x89HDF", "it is an HDF5 file, such as Keras writes; export it as ONNX"},
        {"\x1F\x8B", "it is compressed with gzip; unpack it"},
        {"<", "it is a web page, not the file that it shows"},
    };
    for (size_t i = 0; i < SD_COUNT(mistakes); i++) {
        size_t length = strlen(mistakes[i][0]);
        if (file->size >= length && memcmp(file->bytes, mistakes[i][0], length) == 0)
            return mistakes[i][1];
    }
    return NULL;
}

static surd_status read_model(surd_model *model) {
    sd_contents *file = &model->file;
    SD_TRY(open_file(file, model->path));
    if (file->size == 0) return sd_fail(SURD_E_FORMAT, "the file is empty");
    file->bytes = sd_map_file(file->descriptor, 0, file->size, false);
    if (!file->bytes) return sd_fail_system("map");
    const char *mistake = mistake_in(file);
    if (mistake) return sd_fail(SURD_E_FORMAT, "not a model: %s", mistake);
    for (size_t i = 0; i < SD_COUNT(formats) && !model->format; i++)
        if (formats[i]->recognises(file->bytes, file->size)) model->format = formats[i];
    if (!model->format) return sd_fail(SURD_E_FORMAT, "not a model in a format that surd reads");
    SD_TRY(model->format->read(model));
    sd_unmap(file->bytes, file->size);
    file->bytes = NULL;
    SD_TRY(sd_model_link(model));
    return sd_survey_model(model);
}

surd_model *surd_model_open(const char *path) {
    if (!path) {
        surd_internal_set_error(SURD_E_ARGUMENT, "model_open: the path is NULL");
        return NULL;
    }
    surd_model *model = sd_calloc(1, sizeof *model);
    if (!model) return NULL;
    atomic_init(&model->references, 1);
    model->file.descriptor = -1;
    model->path = sd_arena_string(&model->arena, path, strlen(path));
    if (model->path && sd_blame_file(path, read_model(model)) == SURD_OK) return model;
    surd_model_free(model);
    return NULL;
}

void surd_model_free(surd_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1) return;
    if (!model->base) sd_contents_close(&model->file);
    surd_model_free(model->base);
    sd_free(model->inputs.items);
    sd_free((void *)model->outputs.items);
    sd_free(model->weights.items);
    sd_free(model->nodes.items);
    sd_table_free(&model->tensors);
    sd_arena_free(&model->arena);
    sd_free(model);
}

const char *surd_model_input(const surd_model *model, size_t index) {
    return model && index < model->inputs.count ? model->inputs.items[index].name : NULL;
}

const char *surd_model_output(const surd_model *model, size_t index) {
    return model && index < model->outputs.count ? model->outputs.items[index] : NULL;
}

const char *surd_model_weight(const surd_model *model, size_t index) {
    return model && index < model->weights.count ? model->weights.items[index].name : NULL;
}

surd_role sd_usual_role(surd_dtype dtype, const sd_shape *shape) {
    enum { MOST_IN_CONSTANT = 1024 };
    if (sd_is_float(dtype))
        return shape->rank > 0 && sd_shape_count(shape) > 0 ? SURD_ROLE_PARAM : SURD_ROLE_NONE;
    return sd_shape_count(shape) > MOST_IN_CONSTANT ? SURD_ROLE_STATE : SURD_ROLE_NONE;
}

size_t sd_weight_bytes(const sd_model_weight *weight) {
    return (size_t)sd_shape_count(&weight->shape) * surd_dtype_size(weight->dtype);
}

static surd_status read_external(const sd_model_weight *weight, void *elements) {
    sd_contents file;
    surd_status status = open_file(&file, weight->file);
    if (status == SURD_OK)
        status = sd_contents_read(&file, weight->offset, elements, sd_weight_bytes(weight));
    sd_contents_close(&file);
    return sd_blame_file(weight->file, status);
}

static void copy_listed(const sd_model_weight *weight, char *elements, size_t bytes) {
    size_t size = surd_dtype_size(weight->dtype), done = weight->listed * size;
    if (!done || done > bytes) done = bytes;
    memcpy(elements, weight->data, done);
    /* What has been repeated is repeated in its turn. */
    for (size_t last = done - size, more; done < bytes; done += more) {
        more = done - last < bytes - done ? done - last : bytes - done;
        memcpy(elements + done, elements + last, more);
    }
}

surd_status sd_weight_read(const surd_model *model, const sd_model_weight *weight, void *elements) {
    size_t bytes = sd_weight_bytes(weight);
    if (bytes == 0) return SURD_OK;
    if (weight->data)
        copy_listed(weight, elements, bytes);
    else if (weight->file)
        SD_TRY(read_external(weight, elements));
    else
        SD_TRY(sd_blame_file(model->path,
                             sd_contents_read(&model->file, weight->offset, elements, bytes)));
    unsigned char *bools = elements;
    for (size_t i = 0; weight->dtype == SURD_BOOL && i < bytes; i++) bools[i] = bools[i] != 0;
    return SURD_OK;
}

surd_status sd_weight_load(const surd_model *model, const sd_model_weight *weight,
                           surd_tensor *tensor) {
    if (surd_tensor_device(tensor) == surd_device_at(0))
        return sd_weight_read(model, weight, surd_tensor_data(tensor));
    void *elements = sd_alloc_aligned(sd_weight_bytes(weight));
    surd_status status = elements ? sd_weight_read(model, weight, elements) : SURD_E_MEMORY;
    if (status == SURD_OK) status = surd_tensor_write(tensor, elements, sd_weight_bytes(weight));
    sd_free(elements);
    return status;
}

static surd_status read_named(const surd_model *model, const char *name, surd_tensor **tensor) {
    if (!model) return sd_fail_null("model_read_weight", "the model");
    const sd_model_tensor *found = name ? sd_model_find(model, name) : NULL;
    if (!found || found->origin != SD_FROM_WEIGHT)
        return sd_fail(SURD_E_NAME, "the model has no weight '%.200s'", name ? name : "");
    const sd_model_weight *weight = &model->weights.items[found->index];
    if (weight->problem)
        return sd_fail(SURD_E_FORMAT, "the weight '%.200s' %s", name, weight->problem);
    *tensor = surd_tensor_new(NULL, weight->dtype, (int)weight->shape.rank, weight->shape.dims);
    return *tensor ? sd_weight_load(model, weight, *tensor) : sd_failure();
}

surd_tensor *surd_model_read_weight(const surd_model *model, const char *name) {
    surd_tensor *tensor = NULL;
    if (read_named(model, name, &tensor) == SURD_OK) return tensor;
    surd_tensor_free(tensor);
    return NULL;
}
