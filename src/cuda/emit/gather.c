/* Gather and scatter-add. In both, a thread computes one element of the result, so the terms of a
 * scatter are added in order and without atomics. To find them, many indices are sorted first. */
#include "cuda/emit/scalar.h"
#include "cuda/emit/sort.h"
#include "graph/indexing.h"

#include <inttypes.h>

/* Up to so many indices, each thread looks at them all. */
enum { MOST_SEARCHED = 32 };

/* Declares `place`, as sd_index_place has it, for the index at `offset`. */
static void write_place(sd_code *body, const char *offset, int64_t extent) {
    sd_code_line(body, "i64 place = indices[%s];", offset);
    sd_code_line(body, "if (place < 0) place += %" PRId64 "LL;", extent);
    sd_code_line(body, "if ((u64)place >= %" PRId64 "ULL) place = 0;", extent);
}

/* Declares `c0`, `c1` and so on: where element `i` of the shape is on each axis. */
static void write_coordinates(sd_code *body, const sd_shape *shape) {
    for (int64_t axis = shape->rank - 1, pitch = 1; axis >= 0; pitch *= shape->dims[axis--])
        sd_code_line(body, "const i64 c%d = i / %" PRId64 "LL %% %" PRId64 "LL;", (int)axis, pitch,
                     shape->dims[axis]);
}

/* The offset of that element in a layout, but with `position` on one axis. */
static sd_phrase offset_in(const sd_layout *layout, int64_t replaced, const char *position) {
    sd_phrase sum = sd_phrase_of("%s * %" PRId64 "LL", position, layout->strides[replaced]);
    for (int axis = 0; axis < layout->shape.rank; axis++)
        if (axis != replaced)
            sum = sd_phrase_of("%s + c%d * %" PRId64 "LL", sum.s, axis, layout->strides[axis]);
    return sum;
}

bool sd_gen_gather(sd_generator *g, const sd_step *step) {
    const sd_layout *x = &step->routine.arrays[0].layout,
                    *indices = &step->routine.arrays[1].layout;
    int64_t axis = ((const sd_gather_settings *)step->routine.settings)->axis;
    int64_t count = sd_shape_count(&indices->shape);
    sd_code body = {0};
    sd_gen_array(&body, step, 0, "x");
    sd_gen_array(&body, step, 1, "indices");
    sd_gen_array(&body, step, 2, "result");
    sd_gen_each(&body, count);
    write_coordinates(&body, &indices->shape);
    write_place(&body, offset_in(indices, 0, "c0").s, x->shape.dims[axis]);
    sd_code_line(&body, "result[i] = x[%s];", offset_in(x, axis, "place").s);
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, step, &body, sd_gen_grid_for(count));
}

/* The lines of indices that differ, along the outer or the inner axis. */
static int64_t distinct(const sd_step *step, int axis) {
    const sd_layout *indices = &step->routine.arrays[1].layout;
    return indices->strides[axis] ? indices->shape.dims[axis] : 1;
}

static void write_place_key(sd_code *body, const sd_step *step) {
    const sd_routine_array *arrays = step->routine.arrays;
    sd_gen_array(body, step, 1, "indices");
    sd_code_line(body, "const i64 c0 = line / %" PRId64 "LL, c2 = line %% %" PRId64 "LL;",
                 distinct(step, 2), distinct(step, 2));
    write_place(body, offset_in(&arrays[1].layout, 1, "at").s, arrays[0].layout.shape.dims[1]);
    sd_code_line(body, "key = (word)place;");
}

/* Each of these opens a loop in which `term` goes through the indices that lead to `c1`. */

static void open_all_terms(sd_code *body, const sd_step *step) {
    const sd_routine_array *arrays = step->routine.arrays;
    sd_gen_array(body, step, 1, "indices");
    sd_code_line(body, "for (i64 term = 0; term < %" PRId64 "LL; term++) {",
                 arrays[1].layout.shape.dims[1]);
    write_place(body, offset_in(&arrays[1].layout, 1, "term").s, arrays[0].layout.shape.dims[1]);
    sd_code_line(body, "if (place != c1) continue;");
}

static void open_sorted_terms(sd_code *body, const sd_step *step, const sd_cuda_sort *sort) {
    sd_gen_sorted(body, step, sort);
    sd_code_line(body, "const i64 length = %" PRId64 "LL;", sort->length);
    sd_code_line(body,
                 "sorted += (c0 %% %" PRId64 "LL * %" PRId64 "LL + c2 %% %" PRId64 "LL) * length;",
                 distinct(step, 0), distinct(step, 2), distinct(step, 2));
    sd_code_line(body, "i64 low = 0, high = length;");
    sd_code_line(body, "while (low < high) {");
    sd_code_line(body, "const i64 middle = (low + high) / 2;");
    sd_code_line(body, "if ((i64)sorted[middle].first < c1) low = middle + 1;");
    sd_code_line(body, "else high = middle;");
    sd_code_line(body, "}");
    sd_code_line(body, "for (; low < length && (i64)sorted[low].first == c1; low++) {");
    sd_code_line(body, "const i64 term = (i64)sorted[low].second;");
}

bool sd_gen_scatter_add(sd_generator *g, const sd_step *step) {
    const sd_routine_array *arrays = step->routine.arrays;
    const sd_shape *shape = &arrays[0].layout.shape;
    int64_t terms = arrays[1].layout.shape.dims[1];
    sd_cuda_sort sort = {.lines = distinct(step, 0) * distinct(step, 2),
                         .length = terms,
                         .wanted = terms,
                         .is_wide = shape->dims[1] > UINT32_MAX,
                         .write_key = write_place_key};
    if (terms > MOST_SEARCHED && !sd_gen_sort(g, step, &sort)) return false;
    sd_code body = {0};
    sd_gen_array(&body, step, 0, "x");
    sd_gen_array(&body, step, 2, "values");
    sd_gen_array(&body, step, 3, "result");
    sd_gen_each(&body, sd_shape_count(shape));
    write_coordinates(&body, shape);
    sd_code_line(&body, "%s total = x[%s];", sd_gen_type(arrays[0].dtype),
                 offset_in(&arrays[0].layout, 1, "c1").s);
    if (terms > MOST_SEARCHED)
        open_sorted_terms(&body, step, &sort);
    else
        open_all_terms(&body, step);
    sd_code_line(&body, "total = op_add(total, values[%s]);",
                 offset_in(&arrays[2].layout, 1, "term").s);
    sd_code_line(&body, "}");
    sd_code_line(&body, "result[i] = total;");
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, step, &body, sd_gen_grid_for(sd_shape_count(shape)));
}
