#include "profile.h"

#include "files.h"
#include "json.h"

/* Every execution's times are kept, and go into the trace. */
enum { MOST_EXECUTIONS = 1000 };

surd_status profile_take(const command_line *line, surd_run *run, surd_profile **profile) {
    *profile = NULL;
    if (!line->profile && !line->trace) return SURD_OK;
    surd_profile_options options = {.size = sizeof options,
                                    .repeat = (int)sd_min(line->repeat, MOST_EXECUTIONS),
                                    .no_limits = !line->profile};
    *profile = surd_run_profile(run, &options);
    return *profile ? SURD_OK : sd_failure();
}

surd_status profile_save_trace(const char *path, const surd_profile *profile) {
    char *text = surd_profile_trace(profile);
    surd_status status = text ? file_save_text(path, text) : sd_failure();
    surd_string_free(text);
    return status;
}

static json_t *row_json(const surd_profile_row *row) {
    double giga = row->seconds > 0 ? 1e-9 / row->seconds : 0;
    /* clang-format off */
    return json_pack("{s:I, s:I, s:s, s:s, s:f, s:f, s:f, s:f, s:f, s:f, s:f}",
                     "first_kernel", (json_int_t)row->first_kernel,
                     "kernel_count", (json_int_t)row->kernel_count,
                     "engine", row->engine,
                     "summary", row->summary,
                     "median_us", row->seconds * 1e6,
                     "flops", row->flops,
                     "bytes", row->bytes,
                     "gflops_per_s", row->flops * giga,
                     "gb_per_s", row->bytes * giga,
                     "limit_gflops_per_s", row->limit_flops_per_second / 1e9,
                     "limit_gb_per_s", row->limit_bytes_per_second / 1e9);
    /* clang-format on */
}

static surd_status print_table(const surd_profile *profile) {
    char *table = surd_profile_table(profile);
    if (!table) return sd_failure();
    fputs(table, stderr);
    surd_string_free(table);
    return SURD_OK;
}

surd_status profile_report(const command_line *line, const surd_profile *profile, json_t *report) {
    if (!line->json) return print_table(profile);
    json_t *rows = json_array();
    SD_TRY(report_set(report, "profile", rows));
    const surd_profile_row *row;
    for (size_t i = 0; (row = surd_profile_at(profile, i)) != NULL; i++)
        SD_TRY(report_append(rows, row_json(row)));
    return SURD_OK;
}
