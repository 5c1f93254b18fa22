/* Beside the store and the position in the data, a checkpoint of the command holds notes in JSON:
 * the run's identity, its record, and how far its log had come. */
#include "files.h"
#include "identity.h"
#include "io/json_text.h"
#include "io/system.h"
#include "json.h"
#include "overwrites.h"
#include "process.h"
#include "session.h"
#include "team.h"
#include "tuning.h"

#include <inttypes.h>
#include <stdlib.h>

#define CHECKPOINT_NOTES "surd_train"

enum { WRITTEN_FILES = 5 };

typedef struct {
    const char *option, *path; /* the path may be NULL */
} written_file;

static written_file written(const command_line *line, int index) {
    const written_file all[WRITTEN_FILES] = {{"-o", line->output},
                                             {"--log", line->log},
                                             {"--plot", line->plot},
                                             {"--trace", line->trace},
                                             {"--save-model", line->save_model}};
    return all[index];
}

surd_status checkpoint_check_files(session *run) {
    const command_line *line = run->line;
    bool exists = line->output && file_is_regular(line->output);
    if (exists && !line->resume && !line->force)
        return sd_fail(SURD_E_IO,
                       "%.400s exists; continue it with --resume, or overwrite it with --force",
                       line->output);
    run->owns_checkpoint = exists || line->force;
    for (int i = 0; i < WRITTEN_FILES; i++) {
        written_file file = written(line, i);
        /* The log is written in place, and opened before the first step. */
        if (file.path && file.path != line->log) SD_TRY(file_check_writable(file.path));
        for (int k = 0; k < i; k++)
            if (file_is_same(written(line, k).path, file.path))
                return sd_fail(SURD_E_ARGUMENT, "%s and %s name the same file",
                               written(line, k).option, file.option);
    }
    return SURD_OK;
}

surd_status checkpoint_check_inputs(const session *run) {
    for (int i = 0; i < WRITTEN_FILES; i++) {
        written_file file = written(run->line, i);
        bool may_tune = file.path == run->line->output;
        SD_TRY(overwrite_spares_sources(&run->work, file.option, file.path));
        SD_TRY(overwrite_spares_inputs(&run->work.inputs, file.option, file.path, may_tune));
        SD_TRY(
            overwrite_spares_inputs(&run->data.validation_inputs, file.option, file.path, false));
    }
    return SURD_OK;
}

/* Gives NULL for a checkpoint that a C program saved. */
static surd_status read_notes(const char *path, json_t **notes) {
    surd_archive *archive = surd_archive_open(path);
    if (!archive) return sd_failure();
    const char *text = surd_archive_metadata(archive, CHECKPOINT_NOTES);
    *notes = NULL;
    surd_status status = text ? sd_parse_json(text, strlen(text), notes, NULL) : SURD_OK;
    if (!surd_archive_checkpoint_version(archive))
        status = sd_fail(
            SURD_E_FORMAT,
            "%.400s is not a checkpoint; to start from its arrays, give it as --weights", path);
    else if (text && !*notes && status == SURD_OK)
        status = sd_fail(SURD_E_FORMAT, "%.400s: its notes of the run are damaged", path);
    surd_archive_free(archive);
    return status;
}

static log_mark saved_mark(const json_t *notes) {
    const json_t *bytes = json_object_get(notes, "log_bytes");
    return (log_mark){bytes ? json_integer_value(bytes) : -1,
                      (uint32_t)json_integer_value(json_object_get(notes, "log_checksum"))};
}

static surd_status check_agreement(const session *run, json_t *notes) {
    const command_line *line = run->line;
    if (identity_compare(json_object_get(notes, "identity"), run->identity) != SURD_OK) {
        if (!line->force)
            return sd_fail(sd_failure(),
                           "%.200s is of another run; give the same settings, or add --force to "
                           "continue with these:%s",
                           line->output, surd_last_error());
        note("continuing with changes:%s", surd_last_error());
    }
    bool may_go_on = line->force;
    if (!may_go_on) SD_TRY(log_can_continue(&run->log, saved_mark(notes), &may_go_on));
    if (may_go_on) return SURD_OK;
    return sd_fail(SURD_E_FORMAT,
                   "%.400s is not the log that goes with %.400s; name another, or add --force to "
                   "overwrite it",
                   line->log, line->output);
}

static surd_status load(session *run, json_t *notes) {
    const char *path = run->line->output;
    surd_batches *batches = run->data.training;
    errno = 0;
    if (!record_read(&run->past, json_object_get(notes, "record")) && sd_memory_ran_out())
        return sd_fail(SURD_E_MEMORY, "out of memory");
    if (surd_load_checkpoint(path, run->work.store, batches) != SURD_OK) {
        if (!run->line->force) return sd_failure();
        if (surd_last_status() == SURD_E_NAME)
            return sd_fail(SURD_E_NAME,
                           "%.400s has other parameters, or another optimizer's state, so even "
                           "--force cannot continue it; give it as --weights, with another -o",
                           path);
        /* The position means nothing in other batches, so the epoch starts again. */
        SD_TRY(surd_load_checkpoint(path, run->work.store, NULL));
        SD_TRY(surd_batches_seek(batches, run->past.epochs, 0));
    }
    /* Only the batches just before the position can still await their validation. */
    int64_t epoch = surd_batches_epoch(batches);
    if (run->past.epochs != epoch - 1 || surd_batches_index(batches) ||
        tally_is_empty(&run->past.epoch))
        run->past.epochs = epoch;
    run->steps = run->saved_steps = surd_trainer_steps(run->work.trainer);
    return run->steps < 0 ? sd_failure() : SURD_OK;
}

static surd_status resume(session *run) {
    json_t *notes = NULL;
    surd_status status = read_notes(run->line->output, &notes);
    if (status == SURD_OK) status = check_agreement(run, notes);
    if (status == SURD_OK) status = tuning_check_resumed(&run->work, run->line->output);
    if (status == SURD_OK) status = load(run, notes);
    if (status == SURD_OK) status = log_open(&run->log, saved_mark(notes));
    if (status == SURD_OK) note("resuming %s after step %" PRId64, run->line->output, run->steps);
    json_decref(notes);
    return status;
}

surd_status checkpoint_start(session *run) {
    const command_line *line = run->line;
    if (line->resume && file_is_regular(line->output)) return resume(run);
    bool may_write = line->force;
    if (!may_write) SD_TRY(log_can_start(&run->log, &may_write));
    if (!may_write)
        return sd_fail(SURD_E_IO, "%.400s exists, and is not a log; overwrite it with --force",
                       line->log);
    if (line->resume) note("there is no %s yet, so this run starts afresh", line->output);
    if (!line->output && !line->save_model)
        note("the weights will not be saved, as there is no -o");
    return log_open(&run->log, (log_mark){0});
}

static surd_status share_position(session *run) {
    surd_batches *batches = run->data.training;
    json_t *own = json_pack("{s:o, s:I, s:I}", "record", record_json(&run->past), "epoch",
                            (json_int_t)surd_batches_epoch(batches), "batch",
                            (json_int_t)surd_batches_index(batches));
    if (!own) return sd_fail(SURD_E_MEMORY, "out of memory");
    json_t *shared = team_share(own);
    json_decref(own);
    if (!shared) return sd_failure();
    bool is_read = record_read(&run->past, json_object_get(shared, "record"));
    int64_t epoch = json_integer_value(json_object_get(shared, "epoch"));
    int64_t batch = json_integer_value(json_object_get(shared, "batch"));
    json_decref(shared);
    if (!is_read) return sd_fail(SURD_E_MEMORY, "out of memory");
    return surd_batches_seek(batches, epoch, batch);
}

surd_status checkpoint_distribute(session *run) {
    SD_TRY(share_position(run));
    SD_TRY(team_meet());
    SD_TRY(surd_trainer_distribute(run->work.trainer, team_group()));
    run->steps = surd_trainer_steps(run->work.trainer);
    return run->steps < 0 ? sd_failure() : SURD_OK;
}

sd_text checkpoint_kept(const session *run) {
    sd_text text = {""};
    if (run->saved_steps >= 0)
        snprintf(text.s, sizeof text.s,
                 "\n%.160s still holds the run as it was after step %" PRId64, run->line->output,
                 run->saved_steps);
    return text;
}

surd_status checkpoint_save(session *run) {
    if (!run->line->output || !run->is_unsaved) return SURD_OK;
    SD_TRY(log_sync(&run->log));
    json_t *notes = json_pack("{s:O, s:o, s:I, s:I}", "identity", run->identity, "record",
                              record_json(&run->past), "log_bytes", (json_int_t)run->log.mark.bytes,
                              "log_checksum", (json_int_t)run->log.mark.checksum);
    /* json_dumps would go on without a key for which it had no memory. */
    size_t length = json_dumpb(notes, NULL, 0, JSON_COMPACT);
    char *text = length ? calloc(length + 1, 1) : NULL;
    if (text && json_dumpb(notes, text, length, JSON_COMPACT) != length) {
        free(text);
        text = NULL;
    }
    json_decref(notes);
    if (!text) return sd_fail(SURD_E_MEMORY, "out of memory");
    surd_checkpoint_options options = {.size = sizeof options,
                                       .batches = run->data.training,
                                       .metadata = (const char *[]){CHECKPOINT_NOTES, text, NULL},
                                       .replace = run->owns_checkpoint,
                                       .model = run->work.model};
    surd_status status = surd_save_checkpoint(run->line->output, run->work.store, &options);
    free(text);
    if (status != SURD_OK)
        return sd_fail(status, "%.700s%s", surd_last_error(), checkpoint_kept(run).s);
    run->owns_checkpoint = true;
    run->is_unsaved = false;
    run->saved_steps = run->steps;
    return SURD_OK;
}
