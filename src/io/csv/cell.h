/* What one cell of a table says: a number, nothing, or text. The locale plays no part. */
#ifndef SD_IO_CSV_CELL_H
#define SD_IO_CSV_CELL_H

#include "base/characters.h"

#include <surd/core.h>

/* Without its quotes and the blanks around it. */
typedef struct {
    const char *start, *end;
} sd_cell;

typedef enum { SD_CELL_MISSING, SD_CELL_NUMBER, SD_CELL_TEXT } sd_cell_kind;

/* digits * 10^exponent, and how it was written. */
typedef struct {
    uint64_t digits;
    int64_t exponent;
    bool is_negative, is_infinite;
    bool is_long;     /* there are more digits than `digits` holds */
    bool is_doubtful; /* as in 1,234: the decimal mark may also be one between thousands */
    char decimal;     /* '.', ',' or 0 */
    char grouping;    /* '.', ',', ' ', '\'' or 0 */
} sd_numeral;

/* Whether it is `word`, which is in lower case, in any case. */
bool sd_cell_is(sd_cell cell, const char *word);
/* Fills `numeral` for a number. */
sd_cell_kind sd_cell_scan(sd_cell cell, sd_numeral *numeral);
/* Correctly rounded. `cell` is what was scanned. */
double sd_numeral_real(const sd_numeral *numeral, sd_cell cell);
/* False unless int64 holds it exactly. */
bool sd_numeral_whole(const sd_numeral *numeral, sd_cell cell, int64_t *whole);

#endif
