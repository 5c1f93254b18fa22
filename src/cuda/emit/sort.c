/* A merge sort in which each thread finds the place of one entry: first by counting within a short
 * run, and then, launch by launch, by a search in the neighbouring run. */
#include "cuda/emit/sort.h"

#include "graph/indexing.h"

#include <inttypes.h>

enum { FIRST_RUN = 64 };

static void declare(sd_code *body, const sd_step *step, const sd_cuda_sort *sort, const char *name,
                    int64_t offset) {
    const char *word = sort->is_wide ? "u64" : "u32";
    sd_code_line(body, "two<%s> *%s = (two<%s> *)(a.p[%d] + %" PRId64 "LL);", word, name, word,
                 step->access_count, offset);
}

void sd_gen_sorted(sd_code *body, const sd_step *step, const sd_cuda_sort *sort) {
    declare(body, step, sort, "sorted", sort->sorted);
}

static void open_entries(sd_code *body, const sd_cuda_sort *sort) {
    sd_code_line(body, "typedef %s word;", sort->is_wide ? "u64" : "u32");
    sd_code_line(body, "const i64 length = %" PRId64 "LL;", sort->length);
    sd_gen_each(body, sort->lines * sort->length);
    sd_code_line(body, "const i64 line = i / length, at = i %% length;");
}

static bool launch_entries(sd_generator *g, const sd_step *step, const sd_cuda_sort *sort,
                           sd_code *body) {
    sd_code_line(body, "}");
    return sd_gen_launch_on_arrays(g, step, body, sd_gen_grid_for(sort->lines * sort->length));
}

static bool launch_keys(sd_generator *g, const sd_step *step, const sd_cuda_sort *sort) {
    sd_code body = {0};
    sd_gen_sorted(&body, step, sort);
    open_entries(&body, sort);
    sd_code_line(&body, "word key;");
    sort->write_key(&body, step);
    sd_code_line(&body, "sorted[i].first = key, sorted[i].second = (word)at;");
    return launch_entries(g, step, sort, &body);
}

static void write_count(sd_code *body) {
    sd_code_line(body, "const i64 start = at / %d * %d, end = least(start + %d, length);",
                 FIRST_RUN, FIRST_RUN, FIRST_RUN);
    sd_code_line(body, "const word key = from[i].first;");
    sd_code_line(body, "i64 rank = 0;");
    sd_code_line(body, "for (i64 k = start; k < end; k++) {");
    sd_code_line(body, "const word other = from[line * length + k].first;");
    sd_code_line(body, "rank += other < key || (other == key && k < at);");
    sd_code_line(body, "}");
}

/* Of equal keys, those of the earlier run go first. */
static void write_merge(sd_code *body, const sd_cuda_sort *sort, int64_t run) {
    sd_code_line(body, "const i64 run = %" PRId64 "LL, kept = %" PRId64 "LL;", run,
                 sd_min(run, sort->wanted));
    sd_code_line(body, "if (at %% run >= kept) continue;");
    sd_code_line(body,
                 "const i64 start = at / (2 * run) * (2 * run), beside = (at / run ^ 1) * run;");
    sd_code_line(body, "const word key = from[i].first;");
    sd_code_line(body, "i64 low = 0, high = least(kept, length - beside);");
    sd_code_line(body, "while (low < high) {");
    sd_code_line(body, "const i64 middle = (low + high) / 2;");
    sd_code_line(body, "const word other = from[line * length + beside + middle].first;");
    sd_code_line(body, "if (other < key || (other == key && beside < at)) low = middle + 1;");
    sd_code_line(body, "else high = middle;");
    sd_code_line(body, "}");
    sd_code_line(body, "const i64 rank = at %% run + low;");
}

/* Joins sorted runs in pairs; with `run` 0, makes the first ones. */
static bool launch_pass(sd_generator *g, const sd_step *step, const sd_cuda_sort *sort,
                        int64_t from, int64_t run) {
    sd_code body = {0};
    declare(&body, step, sort, "from", from);
    sd_gen_sorted(&body, step, sort);
    open_entries(&body, sort);
    if (run)
        write_merge(&body, sort, run);
    else
        write_count(&body);
    sd_code_line(&body, "sorted[line * length + start + rank] = from[i];");
    return launch_entries(g, step, sort, &body);
}

bool sd_gen_sort(sd_generator *g, const sd_step *step, sd_cuda_sort *sort) {
    sort->is_wide |= sort->length > UINT32_MAX;
    int64_t bytes = sort->lines * sort->length * (sort->is_wide ? 16 : 8);
    int64_t spare = sd_gen_scratch(g, bytes);
    sort->sorted = sd_gen_scratch(g, bytes);
    bool ok = launch_keys(g, step, sort);
    for (int64_t run = 0; ok && run < sort->length; run = run ? 2 * run : FIRST_RUN) {
        int64_t from = sort->sorted;
        sort->sorted = spare;
        spare = from;
        ok = launch_pass(g, step, sort, from, run);
    }
    return ok;
}

/* NaNs are equal, and above all else. The two zeros are equal. */
static void write_element_key(sd_code *body, const sd_step *step) {
    const sd_routine_array *x = &step->routine.arrays[0];
    int64_t inner = x->layout.shape.dims[2];
    int sign = 8 * (int)surd_dtype_size(x->dtype) - 1;
    sd_gen_array(body, step, 0, "x");
    sd_code_line(
        body, "x += (line / %" PRId64 "LL * length + at) * %" PRId64 "LL + line %% %" PRId64 "LL;",
        inner, inner, inner);
    sd_code_line(body, "const word sign = (word)1 << %d;", sign);
    if (sd_is_float(x->dtype))
        sd_code_line(body, "key = *x != *x ? ~(word)0 : *x < 0 ? sign - as_bits(-*x) : "
                           "sign + as_bits(op_abs(*x));");
    else
        sd_code_line(body, "key = (word)*x ^ %s;", sd_is_signed(x->dtype) ? "sign" : "0 * sign");
    if (((const sd_sort_settings *)step->routine.settings)->descending)
        sd_code_line(body, "key = ~key;");
}

bool sd_gen_argsort(sd_generator *g, const sd_step *step) {
    const sd_routine_array *x = &step->routine.arrays[0];
    const sd_shape *shape = &step->routine.arrays[1].layout.shape;
    sd_cuda_sort sort = {.lines = shape->dims[0] * shape->dims[2],
                         .length = x->layout.shape.dims[1],
                         .wanted = shape->dims[1],
                         .is_wide = x->dtype != SURD_F32,
                         .write_key = write_element_key};
    if (!sd_gen_sort(g, step, &sort)) return false;
    sd_code body = {0};
    sd_gen_sorted(&body, step, &sort);
    sd_gen_array(&body, step, 1, "result");
    sd_code_line(&body, "const i64 wanted = %" PRId64 "LL, inner = %" PRId64 "LL;", sort.wanted,
                 shape->dims[2]);
    sd_gen_each(&body, sd_shape_count(shape));
    sd_code_line(&body, "const i64 line = i / (wanted * inner) * inner + i %% inner;");
    sd_code_line(&body,
                 "result[i] = (i64)sorted[line * %" PRId64 "LL + i / inner %% wanted].second;",
                 sort.length);
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, step, &body, sd_gen_grid_for(sd_shape_count(shape)));
}
