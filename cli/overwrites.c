#include "overwrites.h"

#include "files.h"
#include "import/model.h"

#include <string.h>

static surd_status spare(const char *option, const char *path, const char *read) {
    if (!file_is_same(path, read)) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s would overwrite %.400s, which this run reads", option,
                   read);
}

surd_status overwrite_spares_sources(const job *work, const char *option, const char *path) {
    const surd_model *model = work->model;
    for (size_t i = 0; model && i < model->weights.count; i++)
        SD_TRY(spare(option, path, model->weights.items[i].file));
    SD_TRY(spare(option, path, model ? model->path : work->text.path));
    return spare(option, path, work->then.path);
}

surd_status overwrite_spares_inputs(const input_set *inputs, const char *option, const char *path,
                                    bool may_tune) {
    for (size_t i = 0; i < inputs->all.count; i++) {
        const input *in = &inputs->all.items[i];
        if (!may_tune || in->use != INPUT_STATE) SD_TRY(spare(option, path, in->path));
    }
    return SURD_OK;
}

static bool is_output(const job *work, const char *name) {
    for (size_t i = 0; i < work->outputs.count; i++)
        if (strcmp(work->outputs.items[i].name, name) == 0) return true;
    return false;
}

static surd_status check_nothing_is_lost(const job *work, const char *path) {
    surd_archive *archive = surd_archive_open(path);
    if (!archive) return sd_failure();
    const char *name;
    size_t i = 0;
    while ((name = surd_archive_name(archive, i)) != NULL && is_output(work, name)) i++;
    surd_status status = SURD_OK;
    if (name)
        status = sd_fail(SURD_E_ARGUMENT,
                         "-o would overwrite %.400s, which this run reads, and lose its '%.200s'",
                         path, name);
    surd_archive_free(archive);
    return status;
}

surd_status overwrite_check_eval(const job *work) {
    const command_line *line = work->line;
    SD_TRY(overwrite_spares_sources(work, "--trace", line->trace));
    SD_TRY(overwrite_spares_inputs(&work->inputs, "--trace", line->trace, false));
    SD_TRY(overwrite_spares_sources(work, "-o", line->output));
    bool is_read = false;
    for (size_t i = 0; i < work->inputs.all.count; i++)
        is_read |= file_is_same(line->output, work->inputs.all.items[i].path);
    return is_read ? check_nothing_is_lost(work, line->output) : SURD_OK;
}
