#include "commands.h"
#include "json.h"

#include <stdio.h>
#include <zip.h>

static surd_status gather(const surd_options *options, json_t *report) {
    SD_TRY(report_set(report, "version", json_string(surd_version())));
    SD_TRY(report_set(report, "isa", json_string(surd_cpu_isa())));
    SD_TRY(report_set(report, "threads", json_integer(options->threads)));
    json_t *devices = json_array();
    SD_TRY(report_set(report, "devices", devices));
    for (size_t i = 0; surd_device_at(i); i++)
        if (json_array_append_new(devices, json_string(surd_device_name(surd_device_at(i)))) != 0)
            return sd_fail(SURD_E_MEMORY, "out of memory");
    SD_TRY(report_set(
        report, "libraries",
        json_pack("{s:s, s:s}", "libzip", zip_libzip_version(), "jansson", jansson_version_str())));
    /* The core loads none at run time. */
    return report_set(report, "optional_libraries", json_array());
}

static void print_names(const char *title, const json_t *names) {
    printf("%-20s%s", title, json_array_size(names) ? "" : "none");
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("%s%s", i ? ", " : "", json_string_value(json_array_get(names, i)));
    putchar('\n');
}

surd_status run_info(const command_line *line, json_t *report) {
    surd_options options;
    SD_TRY(command_line_options(line, &options));
    SD_TRY(gather(&options, report));
    if (line->json) return SURD_OK;
    printf("%-20s%s\n", "version", surd_version());
    printf("%-20s%s\n", "instruction set", surd_cpu_isa());
    printf("%-20s%d\n", "threads", options.threads);
    print_names("devices", json_object_get(report, "devices"));
    printf("%-20slibzip %s, Jansson %s\n", "libraries", zip_libzip_version(),
           jansson_version_str());
    print_names("optional libraries", json_object_get(report, "optional_libraries"));
    return SURD_OK;
}
