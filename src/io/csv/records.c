#include "io/csv/records.h"

#include "base/characters.h"

#include <string.h>

enum { MOST_CELLS = 4000000 };

static bool is_blank(const sd_records *r, char c) {
    return c == ' ' || (c == '\t' && r->delimiter != '\t');
}

static bool ends_cell(const sd_records *r, char c) {
    return c == r->delimiter || sd_is_line_break(c) || (c == '\t' && r->delimiter == SD_BY_BLANKS);
}

static const char *skip_blanks(const sd_records *r, const char *at) {
    while (at < r->end && is_blank(r, *at)) at++;
    return at;
}

static const char *next_line(const sd_records *r, const char *at) {
    while (at < r->end && !sd_is_line_break(*at)) at++;
    if (at < r->end && *at++ == '\r' && at < r->end && *at == '\n') at++;
    return at;
}

/* Text that was copied from a web page brings no-break spaces along. */
static inline sd_cell trimmed(const char *start, const char *end) {
    for (;;) {
        if (start < end && (*start == ' ' || *start == '\t'))
            start++;
        else if (start < end && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        else if (end - start >= 2 && memcmp(start, "\xC2\xA0", 2) == 0)
            start += 2;
        else if (end - start >= 2 && memcmp(end - 2, "\xC2\xA0", 2) == 0)
            end -= 2;
        else
            return (sd_cell){start, end};
    }
}

/* A spreadsheet's #N/A and #DIV/0! are cells. */
static bool is_comment(const sd_records *r, const char *at) {
    if (*at != '#') return *at == '%' || (*at == '/' && at + 1 < r->end && at[1] == '/');
    const char *end = at + 1;
    while (end < r->end && ((*end >= 'A' && *end <= 'Z') || *end == '/' || *end == '0')) end++;
    bool is_error = end > at + 1 && end < r->end && (*end == '!' || *end == '?');
    return !is_error && !sd_cell_is((sd_cell){at, end}, "#n/a");
}

/* Only double quotes may span lines. Quotes that do not enclose a whole cell are plain text. */
static bool take_quoted(sd_records *r, sd_cell *cell) {
    char quote = *r->at;
    const char *close = r->at + 1;
    for (; close < r->end && (quote == '"' || !sd_is_line_break(*close)); close++) {
        if (*close != quote) continue;
        if (close + 1 == r->end || close[1] != quote) break;
        close++;
    }
    if (close == r->end || *close != quote) return false;
    const char *after = r->delimiter == SD_BY_BLANKS ? close + 1 : skip_blanks(r, close + 1);
    if (after < r->end && !ends_cell(r, *after)) return false;
    *cell = trimmed(r->at + 1, close);
    r->at = after;
    return true;
}

/* A comment may follow a number, after a blank. */
static bool starts_late_comment(const sd_records *r, const char *start, const char *at) {
    sd_numeral numeral;
    return at > start && is_blank(r, at[-1]) &&
           sd_cell_scan(trimmed(start, at), &numeral) == SD_CELL_NUMBER;
}

/* Visible ASCII that neither quotes nor starts a comment, of which most cells are made. */
static bool is_ordinary(char c) { return (signed char)c > '#'; }

static sd_cell take_plain(sd_records *r) {
    const char *start = r->at, *at = start;
    const char *end = r->end, delimiter = r->delimiter;
    while (at < end && is_ordinary(*at) && *at != delimiter) at++;
    r->at = at;
    if (at == end || ends_cell(r, *at)) return (sd_cell){start, at};
    while (at < r->end && !ends_cell(r, *at) && *at != '#') at++;
    if (at < r->end && *at == '#' && starts_late_comment(r, start, at)) {
        for (r->at = at; r->at < r->end && !sd_is_line_break(*r->at);) r->at++;
        return trimmed(start, at);
    }
    while (at < r->end && !ends_cell(r, *at)) at++;
    r->at = at;
    return trimmed(start, at);
}

/* Moves past the delimiter, unless the record is over. */
static bool has_another_cell(sd_records *r) {
    if (r->at == r->end || sd_is_line_break(*r->at)) return false;
    r->at = skip_blanks(r, r->at + 1);
    if (r->delimiter != SD_BY_BLANKS) return true;
    return r->at < r->end && !sd_is_line_break(*r->at) && !(*r->at == '#' && is_comment(r, r->at));
}

/* Leaves no cells if there are only delimiters. */
static surd_status take_cells(sd_records *r) {
    bool is_empty = true;
    do {
        sd_cell cell;
        bool is_quoted =
            r->at < r->end && (*r->at == '"' || *r->at == '\'') && take_quoted(r, &cell);
        if (!is_quoted) cell = take_plain(r);
        is_empty &= cell.start == cell.end;
        if (r->cells.count == MOST_CELLS)
            return sd_fail(SURD_E_LIMIT, "a line has more than %d cells", MOST_CELLS);
        if (!SD_PUSH(&r->cells, cell)) return SURD_E_MEMORY;
    } while (has_another_cell(r));
    if (is_empty) r->cells.count = 0;
    return SURD_OK;
}

surd_status sd_records_next(sd_records *r) {
    r->cells.count = 0;
    r->comment = NULL;
    r->follows_gap = false;
    while (r->cells.count == 0 && (r->at = skip_blanks(r, r->at)) < r->end) {
        r->start = r->at;
        if (sd_is_line_break(*r->at)) {
            while (r->at < r->end && sd_is_line_break(*r->at)) r->at++;
            r->follows_gap = true;
            continue;
        }
        if (is_comment(r, r->at)) {
            while (r->at < r->end && *r->at == *r->start) r->at++;
            r->comment = r->at;
        } else {
            SD_TRY(take_cells(r));
            r->follows_gap |= r->cells.count == 0;
        }
        r->at = next_line(r, r->at);
    }
    return SURD_OK;
}

int64_t sd_line_number(const char *text, const char *at) {
    int64_t line = 1;
    for (const char *c = text; c < at; c++)
        line += *c == '\r' || (*c == '\n' && (c == text || c[-1] != '\r'));
    return line;
}
