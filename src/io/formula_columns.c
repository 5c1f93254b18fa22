/* Which of a formula's names are columns. A heading matches whatever its case, but a formula may
 * well use both T and t, or start a parameter A beside a column a. */
#include "base/dtype.h"
#include "internal.h"
#include "solve/formula.h"

#include <stdio.h>
#include <surd/io.h>

enum { MOST_LISTED = 12 };

typedef struct {
    surd_formula *formula;
    surd_archive *archive;
    const char *const *columns;
    surd_graph *graph;
    surd_store *store;
} reading;

/* These two do not depend on the locale. */
static int lower_case(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }
static bool is_in_name(char c) {
    return (lower_case(c) >= 'a' && lower_case(c) <= 'z') || (c >= '0' && c <= '9') || c == '_';
}

static bool is_same_but_for_case(const char *a, const char *b) {
    while (*a && lower_case(*a) == lower_case(*b)) a++, b++;
    return *a == *b;
}

/* Whether a heading is the name in just this case, perhaps with a unit after it. */
static bool is_spelled(const surd_archive *archive, const char *name) {
    size_t length = strlen(name);
    const char *heading;
    for (size_t i = 0; (heading = surd_archive_name(archive, i)) != NULL; i++)
        if (strncmp(heading, name, length) == 0 && !is_in_name(heading[length])) return true;
    return false;
}

static surd_status list_headings(const reading *work) {
    char *end = work->formula->columns;
    const char *heading;
    _Static_assert(sizeof work->formula->columns > MOST_LISTED * 36 + 6, "room for the list");
    for (size_t i = 0; i < MOST_LISTED && (heading = surd_archive_name(work->archive, i)); i++)
        end += snprintf(end, 37, "%s'%.32s'", i ? ", " : "", heading);
    if (surd_archive_name(work->archive, MOST_LISTED)) snprintf(end, 6, ", ...");
    if (end != work->formula->columns) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "the data has no named columns; give a table or an .npz file");
}

static const char *chosen_column(const reading *work, const char *name) {
    for (const char *const *pair = work->columns; pair && *pair; pair += 2)
        if (strcmp(pair[0], name) == 0) return pair[1];
    return NULL;
}

/* Leaves `*key` NULL for a parameter. */
static surd_status decide(const reading *work, const char *name, const char **key) {
    *key = chosen_column(work, name);
    bool has_start = surd_store_get(work->store, name) != NULL;
    bool is_near = surd_archive_has(work->archive, name);
    if (*key || (is_near && is_spelled(work->archive, name))) {
        if (!*key) *key = name;
        if (!has_start) return SURD_OK;
        return sd_fail(SURD_E_NAME,
                       "'%.64s' is a column, so it takes no start; give the parameter another name",
                       name);
    }
    if (!is_near || has_start) return SURD_OK;
    const char *other;
    for (size_t i = 0; (other = surd_formula_name(work->formula, i)) != NULL; i++) {
        if (other == name || !is_same_but_for_case(other, name)) continue;
        if (is_spelled(work->archive, other)) return SURD_OK;
        if (!surd_store_get(work->store, other))
            return sd_fail(SURD_E_NAME,
                           "'%.64s' and '%.64s' both fit one column; give the parameter among "
                           "them a start",
                           name, other);
    }
    *key = name;
    return SURD_OK;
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
static surd_status declare(const reading *work, const char *name, surd_tensor *tensor,
                           int64_t *rows) {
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

/* Each array has room for all the formula's names. */
static surd_status read_columns(const reading *work, const char **names, const char **keys,
                                surd_tensor **tensors) {
    size_t count = 0;
    for (size_t i = 0; i < work->formula->names.count; i++) {
        names[count] = work->formula->names.items[i].name;
        SD_TRY(decide(work, names[count], &keys[count]));
        if (keys[count]) count++;
    }
    if (!count) return SURD_OK; /* the fit says what that leaves lacking */
    SD_TRY(surd_archive_read_together(work->archive, count, keys, tensors));
    surd_status status = SURD_OK;
    int64_t rows = -1;
    for (size_t i = 0; i < count; i++) {
        if (status == SURD_OK) status = declare(work, names[i], tensors[i], &rows);
        surd_tensor_free(tensors[i]);
    }
    return status;
}

surd_status surd_formula_read(surd_formula *formula, surd_archive *archive,
                              const char *const *columns, surd_graph *graph, surd_store *store) {
    if (!formula || !archive || !graph || !store)
        return sd_fail_null("formula_read", "an argument");
    for (const char *const *pair = columns; pair && *pair; pair += 2) {
        if (!pair[1]) return sd_fail(SURD_E_ARGUMENT, "formula_read: '%.64s' has no key", *pair);
        if (!sd_formula_find(formula, *pair))
            return sd_fail(SURD_E_NAME,
                           "a column is given for '%.64s', but the formula has no such name",
                           *pair);
    }
    reading work = {formula, archive, columns, graph, store};
    SD_TRY(list_headings(&work));
    size_t count = formula->names.count, stored = surd_internal_store_count(store);
    const char **texts = sd_calloc(2 * count, sizeof *texts);
    surd_tensor **tensors = sd_calloc(count, sizeof(surd_tensor *));
    surd_status status =
        texts && tensors ? read_columns(&work, texts, texts + count, tensors) : SURD_E_MEMORY;
    if (status != SURD_OK) surd_internal_store_truncate(store, stored);
    sd_free((void *)texts);
    sd_free((void *)tensors);
    return status;
}
