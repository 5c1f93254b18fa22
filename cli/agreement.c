#include "agreement.h"

#include "identity.h"
#include "json.h"
#include "team.h"

static surd_status describe_outputs(const job *work, json_t *terms) {
    for (size_t i = 0; i < work->outputs.count; i++) {
        char key[32];
        snprintf(key, sizeof key, "output %zu", i + 1);
        SD_TRY(report_set(terms, key, report_string(work->outputs.items[i].name)));
    }
    return SURD_OK;
}

/* All that decides which exchanges a rank makes, and the bits that it gets from them. */
static surd_status describe_job(const job *work, json_t *terms) {
    const command_line *line = work->line;
    const struct {
        const char *name;
        bool is_given;
    } flags[] = {{"--json", line->json},
                 {"--profile or --trace", line->profile || line->trace},
                 {"--device cuda", work->options.device != surd_device_at(0)},
                 {"--no-fusion", line->no_fusion},
                 {"--onednn", line->onednn},
                 {"--tf32", line->tf32}};
    SD_TRY(report_set(terms, "surd's version", json_string(surd_version())));
    SD_TRY(report_set(terms, "the command",
                      json_string(line->command == COMMAND_TRAIN ? "train" : "eval")));
    for (size_t i = 0; i < SD_COUNT(flags); i++)
        SD_TRY(report_set(terms, flags[i].name, json_boolean(flags[i].is_given)));
    return describe_outputs(work, terms);
}

/* Rank 0 alone saves, so ranks that name other files expect what they would not get. */
static surd_status describe_eval(const job *work, json_t *terms) {
    const char *output = work->line->output_as_given;
    SD_TRY(identity_add_programs(work, terms));
    SD_TRY(describe_job(work, terms));
    SD_TRY(report_set(terms, "-o", output ? report_string(output) : json_null()));
    return report_set(terms, "--repeat", json_integer(work->line->repeat));
}

static surd_status describe_weights(const job *work, json_t *terms) {
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        const input *in = &work->inputs.all.items[i];
        input stored = {.name = in->name, .tensor = surd_store_get(work->store, in->name)};
        if (in->use == INPUT_STATE && stored.tensor)
            SD_TRY(identity_add_array(terms, "the weight", &stored));
    }
    return SURD_OK;
}

static surd_status describe_training(const session *run, json_t *terms) {
    const input_set *held = &run->data.validation_inputs;
    if (json_object_update(terms, run->identity) != 0)
        return sd_fail(SURD_E_MEMORY, "out of memory");
    SD_TRY(train_options_describe(&run->settings, true, terms));
    SD_TRY(describe_job(&run->work, terms));
    SD_TRY(describe_weights(&run->work, terms));
    for (size_t i = 0; i < held->all.count; i++)
        SD_TRY(identity_add_array(terms, "the validation input", &held->all.items[i]));
    /* Even where the program ignores the files, they set the length of an epoch. */
    return report_set(terms, "the number of rows",
                      json_integer(surd_batches_rows(run->data.training)));
}

/* Takes over `own`, which was described with that status. */
static surd_status agree(json_t *own, surd_status status) {
    json_t *leaders = status == SURD_OK ? team_share(own) : NULL;
    status = leaders ? identity_compare_ranks(leaders, own, surd_group_rank(team_group()))
                     : sd_failure();
    json_decref(leaders);
    json_decref(own);
    return team_settle(status);
}

surd_status agree_on_eval(const job *work) {
    if (!team_group()) return SURD_OK;
    json_t *terms = json_object();
    return agree(terms, describe_eval(work, terms));
}

surd_status agree_on_training(const session *run) {
    if (!team_group()) return SURD_OK;
    json_t *terms = json_object();
    return agree(terms, describe_training(run, terms));
}
