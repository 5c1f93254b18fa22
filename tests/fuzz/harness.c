/* libFuzzer's entry points. */
#define _DEFAULT_SOURCE

#include "fuzz/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

/* Of the processor's time, so that a busy machine makes no finding. Sanitizers and coverage slow
 * the longest unrolling that is allowed down to a good part of it. */
enum { MOST_SECONDS = 60 };

static char folder[512];
static int home;

void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "finding: %s; the last error is: %s\n", what, surd_last_error());
    abort();
}

bool passes(bool succeeded) {
    if (succeeded) return true;
    require(surd_last_status() != SURD_OK && *surd_last_error(), "a failure has no message");
    require(surd_last_status() != SURD_E_INTERNAL, "surd reports a bug of its own");
    return false;
}

bool starts_with(const uint8_t *bytes, size_t size, const char *magic) {
    return !size || memcmp(bytes, magic, size < strlen(magic) ? size : strlen(magic)) == 0;
}

static void remove_folder(void) {
    DIR *entries = opendir(folder);
    if (!entries) return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;)
        unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
    rmdir(folder);
}

static void on_signal(int number) {
    if (number == SIGPROF) abort();
    raise(SIGUSR1); /* libFuzzer then reports and ends */
}

static void write_file(const char *path, const void *bytes, size_t size) {
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    require(write(file, bytes, size) == (ssize_t)size && close(file) == 0, "cannot write a file");
}

static void enter_folder(void) {
    bool is_first = !*folder;
    if (is_first) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/surd-fuzz-XXXXXX", parent ? parent : "/tmp");
        home = open(".", O_RDONLY);
        require(mkdtemp(folder) && atexit(remove_folder) == 0, "cannot make a folder");
        signal(SIGPROF, on_signal);
        signal(SIGXCPU, on_signal);
    }
    require(chdir(folder) == 0, "cannot enter the folder");
    if (is_first) write_file("external", (char[64]){1, 2, 3}, 64);
}

/* libFuzzer saves a finding from wherever the process is, so run.py gives it whole paths. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    enter_folder();
    write_file("input", bytes, size);
    renew_budget();
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_SECONDS}, NULL);
    try_input("input", bytes, size);
    require(fchdir(home) == 0, "cannot leave the folder");
    return 0;
}

size_t choose(mutant *input, size_t count) {
    input->random = input->random * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(input->random >> 33) % count;
}

size_t mutate_bytes(mutant *input, size_t start, size_t count) {
    size_t after = input->size - start - count, room = input->room - start - after;
    uint8_t *part = input->bytes + start;
    if (room == 0) return 0;
    memmove(part + room, part + count, after);
    count = LLVMFuzzerMutate(part, count, room);
    memmove(part + count, part + room, after);
    input->size = start + count + after;
    return count;
}

void mutate_header(mutant *input, size_t at, size_t width) {
    uint64_t length = 0;
    size_t start = at + width;
    if (input->size > start) memcpy(&length, input->bytes + at, width);
    if (!length || length > input->size - start || choose(input, 4) == 0) {
        mutate_bytes(input, 0, input->size);
        return;
    }
    length = mutate_bytes(input, start, length);
    memcpy(input->bytes + at, &length, width);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written to through the mutant */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    mutant input = {
        .bytes = bytes, .size = size < room ? size : room, .room = room, .random = seed};
    mutate(&input);
    return input.size;
}
