#define _POSIX_C_SOURCE 200809L

#include "options.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char help_text[] =
    "usage: surd eval PROGRAM [NAME=FILE|LITERAL]... [OPTION]...\n"
    "       surd show PROGRAM [NAME=FILE|LITERAL|DTYPE[SHAPE]]... [OPTION]...\n"
    "       surd info [OPTION]...\n"
    "\n"
    "  eval   runs a program, and prints or saves what it returns\n"
    "  show   prints its graph with the gradients, its fused kernels and its memory plan\n"
    "  info   prints the version, instruction set, threads, devices and libraries\n"
    "\n"
    "PROGRAM is text in a subset of Python with NumPy's names, a .surd file, or - for\n"
    "standard input. Its free names are inputs: x=a.npy, x=b.npz:key, x=4.0, 'x=[1, 2, 3]'.\n"
    "\n"
    "eval:\n"
    "  -o FILE            save the outputs in an .npz file, or the only one in an .npy file\n"
    "  --repeat N         run N times, and report the median time\n"
    "  --profile          report each kernel's time, GFLOP/s and GB/s beside the machine's limits\n"
    "  --trace FILE       save each kernel's times as a Chrome trace\n"
    "eval and show:\n"
    "  --outputs A,B      compute these variables; inputs they do not need may be left out\n"
    "  --then PROGRAM     continue with a second program, and compute what that returns\n"
    "  --weights FILE     make each array of an .npz file an input\n"
    "  --ieee-gradients   let zero times infinity be NaN in the chain rule\n"
    "  --no-fusion        use one kernel for each operator\n"
    "  --no-jit           interpret the CPU's loops, and make no machine code\n"
    "  --onednn           let oneDNN, if it is installed, run the CPU's kernels that it can\n"
    "  --tf32             let a GPU round the operands of a float32 matmul to 10 bits\n"
    "  --no-replay        do not record a repeated run on a GPU as a CUDA graph\n"
    "show:\n"
    "  --graphviz         write Graphviz instead of text\n"
    "  --only graph|plan  print one of the two parts\n"
    "  --only source      print the code generated for a GPU\n"
    "every command:\n"
    "  --device DEVICE    cpu (the default), cuda or cuda:N\n"
    "  --threads N        the default is every core\n"
    "  --json             write one JSON object and nothing else\n"
    "  --help, --version\n"
    "\n"
    "examples:\n"
    "  surd eval 'y = sqrt(x); dx = grad(y, x); return y, dx' 'x=[1.0, 4.0, 9.0]'\n"
    "  surd eval model.surd x=batch.npy --weights trained.npz -o out.npz\n"
    "  surd show 'softmax(x @ w)' 'x=float32[128,784]' 'w=float32[784,10]'\n";

enum {
    MOST_THREADS = 1024,
    MOST_REPEATS = 100000000,
    WITH_PROGRAM = COMMAND_EVAL | COMMAND_SHOW,
    EVERY_COMMAND = WITH_PROGRAM | COMMAND_INFO
};

/* One of `flag`, `text` and `number` takes the option. */
typedef struct {
    const char *name;
    unsigned commands;
    bool *flag;
    const char **text;
    int *number;
    int most;
} option;

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool is_number(const char *text) { return *text && !text[strspn(text, "0123456789")]; }

static surd_status set_option(const option *target, const char *value) {
    if (!value || !*value) return sd_fail(SURD_E_ARGUMENT, "%s needs a value", target->name);
    if (target->text ? *target->text != NULL : *target->number != 0)
        return sd_fail(SURD_E_ARGUMENT, "%s is given twice", target->name);
    if (target->text) {
        *target->text = value;
        return SURD_OK;
    }
    long number = is_number(value) ? strtol(value, NULL, 10) : 0;
    if (number < 1 || number > target->most)
        return sd_fail(SURD_E_ARGUMENT, "%s takes a whole number from 1 to %d, not '%.64s'",
                       target->name, target->most, value);
    *target->number = (int)number;
    return SURD_OK;
}

/* Takes --name, --name=value or --name value from `*rest`, a list that ends with NULL. */
static surd_status take_option(command_line *line, const char **outputs, char ***rest) {
    const option options[] = {
        {"-o", COMMAND_EVAL, .text = &line->output},
        {"--repeat", COMMAND_EVAL, .number = &line->repeat, .most = MOST_REPEATS},
        {"--profile", COMMAND_EVAL, .flag = &line->profile},
        {"--trace", COMMAND_EVAL, .text = &line->trace},
        {"--outputs", WITH_PROGRAM, .text = outputs},
        {"--then", WITH_PROGRAM, .text = &line->then},
        {"--weights", WITH_PROGRAM, .text = &line->weights},
        {"--ieee-gradients", WITH_PROGRAM, .flag = &line->ieee_gradients},
        {"--no-fusion", WITH_PROGRAM, .flag = &line->no_fusion},
        {"--no-jit", WITH_PROGRAM, .flag = &line->no_jit},
        {"--onednn", WITH_PROGRAM, .flag = &line->onednn},
        {"--tf32", WITH_PROGRAM, .flag = &line->tf32},
        {"--no-replay", WITH_PROGRAM, .flag = &line->no_replay},
        {"--graphviz", COMMAND_SHOW, .flag = &line->graphviz},
        {"--only", COMMAND_SHOW, .text = &line->only},
        {"--device", EVERY_COMMAND, .text = &line->device},
        {"--threads", EVERY_COMMAND, .number = &line->threads, .most = MOST_THREADS},
        {"--json", EVERY_COMMAND, .flag = &line->json},
        {"--help", EVERY_COMMAND, .flag = &line->help},
        {"-h", EVERY_COMMAND, .flag = &line->help},
        {"--version", EVERY_COMMAND, .flag = &line->version},
    };
    const char *argument = *(*rest)++;
    size_t length = strcspn(argument, "=");
    for (size_t i = 0; i < SD_COUNT(options); i++) {
        const option *found = &options[i];
        if (strlen(found->name) != length || strncmp(found->name, argument, length) != 0) continue;
        if (found->commands != EVERY_COMMAND && !(found->commands & line->command))
            return sd_fail(SURD_E_ARGUMENT, "%s is an option of %s%s", found->name,
                           found->commands == COMMAND_SHOW ? "show" : "eval",
                           found->commands == WITH_PROGRAM ? " and show" : "");
        if (found->flag) {
            *found->flag = true;
            if (argument[length]) return sd_fail(SURD_E_ARGUMENT, "%s takes no value", found->name);
            return SURD_OK;
        }
        if (argument[length]) return set_option(found, argument + length + 1);
        bool has_value = **rest && strncmp(**rest, "--", 2) != 0;
        return set_option(found, has_value ? *(*rest)++ : NULL);
    }
    return sd_fail(SURD_E_ARGUMENT, "unknown option '%.64s'", argument);
}

static surd_status take_command(command_line *line, const char *name) {
    if (strcmp(name, "eval") == 0) line->command = COMMAND_EVAL;
    if (strcmp(name, "show") == 0) line->command = COMMAND_SHOW;
    if (strcmp(name, "info") == 0) line->command = COMMAND_INFO;
    line->help |= strcmp(name, "help") == 0;
    if (line->command || line->help) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "unknown command '%.64s'; the commands are eval, show and info",
                   name);
}

/* Copies `length` bytes without the spaces around them. */
static char *copy_trimmed(command_line *line, const char *text, size_t length) {
    for (; length && *text == ' '; length--) text++;
    while (length && text[length - 1] == ' ') length--;
    return sd_arena_string(&line->arena, text, length);
}

static surd_status take_input(command_line *line, const char *argument) {
    size_t length = strcspn(argument, "=");
    input_option input = {copy_trimmed(line, argument, length), argument + length + 1};
    if (!input.name) return SURD_E_MEMORY;
    if (!*input.name || !argument[length] || !*input.source)
        return sd_fail(SURD_E_ARGUMENT,
                       "expected NAME=FILE or NAME=LITERAL, not '%.64s'; the program comes first, "
                       "and anything with spaces needs quotes",
                       argument);
    for (size_t i = 0; i < line->inputs.count; i++)
        if (strcmp(line->inputs.items[i].name, input.name) == 0)
            return sd_fail(SURD_E_ARGUMENT, "the input '%.64s' is given twice", input.name);
    return SD_PUSH(&line->inputs, input) ? SURD_OK : SURD_E_MEMORY;
}

static surd_status take_positional(command_line *line, const char *argument) {
    if (!line->command) return take_command(line, argument);
    if (line->command == COMMAND_INFO)
        return sd_fail(SURD_E_ARGUMENT, "info takes no argument, but got '%.64s'", argument);
    if (line->program) return take_input(line, argument);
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

static surd_status check_values(const command_line *line) {
    static const char *const other_formats[] = {".csv", ".txt", ".json", ".safetensors", ".surd"};
    if (!line->command) return sd_fail(SURD_E_ARGUMENT, "give a command: eval, show or info");
    if (line->command != COMMAND_INFO && !line->program)
        return sd_fail(SURD_E_ARGUMENT, "give a program, as in: surd eval 'sqrt(x)' x=2.0");
    if (line->only && strcmp(line->only, "graph") != 0 && strcmp(line->only, "plan") != 0 &&
        strcmp(line->only, "source") != 0)
        return sd_fail(SURD_E_ARGUMENT, "--only takes source, graph or plan, not '%.64s'",
                       line->only);
    /* A device that is well named but absent is a failure, not bad usage. */
    surd_device *device;
    if (line->device && surd_device_find(line->device, &device) == SURD_E_NAME)
        return sd_fail(SURD_E_ARGUMENT, "--device: %s", surd_last_error());
    if (line->output && line->trace && strcmp(line->output, line->trace) == 0)
        return sd_fail(SURD_E_ARGUMENT, "-o and --trace name the same file");
    if (line->trace && (has_extension(line->trace, ".npy") || has_extension(line->trace, ".npz")))
        return sd_fail(SURD_E_ARGUMENT, "--trace writes JSON; the outputs are saved by -o");
    for (size_t i = 0; line->output && i < SD_COUNT(other_formats); i++)
        if (has_extension(line->output, other_formats[i]))
            return sd_fail(SURD_E_ARGUMENT, "-o writes .npz or .npy, not %s", other_formats[i]);
    return SURD_OK;
}

/* Where the program is due, -x is a program and not an option. */
static bool is_option(const command_line *line, const char *argument) {
    if (argument[0] != '-' || !argument[1]) return false;
    if (!(line->command & WITH_PROGRAM) || line->program) return true;
    return argument[1] == '-' || strcmp(argument, "-o") == 0 || strcmp(argument, "-h") == 0;
}

surd_status command_line_parse(int count, char **arguments, command_line *line) {
    *line = (command_line){0};
    /* Known beforehand, so that a mistake in an earlier argument is reported as JSON too. */
    for (int i = 1; i < count && strcmp(arguments[i], "--") != 0; i++)
        line->json |= strcmp(arguments[i], "--json") == 0;
    const char *outputs = NULL;
    bool past_options = false;
    for (char **rest = arguments + (count > 0); *rest;) {
        if (past_options || !is_option(line, *rest))
            SD_TRY(take_positional(line, *rest++));
        else if (strcmp(*rest, "--") == 0)
            past_options = *rest++ != NULL;
        else
            SD_TRY(take_option(line, &outputs, &rest));
    }
    if (line->help || line->version) return SURD_OK;
    if (outputs) SD_TRY(split_outputs(line, outputs));
    return check_values(line);
}

void command_line_free(command_line *line) {
    sd_free(line->inputs.items);
    sd_free((void *)line->outputs.items);
    sd_arena_free(&line->arena);
}

surd_status command_line_options(const command_line *line, surd_options *options) {
    *options = (surd_options){.size = sizeof *options,
                              .threads = line->threads ? line->threads : surd_cpu_threads(),
                              .ieee_gradients = line->ieee_gradients,
                              .no_fusion = line->no_fusion,
                              .no_jit = line->no_jit,
                              .onednn = line->onednn,
                              .tf32 = line->tf32,
                              .no_replay = line->no_replay};
    if (!surd_cpu_isa()) return sd_failure();
    return surd_device_find(line->device ? line->device : "cpu", &options->device);
}
