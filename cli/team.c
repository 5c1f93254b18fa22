#include "team.h"

#include "base/shape.h"
#include "internal.h"
#include "json.h"
#include "process.h"
#include "system/machine.h"

#include <stdlib.h>
#include <string.h>

/* How long a rank that has failed waits for the others, to tell its cause once for all. */
enum { PATIENCE_SECONDS = 5 };

typedef struct {
    int32_t has_failed, signal;
} news;

static struct {
    surd_group *group;
    news *heard; /* from each rank; NULL if there are no meetings */
    bool reports_json;
    int signal;
    sd_saved_error failure;
} team;

surd_group *team_group(void) { return team.group; }

bool team_leads(void) { return surd_group_rank(team.group) == 0; }

bool team_is_stopping(void) { return team.heard ? team.signal : sd_signals_noted(); }

static void follow(command_line *line) {
    line->profile |= line->trace != NULL; /* which takes steps that all must take */
    line->output = line->trace = line->log = line->plot = line->save_model = NULL;
    line->resume = false;
    notes_mute(true);
}

static surd_status join(command_line *line) {
    if (line->command & (COMMAND_FIT | COMMAND_MERGE))
        return sd_fail(SURD_E_UNAVAILABLE, "%s is for one process, but a launcher started several",
                       line->command == COMMAND_FIT ? "fit" : "merge");
    team.group = surd_group_world();
    if (!team.group) return sd_failure();
    team.heard = sd_calloc((size_t)surd_group_size(team.group), sizeof *team.heard);
    if (!team.heard) return SURD_E_MEMORY;
    team.reports_json = line->json;
    line->output_as_given = line->output;
    if (!team_leads()) follow(line);
    return SURD_OK;
}

surd_status team_join(command_line *line) {
    int rank;
    bool works = line->command & (COMMAND_TRAIN | COMMAND_EVAL | COMMAND_FIT | COMMAND_MERGE);
    if (!works || line->help || line->version || line->alone || !surd_internal_is_launched(&rank))
        return SURD_OK;
    if (join(line) == SURD_OK) return SURD_OK;
    /* If rank 0 has the same to say, the launcher ends the others before they repeat it. */
    if (rank) sd_sleep(PATIENCE_SECONDS * INT64_C(1000000000));
    return sd_fail(sd_failure(), "%s\nwith --alone, each process would run on its own",
                   surd_last_error());
}

/* Open MPI binds each of one or two ranks to a single core, unless it is told not to. */
static void note_idle_cores(int threads) {
    int used = threads * surd_group_local_size(team.group), cores = sd_host_cores();
    if (getenv("OMPI_MCA_orte_bound_at_launch") && 2 * used <= cores)
        note("mpirun has bound the ranks to %d of this host's %d cores; --bind-to none would let "
             "them use all",
             used, cores);
}

/* The ranks of a host take its GPUs in turn. A launcher may also show each only its own. */
static const char *own_gpu(void) {
    size_t gpus = 0;
    while (surd_device_at(1 + gpus)) gpus++;
    if (!gpus) return "cuda";
    return surd_device_name(surd_device_at(1 + (size_t)surd_group_local_rank(team.group) % gpus));
}

surd_status team_place(const command_line *line, surd_options *options) {
    const char *device = line->device ? line->device : "cpu";
    options->group = team.group;
    options->threads = line->threads ? line->threads : surd_group_threads(team.group);
    bool computes = line->command & (COMMAND_TRAIN | COMMAND_EVAL) && !line->alone;
    if (computes && !line->threads && strcmp(device, "cpu") == 0) note_idle_cores(options->threads);
    return surd_device_find(strcmp(device, "cuda") == 0 ? own_gpu() : device, &options->device);
}

/* Rank 0 speaks as a process on its own would, and a message about the ranks names them itself. */
static void sign_error(surd_status status) {
    if (status != SURD_E_PEER && !team_leads())
        surd_internal_set_error(status, "rank %d: %s", surd_group_rank(team.group),
                                surd_last_error());
}

/* Leaves the cause of the lowest rank that has failed, if any has, in team.failure. */
static surd_status exchange_news(bool has_failed) {
    news own = {has_failed, sd_signals_noted()};
    SD_TRY(surd_group_all_gather(team.group, &own, sizeof own, team.heard));
    int culprit = -1;
    for (int rank = surd_group_size(team.group) - 1; rank >= 0; rank--) {
        if (team.heard[rank].has_failed) culprit = rank;
        if (team.heard[rank].signal) team.signal = team.heard[rank].signal;
    }
    if (culprit < 0) return SURD_OK;
    return surd_group_broadcast(team.group, &team.failure, sizeof team.failure, culprit);
}

void team_disband(void) {
    sd_free(team.heard);
    team.heard = NULL;
}

/* Each rank that finds itself cut off speaks for itself. */
static void give_up(bool has_cause) {
    if (!has_cause) sd_save_error(&team.failure);
    team_disband();
    notes_mute(false);
}

static void hold_meeting(surd_status own) {
    if (own == SURD_OK) {
        if (exchange_news(false) != SURD_OK) give_up(false);
        return;
    }
    sign_error(own);
    sd_save_error(&team.failure);
    note_text message = note_of(team.failure.text);
    json_t *report = json_pack("{s:o}", "error", report_string(team.failure.text));
    char *output = team.reports_json ? json_dumps(report, 0) : NULL;
    sd_last_words words = {message.s, output};
    sd_fail_in(PATIENCE_SECONDS, &words);
    if (exchange_news(true) != SURD_OK) give_up(true);
    sd_fail_in(0, NULL);
    free(output);
    json_decref(report);
}

surd_status team_settle(surd_status own) {
    if (team.heard && team.failure.status == SURD_OK) hold_meeting(own);
    if (team.failure.status == SURD_OK) return own;
    sd_restore_error(&team.failure);
    return team.failure.status;
}

void team_leave(void) {
    if (team.heard) (void)exchange_news(false);
    if (team.signal) sd_signals_note(team.signal);
    team_disband();
    surd_group_free(team.group);
}

static surd_status share_bytes(void *bytes, size_t count) {
    SD_TRY(team_meet());
    return surd_group_broadcast(team.group, bytes, count, 0);
}

json_t *team_share(const json_t *value) {
    size_t length = team_leads() ? json_dumpb(value, NULL, 0, JSON_COMPACT) : 0;
    char *text = share_bytes(&length, sizeof length) == SURD_OK ? sd_calloc(length + 1, 1) : NULL;
    if (text && team_leads()) json_dumpb(value, text, length, JSON_COMPACT);
    json_t *copy = NULL;
    if (text && share_bytes(text, length) == SURD_OK) {
        copy = json_loadb(text, length, 0, NULL);
        if (!copy) surd_internal_set_error(SURD_E_MEMORY, "out of memory");
    }
    sd_free(text);
    return copy;
}
