#include "base/string.h"
#include "commands.h"
#include "json.h"
#include "process.h"
#include "team.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

static const char *const help_lines[] = {
#include <help.inc>
    NULL};

static surd_status give_help(const command_line *line, json_t *report) {
    sd_string parts = {0};
    for (const char *const *part = help_lines; *part; part++) sd_string_printf(&parts, "%s", *part);
    char *text = sd_string_finish(&parts);
    if (!text) return SURD_E_MEMORY;
    surd_status status = line->json ? report_set(report, "help", json_string(text)) : SURD_OK;
    if (!line->json) fputs(text, stdout);
    sd_free(text);
    return status;
}

static surd_status run(const command_line *line, json_t *report) {
    if (line->help) return give_help(line, report);
    if (line->version) {
        if (line->json) return report_set(report, "version", json_string(surd_version()));
        printf("surd %s\n", surd_version());
        return SURD_OK;
    }
    switch (line->command) {
    case COMMAND_EVAL: return run_eval(line, report);
    case COMMAND_TRAIN: return run_train(line, report);
    case COMMAND_FIT: return run_fit(line, report);
    case COMMAND_SHOW: return run_show(line, report);
    case COMMAND_MERGE: return run_merge(line, report);
    default: return run_info(line, report);
    }
}

/* Gives the exit code, which is the same on all the ranks of a team. */
static int parse_and_run(int count, char **arguments, command_line *line, json_t *report) {
    surd_status status = command_line_parse(count, arguments, line);
    sd_saved_error mistake;
    sd_save_error(&mistake);
    surd_status joining = team_join(line);
    if (status != SURD_OK)
        sd_restore_error(&mistake);
    else if (joining != SURD_OK)
        return EXIT_FAILED;
    status = team_settle(status);
    if (status != SURD_OK) return status == SURD_E_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
    return team_settle(run(line, report)) == SURD_OK ? EXIT_OK : EXIT_FAILED;
}

int main(int count, char **arguments) {
    sd_survive_failed_writes();

    command_line line;
    json_t *report = json_object();
    int code = parse_and_run(count, arguments, &line, report);
    if (code != EXIT_OK) {
        note("%s", surd_last_error());
        if (code == EXIT_USAGE && team_leads())
            fputs("usage: surd eval|train|fit|show|merge|info ...; see surd --help\n", stderr);
        json_object_clear(report);
        report_set(report, "error", report_string(surd_last_error()));
    }
    errno = 0;
    bool written =
        !line.json || !team_leads() || (json_dumpf(report, stdout, 0) == 0 && putchar('\n') != EOF);
    if (fflush(stdout) != 0 || ferror(stdout) || !written) {
        fprintf(stderr, "surd: cannot write to standard output: %s\n",
                errno ? strerror(errno) : "an earlier write failed");
        if (code == EXIT_OK) code = EXIT_FAILED;
    }
    json_decref(report);
    command_line_free(&line);
    team_leave();
    sd_signals_release();
    return code;
}
