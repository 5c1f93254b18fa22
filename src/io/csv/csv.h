/* Tables of text, as people and programs save them. docs/files.md has the rules. */
#ifndef SD_IO_CSV_CSV_H
#define SD_IO_CSV_CSV_H

#include "base/table.h"
#include "io/csv/records.h"

#include <surd/tensor.h>

/* What cells have shown about the marks in numbers. */
enum { SD_DECIMAL_POINT = 1, SD_DECIMAL_COMMA = 2, SD_GROUPING_POINT = 4, SD_GROUPING_COMMA = 8 };

typedef struct {
    const char *name;    /* the heading, or else the column's number */
    const char *heading; /* NULL if it has none */
    const char *alias;   /* from another line that may be the header, or NULL */
    int64_t numbers;
    sd_cell first_text; /* both NULL if there is none */
    unsigned marks;
    bool has_namesake; /* a later column has its heading */
} sd_csv_column;

/* Starts as {0}, and needs sd_csv_close even if it failed to open. */
typedef struct {
    const char *text, *end;
    char *converted; /* what `text` points into, if the file is UTF-16 */
    char delimiter;
    const char *header; /* NULL if no line is */
    const char *first_row;
    sd_csv_column *columns;
    size_t width;
    sd_table by_heading; /* the first column of each */
    int64_t rows;        /* those that will be dropped too */
    unsigned marks;
    sd_arena arena;
} sd_csv;

/* Goes through all of the text, which must outlive the table. */
surd_status sd_csv_open(sd_csv *csv, const void *bytes, size_t size);
void sd_csv_close(sd_csv *csv);
bool sd_csv_has(const sd_csv *csv, const char *heading);

/* Which columns a row must have cells in: all that hold numbers, or those that are picked. */
typedef enum { SD_CSV_DROP_BY_ALL, SD_CSV_DROP_BY_PICKED } sd_csv_dropping;

/* `tensors` start as NULL, and are the caller's to free after a failure too. */
surd_status sd_csv_read(const sd_csv *csv, sd_csv_dropping dropping, size_t count,
                        const char *const *keys, surd_tensor **tensors, int64_t *dropped);

/* The rest is shared within this folder. */

static inline sd_records sd_csv_records(const sd_csv *csv, const char *from) {
    return (sd_records){.at = from, .end = csv->end, .delimiter = csv->delimiter};
}

/* Sets the delimiter, the header, the first row, the width and the columns' names. */
surd_status sd_csv_find_layout(sd_csv *csv);
/* Names the columns from the line at `start`, unless `*fits` comes back false. The second line to
 * fit gives aliases. */
surd_status sd_csv_take_headings(sd_csv *csv, const char *start, char delimiter, size_t skipped,
                                 bool *fits);
/* Whether a record can give cells at all: it is no note, and its cells' columns are known. */
bool sd_csv_is_row(const sd_csv *csv, const sd_records *record);

typedef struct {
    SD_ARRAY(size_t) columns;
    bool is_matrix;
} sd_csv_selection;

surd_status sd_csv_index_headings(sd_csv *csv);
/* The caller frees `columns.items`, after a failure too. */
surd_status sd_csv_select(const sd_csv *csv, const char *key, sd_csv_selection *selection);

#endif
