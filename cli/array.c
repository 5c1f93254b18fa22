/* Laying out an array as NumPy does: brackets, wrapped lines, and "..." in a large one. The
 * recursion here is as deep as the rank. */
#include "array.h"

#include "base/string.h"
#include "base/tensors.h"
#include "number_format.h"

#include <string.h>

/* NumPy's linewidth, threshold and edgeitems. */
enum { LINE_WIDTH = 75, SUMMARISE_ABOVE = 1000, EDGE_ITEMS = 3 };

surd_status host_array_read(const surd_tensor *tensor, host_array *array) {
    *array = (host_array){.dtype = surd_tensor_dtype(tensor)};
    SD_TRY(
        sd_shape_from("read", surd_tensor_rank(tensor), surd_tensor_shape(tensor), &array->shape));
    array->bytes = sd_tensor_bytes(tensor);
    array->data = sd_alloc_aligned(array->bytes);
    if (!array->data) return SURD_E_MEMORY;
    surd_status status = surd_tensor_read(tensor, array->data, array->bytes);
    if (status != SURD_OK) host_array_free(array);
    return status;
}

void host_array_free(host_array *array) {
    sd_free(array->data);
    array->data = NULL;
}

typedef struct {
    const host_array *array;
    SD_ARRAY(int64_t) shown;
    number_format format;
    sd_string out;
    size_t line_start;
} printer;

/* Whether "..." stands in for the middle of the axis, from position `i` on. */
static bool is_gap(const printer *p, int axis, int64_t i) {
    const sd_shape *shape = &p->array->shape;
    return i == EDGE_ITEMS && shape->dims[axis] > 2 * EDGE_ITEMS &&
           sd_shape_count(shape) > SUMMARISE_ABOVE;
}

static int64_t next_position(const printer *p, int axis, int64_t i) {
    return is_gap(p, axis, i) ? p->array->shape.dims[axis] - EDGE_ITEMS : i + 1;
}

/* Here and below, `index` counts along the axes before `axis`. */
static bool list_shown(printer *p, int axis, int64_t index) {
    if (axis == p->array->shape.rank) return SD_PUSH(&p->shown, index);
    int64_t extent = p->array->shape.dims[axis];
    for (int64_t i = 0; i < extent; i = next_position(p, axis, i))
        if (!is_gap(p, axis, i) && !list_shown(p, axis + 1, index * extent + i)) return false;
    return true;
}

static void start_line(printer *p, int64_t breaks, int indent) {
    while (!p->out.failed && p->out.text.items[p->out.text.count - 1] == ' ') p->out.text.count--;
    for (int64_t i = 0; i < breaks; i++) sd_string_append(&p->out, "\n", 1);
    p->line_start = p->out.text.count;
    sd_string_printf(&p->out, "%*s", indent, "");
}

static void print_word(printer *p, bool first, const char *word) {
    int rank = (int)p->array->shape.rank;
    size_t end = p->out.text.count - p->line_start + 1 + strlen(word);
    if (!first && end > (size_t)(LINE_WIDTH - rank))
        start_line(p, 1, rank);
    else if (!first)
        sd_string_append(&p->out, " ", 1);
    sd_string_printf(&p->out, "%s", word);
}

static void print_axis(printer *p, int axis, int64_t index) {
    int64_t extent = p->array->shape.dims[axis], inner_axes = p->array->shape.rank - axis - 1;
    sd_string_append(&p->out, "[", 1);
    for (int64_t i = 0; i < extent; i = next_position(p, axis, i)) {
        if (inner_axes && i) start_line(p, inner_axes, axis + 1);
        if (is_gap(p, axis, i))
            print_word(p, inner_axes > 0, "...");
        else if (inner_axes)
            print_axis(p, axis + 1, index * extent + i);
        else
            print_word(
                p, i == 0,
                number_format_apply(&p->format, host_element(p->array, index * extent + i)).s);
    }
    sd_string_append(&p->out, "]", 1);
}

char *array_text(const surd_tensor *tensor) {
    host_array array;
    if (host_array_read(tensor, &array) != SURD_OK) return NULL;
    printer p = {.array = &array};
    if (array.shape.rank == 0) {
        sd_string_printf(&p.out, "%s", scalar_text(array.dtype, array.data).s);
    } else if (array.bytes == 0) {
        sd_string_printf(&p.out, "[]");
    } else if (list_shown(&p, 0, 0)) {
        p.format = number_format_fit(&array, p.shown.items, p.shown.count);
        print_axis(&p, 0, 0);
    } else {
        p.out.failed = true;
    }
    sd_free(p.shown.items);
    host_array_free(&array);
    return sd_string_finish(&p.out);
}
