#define _GNU_SOURCE
#include "faults/inject.h"

#include "base/table.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

static const struct {
    const char *name;
    int error;
} kinds[FAULT_KINDS] = {
    [FAULT_ARENA] = {"arena", ENOMEM},        [FAULT_HEAP] = {"heap", ENOMEM},
    [FAULT_PAGES] = {"pages", ENOMEM},        [FAULT_THREADS] = {"threads", EAGAIN},
    [FAULT_DISK] = {"disk", ENOSPC},          [FAULT_READING] = {"reading", EIO},
    [FAULT_INTERRUPT] = {"interrupt", EINTR},
};

enum { MOST_CALLS = 1 << 18, MOST_PLACES = 1 << 15, FRAMES = 7 };

/* It is shared with child processes. */
static struct ledger {
    atomic_long calls;
    _Atomic(const char *) refused;
    uint64_t places[MOST_PLACES]; /* a set of hashes */
    bool is_new[MOST_CALLS];
} * ledger;

static fault plan;
static atomic_bool is_armed;
static void *first_refused[FRAMES]; /* its callers */

const char *fault_name(fault_kind kind) { return kinds[kind].name; }

void plan_fault(fault planned) {
    if (!ledger) {
        int access = PROT_READ | PROT_WRITE;
        ledger = mmap(NULL, sizeof *ledger, access, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        backtrace(&(void *){NULL}, 1); /* the first one allocates */
    }
    if (planned.turn == SURVEY) memset(ledger->places, 0, sizeof ledger->places);
    memset((void *)first_refused, 0, sizeof first_refused);
    plan = planned;
    ledger->calls = 0;
    ledger->refused = NULL;
}

void arm_faults(bool armed) { is_armed = armed; }

long calls_counted(void) { return ledger->calls; }

const char *call_refused(void) { return ledger->refused; }

bool is_from_new_place(long turn) { return ledger->is_new[turn % MOST_CALLS]; }

/* libzip 1.7 loses a source or two of its own when some of its allocations fail. */
static int64_t bytes_that_libzip_may_lose(void) {
    Dl_info about;
    for (int i = 0; i < FRAMES; i++)
        if (dladdr(first_refused[i], &about) && strstr(about.dli_fname, "libzip")) return 256;
    return 0;
}

/* Each trial is checked by is_leak. LeakSanitizer could not tell libzip's losses from others. */
/* NOLINTBEGIN(bugprone-reserved-identifier): it looks for this name */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void) { return 1; }
/* NOLINTEND(bugprone-reserved-identifier) */

bool is_leak(holdings before, holdings after) {
    return after.heap_bytes > before.heap_bytes + bytes_that_libzip_may_lose() ||
           after.mapped_bytes != before.mapped_bytes || after.descriptors != before.descriptors;
}

static void note_place(long turn) {
    void *callers[FRAMES] = {NULL};
    backtrace(callers, FRAMES);
    uint64_t hash = sd_hash(0, (void *)callers, sizeof callers), slot = hash % MOST_PLACES;
    while (ledger->places[slot] && ledger->places[slot] != hash) slot = (slot + 1) % MOST_PLACES;
    ledger->is_new[turn % MOST_CALLS] = !ledger->places[slot];
    ledger->places[slot] = hash;
}

/* A sanitizer allocates before it is ready to check anything. */
__attribute__((no_sanitize("address"))) bool is_refused(fault_kind kind, const char *call) {
    if (!is_armed || kind != plan.kind) return false;
    long turn = ledger->calls++;
    if (plan.turn == SURVEY) note_place(turn);
    if (plan.turn < 0 || turn < plan.turn || (turn > plan.turn && !plan.is_lasting)) return false;
    if (turn == plan.turn) backtrace(first_refused, FRAMES);
    ledger->refused = call;
    errno = kinds[kind].error;
    return true;
}
