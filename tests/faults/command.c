/* The command, with each call failing in turn. It either does all its work, or says why it could
 * not and leaves each file old or whole. Then the same line gives what it always does. */
#define _GNU_SOURCE
#include "base/table.h"
#include "faults/sweep.h"
#include "io/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/io.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
int __real_main(int count, char **arguments);
int __wrap_main(int count, char **arguments);
/* NOLINTEND(bugprone-reserved-identifier) */

enum { MOST_WORDS = 24, MOST_FILES = 4, LEAKED = 98 };

typedef struct {
    const char *words[MOST_WORDS];
    const char *files[MOST_FILES]; /* that it replaces */
    const char *log;               /* a file that grows */
    const char *first;             /* with this last word, it makes the old files */
    bool prints_times, starts_threads;
} command;

typedef struct {
    int code;
    char output[1 << 15], errors[1 << 12];
    uint64_t files[MOST_FILES], folder, weights;
} outcome;

static int run_main(const command *line, const char *last) {
    const char *words[MOST_WORDS + 2] = {"surd"};
    int count = 1;
    for (; line->words[count - 1]; count++) words[count] = line->words[count - 1];
    if (last) words[count++] = last;
    return __real_main(count, (char **)words);
}

static void be_the_command(const command *line, const char *last, int output, int errors) {
    static char buffer[256]; /* small, so that there are many writes */
    for (int number = SIGHUP; number <= SIGSYS; number++) signal(number, SIG_DFL);
    dup2(errors, STDERR_FILENO);
    stdout = fdopen(output, "w");
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    holdings before = holdings_now();
    arm_faults(true);
    int code = run_main(line, last);
    arm_faults(false);
    holdings after = holdings_now();
    if (line->starts_threads) after.heap_bytes = before.heap_bytes; /* the pool stays */
    bool has_leaked = is_leak(before, after);
    if (has_leaked) fprintf(stderr, "%ld bytes\n", (long)(after.heap_bytes - before.heap_bytes));
    _exit(has_leaked ? LEAKED : code);
}

static void take_text(int descriptor, char *text, size_t room) {
    ssize_t length = pread(descriptor, text, room - 1, 0);
    assert_in_range(length, 0, room - 2);
    text[length] = '\0';
    close(descriptor);
}

static void look_at_files(const command *line, outcome *seen) {
    for (int i = 0; i < MOST_FILES; i++)
        seen->files[i] = line->files[i] ? hash_of_file(line->files[i]) : 0;
    seen->folder = hash_of_folder();
}

static void run(const command *line, const char *last, fault planned, outcome *seen) {
    int output = memfd_create("output", 0), errors = memfd_create("errors", 0), status = -1;
    plan_fault(planned);
    pid_t child = fork();
    if (child == 0) be_the_command(line, last, dup(output), errors);
    assert_int_equal(waitpid(child, &status, 0), child);
    seen->code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    take_text(output, seen->output, sizeof seen->output);
    take_text(errors, seen->errors, sizeof seen->errors);
    look_at_files(line, seen);
}

static const fault no_fault = {.turn = NEVER};

/* The files as they are before each trial; the last is the log. */
static struct {
    const char *name;
    char bytes[1 << 16];
    size_t size;
} old_files[MOST_FILES + 1];

static void make_old_files(const command *line) {
    static outcome seen;
    seen.code = 0;
    if (line->first) run(line, line->first, no_fault, &seen);
    if (seen.code) fail_msg("%s", seen.errors);
    for (int i = 0; i <= MOST_FILES; i++) {
        const char *name = old_files[i].name = i < MOST_FILES ? line->files[i] : line->log;
        if (!name) continue;
        if (!line->first) write_bytes(name, "old", 3);
        old_files[i].size = read_bytes(name, old_files[i].bytes, sizeof old_files[i].bytes);
    }
}

static void restore_old_files(void) {
    count_files(true);
    for (int i = 0; i <= MOST_FILES; i++)
        if (old_files[i].name)
            write_bytes(old_files[i].name, old_files[i].bytes, old_files[i].size);
}

static bool names_the_cause(fault_kind kind, const char *errors) {
    static const char *const causes[FAULT_KINDS] = {
        [FAULT_HEAP] = "memory",          [FAULT_ARENA] = "memory",
        [FAULT_PAGES] = "memory",         [FAULT_DISK] = "No space left",
        [FAULT_READING] = "Input/output", [FAULT_INTERRUPT] = "Interrupted"};
    if (strstr(errors, "standard output: an earlier write failed")) return true;
    return causes[kind] && strstr(errors, causes[kind]);
}

static uint64_t hash_of_weights(const char *checkpoint) {
    surd_tensor *weights = surd_load(checkpoint, "w");
    assert_non_null(weights);
    uint64_t hash =
        sd_hash(0, surd_tensor_data(weights), (size_t)surd_tensor_count(weights) * sizeof(float));
    surd_tensor_free(weights);
    return hash;
}

/* NULL if all is well. */
static const char *judge(const command *line, fault_kind kind, const outcome *old,
                         const outcome *wanted, outcome *seen) {
    if (seen->code == 0 && seen->folder != wanted->folder) return "the files differ";
    if (seen->code == 0 && !line->prints_times && strcmp(seen->output, wanted->output) != 0)
        return "the output differs";
    if (seen->code == 0) return NULL;
    if (seen->code != 1) return seen->code == LEAKED ? "it leaks" : "the exit code is wrong";
    if (!names_the_cause(kind, seen->errors)) return "the message lacks the cause";
    int expected = line->log != NULL;
    for (int i = 0; i < MOST_FILES && line->files[i]; i++, expected++)
        if (!line->first && seen->files[i] != old->files[i] && seen->files[i] != wanted->files[i])
            return "a file is neither old nor whole";
    if (count_files(false) != expected) return "a file is left behind";
    if (!line->first || seen->folder == old->folder) return NULL;
    /* Training may have saved on the way, so resuming is what shows that its files are whole. */
    /* A log that fails lacks that row for good, and the checkpoint has the log's checksum. */
    bool lacks_row = strstr(seen->errors, line->log) || kind == FAULT_HEAP;
    run(line, NULL, no_fault, seen);
    if (lacks_row && !seen->code && hash_of_weights(line->files[0]) == wanted->weights) return NULL;
    return seen->code || seen->folder != wanted->folder ? "it does not resume exactly" : NULL;
}

/* Gives how many trials failed the command. */
static long sweep_command(const command *line, fault_kind kind) {
    static outcome old, wanted, seen;
    restore_old_files();
    look_at_files(line, &old);
    run(line, NULL, (fault){.kind = kind, .turn = SURVEY}, &wanted);
    if (wanted.code) fail_msg("exit code %d: %s", wanted.code, wanted.errors);
    if (line->first) wanted.weights = hash_of_weights(line->files[0]);
    bool is_sampled = kind == FAULT_HEAP || kind == FAULT_ARENA;
    long calls = calls_counted(), trials = 0, failures = 0, faulty = 0;
    for (long turn = 0; turn < calls; turn++) {
        if (is_sampled && !is_from_new_place(turn)) continue;
        for (int is_lasting = 0; is_lasting <= !is_sampled; is_lasting++, trials++) {
            restore_old_files();
            run(line, NULL, (fault){kind, turn, is_lasting}, &seen);
            const char *call = call_refused();
            failures += seen.code != 0;
            const char *verdict = call ? judge(line, kind, &old, &wanted, &seen) : "no fault";
            faulty += verdict != NULL;
            if (verdict)
                print_error("%s fault %ld (%s, lasting %d): %s; exit code %d: %s\n",
                            fault_name(kind), turn, call, is_lasting, verdict, seen.code,
                            seen.errors);
        }
    }
    print_message("%s: %ld calls, %ld trials, %ld failures\n", fault_name(kind), calls, trials,
                  failures);
    assert_int_equal(faulty, 0);
    return failures;
}

static void survives_each_fault(void **state) {
    const command *line = *state;
    make_old_files(line);
    assert_true(sweep_command(line, FAULT_DISK) > 0);
    sweep_command(line, FAULT_INTERRUPT);
    sweep_command(line, FAULT_READING);
    sweep_command(line, FAULT_PAGES);
    assert_true(sweep_command(line, FAULT_HEAP) > 0);
}

/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static command eval_to_a_file = {
    .words = {"eval", "a = x * 2; return a, k", "x=" SAMPLES "stored.npz:x", "k=[1, 2]", "-o",
              "out.npz", "--threads=1"},
    .files = {"out.npz"},
};

static command eval_to_text = {
    .words = {"eval", "x / 3", "x=" SAMPLES "stored.npz:x", "--threads=1"},
};

static command eval_to_json = {
    .words = {"eval", "x", "x=" SAMPLES "table.gz", "--json", "--threads=1"},
    .prints_times = true,
};

static command show = {
    .words = {"show", "sum(x)", "x=float32[3]", "--json", "--threads=1"},
};

static command fit = {
    .words = {"fit", "y = a * x", SAMPLES "table.csv", "--plot=fit.svg", "--json", "--threads=1"},
    .files = {"fit.svg"},
    .prints_times = true,
};

static command train = {
    .words = {"train", "w = param(4); loss = sum(x * w)", "x=" SAMPLES "stored.npz:x",
              "--optimizer=sgd", "--batch=4", "--holdout=0.25", "--epochs=2", "--log-every=1",
              "--resume", "-o", "m.safetensors", "--log=log.csv", "--plot=plot.svg", "--threads=1"},
    .files = {"m.safetensors", "plot.svg"},
    .log = "log.csv",
    .first = "--steps=3",
    .prints_times = true,
};

static command merge = {
    .words = {"merge", SAMPLES "tunable.onnx", "--weights", SAMPLES "tuned.npz", "--train=g", "-o",
              "tuned.onnx", "--force", "--threads=1"},
    .files = {"tuned.onnx"},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void threads_that_cannot_start_are_done_without(void **state) {
    (void)state;
    const command line = {.words = {"eval",
                                    "x = sin(arange(9e4)).reshape(300, 300) * k; sum(x @ x, 0)",
                                    "k=2.0", "-o", "out.npy", "--threads=5"},
                          .files = {"out.npy"},
                          .starts_threads = true};
    make_old_files(&line);
    assert_int_equal(sweep_command(&line, FAULT_THREADS), 0);
    assert_non_null(call_refused());
}

#define command_test(line)                                                                         \
    { #line, survives_each_fault, enter_folder, leave_folder, &(line) }

int __wrap_main(int count, char **arguments) { /* NOLINT(bugprone-reserved-identifier) */
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    setenv("TZ", "UTC0", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        command_test(eval_to_a_file),
        command_test(eval_to_text),
        command_test(eval_to_json),
        command_test(show),
        command_test(fit),
        command_test(train),
        command_test(merge),
        in_folder(threads_that_cannot_start_are_done_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
