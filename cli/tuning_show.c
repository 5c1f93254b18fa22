/* What show says about a model. The text is made from the report, so that the two agree. */
#include "tuning.h"

#include "import/tuning/tuning.h"
#include "json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static surd_status add_row(json_t *list, const char *name, const char *dtype, const char *shape,
                           json_t **row) {
    *row = json_object();
    SD_TRY(report_append(list, *row));
    SD_TRY(report_set(*row, "name", report_string(name)));
    SD_TRY(report_set(*row, "dtype", json_string(dtype)));
    return report_set(*row, "shape", shape ? report_string(shape) : NULL);
}

static surd_status add_value(json_t *list, const char *name, const surd_value *value) {
    json_t *row;
    if (!value) return add_row(list, name, "?", "", &row);
    return add_row(list, name, surd_dtype_name(surd_value_dtype(value)), surd_value_shape(value),
                   &row);
}

/* A node's module says more than its name, which may be as dull as "node_MatMul_91". */
static surd_status add_users(json_t *row, sd_readers users) {
    json_t *list = json_array();
    SD_TRY(report_set(row, "users", list));
    for (size_t i = 0; i < users.count; i++) {
        const sd_model_node *node = users.items[i].node;
        const char *name = node->module && *node->module ? node->module : node->name;
        if (*name) SD_TRY(report_append(list, report_string(name)));
    }
    return SURD_OK;
}

static surd_status add_weight(json_t *list, const surd_model *model,
                              const sd_model_weight *weight) {
    const sd_weight_notes *notes = sd_notes_on(model, weight);
    json_t *row;
    SD_TRY(add_row(list, weight->name, weight->problem ? "?" : surd_dtype_name(weight->dtype),
                   weight->problem ? "" : sd_shape_text(&weight->shape).s, &row));
    SD_TRY(report_set(row, "trains", json_boolean(weight->role == SURD_ROLE_PARAM)));
    SD_TRY(report_set(row, "lora", json_boolean(notes->has_lora)));
    if (notes->disguise) SD_TRY(report_set(row, "looks_like", json_string(notes->disguise)));
    if (notes->original) SD_TRY(report_set(row, "tied_to", report_string(notes->original->name)));
    return add_users(row, notes->users);
}

static surd_status add_weights(const surd_model *model, json_t *list, json_t *summary) {
    int64_t all = 0, trained = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const sd_model_weight *weight = &model->weights.items[i];
        SD_TRY(add_weight(list, model, weight));
        if (weight->problem) continue;
        all += sd_shape_count(&weight->shape);
        if (weight->role == SURD_ROLE_PARAM) trained += sd_shape_count(&weight->shape);
        if (sd_notes_on(model, weight)->has_lora)
            trained += model->survey->lora_rank * (weight->shape.dims[0] + weight->shape.dims[1]);
    }
    SD_TRY(report_set(summary, "numbers", json_integer(all)));
    return report_set(summary, "trained_numbers", json_integer(trained));
}

static surd_status add_warnings(const surd_model *model, json_t *list) {
    char *warnings = surd_model_warnings(model), *rest = warnings;
    surd_status status = warnings ? SURD_OK : sd_failure();
    for (const char *text; status == SURD_OK && (text = tuning_next_warning(&rest)) != NULL;)
        status = report_append(list, report_string(text));
    surd_string_free(warnings);
    return status;
}

static surd_status summarise(const job *work, json_t *summary) {
    static const char *const lists[] = {"inputs", "outputs", "weights", "warnings"};
    for (size_t i = 0; i < SD_COUNT(lists); i++)
        SD_TRY(report_set(summary, lists[i], json_array()));
    const char *name;
    for (size_t i = 0; (name = surd_model_input(work->model, i)) != NULL; i++)
        SD_TRY(add_value(json_object_get(summary, "inputs"), name,
                         surd_graph_find(work->graph, name)));
    for (size_t i = 0; i < work->outputs.count; i++)
        SD_TRY(add_value(json_object_get(summary, "outputs"), work->outputs.items[i].name,
                         work->outputs.items[i].value));
    SD_TRY(add_weights(work->model, json_object_get(summary, "weights"), summary));
    return add_warnings(work->model, json_object_get(summary, "warnings"));
}

static const char *text_at(const json_t *row, const char *key) {
    return json_string_value(json_object_get(row, key));
}

/* Names come from the file, whose bytes must not control the terminal. */
static void put_text(const char *text, size_t width) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool is_c1 = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        putchar(*c < ' ' || *c == 0x7F || is_c1 ? '?' : *c);
        c += is_c1;
    }
    for (size_t length = strlen(text); length < width; length++) putchar(' ');
}

/* Exporters write hundreds of these. */
static bool is_trifle(const json_t *row) {
    const char *look = text_at(row, "looks_like");
    return look && !json_is_true(json_object_get(row, "trains")) &&
           (strcmp(look, SD_LONE_NUMBER) == 0 || strcmp(look, SD_NOT_FLOATS) == 0);
}

static size_t widest(const json_t *list, const char *key) {
    enum { WIDEST_COLUMN = 64 };
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        size_t length = strlen(text_at(json_array_get(list, i), key));
        if (!is_trifle(json_array_get(list, i)) && length > width && length <= WIDEST_COLUMN)
            width = length;
    }
    return width + 1;
}

static void print_fate(const json_t *row) {
    bool trains = json_is_true(json_object_get(row, "trains"));
    bool has_lora = json_is_true(json_object_get(row, "lora"));
    const json_t *users = json_object_get(row, "users");
    if (text_at(row, "tied_to")) {
        fputs(" tied to ", stdout);
        put_text(text_at(row, "tied_to"), 0);
    } else if (trains || has_lora) {
        printf(" %s", !has_lora ? "trains" : trains ? "trains, with LoRA" : "LoRA");
    } else if (text_at(row, "looks_like")) {
        printf(" constant: %s", text_at(row, "looks_like"));
        return;
    } else {
        fputs(" frozen", stdout);
    }
    if (!json_array_size(users)) return;
    fputs(", in ", stdout);
    put_text(json_string_value(json_array_get(users, 0)), 0);
    if (json_array_size(users) > 1) printf(" and %zu more", json_array_size(users) - 1);
}

static void print_list(const json_t *summary, const char *title) {
    const json_t *list = json_object_get(summary, title);
    size_t names = widest(list, "name"), dtypes = widest(list, "dtype");
    size_t shapes = widest(list, "shape"), trifles = 0;
    if (json_array_size(list)) printf("%s:\n", title);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *row = json_array_get(list, i);
        bool is_weight = json_object_get(row, "trains") != NULL;
        trifles += is_trifle(row);
        if (is_trifle(row)) continue;
        fputs("  ", stdout);
        put_text(text_at(row, "name"), names);
        putchar(' ');
        put_text(text_at(row, "dtype"), dtypes);
        put_text(text_at(row, "shape"), is_weight ? shapes : 0);
        if (is_weight) print_fate(row);
        putchar('\n');
    }
    if (trifles)
        printf("  and %zu constant%s: lone numbers, or not floats\n", trifles,
               trifles > 1 ? "s" : "");
}

static void print(const json_t *summary) {
    print_list(summary, "inputs");
    print_list(summary, "outputs");
    print_list(summary, "weights");
    printf("%" JSON_INTEGER_FORMAT " numbers would train; the model has %" JSON_INTEGER_FORMAT "\n",
           json_integer_value(json_object_get(summary, "trained_numbers")),
           json_integer_value(json_object_get(summary, "numbers")));
    const json_t *warnings = json_object_get(summary, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        fputs("warning: ", stdout);
        put_text(json_string_value(json_array_get(warnings, i)), 0);
        putchar('\n');
    }
}

surd_status tuning_show(const job *work, json_t *report) {
    if (!work->model) return SURD_OK;
    json_t *summary = json_object();
    SD_TRY(report_set(report, "model", summary));
    SD_TRY(summarise(work, summary));
    if (!work->line->json) print(summary);
    return SURD_OK;
}
