#define _POSIX_C_SOURCE 200809L
#include "faults/sweep.h"

#include "base/error.h"
#include "base/table.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct trial {
    fault planned;
    const surd_store *store;
    const surd_tensor *tensor;
    bool watches_folder, has_failed;
    uint64_t watched, results;
} trial;

#define fail_trial(format, ...)                                                                    \
    fail_msg("%s fault %ld (%s%s): " format, fault_name(trial.planned.kind), trial.planned.turn,   \
             call_refused() ? call_refused() : "none",                                             \
             trial.planned.is_lasting ? ", lasting" : "", __VA_ARGS__)

static uint64_t hash_of_tensor(uint64_t hash, const surd_tensor *tensor) {
    size_t bytes = (size_t)surd_tensor_count(tensor) * surd_dtype_size(surd_tensor_dtype(tensor));
    return bytes ? sd_hash(hash, surd_tensor_data(tensor), bytes) : hash;
}

static uint64_t hash_of_store(uint64_t hash, const surd_store *store) {
    const char *name;
    for (size_t i = 0; (name = surd_store_name(store, i)) != NULL; i++)
        hash = hash_of_tensor(sd_hash(hash, name, strlen(name)), surd_store_get(store, name));
    return hash;
}

uint64_t hash_of_file(const char *path) {
    int file = open(path, O_RDONLY | O_NONBLOCK);
    if (file < 0) return 0;
    uint64_t hash = sd_hash(1, path, strlen(path));
    char piece[1 << 14];
    for (ssize_t got; (got = read(file, piece, sizeof piece)) > 0;)
        hash = sd_hash(hash, piece, (size_t)got);
    close(file);
    return hash;
}

uint64_t hash_of_folder(void) {
    DIR *entries = opendir(".");
    uint64_t hash = 0;
    for (const struct dirent *entry; entries && (entry = readdir(entries)) != NULL;)
        hash += hash_of_file(entry->d_name);
    if (entries) closedir(entries);
    return hash;
}

void watch_store(const surd_store *store) { trial.store = store; }
void watch_tensor(const surd_tensor *tensor) { trial.tensor = tensor; }
void watch_folder(void) { trial.watches_folder = true; }

static uint64_t hash_of_watched(void) {
    uint64_t hash = trial.watches_folder ? hash_of_folder() : 0;
    return hash_of_tensor(hash_of_store(hash, trial.store), trial.tensor);
}

void record(const void *data, size_t bytes) { trial.results = sd_hash(trial.results, data, bytes); }

void record_text(const char *text) {
    assert_non_null(text);
    record(text, strlen(text));
}

void record_tensor(const surd_tensor *tensor) {
    assert_non_null(tensor);
    trial.results = hash_of_tensor(trial.results, tensor);
}

void record_store(const surd_store *store) { trial.results = hash_of_store(trial.results, store); }
void record_folder(void) { trial.results += hash_of_folder(); }

bool is_ok(surd_status status) {
    if (status != SURD_OK && status != surd_last_status())
        fail_trial("the status is %d, but the last error's is %d", status, surd_last_status());
    return status == SURD_OK;
}

void begin_attempt(void) {
    trial.watched = hash_of_watched();
    surd_internal_set_error(SURD_OK, "nothing was reported");
    arm_faults(!trial.has_failed);
}

static bool names_the_cause(surd_status status, const char *message) {
    switch (trial.planned.kind) {
    case FAULT_HEAP:
    case FAULT_ARENA:
    case FAULT_PAGES: return status == SURD_E_MEMORY && strstr(message, "memory");
    case FAULT_DISK: return status == SURD_E_IO && strstr(message, "No space left");
    case FAULT_READING: return status == SURD_E_IO && strstr(message, "Input/output error");
    case FAULT_INTERRUPT: return status == SURD_E_IO && strstr(message, "Interrupted");
    default: return false; /* work goes on with the threads that there are */
    }
}

bool end_attempt(bool succeeded, const char *call) {
    arm_faults(false);
    if (succeeded) return true;
    if (trial.has_failed || !call_refused())
        fail_trial("%s fails without a fault: %s", call, surd_last_error());
    if (!names_the_cause(surd_last_status(), surd_last_error()))
        fail_trial("%s fails with status %d: %s", call, surd_last_status(), surd_last_error());
    if (hash_of_watched() != trial.watched) fail_trial("%s fails, but makes changes", call);
    trial.has_failed = true;
    return false;
}

static void run_trial(fault planned, void (*scenario)(void)) {
    trial = (struct trial){.planned = planned};
    plan_fault(planned);
    scenario();
}

static void expect_no_leak(holdings before) {
    holdings after = holdings_now();
    if (is_leak(before, after))
        fail_trial("leaks %ld bytes of the heap, %ld mapped bytes and %ld descriptors",
                   (long)(after.heap_bytes - before.heap_bytes),
                   (long)(after.mapped_bytes - before.mapped_bytes),
                   (long)(after.descriptors - before.descriptors));
}

long sweep(fault_kind kind, void (*scenario)(void)) {
    /* Without it, the C library allocates the zone's name anew whenever libzip converts a date. */
    setenv("TZ", "UTC0", 1);
    /* The first time, libraries set up what they keep for good. */
    run_trial((fault){.kind = kind, .turn = NEVER}, scenario);
    run_trial((fault){.kind = kind, .turn = SURVEY}, scenario);
    uint64_t wanted = trial.results;
    bool is_sampled = kind == FAULT_ARENA || (kind == FAULT_HEAP && getenv("SURD_TEST_QUICK"));
    long calls = calls_counted(), trials = 0, failures = 0;
    for (long turn = 0; turn < calls; turn++) {
        if (is_sampled && !is_from_new_place(turn)) continue;
        for (int is_lasting = 0; is_lasting <= !is_sampled; is_lasting++, trials++) {
            holdings before = holdings_now();
            run_trial((fault){kind, turn, is_lasting}, scenario);
            if (!call_refused()) fail_trial("only %ld calls were made", calls_counted());
            if (trial.results != wanted) fail_trial("%s", "the results differ");
            expect_no_leak(before);
            failures += trial.has_failed;
        }
    }
    print_message("%s: %ld calls, %ld trials, %ld failed attempts\n", fault_name(kind), calls,
                  trials, failures);
    return failures;
}

void sweep_memory(void (*scenario)(void)) {
    assert_true(sweep(FAULT_HEAP, scenario) > 0);
    sweep(FAULT_ARENA, scenario);
}
