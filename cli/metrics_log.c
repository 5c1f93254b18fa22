#include "metrics_log.h"

#include "base/shape.h"
#include "base/string.h"
#include "files.h"
#include "io/system.h"
#include "json.h"
#include "number_format.h"
#include "options.h"
#include "system/files.h"

#include <zlib.h>

static void advance(log_mark *mark, const char *bytes, size_t count) {
    mark->bytes += (int64_t)count;
    mark->checksum = (uint32_t)crc32_z(mark->checksum, (const unsigned char *)bytes, count);
}

/* A log that cannot be read must not be taken for another, and overwritten. */
static surd_status starts_with(const char *path, log_mark mark, bool *does) {
    *does = false;
    if (!file_is_regular(path)) return SURD_OK;
    FILE *file = fopen(path, "rb");
    if (!file) return sd_blame_file(path, sd_fail_system("open"));
    log_mark seen = {0};
    char piece[BUFSIZ];
    for (size_t count = 1; count && seen.bytes < mark.bytes;) {
        count = fread(piece, 1, (size_t)sd_min(sizeof piece, mark.bytes - seen.bytes), file);
        advance(&seen, piece, count);
    }
    surd_status status = ferror(file) ? sd_fail_system("read") : SURD_OK;
    fclose(file);
    *does = seen.bytes == mark.bytes && seen.checksum == mark.checksum;
    return sd_blame_file(path, status);
}

static bool is_csv(const metrics_log *log) { return has_extension(log->path, ".csv"); }

surd_status log_can_start(const metrics_log *log, bool *can) {
    *can = !log->path || !file_is_regular(log->path);
    if (*can) return SURD_OK;
    const char *start = is_csv(log) ? "kind,epoch,step,lr," : "{\"kind\": \"";
    log_mark mark = {0};
    advance(&mark, start,
            (size_t)sd_min((int64_t)strlen(start), (int64_t)sd_path_facts(log->path).size));
    return starts_with(log->path, mark, can);
}

surd_status log_can_continue(const metrics_log *log, log_mark mark, bool *can) {
    *can = !log->path || !file_is_regular(log->path);
    return *can ? SURD_OK : starts_with(log->path, mark, can);
}

static surd_status set_means(json_t *object, const metrics_log *log, const char *prefix,
                             const tally *total) {
    for (size_t i = 0; i < log->columns; i++) {
        json_t *key = json_sprintf("%s%s", prefix, log->names[i]);
        const char *name = json_string_value(key);
        surd_status status;
        if (json_object_get(object, name))
            status = sd_fail(SURD_E_NAME, "--log has a column '%.64s' already; rename that metric",
                             name);
        else
            status = report_set(object, name ? name : "?",
                                total ? report_real(tally_mean(total, i)) : json_null());
        json_decref(key);
        SD_TRY(status);
    }
    return SURD_OK;
}

static json_t *row_json(const metrics_log *log, const log_row *row) {
    json_t *object =
        json_pack("{s:s, s:I, s:I, s:o}", "kind", row->kind, "epoch", (json_int_t)row->epoch,
                  "step", (json_int_t)row->step, "lr", report_real(row->lr));
    if (set_means(object, log, "", row->training) == SURD_OK &&
        (!log->validates || set_means(object, log, "val_", row->validation) == SURD_OK))
        return object;
    json_decref(object);
    return NULL;
}

static void append_cell(sd_string *line, const char *text) {
    const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";
    sd_string_printf(line, "%s%s", line->text.count ? "," : "", quote);
    for (; *text; text++) sd_string_printf(line, *text == '"' ? "\"%c" : "%c", *text);
    sd_string_printf(line, "%s", quote);
}

static void append_value(sd_string *line, const json_t *value) {
    double real = json_real_value(value);
    if (json_is_integer(value))
        sd_string_printf(line, ",%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        append_cell(line, scalar_text(SURD_F64, &real).s);
    else
        append_cell(line, json_is_string(value) ? json_string_value(value) : "");
}

static int append_json(const char *text, size_t length, void *line) {
    sd_string_append(line, text, length);
    return 0;
}

/* Takes over `object`. */
static surd_status write_line(metrics_log *log, json_t *object, bool is_heading) {
    if (!object) return sd_failure();
    sd_string line = {0};
    if (!is_csv(log)) line.failed |= json_dump_callback(object, append_json, &line, 0) != 0;
    for (void *at = json_object_iter(object); at && is_csv(log);
         at = json_object_iter_next(object, at)) {
        if (is_heading)
            append_cell(&line, json_object_iter_key(at));
        else
            append_value(&line, json_object_iter_value(at));
    }
    json_decref(object);
    sd_string_printf(&line, "\n");
    char *text = sd_string_finish(&line);
    if (!text) return SURD_E_MEMORY;
    bool written = fputs(text, log->file) != EOF && fflush(log->file) == 0;
    surd_status status = written ? SURD_OK : sd_fail_system("write");
    if (written) advance(&log->mark, text, strlen(text));
    sd_free(text);
    return sd_blame_file(log->path, status);
}

surd_status log_open(metrics_log *log, log_mark mark) {
    log->mark.bytes = -1;
    if (!log->path) return SURD_OK;
    bool continues = false;
    if (mark.bytes > 0) SD_TRY(starts_with(log->path, mark, &continues));
    json_t *heading = row_json(log, &(log_row){.kind = ""});
    if (!heading) return sd_failure();
    log->mark = continues ? mark : (log_mark){0};
    log->file = fopen(log->path, continues ? "abe" : "wbe");
    bool is_open = log->file && (!continues || sd_truncate(log->file, (uint64_t)mark.bytes));
    surd_status status = is_open ? SURD_OK : sd_blame_file(log->path, sd_fail_system("write"));
    if (is_open && !continues && is_csv(log)) return write_line(log, heading, true);
    json_decref(heading);
    return status;
}

surd_status log_write(metrics_log *log, const log_row *row) {
    return log->file ? write_line(log, row_json(log, row), false) : SURD_OK;
}

surd_status log_sync(metrics_log *log) {
    if (!log->file || sd_sync(log->file)) return SURD_OK;
    return sd_blame_file(log->path, sd_fail_system("write"));
}

void log_close(metrics_log *log) {
    if (log->file) fclose(log->file);
}
