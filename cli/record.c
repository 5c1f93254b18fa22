#include "record.h"

#include "base/shape.h"
#include "json.h"
#include "plot.h"

surd_status record_init(record *past, size_t columns) {
    *past = (record){.columns = columns};
    past->names = sd_arena_alloc(&past->arena, columns, sizeof *past->names);
    if (!past->names) return SURD_E_MEMORY;
    SD_TRY(tally_init(&past->epoch, columns, &past->arena));
    SD_TRY(tally_init(&past->validation, columns, &past->arena));
    SD_TRY(tally_init(&past->window, columns, &past->arena));
    SD_TRY(history_init(&past->trained, columns, &past->arena));
    return history_init(&past->validated, columns, &past->arena);
}

void record_free(record *past) { sd_arena_free(&past->arena); }

void record_clear(record *past) {
    tally_clear(&past->epoch);
    tally_clear(&past->validation);
    tally_clear(&past->window);
    history_clear(&past->trained);
    history_clear(&past->validated);
}

static json_t *names_json(const record *past) {
    json_t *names = json_array();
    for (size_t i = 0; i < past->columns; i++)
        json_array_append_new(names, report_string(past->names[i]));
    return names;
}

json_t *record_json(const record *past) {
    /* clang-format off */
    return json_pack("{s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:o}",
                     "columns", names_json(past),
                     "epochs", (json_int_t)past->epochs,
                     "lr", report_real(past->lr),
                     "epoch", tally_json(&past->epoch),
                     "validation", tally_json(&past->validation),
                     "window", tally_json(&past->window),
                     "trained", history_json(&past->trained),
                     "validated", history_json(&past->validated));
    /* clang-format on */
}

bool record_read(record *past, json_t *saved) {
    json_t *names = names_json(past);
    past->epochs = json_integer_value(json_object_get(saved, "epochs"));
    past->lr = json_number_value(json_object_get(saved, "lr"));
    bool fits = json_equal(names, json_object_get(saved, "columns")) &&
                tally_read(&past->epoch, json_object_get(saved, "epoch")) &&
                tally_read(&past->validation, json_object_get(saved, "validation")) &&
                tally_read(&past->window, json_object_get(saved, "window")) &&
                history_read(&past->trained, json_object_get(saved, "trained")) &&
                history_read(&past->validated, json_object_get(saved, "validated"));
    json_decref(names);
    if (!fits) record_clear(past);
    return fits;
}

json_t *record_means(const record *past, const tally *total) {
    json_t *means = json_object();
    for (size_t i = 0; !tally_is_empty(total) && i < past->columns; i++)
        if (report_set(means, past->names[i], report_real(tally_mean(total, i))) != SURD_OK) {
            json_decref(means);
            return NULL;
        }
    return means;
}

static plot_series series_of(const history *past, const char *name, size_t column) {
    return (plot_series){.name = name,
                         .x = past->points + 1,
                         .y = past->points + 2 + column,
                         .count = history_length(past),
                         .stride = past->width,
                         .line = true};
}

surd_status record_plot(const record *past, const char *title, const char *path) {
    enum { MOST_DOTS = 50 };
    plot figure = {.title = title,
                   .x_label = "step",
                   .x_is_whole = true,
                   .panel_count = (size_t)sd_min((int64_t)past->columns, PLOT_MOST_PANELS)};
    for (size_t i = 0; i < figure.panel_count; i++) {
        plot_panel *panel = &figure.panels[i];
        *panel = (plot_panel){.label = past->names[i],
                              .series = {series_of(&past->trained, "training", i),
                                         series_of(&past->validated, "validation", i)},
                              .may_be_logarithmic = i == 0};
        panel->series[1].dots = panel->series[1].count <= MOST_DOTS;
    }
    return plot_save(&figure, path);
}
