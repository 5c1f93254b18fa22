/* Turning picked columns into tensors, in one pass for all of them. */
#include "io/csv/csv.h"

#include <inttypes.h>
#include <string.h>

typedef union {
    int64_t whole;
    double real;
} element;

/* Holds whole numbers, exactly, until one is not. */
typedef struct {
    sd_csv_selection selection;
    element *elements;
    size_t count;
    bool is_real;
} result;

typedef struct {
    const sd_csv *csv;
    sd_records records;
    result *results;
    size_t count;
    SD_ARRAY(size_t) watched; /* the columns whose gaps drop a row */
    int64_t kept;
} reading;

static surd_status fail_cell(const sd_csv *csv, size_t column, sd_cell cell, const char *problem) {
    enum { SHOWN = 40 };
    const char *heading = csv->columns[column].heading;
    int length = 0;
    while (length < SHOWN && cell.start + length < cell.end &&
           (unsigned char)cell.start[length] >= ' ')
        length++;
    return sd_fail(SURD_E_FORMAT, "line %" PRId64 ", column %zu%s%.48s%s: '%.*s%s' %s",
                   sd_line_number(csv->text, cell.start), column + 1, heading ? " (" : "",
                   heading ? heading : "", heading ? ")" : "", length, cell.start,
                   cell.start + length < cell.end ? "..." : "", problem);
}

static surd_status check_column(const sd_csv *csv, size_t index, bool was_named) {
    const sd_csv_column *column = &csv->columns[index];
    if (column->first_text.start)
        return fail_cell(csv, index, column->first_text,
                         was_named || column->numbers
                             ? "is not a number"
                             : "is not a number; pick the columns to read, as in FILE:x,y");
    if (column->numbers) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "the column '%.48s' is empty", column->name);
}

typedef enum { AS_DECIMAL, AS_GROUPING, UNDECIDED } verdict;

/* For a number such as 1,234. Its column's other cells count first, and then the whole table's. */
static verdict judge_mark(const sd_csv *csv, size_t column, char mark) {
    bool is_point = mark == '.';
    unsigned same = is_point ? SD_DECIMAL_POINT : SD_DECIMAL_COMMA;
    unsigned other = is_point ? SD_DECIMAL_COMMA : SD_DECIMAL_POINT;
    unsigned grouping = is_point ? SD_GROUPING_POINT : SD_GROUPING_COMMA;
    unsigned marks = csv->columns[column].marks ? csv->columns[column].marks : csv->marks;
    if ((marks & same) && (marks & other))
        return is_point && !(marks & grouping) ? AS_DECIMAL : UNDECIDED;
    if (marks & same) return AS_DECIMAL;
    if (!marks) return is_point || csv->delimiter == ';' ? AS_DECIMAL : UNDECIDED;
    return (csv->marks & grouping) || (!is_point && csv->delimiter == ',') ? AS_GROUPING
                                                                           : UNDECIDED;
}

static surd_status add_cell(const sd_csv *csv, size_t column, sd_cell cell, result *out) {
    enum { DIGITS_IN_A_GROUP = 3 };
    sd_numeral numeral;
    sd_cell_scan(cell, &numeral);
    verdict mark = numeral.is_doubtful ? judge_mark(csv, column, numeral.decimal) : AS_DECIMAL;
    if (mark == UNDECIDED)
        return fail_cell(csv, column, cell,
                         "may have a decimal mark or a mark between thousands; save the table "
                         "with decimal points only");
    if (mark == AS_GROUPING) numeral.exponent += DIGITS_IN_A_GROUP;
    element *next = &out->elements[out->count++];
    if (!out->is_real && sd_numeral_whole(&numeral, cell, &next->whole)) return SURD_OK;
    for (element *e = out->elements; !out->is_real && e < next; e++) e->real = (double)e->whole;
    out->is_real = true;
    next->real = sd_numeral_real(&numeral, cell);
    return SURD_OK;
}

static bool is_kept(const reading *r) {
    const sd_records *row = &r->records;
    if (!sd_csv_is_row(r->csv, row)) return false;
    for (size_t i = 0; i < r->watched.count; i++) {
        size_t column = r->watched.items[i];
        sd_numeral numeral;
        if (column >= row->cells.count ||
            sd_cell_scan(row->cells.items[column], &numeral) != SD_CELL_NUMBER)
            return false;
    }
    return true;
}

/* The survey has counted the cells, but a mapped file may since have been written to. */
static surd_status fail_changed(void) {
    return sd_fail(SURD_E_IO, "it changed while it was being read");
}

static surd_status add_row(reading *r) {
    for (result *out = r->results; out < r->results + r->count; out++) {
        for (size_t i = 0; i < out->selection.columns.count; i++) {
            size_t column = out->selection.columns.items[i];
            if (column >= r->records.cells.count) return fail_changed();
            SD_TRY(add_cell(r->csv, column, r->records.cells.items[column], out));
        }
    }
    return SURD_OK;
}

static surd_status read_rows(reading *r, int64_t room) {
    for (;;) {
        SD_TRY(sd_records_next(&r->records));
        if (r->records.cells.count == 0) break;
        if (!is_kept(r)) continue;
        if (r->kept++ == room) return fail_changed();
        SD_TRY(add_row(r));
    }
    if (r->kept) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "each of its %" PRId64 " rows lacks a cell", r->csv->rows);
}

/* Gives the most rows that can be kept. */
static surd_status watch_gaps(reading *r, sd_csv_dropping dropping, int64_t *room) {
    const sd_csv *csv = r->csv;
    bool *is_picked = sd_calloc(csv->width, sizeof *is_picked), has_memory = is_picked;
    for (size_t i = 0; has_memory && i < r->count; i++)
        for (size_t k = 0; k < r->results[i].selection.columns.count; k++)
            is_picked[r->results[i].selection.columns.items[k]] = true;
    *room = csv->rows;
    for (size_t i = 0; has_memory && i < csv->width; i++) {
        const sd_csv_column *column = &csv->columns[i];
        bool counts = dropping == SD_CSV_DROP_BY_ALL ? column->numbers && !column->first_text.start
                                                     : is_picked[i];
        if (!counts || column->numbers == csv->rows) continue;
        if (column->numbers < *room) *room = column->numbers;
        has_memory = SD_PUSH(&r->watched, i);
    }
    sd_free(is_picked);
    return has_memory ? SURD_OK : SURD_E_MEMORY;
}

/* The tensor takes over the elements. */
static surd_status hand_over(result *out, int64_t rows, surd_tensor **tensor) {
    int64_t shape[] = {rows, (int64_t)out->selection.columns.count};
    *tensor = surd_tensor_wrap(NULL, out->elements, out->is_real ? SURD_F64 : SURD_I64,
                               out->selection.is_matrix ? 2 : 1, shape, NULL);
    SD_TRY(surd_tensor_on_free(*tensor, sd_free, out->elements));
    out->elements = NULL;
    return SURD_OK;
}

static surd_status read_all(reading *r, sd_csv_dropping dropping, const char *const *keys,
                            surd_tensor **tensors) {
    for (size_t i = 0; i < r->count; i++) {
        sd_csv_selection *selection = &r->results[i].selection;
        SD_TRY(sd_csv_select(r->csv, keys[i], selection));
        for (size_t k = 0; k < selection->columns.count; k++)
            SD_TRY(check_column(r->csv, selection->columns.items[k], keys[i]));
    }
    int64_t room;
    SD_TRY(watch_gaps(r, dropping, &room));
    for (result *out = r->results; out < r->results + r->count; out++) {
        out->elements =
            sd_alloc_aligned((size_t)room * out->selection.columns.count * sizeof(element));
        if (!out->elements) return SURD_E_MEMORY;
    }
    SD_TRY(read_rows(r, room));
    for (size_t i = 0; i < r->count; i++) SD_TRY(hand_over(&r->results[i], r->kept, &tensors[i]));
    return SURD_OK;
}

surd_status sd_csv_read(const sd_csv *csv, sd_csv_dropping dropping, size_t count,
                        const char *const *keys, surd_tensor **tensors, int64_t *dropped) {
    reading r = {.csv = csv, .records = sd_csv_records(csv, csv->first_row), .count = count};
    r.results = sd_calloc(count, sizeof *r.results);
    if (!r.results) return SURD_E_MEMORY;
    surd_status status = read_all(&r, dropping, keys, tensors);
    if (status == SURD_OK) *dropped = csv->rows - r.kept;
    for (size_t i = 0; i < count; i++) {
        sd_free(r.results[i].selection.columns.items);
        sd_free(r.results[i].elements);
    }
    sd_free(r.results);
    sd_free(r.watched.items);
    sd_free(r.records.cells.items);
    return status;
}
