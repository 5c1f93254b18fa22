/* The numbers in a weight: as the file has them, and after training. */
#include "import/tuning/tuning.h"

#include "base/dtype.h"
#include "base/tensors.h"

#include <surd/ops.h>

enum { PIECE = 512 };

surd_status sd_read_numbers(const surd_model *model, const sd_model_weight *weight, int64_t first,
                            int64_t count, double *numbers) {
    size_t size = surd_dtype_size(weight->dtype);
    sd_model_weight part = *weight;
    part.shape = (sd_shape){.rank = 1, .dims = {count}};
    if (part.listed) {
        first = sd_min(first, (int64_t)part.listed - 1);
        part.listed -= (size_t)first;
    }
    part.offset += (uint64_t)first * size;
    if (part.data) part.data = (const char *)part.data + (size_t)first * size;
    SD_TRY(sd_weight_read(model, &part, numbers));
    /* They widen in place, so the last comes first. */
    for (size_t i = (size_t)count; i-- > 0;)
        numbers[i] = sd_to_double(weight->dtype, (const char *)numbers + i * size);
    return SURD_OK;
}

surd_status sd_is_uniform(const surd_model *model, const sd_model_weight *weight,
                          bool *is_uniform) {
    double numbers[PIECE], first = 0;
    int64_t count = sd_shape_count(&weight->shape);
    *is_uniform = true;
    for (int64_t at = 0; *is_uniform && at < count; at += PIECE) {
        SD_TRY(sd_read_numbers(model, weight, at, sd_min(PIECE, count - at), numbers));
        if (at == 0) first = numbers[0];
        for (int64_t i = 0; i < sd_min(PIECE, count - at); i++) *is_uniform &= numbers[i] == first;
    }
    return SURD_OK;
}

/* A row-major copy on the CPU. */
static surd_status copy_of(const surd_tensor *source, surd_tensor **copy) {
    if (!source) return sd_failure();
    *copy = surd_tensor_new(NULL, surd_tensor_dtype(source), surd_tensor_rank(source),
                            surd_tensor_shape(source));
    return *copy ? surd_tensor_copy(*copy, source, NULL) : sd_failure();
}

/* Leaves `copy` NULL if the store lacks it. */
static surd_status fetch(const surd_store *store, const char *name, const sd_shape *shape,
                         surd_tensor **copy) {
    if (!name) return SURD_E_MEMORY;
    const surd_tensor *held = surd_store_get(store, name);
    if (!held) return SURD_OK;
    sd_shape found = sd_tensor_shape(held);
    if (sd_shape_equal(&found, shape)) return copy_of(held, copy);
    return sd_fail(SURD_E_SHAPE, "the stored '%.200s' has the shape %s, but the model needs %s",
                   name, sd_shape_text(&found).s, sd_shape_text(shape).s);
}

enum { BASE, FACTOR_A, FACTOR_B, PARTS };

static surd_status fetch_factors(const surd_model *model, const surd_store *store,
                                 const sd_model_weight *weight, surd_tensor **parts) {
    bool is_flipped = sd_notes_on(model, weight)->has_outputs_first;
    int64_t rank = model->survey->lora_rank;
    const int64_t *dims = weight->shape.dims;
    char *a = sd_factor_name(weight, SD_LORA_A), *b = sd_factor_name(weight, SD_LORA_B);
    surd_status status =
        fetch(store, a, &(sd_shape){.rank = 2, .dims = {dims[is_flipped], rank}}, &parts[FACTOR_A]);
    if (status == SURD_OK)
        status = fetch(store, b, &(sd_shape){.rank = 2, .dims = {rank, dims[!is_flipped]}},
                       &parts[FACTOR_B]);
    if (status == SURD_OK && !parts[FACTOR_A] != !parts[FACTOR_B])
        status = sd_fail(SURD_E_NAME, "the store lacks '%.200s'", parts[FACTOR_A] ? b : a);
    sd_free(a);
    sd_free(b);
    return status;
}

/* Merges the factors, if there are any, and converts to the weight's dtype. */
static surd_status combine(const surd_model *model, const sd_model_weight *weight,
                           surd_tensor *const *parts, surd_tensor **tensor) {
    static const char *const names[PARTS] = {"base", "a", "b"};
    surd_graph *graph = surd_graph_new();
    surd_value *in[PARTS] = {0};
    for (int i = 0; i < PARTS && parts[i]; i++)
        in[i] = surd_input_sized(graph, names[i], surd_tensor_dtype(parts[i]),
                                 surd_tensor_rank(parts[i]), surd_tensor_shape(parts[i]));
    if (parts[FACTOR_A])
        in[BASE] = sd_lora_merged(model, weight, in[BASE], in[FACTOR_A], in[FACTOR_B]);
    surd_output("tuned", surd_astype(in[BASE], weight->dtype));
    surd_program *program = surd_compile(graph, NULL);
    surd_run *run = surd_run_new(program);
    surd_status status = run ? SURD_OK : sd_failure();
    for (int i = 0; status == SURD_OK && i < PARTS && parts[i]; i++)
        status = surd_bind(run, names[i], parts[i]);
    if (status == SURD_OK) status = surd_execute(run, NULL);
    if (status == SURD_OK) *tensor = surd_tensor_retain(surd_result(run, "tuned"));
    surd_run_free(run);
    surd_program_free(program);
    surd_graph_free(graph);
    return status;
}

static surd_status put_together(const surd_model *model, const surd_store *store,
                                const sd_model_weight *weight, surd_tensor **parts,
                                surd_tensor **tensor) {
    SD_TRY(fetch(store, weight->name, &weight->shape, &parts[BASE]));
    if (sd_notes_on(model, weight)->has_lora) SD_TRY(fetch_factors(model, store, weight, parts));
    if (!parts[FACTOR_A] && (!parts[BASE] || surd_tensor_dtype(parts[BASE]) == weight->dtype)) {
        *tensor = surd_tensor_retain(parts[BASE]);
        return SURD_OK;
    }
    if (!parts[BASE]) parts[BASE] = surd_model_read_weight(model, weight->name);
    return parts[BASE] ? combine(model, weight, parts, tensor) : sd_failure();
}

/* Takes over the matrix. */
static surd_status transpose(surd_tensor *matrix, surd_tensor **tensor) {
    const int64_t *dims = surd_tensor_shape(matrix);
    surd_tensor *view = surd_tensor_wrap(NULL, surd_tensor_data(matrix), surd_tensor_dtype(matrix),
                                         2, (int64_t[]){dims[1], dims[0]}, (int64_t[]){1, dims[1]});
    *tensor = NULL;
    surd_status status = copy_of(view, tensor);
    surd_tensor_free(view);
    surd_tensor_free(matrix);
    return status;
}

surd_status sd_tuned_weight(const surd_model *model, const surd_store *store,
                            const sd_model_weight *weight, surd_tensor **tensor) {
    const sd_weight_notes *notes = sd_notes_on(model, weight);
    surd_tensor *parts[PARTS] = {0};
    *tensor = NULL;
    if (weight->problem) return SURD_OK;
    surd_status status =
        put_together(model, store, notes->original ? notes->original : weight, parts, tensor);
    for (int i = 0; i < PARTS; i++) surd_tensor_free(parts[i]);
    if (status == SURD_OK && *tensor && notes->is_transposed) status = transpose(*tensor, tensor);
    if (status == SURD_OK) return SURD_OK;
    surd_tensor_free(*tensor);
    *tensor = NULL;
    return status;
}
