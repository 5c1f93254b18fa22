/* A profile as a table, and as a trace. */
#include "base/string.h"
#include "runtime/profile.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef struct {
    char s[48];
} short_text;

static short_text kernels_text(const surd_profile_row *row) {
    short_text text;
    size_t last = row->first_kernel + row->kernel_count - 1;
    if (row->kernel_count == 1)
        (void)snprintf(text.s, sizeof text.s, "%zu", last);
    else
        (void)snprintf(text.s, sizeof text.s, "%zu-%zu", row->first_kernel, last);
    return text;
}

static double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

static void print_rate(sd_string *out, int width, double per_second) {
    if (per_second > 0)
        sd_string_printf(out, " %*.1f", width, per_second / 1e9);
    else
        sd_string_printf(out, " %*s", width, "-");
}

static void print_row(sd_string *out, const surd_profile_row *row, double total_seconds) {
    double flops = ratio(row->flops, row->seconds), bytes = ratio(row->bytes, row->seconds);
    sd_string_printf(out, "%-7s %-11s %10.2f %4.0f%%", kernels_text(row).s, row->engine,
                     row->seconds * 1e6, 100 * ratio(row->seconds, total_seconds));
    print_rate(out, 8, flops);
    print_rate(out, 7, row->limit_flops_per_second);
    print_rate(out, 7, bytes);
    print_rate(out, 7, row->limit_bytes_per_second);
    double nearest =
        fmax(ratio(flops, row->limit_flops_per_second), ratio(bytes, row->limit_bytes_per_second));
    if (nearest > 0)
        sd_string_printf(out, " %7.0f%%", 100 * nearest);
    else
        sd_string_printf(out, " %8s", "-");
    sd_string_printf(out, "  %s\n", row->summary);
}

char *surd_profile_table(const surd_profile *profile) {
    if (!profile) {
        sd_fail_null("profile_table", "the profile");
        return NULL;
    }
    double seconds = 0;
    for (size_t i = 0; i < profile->row_count; i++) seconds += profile->rows[i].seconds;
    sd_string out = {0};
    sd_string_printf(&out, "%-7s %-11s %10s %5s %8s %7s %7s %7s %8s  %s\n", "kernel", "engine",
                     "us", "share", "GFLOP/s", "limit", "GB/s", "limit", "of limit", "work");
    for (size_t i = 0; i < profile->row_count; i++) print_row(&out, &profile->rows[i], seconds);
    sd_string_printf(&out, "%-19s %10.2f\n", "all", seconds * 1e6);
    return sd_string_finish(&out);
}

/* Leaves the event open for more members. Not %f, whose decimal point depends on the locale. */
static void open_event(sd_string *out, int64_t start, int64_t end) {
    sd_string_printf(out,
                     ",\n{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"ts\": %" PRId64 ".%03d, "
                     "\"dur\": %" PRId64 ".%03d, ",
                     start / 1000, (int)(start % 1000), (end - start) / 1000,
                     (int)((end - start) % 1000));
}

static void trace_execution(sd_string *out, const surd_profile *profile, size_t index) {
    const sd_timed_execution *e = &profile->executions[index];
    open_event(out, e->start, e->start + sd_row_start(e, profile->row_count));
    sd_string_printf(out, "\"cat\": \"execution\", \"name\": \"execution %zu\"}", index);
    for (size_t i = 0; i < profile->row_count; i++) {
        const surd_profile_row *row = &profile->rows[i];
        open_event(out, e->start + sd_row_start(e, i), e->start + e->ends[i]);
        sd_string_printf(out,
                         "\"cat\": \"kernel\", \"name\": \"%s: %s\", "
                         "\"args\": {\"engine\": \"%s\", \"flops\": %.0f, \"bytes\": %.0f}}",
                         kernels_text(row).s, row->summary, row->engine, row->flops, row->bytes);
    }
}

char *surd_profile_trace(const surd_profile *profile) {
    if (!profile) {
        sd_fail_null("profile_trace", "the profile");
        return NULL;
    }
    sd_string out = {0};
    sd_string_printf(&out,
                     "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
                     "{\"ph\": \"M\", \"pid\": 1, \"name\": \"process_name\", "
                     "\"args\": {\"name\": \"surd on %s\"}}",
                     profile->device);
    for (size_t i = 0; i < profile->execution_count; i++) trace_execution(&out, profile, i);
    sd_string_printf(&out, "\n]}\n");
    return sd_string_finish(&out);
}
