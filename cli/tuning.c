#include "tuning.h"

#include "base/string.h"
#include "commands.h"
#include "files.h"
#include "import/tuning/tuning.h"
#include "json.h"
#include "process.h"
#include "session.h"
#include "weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

const char *const tuning_option_names[TUNING_OPTIONS] = {"--train",      "--lora", "--lora-rank",
                                                         "--lora-alpha", "--tie",  "--untie"};

/* A checkpoint means nothing without the ties and the LoRA that it was trained with. */
static surd_status inherit_options(job *work) {
    json_t *notes = NULL;
    surd_archive *archive = surd_archive_open(work->line->weights);
    if (!archive) return sd_failure();
    const char *text = surd_archive_metadata(archive, CHECKPOINT_NOTES);
    if (text) notes = json_loads(text, 0, NULL);
    surd_archive_free(archive);
    bool ok = true;
    for (int i = TUNING_LORA; i < TUNING_OPTIONS; i++) {
        const json_t *old =
            json_object_get(json_object_get(notes, "identity"), tuning_option_names[i]);
        if (work->tuning.given[i] || !json_is_string(old)) continue;
        work->tuning.given[i] =
            sd_arena_string(&work->inputs.arena, json_string_value(old), json_string_length(old));
        ok &= work->tuning.given[i] != NULL;
    }
    json_decref(notes);
    return ok ? SURD_OK : SURD_E_MEMORY;
}

static surd_status read_lora_numbers(const tuning_options *from, surd_tune_options *options) {
    const char *rank = from->given[TUNING_LORA_RANK], *alpha = from->given[TUNING_LORA_ALPHA];
    if (!options->lora && (rank || alpha))
        return sd_fail(SURD_E_ARGUMENT, "--lora-rank and --lora-alpha need --lora");
    uint64_t number = 0;
    if (rank) SD_TRY(option_read_whole("--lora-rank", rank, 1, UINT16_MAX, &number));
    options->lora_rank = (int64_t)number;
    if (!alpha) return SURD_OK;
    char *end;
    options->lora_alpha = strtod(alpha, &end);
    if (!*end && isfinite(options->lora_alpha) && options->lora_alpha > 0) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "--lora-alpha takes a number above 0, not '%.64s'", alpha);
}

static char *next_part(char **rest, char separator) {
    char *part = *rest, *end = part ? strchr(part, separator) : NULL;
    if (end) *end++ = 0;
    *rest = end;
    return part;
}

char *tuning_next_warning(char **rest) { return *rest && **rest ? next_part(rest, '\n') : NULL; }

static bool is_for_model(const surd_model *model, const char *pattern) {
    pattern += strspn(pattern, " ");
    for (size_t i = 0; model && i < model->weights.count; i++)
        if (sd_weight_matches(model, &model->weights.items[i], pattern)) return true;
    return false;
}

/* The others are for the parameters of --then. For sd_free. */
static char *patterns_for_model(const surd_model *model, const char *patterns) {
    sd_string kept = {0};
    char *text = sd_strdup(patterns), *rest = text;
    for (const char *pattern; (pattern = next_part(&rest, ',')) != NULL;)
        if (is_for_model(model, pattern))
            sd_string_printf(&kept, "%s%s", kept.text.count ? "," : "", pattern);
    kept.failed |= !text;
    sd_free(text);
    return sd_string_finish(&kept);
}

surd_status tuning_freeze(const job *work, const char *patterns) {
    char *text = sd_strdup(patterns), *rest = text;
    surd_status status = text ? SURD_OK : SURD_E_MEMORY;
    for (const char *pattern; status == SURD_OK && (pattern = next_part(&rest, ',')) != NULL;) {
        status = surd_freeze(work->graph, pattern);
        if (status == SURD_E_NAME && is_for_model(work->model, pattern)) status = SURD_OK;
    }
    sd_free(text);
    return status;
}

static surd_model *tune(const job *work, surd_tune_options *options) {
    surd_model *tuned = surd_model_tune(work->model, options);
    if (!tuned || !work->line->train.freeze) return tuned;
    /* Untying makes names that --freeze may mean. */
    char *freeze = patterns_for_model(tuned, work->line->train.freeze);
    if (!freeze || *freeze) {
        surd_model_free(tuned);
        options->freeze = freeze;
        tuned = freeze ? surd_model_tune(work->model, options) : NULL;
    }
    sd_free(freeze);
    return tuned;
}

static surd_status claim_factor(const surd_model *model, input *in) {
    const char *suffix = strrchr(in->name, '.');
    if (!suffix || (strcmp(suffix, SD_LORA_A) != 0 && strcmp(suffix, SD_LORA_B) != 0))
        return SURD_OK;
    char *name = sd_strdup(in->name);
    if (!name) return SURD_E_MEMORY;
    name[suffix - in->name] = 0;
    const sd_model_weight *weight = sd_weight_named(model, name);
    sd_free(name);
    if (!weight) return SURD_OK;
    in->use = INPUT_STATE;
    if (sd_notes_on(model, weight)->has_lora) return SURD_OK;
    return sd_fail(SURD_E_NAME,
                   "--weights: %.400s has '%.200s', so give the --lora that it was trained with",
                   in->path, in->name);
}

/* What was trained before has to be in the store, whether it trains now or not. */
static surd_status claim(const surd_model *model, input *in) {
    sd_model_weight *weight = (sd_model_weight *)sd_weight_named(model, in->name);
    if (!weight) return claim_factor(model, in);
    const sd_model_weight *original = sd_notes_on(model, weight)->original;
    if (original)
        return sd_fail(SURD_E_NAME,
                       "--weights: %.300s has a '%.200s' of its own, so that cannot "
                       "be tied to '%.200s'",
                       in->path, in->name, original->name);
    in->use = INPUT_STATE;
    if (weight->role == SURD_ROLE_NONE)
        weight->role = sd_notes_on(model, weight)->disguise ? SURD_ROLE_STATE : SURD_ROLE_FROZEN;
    return SURD_OK;
}

static surd_status check_no_options(const command_line *line) {
    const char *given = line->save_model ? "--save-model" : NULL;
    for (int i = 0; i < TUNING_OPTIONS; i++)
        if (line->tuning.given[i]) given = tuning_option_names[i];
    if (line->only && strcmp(line->only, "model") == 0) given = "--only model";
    if (!given) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s is for a model's file, not for a program", given);
}

static surd_status check_not_read(const job *work, const char *option, const char *path) {
    const surd_model *model = work->model;
    const char *read = file_is_same(path, model->path) ? model->path : NULL;
    for (size_t i = 0; !read && i < model->weights.count; i++)
        if (file_is_same(path, model->weights.items[i].file)) read = model->weights.items[i].file;
    if (!read) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s would overwrite %.400s, which this run reads", option,
                   read);
}

surd_status tuning_load(job *work) {
    if (!work->model) return check_no_options(work->line);
    SD_TRY(check_not_read(work, "-o", work->line->output));
    SD_TRY(check_not_read(work, "--trace", work->line->trace));
    work->tuning = work->line->tuning;
    if (work->line->weights) SD_TRY(inherit_options(work));
    const char *const *given = work->tuning.given;
    surd_tune_options options = {.size = sizeof options,
                                 .train = given[TUNING_TRAIN],
                                 .lora = given[TUNING_LORA],
                                 .tie = given[TUNING_TIE],
                                 .untie = given[TUNING_UNTIE]};
    SD_TRY(read_lora_numbers(&work->tuning, &options));
    surd_model *tuned = tune(work, &options);
    if (!tuned)
        return sd_fail(sd_failure(), "%s%s", surd_last_status() == SURD_E_NAME ? "--" : "",
                       surd_last_error());
    surd_model_free(work->model);
    work->model = tuned;
    for (size_t i = 0; i < work->inputs.all.count; i++)
        if (work->inputs.all.items[i].use == INPUT_WEIGHT)
            SD_TRY(claim(tuned, &work->inputs.all.items[i]));
    return SURD_OK;
}

/* A checkpoint lacks the weights that do not train, so they must not change under it. */
static surd_status sample_weights(const surd_model *model, unsigned long *sum) {
    enum { SAMPLE = 64 };
    for (size_t i = 0; i < model->weights.count; i++) {
        const sd_model_weight *weight = &model->weights.items[i];
        if (weight->problem) continue;
        double numbers[SAMPLE];
        int64_t count = sd_shape_count(&weight->shape), taken = sd_min(count, SAMPLE);
        SD_TRY(sd_read_numbers(model, weight, (count - taken) / 2, taken, numbers));
        *sum = crc32_z(*sum, (const unsigned char *)numbers, (size_t)taken * sizeof *numbers);
    }
    return SURD_OK;
}

surd_status tuning_describe(const job *work, json_t *identity) {
    if (!work->model) return SURD_OK;
    unsigned long sum = 0;
    SD_TRY(sample_weights(work->model, &sum));
    SD_TRY(
        report_set(identity, "the model",
                   json_sprintf("%zu nodes with checksum %08lx", work->model->nodes.count, sum)));
    for (int i = 0; i < TUNING_OPTIONS; i++) {
        const char *text = work->tuning.given[i];
        SD_TRY(
            report_set(identity, tuning_option_names[i], text ? report_string(text) : json_null()));
    }
    return SURD_OK;
}

static surd_status check_saving(const job *work, const char *option, const char *path) {
    const command_line *line = work->line;
    if (work->model->format != &sd_onnx_format)
        return sd_fail(SURD_E_FORMAT, "%s: only ONNX models can be written", option);
    SD_TRY(check_not_read(work, option, path));
    if (file_is_regular(path) && !line->force && !line->resume)
        return sd_fail(SURD_E_IO, "%.400s exists; overwrite it with --force", path);
    return file_check_writable(path);
}

static bool is_of_model(const surd_model *model, const char *name) {
    input probe = {.name = name, .path = ""};
    return sd_weight_named(model, name) ||
           (claim_factor(model, &probe) == SURD_OK && probe.use == INPUT_STATE);
}

static void note_left_out(const job *work, const char *name) {
    note("warning: the saved model will lack '%s', which is not among its weights%s", name,
         work->line->output ? "" : "; -o would keep it");
}

surd_status tuning_begin(const job *work) {
    const command_line *line = work->line;
    if (!work->model) return SURD_OK;
    if (line->save_model) SD_TRY(check_saving(work, "--save-model", line->save_model));
    char *warnings = surd_model_warnings(work->model), *rest = warnings;
    if (!warnings) return sd_failure();
    for (const char *text; (text = tuning_next_warning(&rest)) != NULL;) note("warning: %s", text);
    surd_string_free(warnings);
    const char *name;
    for (size_t i = 0; line->save_model && (name = surd_graph_input(work->graph, i)) != NULL; i++)
        if (surd_graph_role(work->graph, name) == SURD_ROLE_PARAM &&
            !is_of_model(work->model, name))
            note_left_out(work, name);
    return SURD_OK;
}

static surd_status save(const job *work, const char *path) {
    const command_line *line = work->line;
    surd_save_model_options options = {.size = sizeof options,
                                       .replace = line->force || line->resume,
                                       .external_data = line->external_data};
    return surd_save_model(path, work->model, work->store, &options);
}

surd_status tuning_save(const job *work) {
    return work->line->save_model ? save(work, work->line->save_model) : SURD_OK;
}

static surd_status merge(job *work, json_t *report) {
    const command_line *line = work->line;
    SD_TRY(job_load(work));
    if (!work->model) return sd_fail(SURD_E_ARGUMENT, "merge takes a model's file, not a program");
    SD_TRY(check_saving(work, "-o", line->output));
    if (file_is_same(line->output, line->weights))
        return sd_fail(SURD_E_ARGUMENT, "-o and --weights name the same file");
    work->store = surd_store_new(NULL, 0);
    size_t merged = 0;
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        const input *in = &work->inputs.all.items[i];
        if (!is_of_model(work->model, in->name)) {
            note_left_out(work, in->name);
            continue;
        }
        SD_TRY(surd_store_set(work->store, in->name, in->tensor));
        merged++;
    }
    if (!merged)
        return sd_fail(SURD_E_NAME, "--weights: %.400s has none of the model's weights",
                       line->weights);
    SD_TRY(save(work, line->output));
    return report_set(report, "merged", json_integer((json_int_t)merged));
}

surd_status run_merge(const command_line *line, json_t *report) {
    job work = {.line = line};
    surd_status status = merge(&work, report);
    job_free(&work);
    return status;
}
