/* Picking columns by a key, as in "x", "x,y", "pixel0:pixel783" or "1:". */
#include "base/heading.h"
#include "io/csv/csv.h"

#include <inttypes.h>
#include <string.h>

static sd_cell whole(const char *text) { return (sd_cell){text, text + strlen(text)}; }

static int shown_length(sd_cell name) {
    return name.end - name.start > 64 ? 64 : (int)(name.end - name.start);
}

static bool is_like(sd_cell name, const char *heading, sd_likeness how) {
    return sd_is_like_heading(name.start, name.end, heading, how);
}

static bool is_headed(const void *column, const void *name) {
    return is_like(*(const sd_cell *)name, ((const sd_csv_column *)column)->heading, SD_EXACT);
}

static sd_csv_column *find_exactly(const sd_csv *csv, sd_cell name) {
    uint64_t hash = sd_hash(0, name.start, (size_t)(name.end - name.start));
    return sd_table_find(&csv->by_heading, hash, is_headed, &name);
}

surd_status sd_csv_index_headings(sd_csv *csv) {
    for (sd_csv_column *column = csv->columns; column < csv->columns + csv->width; column++) {
        if (!column->heading) continue;
        sd_csv_column *first = find_exactly(csv, whole(column->heading));
        if (first)
            first->has_namesake = true;
        else if (!sd_table_add_named(&csv->by_heading, column))
            return SURD_E_MEMORY;
    }
    return SURD_OK;
}

/* Returns how many columns match best, and gives the first two. */
static size_t match(const sd_csv *csv, sd_cell name, sd_likeness loosest, size_t found[2]) {
    const sd_csv_column *exact = find_exactly(csv, name);
    size_t count = exact && !exact->has_namesake;
    if (count) found[0] = (size_t)(exact - csv->columns);
    for (int pass = 0; pass < 2 * ((int)loosest + 1) && count == 0; pass++) {
        for (size_t i = 0; i < csv->width; i++) {
            const sd_csv_column *column = &csv->columns[i];
            if (!is_like(name, pass % 2 ? column->alias : column->heading, (sd_likeness)(pass / 2)))
                continue;
            if (count < 2) found[count] = i;
            count++;
        }
    }
    return count;
}

bool sd_csv_has(const sd_csv *csv, const char *heading) {
    size_t found[2];
    return match(csv, whole(heading), SD_WITHOUT_UNIT, found) > 0;
}

static surd_status fail_unknown(const sd_csv *csv, sd_cell name) {
    enum { LISTED = 8 };
    surd_internal_set_error(SURD_E_NAME, "there is no column '%.*s'", shown_length(name),
                            name.start);
    if (!csv->header)
        return sd_fail(SURD_E_NAME,
                       "%s; no line above line %" PRId64 " has a heading for each column, so "
                       "pick by number, from 0 to %zu",
                       surd_last_error(), sd_line_number(csv->text, csv->first_row),
                       csv->width - 1);
    surd_internal_set_error(SURD_E_NAME, "%s; line %" PRId64 " has", surd_last_error(),
                            sd_line_number(csv->text, csv->header));
    for (size_t i = 0; i < csv->width && i < LISTED; i++)
        surd_internal_set_error(SURD_E_NAME, "%s%s '%.48s'", surd_last_error(), i ? "," : "",
                                csv->columns[i].name);
    return sd_fail(SURD_E_NAME, "%s%s", surd_last_error(), csv->width > LISTED ? ", ..." : "");
}

static surd_status find_heading(const sd_csv *csv, sd_cell name, size_t *column) {
    size_t found[2], count = match(csv, name, SD_WITHOUT_UNIT, found);
    if (count == 0) return fail_unknown(csv, name);
    *column = found[0];
    if (count == 1) return SURD_OK;
    return sd_fail(SURD_E_NAME,
                   "line %" PRId64 ": '%.*s' may mean '%.48s' or '%.48s'; give the whole heading, "
                   "or the number %zu or %zu",
                   sd_line_number(csv->text, csv->header), shown_length(name), name.start,
                   csv->columns[found[0]].name, csv->columns[found[1]].name, found[0], found[1]);
}

static bool read_number(sd_cell text, int64_t *number) {
    bool is_negative = text.start < text.end && *text.start == '-';
    text.start += is_negative;
    if (text.start == text.end || text.end - text.start > 18) return false;
    for (*number = 0; text.start < text.end; text.start++) {
        if (!sd_is_digit(*text.start)) return false;
        *number = *number * 10 + (*text.start - '0');
    }
    if (is_negative) *number = -*number;
    return true;
}

/* One column, or one end of a range. */
typedef struct {
    sd_cell text;
    bool is_quoted;
} term;

static term take_term(const char **key) {
    const char *start = *key + strspn(*key, " ");
    const char *close = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    if (close) {
        *key = close + 1 + strspn(close + 1, " ");
        return (term){{start + 1, close}, true};
    }
    const char *end = *key = start + strcspn(start, ",:");
    while (end > start && end[-1] == ' ') end--;
    return (term){{start, end}, false};
}

/* With `is_end`, gives the place after the range. A number too large for a place may be a heading,
 * such as a year. */
static surd_status find_place(const sd_csv *csv, term t, bool is_end, size_t *place) {
    int64_t number, width = (int64_t)csv->width;
    size_t found[2];
    if (!t.is_quoted && read_number(t.text, &number)) {
        if (number >= -width && number < width + is_end) {
            *place = (size_t)(number < 0 ? number + width : number);
            return SURD_OK;
        }
        if (!match(csv, t.text, SD_EXACT, found))
            return sd_fail(SURD_E_NAME, "there is no column %" PRId64 "; they count from 0 to %zu",
                           number, csv->width - 1);
    }
    SD_TRY(find_heading(csv, t.text, place));
    *place += is_end;
    return SURD_OK;
}

static bool is_absent(term t) { return !t.is_quoted && t.text.start == t.text.end; }

/* Passes over columns that are empty from the header down. */
static surd_status add_range(const sd_csv *csv, size_t first, size_t end, sd_csv_selection *out) {
    size_t before = out->columns.count;
    for (size_t i = first; i < end; i++) {
        const sd_csv_column *column = &csv->columns[i];
        bool is_used = column->heading || column->numbers || column->first_text.start;
        if (is_used && !SD_PUSH(&out->columns, i)) return SURD_E_MEMORY;
    }
    if (out->columns.count > before) return SURD_OK;
    return sd_fail(SURD_E_NAME, "the range %zu:%zu holds no column", first, end);
}

static surd_status add_item(const sd_csv *csv, const char **key, sd_csv_selection *out) {
    term from = take_term(key);
    size_t first = 0, end = csv->width;
    if (**key != ':' || !is_absent(from)) SD_TRY(find_place(csv, from, false, &first));
    if (**key != ':') return SD_PUSH(&out->columns, first) ? SURD_OK : SURD_E_MEMORY;
    ++*key;
    out->is_matrix = true;
    term to = take_term(key);
    if (!is_absent(to)) SD_TRY(find_place(csv, to, true, &end));
    return add_range(csv, first, end, out);
}

surd_status sd_csv_select(const sd_csv *csv, const char *key, sd_csv_selection *selection) {
    *selection = (sd_csv_selection){0};
    if (!key) {
        SD_TRY(add_range(csv, 0, csv->width, selection));
        selection->is_matrix = selection->columns.count > 1;
        return SURD_OK;
    }
    size_t found[2];
    if (strpbrk(key, ",:'\"") && match(csv, whole(key), SD_ANY_CASE, found) == 1)
        return SD_PUSH(&selection->columns, found[0]) ? SURD_OK : SURD_E_MEMORY;
    for (const char *rest = key;; rest++) {
        SD_TRY(add_item(csv, &rest, selection));
        if (!*rest) return SURD_OK;
        if (*rest != ',')
            return sd_fail(SURD_E_SYNTAX, "'%.64s' is not a list of columns and ranges", key);
        selection->is_matrix = true;
    }
}
