#include "options.h"

#include "base/shape.h"
#include "files.h"
#include "system/text.h"
#include "team.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_THREADS = 1024,
    MOST_REPEATS = 100000000,
    RUNNING = COMMAND_EVAL | COMMAND_TRAIN,
    WITH_PROGRAM = RUNNING | COMMAND_SHOW,
    EVERY_COMMAND = WITH_PROGRAM | COMMAND_FIT | COMMAND_MERGE | COMMAND_INFO
};

/* One of `flag`, `text`, `number` and `list` takes the option. */
typedef struct {
    const char *name;
    unsigned commands;
    bool *flag;
    const char **text;
    bool is_bare; /* it takes no value, so `text` is only made not NULL */
    int *number;
    int most;
    input_options *list;
} option;

/* The values that are looked into once all are known. */
typedef struct {
    const char *outputs, *seed;
} raw_values;

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && sd_equal_ignoring_case(dot, extension);
}

surd_status option_read_whole(const char *name, const char *text, uint64_t least, uint64_t most,
                              uint64_t *number) {
    errno = 0;
    *number = strtoull(text, NULL, 10);
    if (!text[strspn(text, "0123456789")] && !errno && *number >= least && *number <= most)
        return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT,
                   "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%.64s'", name,
                   least, most, text);
}

/* Copies `length` bytes without the spaces around them. */
static char *copy_trimmed(command_line *line, const char *text, size_t length) {
    for (; length && *text == ' '; length--) text++;
    while (length && text[length - 1] == ' ') length--;
    return sd_arena_string(&line->arena, text, length);
}

static surd_status take_input(command_line *line, input_options *list, const char *argument) {
    size_t length = strcspn(argument, "=");
    input_option input = {copy_trimmed(line, argument, length), argument + length + 1};
    if (!input.name) return SURD_E_MEMORY;
    if (!*input.name || !argument[length] || !*input.source)
        return sd_fail(SURD_E_ARGUMENT,
                       "expected NAME=FILE or NAME=LITERAL, not '%.64s'; the program comes first, "
                       "and anything with spaces needs quotes",
                       argument);
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, input.name) == 0)
            return sd_fail(
                SURD_E_ARGUMENT, "the input '%.64s' is given twice%s", input.name,
                line->validation.count ? "; each validation file needs its own --validate" : "");
    return SD_PUSH(list, input) ? SURD_OK : SURD_E_MEMORY;
}

static surd_status set_option(command_line *line, const option *target, const char *value) {
    if (!value || !*value) return sd_fail(SURD_E_ARGUMENT, "%s needs a value", target->name);
    if (target->list) return take_input(line, target->list, value);
    if (target->text ? *target->text != NULL : *target->number != 0)
        return sd_fail(SURD_E_ARGUMENT, "%s is given twice", target->name);
    if (target->text) {
        *target->text = value;
        return SURD_OK;
    }
    uint64_t number;
    SD_TRY(option_read_whole(target->name, value, 1, (uint64_t)target->most, &number));
    *target->number = (int)number;
    return SURD_OK;
}

/* It has no name if there is none. */
static option find_option(command_line *line, raw_values *raw, const char *name, size_t length) {
    const option options[] = {
        {"-o", RUNNING | COMMAND_MERGE, .text = &line->output},
        {"--repeat", COMMAND_EVAL, .number = &line->repeat, .most = MOST_REPEATS},
        {"--profile", RUNNING, .flag = &line->profile},
        {"--trace", RUNNING, .text = &line->trace},
        {"--outputs", WITH_PROGRAM, .text = &raw->outputs},
        {"--then", WITH_PROGRAM, .text = &line->then},
        {"--weights", WITH_PROGRAM | COMMAND_MERGE, .text = &line->weights},
        {"--seed", WITH_PROGRAM, .text = &raw->seed},
        {"--ieee-gradients", WITH_PROGRAM, .flag = &line->ieee_gradients},
        {"--no-fusion", WITH_PROGRAM | COMMAND_FIT, .flag = &line->no_fusion},
        {"--no-jit", WITH_PROGRAM | COMMAND_FIT, .flag = &line->no_jit},
        {"--onednn", WITH_PROGRAM, .flag = &line->onednn},
        {"--tf32", WITH_PROGRAM, .flag = &line->tf32},
        {"--no-replay", WITH_PROGRAM, .flag = &line->no_replay},
        {"--resume", COMMAND_TRAIN, .flag = &line->resume},
        {"--force", COMMAND_TRAIN | COMMAND_MERGE, .flag = &line->force},
        {"--save-model", COMMAND_TRAIN, .text = &line->save_model},
        {"--external-data", COMMAND_TRAIN | COMMAND_MERGE, .flag = &line->external_data},
        {"--validate", COMMAND_TRAIN, .list = &line->validation},
        {"--log", COMMAND_TRAIN, .text = &line->log},
        {"--plot", COMMAND_TRAIN | COMMAND_FIT, .text = &line->plot},
        {"--column", COMMAND_FIT, .list = &line->fit.columns},
        {"--bound", COMMAND_FIT, .list = &line->fit.bounds},
        {"--fix", COMMAND_FIT, .text = &line->fit.fix},
        {"--sigma", COMMAND_FIT, .text = &line->fit.sigma},
        {"--absolute-sigma", COMMAND_FIT, .flag = &line->fit.absolute_sigma},
        {"--loss", COMMAND_FIT, .text = &line->fit.loss},
        {"--loss-scale", COMMAND_FIT, .text = &line->fit.loss_scale},
        {"--tolerance", COMMAND_FIT, .text = &line->fit.tolerance},
        {"--max-iterations", COMMAND_FIT, .number = &line->fit.iterations, .most = MOST_REPEATS},
        {"--single-search", COMMAND_FIT, .flag = &line->fit.single_search},
        {"--graphviz", COMMAND_SHOW, .flag = &line->graphviz},
        {"--only", COMMAND_SHOW, .text = &line->only},
        {"--device", EVERY_COMMAND, .text = &line->device},
        {"--threads", EVERY_COMMAND, .number = &line->threads, .most = MOST_THREADS},
        {"--alone", EVERY_COMMAND, .flag = &line->alone},
        {"--json", EVERY_COMMAND, .flag = &line->json},
        {"--help", EVERY_COMMAND, .flag = &line->help},
        {"-h", EVERY_COMMAND, .flag = &line->help},
        {"--version", EVERY_COMMAND, .flag = &line->version},
    };
    for (size_t i = 0; i < SD_COUNT(options); i++)
        if (strlen(options[i].name) == length && strncmp(options[i].name, name, length) == 0)
            return options[i];
    for (int i = 0; i < TUNING_OPTIONS; i++)
        if (strlen(tuning_option_names[i]) == length &&
            !strncmp(tuning_option_names[i], name, length))
            return (option){tuning_option_names[i], WITH_PROGRAM | COMMAND_MERGE,
                            .text = &line->tuning.given[i]};
    train_option_slot slot = train_option_find(&line->train, name, length);
    return (option){slot.name, slot.shapes_step ? COMMAND_TRAIN | COMMAND_SHOW : COMMAND_TRAIN,
                    .text = slot.text, .is_bare = slot.is_flag};
}

static const struct {
    const char *name;
    command_kind kind;
} commands[] = {{"eval", COMMAND_EVAL}, {"train", COMMAND_TRAIN}, {"fit", COMMAND_FIT},
                {"show", COMMAND_SHOW}, {"merge", COMMAND_MERGE}, {"info", COMMAND_INFO}};

/* As in "eval, train and show". */
static sd_text command_names(unsigned left) {
    sd_text text = {""};
    for (size_t i = 0, length = 0; i < SD_COUNT(commands); i++) {
        if (!(left & commands[i].kind)) continue;
        left &= ~(unsigned)commands[i].kind;
        const char *joint = left ? ", " : " and ";
        length += (size_t)snprintf(text.s + length, sizeof text.s - length, "%s%s",
                                   length ? joint : "", commands[i].name);
    }
    return text;
}

/* Takes --name, --name=value or --name value from `*rest`, a list that ends with NULL. */
static surd_status take_option(command_line *line, raw_values *raw, char ***rest) {
    const char *argument = *(*rest)++;
    size_t length = strcspn(argument, "=");
    option found = find_option(line, raw, argument, length);
    if (!found.name) return sd_fail(SURD_E_ARGUMENT, "unknown option '%.64s'", argument);
    if (found.commands != EVERY_COMMAND && !(found.commands & line->command))
        return sd_fail(SURD_E_ARGUMENT, "%s is an option of %s", found.name,
                       command_names(found.commands).s);
    if (found.flag || found.is_bare) {
        if (found.flag) *found.flag = true;
        if (found.is_bare) *found.text = "";
        if (argument[length]) return sd_fail(SURD_E_ARGUMENT, "%s takes no value", found.name);
        return SURD_OK;
    }
    if (argument[length]) return set_option(line, &found, argument + length + 1);
    bool has_value = **rest && strncmp(**rest, "--", 2) != 0;
    return set_option(line, &found, has_value ? *(*rest)++ : NULL);
}

static surd_status take_command(command_line *line, const char *name) {
    for (size_t i = 0; i < SD_COUNT(commands); i++)
        if (strcmp(name, commands[i].name) == 0) line->command = commands[i].kind;
    line->help |= strcmp(name, "help") == 0;
    if (line->command || line->help) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "unknown command '%.64s'; the commands are %s", name,
                   command_names(EVERY_COMMAND).s);
}

static surd_status take_positional(command_line *line, const char *argument) {
    if (!line->command) return take_command(line, argument);
    if (line->command == COMMAND_INFO)
        return sd_fail(SURD_E_ARGUMENT, "info takes no argument, but got '%.64s'", argument);
    if (line->command == COMMAND_FIT && line->program && !line->fit.data &&
        (!strchr(argument, '=') || file_is_regular(argument))) {
        line->fit.data = argument;
        return SURD_OK;
    }
    if (line->program) return take_input(line, &line->inputs, argument);
    line->program = argument;
    return SURD_OK;
}

static surd_status split_outputs(command_line *line, const char *list) {
    for (;;) {
        size_t length = strcspn(list, ",");
        const char *name = copy_trimmed(line, list, length);
        if (!name) return SURD_E_MEMORY;
        if (!*name) return sd_fail(SURD_E_ARGUMENT, "--outputs has an empty name");
        for (size_t i = 0; i < line->outputs.count; i++)
            if (strcmp(line->outputs.items[i], name) == 0)
                return sd_fail(SURD_E_ARGUMENT, "--outputs names '%.64s' twice", name);
        if (!SD_PUSH(&line->outputs, name)) return SURD_E_MEMORY;
        if (!list[length]) return SURD_OK;
        list += length + 1;
    }
}

static surd_status check_saved_model(const command_line *line) {
    bool merges = line->command == COMMAND_MERGE;
    const char *path = merges ? line->output : line->save_model;
    if (merges && (!line->weights || !path || line->inputs.count))
        return sd_fail(SURD_E_ARGUMENT, "merge takes a model, --weights and -o, and no inputs");
    if (line->external_data && !path)
        return sd_fail(SURD_E_ARGUMENT, "--external-data needs --save-model");
    if (path && !has_extension(path, ".onnx"))
        return sd_fail(SURD_E_ARGUMENT, "%s writes .onnx, so end its name with that",
                       merges ? "-o" : "--save-model");
    if (merges || !line->output || !has_extension(line->output, ".onnx")) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "-o writes arrays; train writes a model with --save-model");
}

static surd_status check_output(const command_line *line) {
    static const char *const not_arrays[] = {".csv", ".txt", ".json", ".jsonl", ".svg", ".surd"};
    if (!line->output) return SURD_OK;
    bool trains = line->command == COMMAND_TRAIN;
    bool is_wrong =
        trains && (has_extension(line->output, ".npy") || has_extension(line->output, ".npz"));
    for (size_t i = 0; i < SD_COUNT(not_arrays); i++)
        is_wrong |= has_extension(line->output, not_arrays[i]);
    if (!is_wrong) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "-o writes %s, not %s",
                   trains ? ".safetensors" : ".npz, .npy or .safetensors",
                   strrchr(line->output, '.'));
}

static surd_status check_training(command_line *line) {
    SD_TRY(train_options_finish(&line->train));
    if (!line->output && (line->resume || line->train.save_every))
        return sd_fail(SURD_E_ARGUMENT, "%s needs -o, which names the checkpoint",
                       line->resume ? "--resume" : "--save-every");
    if (!line->log && line->train.log_every)
        return sd_fail(SURD_E_ARGUMENT, "--log-every needs --log, which names the log");
    if (line->log && !has_extension(line->log, ".csv") && !has_extension(line->log, ".jsonl"))
        return sd_fail(SURD_E_ARGUMENT, "--log writes .csv or .jsonl, so end its name with one");
    if (line->plot && !has_extension(line->plot, ".svg"))
        return sd_fail(SURD_E_ARGUMENT, "--plot writes .svg, so end its name with that");
    if (line->validation.count && line->train.holdout > 0)
        return sd_fail(SURD_E_ARGUMENT, "give either --validate or --holdout");
    return SURD_OK;
}

static surd_status check_values(command_line *line) {
    if (!line->command)
        return sd_fail(SURD_E_ARGUMENT, "give a command: eval, train, fit, show, merge or info");
    if (line->command == COMMAND_FIT) SD_TRY(fit_options_check(line));
    if (line->command != COMMAND_INFO && !line->program)
        return sd_fail(SURD_E_ARGUMENT, "give a program, as in: surd eval 'sqrt(x)' x=2.0");
    if (line->only && strcmp(line->only, "graph") != 0 && strcmp(line->only, "plan") != 0 &&
        strcmp(line->only, "source") != 0 && strcmp(line->only, "model") != 0)
        return sd_fail(SURD_E_ARGUMENT, "--only takes model, source, graph or plan, not '%.64s'",
                       line->only);
    /* A device that is well named but absent is a failure, not bad usage. Finding one starts it,
     * and which GPU "cuda" means is not known yet. */
    surd_device *device;
    if (line->device && strcmp(line->device, "cuda") != 0 &&
        surd_device_find(line->device, &device) == SURD_E_NAME)
        return sd_fail(SURD_E_ARGUMENT, "--device: %s", surd_last_error());
    if (line->output && line->trace && strcmp(line->output, line->trace) == 0)
        return sd_fail(SURD_E_ARGUMENT, "-o and --trace name the same file");
    if (line->trace && (has_extension(line->trace, ".npy") || has_extension(line->trace, ".npz")))
        return sd_fail(SURD_E_ARGUMENT, "--trace writes JSON; the outputs are saved by -o");
    SD_TRY(check_saved_model(line));
    SD_TRY(check_output(line));
    return command_line_trains(line) ? check_training(line) : SURD_OK;
}

bool command_line_trains(const command_line *line) {
    return line->command == COMMAND_TRAIN || train_options_first(&line->train, false);
}

/* Where the program is due, -x is a program and not an option. */
static bool is_option(const command_line *line, const char *argument) {
    if (argument[0] != '-' || !argument[1]) return false;
    if (!(line->command & (WITH_PROGRAM | COMMAND_FIT)) || line->program) return true;
    return argument[1] == '-' || strcmp(argument, "-o") == 0 || strcmp(argument, "-h") == 0;
}

surd_status command_line_parse(int count, char **arguments, command_line *line) {
    *line = (command_line){0};
    /* Known beforehand, so that a mistake in an earlier argument is reported as they say. */
    for (int i = 1; i < count && strcmp(arguments[i], "--") != 0; i++) {
        line->json |= strcmp(arguments[i], "--json") == 0;
        line->alone |= strcmp(arguments[i], "--alone") == 0;
    }
    raw_values raw = {0};
    bool past_options = false;
    for (char **rest = arguments + (count > 0); *rest;) {
        if (past_options || !is_option(line, *rest))
            SD_TRY(take_positional(line, *rest++));
        else if (strcmp(*rest, "--") == 0)
            past_options = *rest++ != NULL;
        else
            SD_TRY(take_option(line, &raw, &rest));
    }
    if (line->help || line->version) return SURD_OK;
    if (raw.outputs) SD_TRY(split_outputs(line, raw.outputs));
    line->has_seed = raw.seed != NULL;
    if (raw.seed) SD_TRY(option_read_whole("--seed", raw.seed, 0, UINT64_MAX, &line->seed));
    return check_values(line);
}

void command_line_free(command_line *line) {
    sd_free(line->inputs.items);
    sd_free(line->validation.items);
    sd_free(line->fit.bounds.items);
    sd_free(line->fit.columns.items);
    sd_free((void *)line->outputs.items);
    sd_arena_free(&line->arena);
}

surd_status command_line_options(const command_line *line, surd_options *options) {
    *options = (surd_options){.size = sizeof *options,
                              .ieee_gradients = line->ieee_gradients,
                              .no_fusion = line->no_fusion,
                              .no_jit = line->no_jit,
                              .onednn = line->onednn,
                              .tf32 = line->tf32,
                              .no_replay = line->no_replay};
    if (!surd_cpu_isa()) return sd_failure();
    return team_place(line, options);
}
