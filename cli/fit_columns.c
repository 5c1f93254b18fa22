/* Which of a formula's names are columns. A heading matches whatever its case, but a formula may
 * well use both T and t, or start a parameter A beside a column a. */
#define _POSIX_C_SOURCE 200809L

#include "base/dtype.h"
#include "base/string.h"
#include "fit.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { MOST_LISTED = 12 };

static const char *source_of(const input_options *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0) return list->items[i].source;
    return NULL;
}

/* Whether a heading is the name in just this case, perhaps with a unit after it. */
static bool is_spelled(const surd_archive *archive, const char *name) {
    size_t length = strlen(name);
    const char *heading;
    for (size_t i = 0; (heading = surd_archive_name(archive, i)) != NULL; i++)
        if (strncmp(heading, name, length) == 0 && !isalnum((unsigned char)heading[length]) &&
            heading[length] != '_')
            return true;
    return false;
}

static surd_status list_headings(fit_job *work) {
    sd_string text = {0};
    const char *heading;
    for (size_t i = 0; i < MOST_LISTED && (heading = surd_archive_name(work->archive, i)); i++)
        sd_string_printf(&text, "%s'%.32s'", i ? ", " : "", heading);
    if (surd_archive_name(work->archive, MOST_LISTED)) sd_string_printf(&text, ", ...");
    work->headings = sd_string_finish(&text);
    if (!work->headings) return SURD_E_MEMORY;
    if (*work->headings) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "%.300s: it has no named columns; give a table or an .npz file",
                   work->line->fit.data);
}

static surd_status fail_without_column(const fit_job *work, const char *what, const char *name) {
    return sd_fail(SURD_E_NAME,
                   "%.300s: %s '%.64s'; the columns are %s; --column NAME=HEADING or NAME=NUMBER "
                   "gives one another name",
                   work->line->fit.data, what, name, work->headings);
}

static surd_status decide(fit_job *work, fit_name *own) {
    const command_line *line = work->line;
    own->key = source_of(&line->fit.columns, own->name);
    bool has_start = source_of(&line->inputs, own->name) != NULL;
    bool is_near = surd_archive_has(work->archive, own->name);
    if (own->key || (is_near && is_spelled(work->archive, own->name))) {
        if (!own->key) own->key = own->name;
        if (!has_start) return SURD_OK;
        return sd_fail(SURD_E_NAME,
                       "'%.64s' is a column, so it takes no start; give the parameter "
                       "another name",
                       own->name);
    }
    if (!is_near || has_start) return SURD_OK;
    for (const fit_name *other = work->names.items; other < work->names.items + work->names.count;
         other++) {
        if (other == own || strcasecmp(other->name, own->name) != 0) continue;
        if (is_spelled(work->archive, other->name)) return SURD_OK;
        if (!source_of(&line->inputs, other->name))
            return sd_fail(SURD_E_NAME,
                           "'%.64s' and '%.64s' both fit one column; give the "
                           "parameter among them a start",
                           own->name, other->name);
    }
    own->key = own->name;
    return SURD_OK;
}

/* A side without data would be fitted too, and y = a * x be solved by 0 = 0 * x. */
static surd_status check_names(const fit_job *work) {
    const fit_name *stray = NULL;
    bool left_has_column = false, has_column = false, has_parameter = false;
    for (const fit_name *own = work->names.items; own < work->names.items + work->names.count;
         own++) {
        if (own->is_in_sigma && !own->key)
            return fail_without_column(work, "--sigma needs a column", own->name);
        if (own->is_on_left && !own->key && !stray) stray = own;
        left_has_column |= own->is_on_left && own->key;
        has_column |= own->key != NULL;
        has_parameter |= !own->key;
    }
    if (stray && !left_has_column)
        return fail_without_column(work, "the left side needs data, but there is no column",
                                   stray->name);
    if (!has_column) return fail_without_column(work, "no column appears in", work->equation);
    return has_parameter
               ? SURD_OK
               : sd_fail(SURD_E_NAME, "the formula has no parameter: all its names are columns");
}

/* A column of whole numbers is read as integers, whose powers would wrap. */
static surd_tensor *as_float64(surd_tensor *tensor) {
    surd_dtype dtype = surd_tensor_dtype(tensor);
    if (dtype == SURD_F64) return surd_tensor_retain(tensor);
    surd_tensor *wide =
        surd_tensor_new(NULL, SURD_F64, surd_tensor_rank(tensor), surd_tensor_shape(tensor));
    const char *from = surd_tensor_data(tensor);
    double *to = wide ? surd_tensor_data(wide) : NULL;
    size_t size = surd_dtype_size(dtype), count = (size_t)surd_tensor_count(tensor);
    for (size_t i = 0; to && i < count; i++) to[i] = sd_to_double(dtype, from + i * size);
    return wide;
}

/* The length of the first vector is a symbol, so that a plot can use another. */
static surd_status declare(fit_job *work, const char *name, surd_tensor *tensor, int64_t *rows) {
    int rank = surd_tensor_rank(tensor);
    const int64_t *shape = surd_tensor_shape(tensor);
    if (rank == 1 && *rows < 0) *rows = shape[0];
    surd_value *input = rank == 1 && shape[0] == *rows
                            ? surd_input(work->graph, name, SURD_F64, "(_rows,)")
                            : surd_input_sized(work->graph, name, SURD_F64, rank, shape);
    surd_tensor *wide = input ? as_float64(tensor) : NULL;
    surd_status status = wide ? surd_store_set(work->store, name, wide) : sd_failure();
    surd_tensor_free(wide);
    return status;
}

static surd_status read_columns(fit_job *work) {
    const fit_name *names = work->names.items;
    const char **keys = sd_arena_alloc(&work->arena, work->names.count, sizeof(char *));
    surd_tensor **tensors = sd_arena_alloc(&work->arena, work->names.count, sizeof(surd_tensor *));
    if (!keys || !tensors) return SURD_E_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < work->names.count; i++)
        if (names[i].key) keys[count++] = names[i].key;
    SD_TRY(surd_archive_read_together(work->archive, count, keys, tensors));
    work->dropped_rows = surd_archive_dropped_rows(work->archive);
    surd_status status = SURD_OK;
    int64_t rows = -1;
    for (size_t i = 0; i < work->names.count; i++) {
        if (!names[i].key) continue;
        if (status == SURD_OK) status = declare(work, names[i].name, *tensors, &rows);
        surd_tensor_free(*tensors++);
    }
    return status;
}

surd_status fit_columns_load(fit_job *work) {
    const input_options *renamed = &work->line->fit.columns;
    for (size_t i = 0; i < renamed->count; i++)
        if (!fit_name_find(work, renamed->items[i].name))
            return sd_fail(SURD_E_NAME, "--column: the formula has no name '%.64s'",
                           renamed->items[i].name);
    const char *path = work->line->fit.data;
    work->archive = surd_archive_open(strcmp(path, "-") == 0 ? "/dev/stdin" : path);
    if (!work->archive) return sd_failure();
    SD_TRY(list_headings(work));
    for (size_t i = 0; i < work->names.count; i++) SD_TRY(decide(work, &work->names.items[i]));
    SD_TRY(check_names(work));
    SD_TRY(read_columns(work));
    surd_archive_free(work->archive);
    work->archive = NULL;
    return SURD_OK;
}
