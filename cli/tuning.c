#include "tuning.h"

#include "base/string.h"
#include "commands.h"
#include "files.h"
#include "import/tuning/tuning.h"
#include "json.h"
#include "overwrites.h"
#include "process.h"
#include "weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const tuning_option_names[TUNING_OPTIONS] = {"--train",      "--lora", "--lora-rank",
                                                         "--lora-alpha", "--tie",  "--untie"};

static surd_status read_lora_numbers(const tuning_options *from, surd_tune_options *options) {
    const char *rank = from->given[TUNING_LORA_RANK], *alpha = from->given[TUNING_LORA_ALPHA];
    if (!options->lora && !options->weights && (rank || alpha))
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

static surd_status claim_weights(job *work, const surd_archive *weights) {
    sd_trained_kinds all = {0};
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        input *in = &work->inputs.all.items[i];
        sd_trained_kinds own = {0};
        if (in->use == INPUT_WEIGHT) SD_TRY(sd_check_trained_array(work->model, in->name, &own));
        if (own.has_weights || own.has_factors) in->use = INPUT_STATE;
        all.has_factors |= own.has_factors;
    }
    if (all.has_factors && !work->line->tuning.given[TUNING_LORA_ALPHA] &&
        !surd_archive_metadata(weights, sd_record_keys[SD_RECORD_LORA]))
        note("%s does not tell its LoRA's alpha; give --lora-alpha, unless it was the rank",
             work->line->weights);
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

/* `weights` may be NULL. */
static surd_status load(job *work, const surd_archive *weights) {
    const char *const *given = work->line->tuning.given;
    surd_tune_options options = {.size = sizeof options,
                                 .train = given[TUNING_TRAIN],
                                 .lora = given[TUNING_LORA],
                                 .tie = given[TUNING_TIE],
                                 .untie = given[TUNING_UNTIE],
                                 .weights = weights};
    SD_TRY(read_lora_numbers(&work->line->tuning, &options));
    surd_model *tuned = tune(work, &options);
    /* Such messages start with the option's name. */
    bool is_of_option = surd_last_status() == SURD_E_NAME || surd_last_status() == SURD_E_ARGUMENT;
    if (!tuned) return sd_fail(sd_failure(), "%s%s", is_of_option ? "--" : "", surd_last_error());
    surd_model_free(work->model);
    work->model = tuned;
    return claim_weights(work, weights);
}

surd_status tuning_load(job *work) {
    if (!work->model) return check_no_options(work->line);
    surd_archive *weights = work->line->weights ? surd_archive_open(work->line->weights) : NULL;
    surd_status status = weights || !work->line->weights ? load(work, weights) : sd_failure();
    surd_archive_free(weights);
    return status;
}

surd_status tuning_check_resumed(const job *work, const char *path) {
    if (!work->model) return SURD_OK;
    surd_archive *checkpoint = surd_archive_open(path);
    if (!checkpoint) return sd_failure();
    surd_status status = sd_check_trained(work->model, checkpoint);
    surd_archive_free(checkpoint);
    return status == SURD_OK ? SURD_OK : sd_fail(status, "%.400s: %s", path, surd_last_error());
}

/* A checkpoint lacks the weights that do not train, so they must not change under it. */
surd_status tuning_describe(const job *work, json_t *identity) {
    if (!work->model) return SURD_OK;
    unsigned long sum = 0;
    SD_TRY(sd_model_checksum(work->model, &sum));
    SD_TRY(
        report_set(identity, "the model",
                   json_sprintf("%zu nodes with checksum %08lx", work->model->nodes.count, sum)));
    for (int i = 0; i < TUNING_OPTIONS; i++) {
        const char *text = work->line->tuning.given[i];
        SD_TRY(
            report_set(identity, tuning_option_names[i], text ? report_string(text) : json_null()));
    }
    return SURD_OK;
}

static surd_status check_saving(const job *work, const char *option, const char *path) {
    const command_line *line = work->line;
    if (work->model->format != &sd_onnx_format)
        return sd_fail(SURD_E_FORMAT, "%s: only ONNX models can be written", option);
    SD_TRY(overwrite_spares_sources(work, option, path));
    bool resumes = line->resume && file_is_regular(line->output);
    if (file_is_regular(path) && !line->force && !resumes)
        return sd_fail(SURD_E_IO, "%.400s exists; overwrite it with --force", path);
    return file_check_writable(path);
}

static void note_left_out(const job *work, const char *name) {
    note("warning: the saved model will lack '%s', which is not among its weights%s", name,
         work->line->output ? "" : "; -o would keep it");
}

static surd_status check_what_is_saved(const job *work) {
    bool is_changed = false;
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(work->graph, i)) != NULL; i++) {
        surd_role role = surd_graph_role(work->graph, name);
        sd_trained_kinds found = {0};
        if (role != SURD_ROLE_INPUT) SD_TRY(sd_check_trained_array(work->model, name, &found));
        if (found.has_weights || found.has_factors)
            is_changed = true;
        else if (role == SURD_ROLE_PARAM)
            note_left_out(work, name);
    }
    if (is_changed) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "--save-model: none of the model's own weights trains");
}

surd_status tuning_begin(const job *work) {
    const command_line *line = work->line;
    if (!work->model) return SURD_OK;
    if (line->save_model) SD_TRY(check_saving(work, "--save-model", line->save_model));
    char *warnings = surd_model_warnings(work->model), *rest = warnings;
    if (!warnings) return sd_failure();
    for (const char *text; (text = tuning_next_warning(&rest)) != NULL;) note("warning: %s", text);
    surd_string_free(warnings);
    return line->save_model ? check_what_is_saved(work) : SURD_OK;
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
        if (in->use != INPUT_STATE) {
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
