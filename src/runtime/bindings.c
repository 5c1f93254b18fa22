/* What the bound tensors say about a program's shapes. */
#include "runtime/runtime.h"

#include <inttypes.h>

/* SD_DIM_FAILED if the input is not bound, or differs between ranks. The tensor's fixed dimensions
 * were checked as it was bound, so the element exists. */
static surd_status read_element(const sd_dim_entry *entry, const sd_bindings *bound,
                                int64_t *number) {
    const surd_tensor *tensor = bound->tensors[entry->a];
    *number = SD_DIM_FAILED;
    if (!tensor || bound->holds_rows[entry->a]) return SURD_OK;
    size_t size = surd_dtype_size(tensor->dtype);
    char *at = (char *)tensor->data + entry->b * tensor->layout.strides[0] * (int64_t)size;
    uint64_t element;
    SD_TRY(sd_copy(&(sd_elements){sd_device(NULL), &element, .element_size = size},
                   &(sd_elements){tensor->device, at, .element_size = size}, NULL));
    sd_convert(SURD_I64, number, tensor->dtype, &element);
    *number = tensor->dtype == SURD_U64 && *number < 0 ? SD_DIM_LIMIT : sd_dim_clamp(*number);
    return SURD_OK;
}

surd_status sd_make_key(const surd_program *program, const sd_bindings *bound, sd_key *key) {
    const sd_source *source = &program->source;
    surd_tensor *const *tensors = bound->tensors;
    const int64_t share[] = {bound->share.total, bound->share.first, bound->share.owner,
                             bound->is_shared};
    if (!SD_RESERVE(key, SD_COUNT(share) + source->port_count * (2 + 2 * SURD_MAX_RANK) +
                             source->dim_count))
        return SURD_E_MEMORY;
    for (key->count = 0; key->count < SD_COUNT(share); key->count++)
        key->items[key->count] = share[key->count];
    for (size_t i = 0; i < source->port_count; i++) {
        key->items[key->count++] = surd_tensor_rank(tensors[i]);
        key->items[key->count++] = bound->holds_rows[i];
        for (int axis = 0; axis < surd_tensor_rank(tensors[i]); axis++) {
            key->items[key->count++] = tensors[i]->layout.shape.dims[axis];
            key->items[key->count++] = tensors[i]->layout.strides[axis];
        }
    }
    for (size_t i = 0; i < source->dim_count; i++)
        if (source->dims[i]->kind == SD_DIM_ELEMENT)
            SD_TRY(read_element(source->dims[i], bound, &key->items[key->count++]));
    return SURD_OK;
}

/* For all ranks together. */
static sd_shape shape_of(const sd_bindings *bound, size_t index) {
    if (!bound->tensors[index]) return (sd_shape){0};
    sd_shape shape = bound->tensors[index]->layout.shape;
    if (bound->is_shared && bound->holds_rows[index]) shape.dims[0] = bound->share.total;
    return shape;
}

static bool solve_once(const sd_source *source, const sd_bindings *bound, sd_dim_values *dims) {
    bool solved = false;
    for (size_t i = 0; i < source->input_count; i++) {
        sd_shape shape = shape_of(bound, i);
        for (int axis = 0; axis < shape.rank; axis++)
            solved |=
                sd_dim_solve(dims, source->ports[i].value->shape->dims[axis], shape.dims[axis]);
    }
    sd_dim_evaluate(dims);
    return solved;
}

static surd_status check_input(const sd_port *port, sd_shape bound, const sd_dim_values *dims) {
    for (int axis = 0; axis < bound.rank; axis++) {
        sd_dim dim = port->value->shape->dims[axis];
        int64_t wanted = sd_dim_value(dims, dim);
        if (wanted == bound.dims[axis]) continue;
        sd_text shape = sd_shape_text(&bound);
        if (sd_dim_is_known(dim))
            return sd_fail(
                SURD_E_SHAPE,
                "the input '%s' has shape %s on all ranks together, but must have %" PRId64 " rows",
                port->name, shape.s, wanted);
        const char *text = dims->entries[sd_dim_index(dim)]->text;
        if (wanted == SD_DIM_FAILED)
            return sd_fail(SURD_E_SHAPE,
                           "the input '%s' has shape %s, but nothing settles its dimension %s",
                           port->name, shape.s, text);
        return sd_fail(SURD_E_SHAPE,
                       "the input '%s' has shape %s, but its axis %d must be %s, which is %" PRId64,
                       port->name, shape.s, axis, text, wanted);
    }
    return SURD_OK;
}

surd_status sd_solve_dims(const sd_source *source, const sd_bindings *bound, sd_dim_values *dims) {
    for (size_t i = 0; i < dims->count; i++) {
        dims->numbers[i] = SD_DIM_FAILED;
        if (source->dims[i]->kind == SD_DIM_ELEMENT)
            SD_TRY(read_element(source->dims[i], bound, &dims->numbers[i]));
    }
    sd_dim_evaluate(dims);
    while (solve_once(source, bound, dims)) continue;
    for (size_t i = 0; i < source->input_count; i++) {
        if (source->needed[i] && !bound->tensors[i])
            return sd_fail(SURD_E_NAME, "the input '%s' is not bound", source->ports[i].name);
        SD_TRY(check_input(&source->ports[i], shape_of(bound, i), dims));
    }
    return SURD_OK;
}
