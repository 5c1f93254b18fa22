/* Opening a table: its text, its layout, and a survey of what each column holds. */
#include "io/contents.h"
#include "io/csv/csv.h"
#include "io/system.h"
#include "system/text.h"

#include <inttypes.h>

static surd_status convert_utf16(sd_csv *csv) {
    size_t bytes = (size_t)(csv->end - csv->text), length;
    csv->converted = sd_alloc_aligned(bytes / 2 * 3);
    if (!csv->converted) return SURD_E_MEMORY;
    sd_conversion result = sd_utf8_from_utf16(csv->text, bytes, csv->converted, &length);
    if (result == SD_NO_CONVERTER) return sd_fail_system("convert from UTF-16");
    csv->text = csv->converted;
    csv->end = csv->text + length;
    if (result == SD_CONVERTED) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "line %" PRId64 ": the UTF-16 text is damaged or truncated",
                   sd_line_number(csv->text, csv->end));
}

static bool starts_with(const sd_csv *csv, const char *mark) {
    return (size_t)(csv->end - csv->text) >= strlen(mark) &&
           memcmp(csv->text, mark, strlen(mark)) == 0;
}

/* Numbers are the same bytes in UTF-8 and in the one-byte encodings, so those need no converting.
 */
static surd_status find_text(sd_csv *csv) {
    static const char utf8_mark[] = "\xEF\xBB\xBF", dos_end_of_file = 0x1A;
    if (starts_with(csv, "\xFF\xFE") || starts_with(csv, "\xFE\xFF")) SD_TRY(convert_utf16(csv));
    while (starts_with(csv, utf8_mark)) csv->text += strlen(utf8_mark);
    if (csv->end > csv->text && csv->end[-1] == dos_end_of_file) csv->end--;
    const char *zero = memchr(csv->text, 0, (size_t)(csv->end - csv->text));
    if (!zero) return SURD_OK;
    return sd_fail(SURD_E_FORMAT, "line %" PRId64 " has a zero byte; save the table as UTF-8",
                   sd_line_number(csv->text, zero));
}

/* The number of cells up to the last that is not empty. */
static size_t filled_width(const sd_records *record) {
    size_t width = record->cells.count;
    while (record->cells.items[width - 1].start == record->cells.items[width - 1].end) width--;
    return width;
}

bool sd_csv_is_row(const sd_csv *csv, const sd_records *record) {
    if (csv->delimiter == SD_BY_BLANKS) return record->cells.count >= csv->width;
    sd_numeral numeral;
    return csv->width == 1 || filled_width(record) > 1 ||
           sd_cell_scan(record->cells.items[0], &numeral) != SD_CELL_TEXT;
}

static unsigned marks_shown_by(const sd_numeral *numeral) {
    if (numeral->grouping == '.') return SD_GROUPING_POINT | SD_DECIMAL_COMMA;
    if (numeral->grouping == ',') return SD_GROUPING_COMMA | SD_DECIMAL_POINT;
    if (numeral->is_doubtful || !numeral->decimal) return 0;
    return numeral->decimal == '.' ? SD_DECIMAL_POINT : SD_DECIMAL_COMMA;
}

static surd_status fail_wide(const sd_csv *csv, const sd_records *record) {
    int64_t line = sd_line_number(csv->text, record->start);
    const char *advice = csv->delimiter == ',' ? "; decimal commas need quotes, or semicolons "
                                                 "between the cells"
                                               : "";
    if (!csv->header)
        return sd_fail(SURD_E_FORMAT, "line %" PRId64 " has %zu cells, but most have %zu%s", line,
                       filled_width(record), csv->width, advice);
    return sd_fail(SURD_E_FORMAT,
                   "line %" PRId64 " has %zu cells, but the header on line %" PRId64 " has %zu%s",
                   line, filled_width(record), sd_line_number(csv->text, csv->header), csv->width,
                   advice);
}

static bool labels_a_summary(sd_cell cell) {
    static const char *const labels[] = {"total", "totals",  "grand total",
                                         "sum",   "average", "mean"};
    cell.end -= cell.end[-1] == ':';
    for (size_t i = 0; i < SD_COUNT(labels); i++)
        if (sd_cell_is(cell, labels[i])) return true;
    return false;
}

/* Gives the row's first text if that is a label such as "Total", and else NULL. */
static const sd_cell *survey_row(sd_csv *csv, const sd_records *record) {
    const sd_cell *text = NULL;
    for (size_t i = 0; i < csv->width && i < record->cells.count; i++) {
        sd_csv_column *column = &csv->columns[i];
        sd_numeral numeral;
        sd_cell_kind kind = sd_cell_scan(record->cells.items[i], &numeral);
        if (kind == SD_CELL_TEXT && !column->first_text.start)
            column->first_text = record->cells.items[i];
        if (kind == SD_CELL_TEXT && !text) text = &record->cells.items[i];
        if (kind != SD_CELL_NUMBER) continue;
        column->numbers++;
        column->marks |= marks_shown_by(&numeral);
    }
    return text && labels_a_summary(*text) ? text : NULL;
}

/* Such a label marks a summary if it is only in the last rows, and not one value among others. */
static surd_status survey(sd_csv *csv, sd_records *records) {
    enum { MOST_SUMMARIES = 3 };
    sd_cell summary = {0};
    int64_t summaries = 0, rows_before = 0, rows_after = 0;
    uint64_t room = sd_unpacking_room((uint64_t)(csv->end - csv->text) * sizeof(double));
    for (;; csv->rows++) {
        if ((uint64_t)csv->rows * sizeof(double) > room)
            return sd_fail_room("each column takes", room, "save the numbers as .npy");
        SD_TRY(sd_records_next(records));
        if (records->cells.count == 0) break;
        if (filled_width(records) > csv->width) return fail_wide(csv, records);
        if (!sd_csv_is_row(csv, records)) continue;
        const sd_cell *label = survey_row(csv, records);
        if (label && summaries++ == 0) summary = *label;
        if (!label) ++*(summaries ? &rows_after : &rows_before);
    }
    if (summaries && summaries <= MOST_SUMMARIES && rows_before > 1 && !rows_after)
        return sd_fail(
            SURD_E_FORMAT,
            "line %" PRId64
            ": '%.*s' seems to sum up the rows above; remove the line, or start it with #",
            sd_line_number(csv->text, summary.start), (int)(summary.end - summary.start),
            summary.start);
    for (size_t i = 0; i < csv->width; i++) {
        const sd_csv_column *column = &csv->columns[i];
        if (!column->first_text.start) csv->marks |= column->marks;
    }
    return SURD_OK;
}

/* What a delimiter at the end of each line makes. */
static void drop_empty_last_columns(sd_csv *csv) {
    for (; csv->width > 1; csv->width--) {
        const sd_csv_column *last = &csv->columns[csv->width - 1];
        if (last->heading || last->numbers || last->first_text.start) return;
    }
}

surd_status sd_csv_open(sd_csv *csv, const void *bytes, size_t size) {
    csv->text = bytes;
    csv->end = csv->text + size;
    SD_TRY(find_text(csv));
    SD_TRY(sd_csv_find_layout(csv));
    sd_records records = sd_csv_records(csv, csv->first_row);
    surd_status status = survey(csv, &records);
    sd_free(records.cells.items);
    drop_empty_last_columns(csv);
    return status == SURD_OK ? sd_csv_index_headings(csv) : status;
}

void sd_csv_close(sd_csv *csv) {
    sd_free(csv->converted);
    sd_table_free(&csv->by_heading);
    sd_arena_free(&csv->arena);
}
