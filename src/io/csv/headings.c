/* Making a line into the names of columns. */
#include "io/csv/csv.h"

typedef enum { JOIN_UNITS, JOIN_NEAR_WORDS } joining;

static int depth_change(sd_cell cell) {
    int change = 0;
    for (const char *c = cell.start; c < cell.end; c++)
        change += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
    return change;
}

/* Where blanks part the cells, they also part the words of one heading. */
static void join_words(sd_records *header, joining how) {
    sd_cell *cells = header->cells.items;
    size_t kept = 1;
    bool is_open = depth_change(cells[0]) > 0;
    for (size_t i = 1; i < header->cells.count; i++) {
        sd_cell cell = cells[i], *last = &cells[kept - 1];
        bool is_unit = is_open || *cell.start == '(' || *cell.start == '[';
        bool is_near = cell.start == last->end + 1 && *last->end == ' ';
        if (how == JOIN_UNITS ? is_unit : is_near)
            last->end = cell.end;
        else
            cells[kept++] = cell;
        is_open = is_open + depth_change(cell) > 0;
    }
    header->cells.count = kept;
}

/* With doubled quotes made single, and line breaks spaces. */
static char *heading_from(sd_arena *arena, sd_cell cell) {
    char *heading = sd_arena_alloc(arena, (size_t)(cell.end - cell.start) + 1, 1), *to = heading;
    for (const char *c = cell.start; heading && c < cell.end; c++) {
        *to++ = (unsigned char)*c < ' ' ? ' ' : *c;
        c += c + 1 < cell.end && ((*c == '"' && c[1] == '"') || (*c == '\r' && c[1] == '\n'));
    }
    return heading;
}

static surd_status take(sd_csv *csv, sd_records *header, size_t skipped, bool *fits) {
    const char *start = header->at;
    size_t wanted = csv->width - skipped;
    SD_TRY(sd_records_next(header));
    if (header->cells.count == 0 || header->follows_gap || header->comment) return SURD_OK;
    bool by_blanks = header->delimiter == SD_BY_BLANKS;
    if (by_blanks && header->cells.count > wanted) join_words(header, JOIN_UNITS);
    const sd_cell *cells = header->cells.items;
    /* As in "Data:  y  x". */
    bool has_label = by_blanks && header->cells.count == wanted + 1 && cells[0].end[-1] == ':';
    if (by_blanks && !has_label && header->cells.count > wanted)
        join_words(header, JOIN_NEAR_WORDS);
    if (header->cells.count - has_label != wanted) return SURD_OK;
    *fits = true;
    for (size_t i = 0; i < wanted; i++) {
        sd_cell cell = cells[i + has_label];
        sd_csv_column *column = &csv->columns[i + skipped];
        const char **name = csv->header ? &column->alias : &column->heading;
        if (*name || cell.start == cell.end) continue;
        *name = heading_from(&csv->arena, cell);
        if (!*name) return SURD_E_MEMORY;
    }
    if (!csv->header) csv->header = start;
    return SURD_OK;
}

surd_status sd_csv_take_headings(sd_csv *csv, const char *start, char delimiter, size_t skipped,
                                 bool *fits) {
    sd_records header = {.at = start, .end = csv->first_row, .delimiter = delimiter};
    *fits = false;
    surd_status status = take(csv, &header, skipped, fits);
    sd_free(header.cells.items);
    return status;
}
