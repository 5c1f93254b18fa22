/* Reads the columns that a formula names. */
#include "base/characters.h"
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
    const char **headings; /* with NULL after the last */
    surd_graph *graph;
    surd_store *store;
} reading;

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

/* For sd_free. */
static const char **headings_of(const surd_archive *archive) {
    size_t count = 0;
    while (surd_archive_name(archive, count)) count++;
    const char **headings = sd_calloc(count + 1, sizeof *headings);
    for (size_t i = 0; headings && i < count; i++) headings[i] = surd_archive_name(archive, i);
    return headings;
}

static const char *chosen_column(const reading *work, const char *name) {
    for (const char *const *pair = work->columns; pair && *pair; pair += 2)
        if (strcmp(pair[0], name) == 0) return pair[1];
    return NULL;
}

/* Leaves `*key` NULL for a parameter. */
static surd_status decide(const reading *work, const char *name, const char **key) {
    const char *picked = chosen_column(work, name), *wanted = picked ? picked : name;
    bool is_there = surd_archive_has(work->archive, wanted), is_column = false;
    sd_column_clue clue = is_there ? SD_IN_TABLE : SD_NO_CLUE;
    SD_TRY(surd_internal_formula_is_column(work->formula, work->store, work->headings, name,
                                           picked ? SD_PICKED : clue, &is_column));
    /* Only a table matches loosely by itself. */
    int64_t index = -1;
    if (is_column && !is_there && !sd_is_digit(wanted[*wanted == '-']))
        SD_TRY(surd_internal_find_heading(work->headings, wanted, &index));
    if (index >= 0) wanted = work->headings[index];
    *key = is_column ? wanted : NULL;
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
    reading work = {formula, archive, columns, NULL, graph, store};
    SD_TRY(list_headings(&work));
    work.headings = headings_of(archive);
    size_t count = formula->names.count, stored = surd_internal_store_count(store);
    const char **texts = sd_calloc(2 * count, sizeof *texts);
    surd_tensor **tensors = sd_calloc(count, sizeof(surd_tensor *));
    surd_status status = work.headings && texts && tensors
                             ? read_columns(&work, texts, texts + count, tensors)
                             : SURD_E_MEMORY;
    if (status != SURD_OK) surd_internal_store_truncate(store, stored);
    sd_free((void *)work.headings);
    sd_free((void *)texts);
    sd_free((void *)tensors);
    return status;
}
