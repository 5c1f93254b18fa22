/* Cutting text into records, and those into cells. Empty lines and comments are passed over. */
#ifndef SD_IO_CSV_RECORDS_H
#define SD_IO_CSV_RECORDS_H

#include "base/memory.h"
#include "io/csv/cell.h"

/* Delimiters with a meaning of their own: any run of blanks, and none at all. */
enum { SD_BY_BLANKS = ' ', SD_ONE_COLUMN = '\n' };

/* Set the first three, and free `cells.items` in the end. */
typedef struct {
    const char *at, *end;
    char delimiter;
    /* Of the latest record: */
    SD_ARRAY(sd_cell) cells; /* none at the end of the text */
    const char *start;
    const char *comment; /* the text of the last comment just above it, or NULL */
    bool follows_gap;    /* an empty line lies just above it */
} sd_records;

surd_status sd_records_next(sd_records *records);
/* The line that `at` is on, from 1. */
int64_t sd_line_number(const char *text, const char *at);

#endif
