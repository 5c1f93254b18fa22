/* What surd fit says, as text or as JSON. */
#include "array.h"
#include "base/string.h"
#include "fit.h"
#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LEAST_DIGITS = 7, MOST_DIGITS = 15, MOST_LISTED = 12 };

static const struct {
    const char *key, *text;
} standings[] = {[SURD_STANDING_FREE] = {"free", "unknown, with no degree of freedom"},
                 [SURD_STANDING_AT_LOWER] = {"at_lower", "at its lower bound"},
                 [SURD_STANDING_AT_UPPER] = {"at_upper", "at its upper bound"},
                 [SURD_STANDING_FIXED] = {"fixed", "fixed"}};

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static double deviation(const surd_solution *s) {
    return s->degrees_of_freedom ? sqrt(s->rss / (double)s->degrees_of_freedom) : NAN;
}

static bool is_robust(const fit_job *work) {
    return work->line->fit.loss && strcmp(work->line->fit.loss, "squared") != 0;
}

static json_t *real_or_null(double real) { return isnan(real) ? json_null() : report_real(real); }

static surd_status report_parameter(const surd_solution *s, size_t j, json_t *parameters) {
    json_t *correlations = json_object();
    double value = s->values[j], margin = s->margins[j];
    json_t *interval =
        isnan(margin) ? json_null()
                      : json_pack("[oo]", report_real(value - margin), report_real(value + margin));
    SD_TRY(report_set(parameters, s->names[j],
                      json_pack("{s:o, s:o, s:o, s:s, s:o}", "value", report_real(value), "stderr",
                                real_or_null(s->errors[j]), "interval", interval, "standing",
                                standings[s->standings[j]].key, "correlations", correlations)));
    for (size_t i = 0; i < s->count; i++)
        SD_TRY(
            report_set(correlations, s->names[i], real_or_null(s->correlations[j * s->count + i])));
    return SURD_OK;
}

static surd_status report_json(const fit_job *work, json_t *report) {
    const surd_solution *s = work->solution;
    json_t *parameters = json_object();
    SD_TRY(report_set(report, "parameters", parameters));
    for (size_t j = 0; j < s->count; j++) SD_TRY(report_parameter(s, j, parameters));
    SD_TRY(report_set(report, "rss", report_real(s->rss)));
    SD_TRY(report_set(report, "loss", report_real(s->loss)));
    SD_TRY(report_set(report, "residual_std", real_or_null(deviation(s))));
    SD_TRY(report_set(report, "rows", json_integer(s->rows)));
    SD_TRY(report_set(report, "dropped_rows", json_integer(work->dropped_rows)));
    SD_TRY(report_set(report, "degrees_of_freedom", json_integer(s->degrees_of_freedom)));
    SD_TRY(report_set(report, "message", report_string(s->message)));
    SD_TRY(report_set(report, "iterations", json_integer(s->iterations)));
    SD_TRY(report_set(report, "evaluations", json_integer(s->evaluations)));
    const char *device = surd_device_name(work->options.device);
    SD_TRY(report_set(report, "backend", json_stringn(device, strcspn(device, ":"))));
    SD_TRY(report_set(report, "device", json_string(device)));
    return report_set(report, "solve_ms", json_real(work->solve_ms));
}

static void print_parameter(const surd_solution *s, size_t j, int width) {
    double value = s->values[j], margin = s->margins[j];
    /* Enough to show three digits of the interval's width. */
    int digits = (int)fmin(fmax(3 + ceil(log10(fabs(value) / margin)), 4), MOST_DIGITS);
    printf("%-*s %15.*g  ", width, s->names[j], digits > LEAST_DIGITS ? digits : LEAST_DIGITS,
           value);
    if (!isnan(margin))
        printf("%14.4g  %.*g to %.*g\n", s->errors[j], digits, value - margin, digits,
               value + margin);
    else if (s->standings[j] == SURD_STANDING_FREE && s->degrees_of_freedom)
        puts("unknown; try a larger --loss-scale");
    else
        puts(standings[s->standings[j]].text);
}

static bool has_correlations(const surd_solution *s, size_t j) {
    return !isnan(s->correlations[j * s->count + j]);
}

/* The lower triangle. */
static void print_correlations(const surd_solution *s, int width) {
    size_t first = 0, last = s->count - 1;
    while (first < last && !has_correlations(s, first)) first++;
    while (first < last && !has_correlations(s, last)) last--;
    if (first == last) return;
    printf("\n%-*s", width, "correlation");
    for (size_t j = first; j < last; j++)
        if (has_correlations(s, j)) printf(" %8s", s->names[j]);
    for (size_t i = first + 1; i <= last; i++) {
        if (!has_correlations(s, i)) continue;
        printf("\n%-*s", width, s->names[i]);
        for (size_t j = first; j < i; j++)
            if (has_correlations(s, j))
                printf(" %*.4f", (int)fmax(8, (double)strlen(s->names[j])),
                       s->correlations[i * s->count + j]);
    }
    putchar('\n');
}

static void print_text(const fit_job *work) {
    const surd_solution *s = work->solution;
    int width = (int)strlen("correlation");
    for (size_t j = 0; j < s->count; j++) width = (int)fmax(width, (double)strlen(s->names[j]));
    printf("%-*s %15s  %14s  %s\n", width, "parameter", "value", "standard error", "95% interval");
    for (size_t j = 0; j < s->count; j++) print_parameter(s, j, width);
    print_correlations(s, width);
    printf("\n%" PRId64 " row%s", s->rows, plural(s->rows));
    if (work->dropped_rows)
        printf(" (%" PRId64 " more dropped for a missing cell)", work->dropped_rows);
    printf(", %" PRId64 " degree%s of freedom\n", s->degrees_of_freedom,
           plural(s->degrees_of_freedom));
    printf("%sresidual sum of squares %.7g", work->formula->sigma ? "weighted " : "", s->rss);
    if (is_robust(work))
        printf(", %s loss %.7g", work->line->fit.loss, s->loss);
    else if (s->degrees_of_freedom)
        printf(", standard deviation %.4g", deviation(s));
    printf("\nafter %" PRId64 " iteration%s it %s\n", s->iterations, plural(s->iterations),
           s->message);
}

surd_status fit_report(const fit_job *work, json_t *report) {
    if (work->line->json) return report_json(work, report);
    print_text(work);
    return SURD_OK;
}

/* Rows are counted without the header and those that were dropped, so its cells help to find it. */
static surd_status describe_row(const fit_job *work, sd_string *text) {
    const surd_solution *s = work->solution;
    const char *joint = " (";
    for (size_t i = 0; s->bad_row >= 0 && i < work->formula->names.count && i < MOST_LISTED; i++) {
        const char *name = surd_formula_name(work->formula, i);
        const surd_tensor *tensor =
            fit_is_column(work, name) ? surd_store_get(work->store, name) : NULL;
        if (!tensor || surd_tensor_count(tensor) != s->rows) continue;
        host_array cells;
        SD_TRY(host_array_read(tensor, &cells));
        sd_string_printf(text, "%s%.32s = %.10g", joint, name,
                         *(const double *)host_element(&cells, s->bad_row));
        host_array_free(&cells);
        joint = ", ";
    }
    if (*joint == ',') sd_string_printf(text, ")");
    return SURD_OK;
}

static void advise(const fit_job *work, sd_string *text) {
    surd_stop stop = work->solution->stop;
    if (stop == SURD_STOP_NOT_FINITE)
        sd_string_printf(text, "\ncheck that row, or give other starts as NAME=VALUE");
    else if (stop == SURD_STOP_UNDETERMINED)
        sd_string_printf(text,
                         "\nhold one with --fix, give other starts, or check that none was meant "
                         "to be one of the columns %s",
                         work->formula->columns);
    else
        sd_string_printf(text, "\ngive better starts as NAME=VALUE, or use --fix or --bound");
}

surd_status fit_report_failure(const fit_job *work, surd_status status) {
    static const char call[] = "least_squares: ";
    const surd_solution *s = work->solution;
    const char *error = surd_last_error();
    if (work->formula->lacks_column)
        return sd_fail(status,
                       "%.200s: %s; --column NAME=HEADING or NAME=NUMBER gives one another name",
                       work->line->fit.data, error);
    if (!s)
        return sd_fail(status, "%s",
                       error + (strncmp(error, call, strlen(call)) ? 0 : strlen(call)));
    sd_string text = {0};
    sd_string_printf(&text, "%s", s->message);
    bool has_row = describe_row(work, &text) == SURD_OK;
    sd_string_printf(&text, s->stop == SURD_STOP_NOT_FINITE ? "\nit started at" : "\nit ended at");
    for (size_t j = 0; j < s->count && j < MOST_LISTED; j++)
        sd_string_printf(&text, " %.32s=%.7g", s->names[j], s->values[j]);
    if (s->count > MOST_LISTED) sd_string_printf(&text, " ...");
    if (s->stop != SURD_STOP_NOT_FINITE)
        sd_string_printf(&text, ", with a residual sum of squares of %.7g", s->rss);
    advise(work, &text);
    char *message = sd_string_finish(&text);
    if (message && has_row) surd_internal_set_error(status, "%s", message);
    sd_free(message);
    return sd_failure();
}
