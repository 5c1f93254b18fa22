/* Telling from a table's first lines what parts its cells, where its rows start, and which line is
 * its header. */
#include "io/csv/csv.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { FEWEST_SAMPLED = 32, MOST_SAMPLED = 1000, SAMPLED_BYTES = 1 << 18 };
/* However long the lines are, a sample ends here, and after a few of them with so many cells. */
enum { MOST_BYTES = 128 << 20, FEW_LINES = 3, MANY_CELLS = 1 << 21 };

typedef struct {
    const char *start, *comment;
    bool follows_gap;
    size_t first_cell, width;
    size_t numbers, texts;
} line;

/* The first records, as one delimiter cuts them. */
typedef struct {
    char delimiter;
    SD_ARRAY(line) lines;
    SD_ARRAY(sd_cell) cells;
    SD_ARRAY(sd_cell_kind) kinds;
    size_t width, score; /* of the width that makes the most rows of numbers */
    bool *is_numeric;    /* for each of those columns */
    size_t numeric_columns;
} sample;

static void free_sample(sample *s) {
    sd_free(s->lines.items);
    sd_free(s->cells.items);
    sd_free(s->kinds.items);
    sd_free(s->is_numeric);
}

/* "1 234" could be one number, but unless cells are clearly parted it is taken for two. */
static sd_cell_kind kind_in_sample(sd_cell cell, char delimiter) {
    sd_numeral numeral;
    sd_cell_kind kind = sd_cell_scan(cell, &numeral);
    bool is_clear = delimiter != SD_ONE_COLUMN && delimiter != ',';
    bool has_space = memchr(cell.start, ' ', (size_t)(cell.end - cell.start));
    return kind == SD_CELL_NUMBER && has_space && !is_clear ? SD_CELL_TEXT : kind;
}

static surd_status add_line(sample *s, const sd_records *record) {
    line added = {.start = record->start,
                  .comment = record->comment,
                  .follows_gap = record->follows_gap,
                  .first_cell = s->cells.count,
                  .width = record->cells.count};
    for (size_t i = 0; i < added.width; i++) {
        sd_cell_kind kind = kind_in_sample(record->cells.items[i], s->delimiter);
        added.numbers += kind == SD_CELL_NUMBER;
        added.texts += kind == SD_CELL_TEXT;
        if (!SD_PUSH(&s->cells, record->cells.items[i]) || !SD_PUSH(&s->kinds, kind))
            return SURD_E_MEMORY;
    }
    return SD_PUSH(&s->lines, added) ? SURD_OK : SURD_E_MEMORY;
}

static surd_status fill_sample(sample *s, sd_records *records, bool is_cut) {
    for (const char *start = records->at; s->lines.count < MOST_SAMPLED;) {
        if (s->lines.count >= FEWEST_SAMPLED && records->at - start > SAMPLED_BYTES) break;
        if (s->lines.count >= FEW_LINES && s->cells.count > MANY_CELLS) break;
        SD_TRY(sd_records_next(records));
        if (records->cells.count == 0 || (is_cut && records->at == records->end)) break;
        SD_TRY(add_line(s, records));
    }
    return SURD_OK;
}

/* A line counts once if it has a number, and twice if it has nothing else. */
static surd_status score_sample(sample *s, size_t narrowest) {
    size_t *scores = sd_calloc(s->cells.count + 1, sizeof *scores);
    if (!scores) return SURD_E_MEMORY;
    for (size_t i = 0; i < s->lines.count; i++) {
        const line *l = &s->lines.items[i];
        if (!l->numbers || l->width < narrowest) continue;
        size_t score = scores[l->width] += l->texts ? 1 : 2;
        if (score < s->score || (score == s->score && l->width < s->width)) continue;
        s->score = score;
        s->width = l->width;
    }
    sd_free(scores);
    return SURD_OK;
}

static surd_status take_sample(const sd_csv *csv, const char *from, size_t narrowest, sample *s) {
    bool is_cut = csv->end - from > MOST_BYTES;
    sd_records records = {
        .at = from, .end = is_cut ? from + MOST_BYTES : csv->end, .delimiter = s->delimiter};
    surd_status status = fill_sample(s, &records, is_cut);
    sd_free(records.cells.items);
    return status == SURD_OK ? score_sample(s, narrowest) : status;
}

static size_t first_with_number(const sample *s) {
    size_t i = 0;
    while (!s->lines.items[i].numbers) i++;
    return i;
}

/* Lines such as "1,5" are two cells, unless a header of one cell stands above them. Even that may
 * be a title, unless some line has no comma. */
static surd_status doubt_one_column(const sd_csv *csv, sample *s) {
    if (!s->score) return SURD_OK;
    size_t first = first_with_number(s), with_comma = 0, numbers = 0;
    for (size_t i = first; i < s->lines.count; i++) {
        const line *l = &s->lines.items[i];
        sd_cell cell = s->cells.items[i];
        numbers += l->numbers;
        with_comma += l->numbers && cell.start == l->start &&
                      memchr(cell.start, ',', (size_t)(cell.end - cell.start));
    }
    if (!with_comma) return SURD_OK;
    sd_cell above = s->cells.items[first ? first - 1 : 0], cell = s->cells.items[first];
    if (first == 0 || s->lines.items[first].follows_gap ||
        memchr(above.start, ',', (size_t)(above.end - above.start)) ||
        numbers * 4 < (s->lines.count - first) * 3)
        s->score = 0;
    if (!s->score || with_comma < numbers) return SURD_OK;
    return sd_fail(SURD_E_FORMAT,
                   "line %" PRId64 ", column 1: '%.*s' may be one number or two; say which with a "
                   "first line of 'sep=;' or 'sep=,'",
                   sd_line_number(csv->text, cell.start),
                   cell.end - cell.start > 40 ? 40 : (int)(cell.end - cell.start), cell.start);
}

/* Excel's way to state the delimiter. Returns where the table starts. */
static const char *take_stated_delimiter(sd_csv *csv) {
    enum { LENGTH = 4 };
    const char *at = csv->text + (csv->text < csv->end && *csv->text == '"');
    if (csv->end - at < LENGTH + 2 || !sd_cell_is((sd_cell){at, at + LENGTH}, "sep="))
        return csv->text;
    const char *after = at + LENGTH + 1 + (at > csv->text);
    if (after == csv->end || (*after != '\n' && *after != '\r')) return csv->text;
    csv->delimiter = at[LENGTH];
    return after;
}

static const line *above_first_row(const sample *s) {
    const line *l = s->lines.items;
    while (!l->numbers || l->width != s->width) l++;
    while (l > s->lines.items && l[-1].numbers && l[-1].width > 1) l--;
    return l > s->lines.items ? l - 1 : NULL;
}

/* Later delimiters turn up by chance in titles, text and numbers, so they must win clearly. But
 * commas may be decimal ones between blanks, which a header without commas gives away. */
static bool beats(const sample *s, const sample *best) {
    if (s->score * 4 > best->score * 5) return true;
    if (best->delimiter != ',' || !best->score || s->score < best->score) return false;
    const line *by_commas = above_first_row(best), *by_blanks = above_first_row(s);
    return by_commas && by_commas->width == 1 && by_blanks && by_blanks->width >= s->width;
}

static surd_status choose_delimiter(sd_csv *csv, sample *best) {
    static const char candidates[] = {'\t', ';', '|', SD_ONE_COLUMN, ',', SD_BY_BLANKS};
    const char *from = take_stated_delimiter(csv);
    best->delimiter = csv->delimiter;
    if (from > csv->text) return take_sample(csv, from, 1, best);
    for (size_t i = 0; i < SD_COUNT(candidates); i++) {
        sample s = {.delimiter = candidates[i]};
        bool is_single = s.delimiter == SD_ONE_COLUMN;
        surd_status status = take_sample(csv, from, is_single ? 1 : 2, &s);
        if (status == SURD_OK && is_single && s.score > best->score)
            status = doubt_one_column(csv, &s);
        bool wins = status == SURD_OK && beats(&s, best);
        free_sample(wins ? best : &s);
        if (wins) *best = s;
        SD_TRY(status);
    }
    csv->delimiter = best->delimiter;
    return SURD_OK;
}

static surd_status find_numeric_columns(sample *s) {
    s->is_numeric = sd_calloc(s->width, sizeof *s->is_numeric);
    if (!s->is_numeric) return SURD_E_MEMORY;
    for (size_t column = 0; column < s->width; column++) {
        size_t numbers = 0, texts = 0;
        for (size_t i = 0; i < s->lines.count; i++) {
            const line *l = &s->lines.items[i];
            if (l->width != s->width || !l->numbers) continue;
            numbers += s->kinds.items[l->first_cell + column] == SD_CELL_NUMBER;
            texts += s->kinds.items[l->first_cell + column] == SD_CELL_TEXT;
        }
        s->is_numeric[column] = numbers && numbers >= texts;
        s->numeric_columns += s->is_numeric[column];
    }
    return SURD_OK;
}

/* How many of a line's cells are of a kind, where numbers are due. */
static size_t count_kind(const sample *s, const line *l, sd_cell_kind kind) {
    size_t count = 0;
    for (size_t i = 0; i < l->width && i < s->width; i++)
        count += s->is_numeric[i] && s->kinds.items[l->first_cell + i] == kind;
    return count;
}

static bool is_all_text(const sample *s, const line *l) {
    return l->width == s->width && count_kind(s, l, SD_CELL_TEXT) == s->numeric_columns;
}

/* As in "0,1,2,label", which pandas writes. */
static bool numbers_its_columns(const sample *s, const line *l) {
    for (size_t i = 0; i < l->numbers; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i);
        if (!sd_cell_is(s->cells.items[l->first_cell + i], number)) return false;
    }
    return l->numbers >= 2;
}

/* Or like a spreadsheet's error, or a reading below some limit. */
static bool starts_like_a_number(sd_cell cell) {
    return cell.start < cell.end && strchr("0123456789+-.#<>", *cell.start);
}

static bool has_word(const sample *s, const line *l) {
    for (size_t i = l->first_cell; i < l->first_cell + l->width; i++)
        if (s->kinds.items[i] == SD_CELL_TEXT && !starts_like_a_number(s->cells.items[i]))
            return true;
    return false;
}

/* Whether lines with numbers lead up from this one to what could be a header. */
static bool is_below_header(const sample *s, const line *l) {
    while (l > s->lines.items && l[-1].numbers && !l->follows_gap) l--;
    return l > s->lines.items && !l->follows_gap && is_all_text(s, l - 1);
}

/* A row with a slip in it stays a row, so that the slip is reported. */
static bool is_above_the_rows(const sample *s, size_t index) {
    const line *l = &s->lines.items[index];
    if (!count_kind(s, l, SD_CELL_TEXT)) return !l->numbers && l->texts && l->width < s->width;
    if (!count_kind(s, l, SD_CELL_NUMBER)) return has_word(s, l) || !is_below_header(s, l);
    if (is_below_header(s, l)) return false;
    bool starts_with_word = !starts_like_a_number(s->cells.items[l->first_cell]);
    return (starts_with_word && s->is_numeric[0]) || numbers_its_columns(s, l);
}

/* From the first line that is surely a row, upwards. */
static size_t find_first_row(const sample *s) {
    size_t first = 0, most_numbers = 0;
    for (size_t i = 0; i < s->lines.count; i++) {
        const line *l = &s->lines.items[i];
        if (l->width != s->width) continue;
        size_t numbers = count_kind(s, l, SD_CELL_NUMBER), texts = count_kind(s, l, SD_CELL_TEXT);
        /* Not any further, or a bad row would pass for the header, and those above for titles. */
        if (numbers && !texts && (numbers > 1 || numbers == s->numeric_columns)) {
            first = i;
            break;
        }
        if (numbers > most_numbers) first = i;
        if (numbers > most_numbers) most_numbers = numbers;
    }
    while (first > 0 && !is_above_the_rows(s, first - 1)) first--;
    return first;
}

/* R writes no heading above its names of rows. */
static bool lacks_first_heading(const sample *s, const line *header) {
    const line *row = header + 1;
    return header->width + 1 == s->width && row->width == s->width &&
           s->kinds.items[row->first_cell + s->width - 1] != SD_CELL_MISSING &&
           (!s->is_numeric[0] || (*row->start == '"' && *header->start == '"'));
}

static bool looks_like_units(const sample *s, const line *l) {
    for (size_t i = 0; i < l->width; i++) {
        sd_cell cell = s->cells.items[l->first_cell + i];
        if (cell.start < cell.end && (*cell.start == '(' || *cell.start == '[')) return true;
    }
    return s->delimiter != SD_BY_BLANKS && s->width > 2;
}

static surd_status make_columns(sd_csv *csv, size_t width) {
    csv->columns = sd_arena_alloc(&csv->arena, width, sizeof *csv->columns);
    if (!csv->columns) return SURD_E_MEMORY;
    csv->width = width;
    return SURD_OK;
}

/* Of two lines that fit, the lower may hold units or the upper be a title. So both name columns,
 * the likelier first. */
static surd_status read_header(sd_csv *csv, const sample *s, size_t first_row) {
    const line *row = &s->lines.items[first_row], *header = first_row ? row - 1 : NULL;
    bool is_parted = s->delimiter != SD_BY_BLANKS;
    size_t skipped = header && lacks_first_heading(s, header);
    if (header && !skipped && header->width != s->width && is_parted &&
        (header->width == 1 || row->follows_gap))
        header = NULL;
    SD_TRY(make_columns(csv, header && is_parted ? header->width + skipped : s->width));
    const line *upper = header && first_row > 1 && is_all_text(s, header - 1) ? header - 1 : NULL;
    bool upper_first = upper && !header->follows_gap && looks_like_units(s, header), fits = false;
    if (upper_first) SD_TRY(sd_csv_take_headings(csv, upper->start, s->delimiter, 0, &fits));
    if (header) SD_TRY(sd_csv_take_headings(csv, header->start, s->delimiter, skipped, &fits));
    if (row->comment) SD_TRY(sd_csv_take_headings(csv, row->comment, s->delimiter, 0, &fits));
    if (row->comment && !fits && is_parted)
        SD_TRY(sd_csv_take_headings(csv, row->comment, SD_BY_BLANKS, 0, &fits));
    if (!upper_first && header && first_row > 1)
        SD_TRY(sd_csv_take_headings(csv, header[-1].start, s->delimiter, 0, &fits));
    return SURD_OK;
}

static surd_status name_columns(sd_csv *csv) {
    for (size_t i = 0; i < csv->width; i++) {
        sd_csv_column *column = &csv->columns[i];
        char number[24];
        size_t length = (size_t)snprintf(number, sizeof number, "%zu", i);
        column->name =
            column->heading ? column->heading : sd_arena_string(&csv->arena, number, length);
        if (!column->name) return SURD_E_MEMORY;
    }
    return SURD_OK;
}

static surd_status find_layout(sd_csv *csv, sample *s) {
    SD_TRY(choose_delimiter(csv, s));
    if (!s->score && csv->end - csv->text > MOST_BYTES)
        return sd_fail(SURD_E_LIMIT, "found no whole row of numbers in its first %d MiB",
                       MOST_BYTES >> 20);
    if (!s->score)
        return sd_fail(
            SURD_E_FORMAT,
            "found no rows of numbers, and it is not an .npy, .npz, safetensors or IDX file");
    SD_TRY(find_numeric_columns(s));
    size_t first_row = find_first_row(s);
    csv->first_row = s->lines.items[first_row].start;
    SD_TRY(read_header(csv, s, first_row));
    return name_columns(csv);
}

surd_status sd_csv_find_layout(sd_csv *csv) {
    sample s = {0};
    surd_status status = find_layout(csv, &s);
    free_sample(&s);
    return status;
}
