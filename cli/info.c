#include "commands.h"
#include "internal.h"
#include "json.h"

#include <stdio.h>
#include <zip.h>

static surd_status gather_devices(json_t *report) {
    json_t *devices = json_array();
    SD_TRY(report_set(report, "devices", devices));
    json_t *gpus = json_object();
    SD_TRY(report_set(report, "gpus", gpus));
    surd_device *device;
    for (size_t i = 0; (device = surd_device_at(i)) != NULL; i++) {
        const char *name = surd_device_name(device);
        SD_TRY(report_append(devices, json_string(name)));
        if (i) SD_TRY(report_set(gpus, name, report_string(surd_device_description(device))));
    }
    if (surd_device_at(1) || surd_device_find("cuda", &device) == SURD_OK) return SURD_OK;
    return report_set(report, "no_gpu", report_string(surd_last_error()));
}

static surd_status gather(const surd_options *options, json_t *report) {
    SD_TRY(report_set(report, "version", json_string(surd_version())));
    SD_TRY(report_set(report, "isa", json_string(surd_cpu_isa())));
    SD_TRY(report_set(report, "threads", json_integer(options->threads)));
    SD_TRY(gather_devices(report));
    SD_TRY(report_set(
        report, "libraries",
        json_pack("{s:s, s:s}", "libzip", zip_libzip_version(), "jansson", jansson_version_str())));
    json_t *optional = json_array();
    SD_TRY(report_set(report, "optional_libraries", optional));
    const char *name;
    for (size_t i = 0; (name = surd_internal_optional_library(i)) != NULL; i++)
        SD_TRY(report_append(optional, json_string(name)));
    const char *mpi = surd_internal_mpi_description();
    SD_TRY(mpi ? report_append(optional, json_string(mpi))
               : report_set(report, "no_mpi", report_string(surd_last_error())));
    const char *absence = surd_internal_onednn_absence();
    return absence ? report_set(report, "no_onednn", report_string(absence)) : SURD_OK;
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
    surd_device *gpu;
    for (size_t i = 1; (gpu = surd_device_at(i)) != NULL; i++)
        printf("  %-18s%s\n", surd_device_name(gpu), surd_device_description(gpu));
    const char *no_gpu = json_string_value(json_object_get(report, "no_gpu"));
    if (no_gpu) printf("%-20s%s\n", "", no_gpu);
    printf("%-20slibzip %s, Jansson %s\n", "libraries", zip_libzip_version(),
           jansson_version_str());
    print_names("optional libraries", json_object_get(report, "optional_libraries"));
    const char *no_onednn = surd_internal_onednn_absence();
    if (no_onednn) printf("%-20scannot use oneDNN: %s\n", "", no_onednn);
    const char *no_mpi = json_string_value(json_object_get(report, "no_mpi"));
    if (no_mpi) printf("%-20s%s\n", "", no_mpi);
    return SURD_OK;
}
