/* A job is dealt out as one share of adjacent tasks per thread. A share fills one cache line, which
 * is all that passes between the caller and a worker. Its owner takes tasks from the front, and
 * threads that have run dry take them from the back.
 *
 * The caller waits for tasks, never for workers, so a worker may turn up at any time, even several
 * jobs late. That is safe because it reads a share's job only after it has claimed a task there,
 * and the job cannot end until that task has. */
#include "cpu/pool.h"

#include "base/memory.h"
#include "base/shape.h"
#include "cpu/processor.h"
#include "system/clock.h"
#include "system/threads.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* Processors fetch lines in pairs. */
    LINE_PAIR = 2 * SD_ALIGNMENT,
    /* Long enough to bridge the serial stretches of a program. */
    SPIN_NS = 200000,
    /* With more threads than cores, spinning only keeps a core from a thread that has work. */
    CROWDED_SPIN_NS = 2000,
    YIELD_EVERY_NS = 20000,
    RETRY_START_NS = 1000000000,
    TURNS_PER_CLOCK_READ = 32,
};

/* A share's unclaimed runs of tasks, [front, back), and its job's thread count, in one word. The
 * count keeps a late worker out of a job that is too narrow for it. */
enum { RUN_BITS = 16, MAX_RUNS = (1 << RUN_BITS) - 1 };

static int64_t front_of(uint64_t open) { return (int64_t)(open & MAX_RUNS); }
static int64_t back_of(uint64_t open) { return (int64_t)(open >> RUN_BITS & MAX_RUNS); }
static int threads_of(uint64_t open) { return (int)(open >> 2 * RUN_BITS); }

typedef struct {
    alignas(LINE_PAIR) _Atomic uint64_t open;
    _Atomic int64_t unfinished; /* runs */
    sd_task_fn run;
    void *context;
    int64_t first, count, run_length; /* tasks */
    uint32_t float_mode;
} share;

typedef struct {
    alignas(LINE_PAIR) atomic_bool asleep;
    sd_mutex mutex;
    sd_condition woken;
    sd_thread thread;
} bed;

/* Seat 0 is the caller's. */
typedef struct {
    share share;
    bed bed;
} seat;

static seat seats[SD_MAX_THREADS];

static struct {
    /* Whoever sets `busy` owns the plain fields. */
    alignas(LINE_PAIR) atomic_bool busy;
    atomic_int sleepers;
    int seated, cores;
    int64_t retry_at;
    alignas(LINE_PAIR) atomic_bool closing;
    atomic_int spin_ns;
} pool;

static void run_tasks(const share *from, int64_t run, int worker) {
    if (worker != 0 && sd_float_mode() != from->float_mode) sd_set_float_mode(from->float_mode);
    int64_t start = run * from->run_length, end = sd_min(start + from->run_length, from->count);
    for (int64_t task = start; task < end; task++)
        from->run(from->context, from->first + task, worker);
}

/* The run that `worker` now holds, or -1 if there is none for it. */
static int64_t claim(share *from, int worker, bool is_owner) {
    uint64_t open = atomic_load_explicit(&from->open, memory_order_relaxed);
    while (front_of(open) < back_of(open) && worker < threads_of(open)) {
        uint64_t rest = is_owner ? open + 1 : open - (1 << RUN_BITS);
        if (atomic_compare_exchange_weak(&from->open, &open, rest))
            return is_owner ? front_of(open) : back_of(rest);
    }
    return -1;
}

static void wake(bed *sleeper) {
    if (!atomic_load(&sleeper->asleep)) return;
    sd_lock(&sleeper->mutex);
    atomic_store(&sleeper->asleep, false);
    sd_unlock(&sleeper->mutex);
    sd_wake_one(&sleeper->woken);
}

static void drain(int owner, int worker) {
    share *from = &seats[owner].share;
    int64_t finished = 0;
    for (int64_t run; (run = claim(from, worker, owner == worker)) >= 0; finished++)
        run_tasks(from, run, worker);
    if (finished && atomic_fetch_sub(&from->unfinished, finished) == finished && worker != 0)
        wake(&seats[0].bed);
}

static bool is_called(const share *own) {
    uint64_t open = atomic_load(&own->open);
    return front_of(open) < back_of(open) || atomic_load(&pool.closing);
}

static bool is_finished(const share *other) { return atomic_load(&other->unfinished) == 0; }

typedef bool (*condition)(const share *);

/* A worker yields now and then, in case it was woken on the core of a thread that has work. */
static bool spin_until(condition holds, const share *watched, bool yields) {
    for (int64_t start = 0, yielded = 0;;) {
        for (int turn = 0; turn < TURNS_PER_CLOCK_READ; turn++) {
            if (holds(watched)) return true;
            sd_relax();
        }
        int64_t now = sd_nanoseconds();
        if (!start) start = yielded = now;
        if (now - start > atomic_load(&pool.spin_ns)) return false;
        if (yields && now - yielded > YIELD_EVERY_NS) {
            sd_yield();
            yielded = now;
        }
    }
}

/* Returns once woken, whether or not the condition holds by then. */
static void sleep_unless(condition holds, const share *watched, bed *own) {
    sd_lock(&own->mutex);
    atomic_store(&own->asleep, true);
    atomic_fetch_add(&pool.sleepers, 1);
    while (atomic_load(&own->asleep) && !holds(watched)) sd_await(&own->woken, &own->mutex);
    atomic_store(&own->asleep, false);
    atomic_fetch_sub(&pool.sleepers, 1);
    sd_unlock(&own->mutex);
}

static void *work(void *argument) {
    seat *own = argument;
    int worker = (int)(own - seats);
    while (!atomic_load(&pool.closing)) {
        if (!spin_until(is_called, &own->share, true))
            sleep_unless(is_called, &own->share, &own->bed);
        drain(worker, worker);
        int threads = threads_of(atomic_load(&own->share.open));
        for (int step = 1; step < threads && !is_called(&own->share); step++)
            drain((worker + step) % threads, worker);
    }
    return NULL;
}

/* The child of a fork has no workers, and may have been copied in the middle of a job. */
static void forget_workers(void) {
    memset(seats, 0, (size_t)sd_min(pool.seated + 1, SD_MAX_THREADS) * sizeof *seats);
    memset(&pool, 0, sizeof pool);
}

static bool survives_fork;

static void watch_for_fork(void) { survives_fork = sd_on_fork(NULL, NULL, forget_workers); }

static bool add_seat(void) {
    seat *next = &seats[pool.seated];
    next->bed.mutex = (sd_mutex)SD_MUTEX_INIT;
    next->bed.woken = (sd_condition)SD_CONDITION_INIT;
    return next == seats || sd_start_thread(&next->bed.thread, work, next);
}

static void grow(int threads) {
    static sd_once once = SD_ONCE_INIT;
    sd_call_once(&once, watch_for_fork);
    if (!survives_fork || sd_nanoseconds() < pool.retry_at) return;
    pool.cores = sd_usable_cores();
    while (pool.seated < threads && add_seat()) pool.seated++;
    if (pool.seated < threads) pool.retry_at = sd_nanoseconds() + RETRY_START_NS;
}

/* No worker may be left running when the library is unloaded. Later jobs run on their caller. */
__attribute__((destructor)) static void close_pool(void) {
    if (atomic_exchange(&pool.busy, true)) return;
    atomic_store(&pool.closing, true);
    for (int worker = 1; worker < pool.seated; worker++) wake(&seats[worker].bed);
    for (int worker = 1; worker < pool.seated; worker++) sd_join_thread(seats[worker].bed.thread);
}

static void deal(int threads, int64_t count, sd_task_fn run, void *context) {
    uint32_t float_mode = sd_float_mode();
    int64_t each = count / threads, extra = count % threads;
    int64_t run_length = each / MAX_RUNS + 1;
    for (int owner = threads - 1; owner >= 0; owner--) {
        share *to = &seats[owner].share;
        int64_t tasks = each + (owner < extra);
        int64_t runs = run_length == 1 ? tasks : sd_ceil_div(tasks, run_length);
        to->run = run;
        to->context = context;
        to->first = owner * each + sd_min(owner, extra);
        to->count = tasks;
        to->run_length = run_length;
        to->float_mode = float_mode;
        atomic_store_explicit(&to->unfinished, runs, memory_order_relaxed);
        uint64_t open = ((uint64_t)threads << RUN_BITS | (uint64_t)runs) << RUN_BITS;
        atomic_store_explicit(&to->open, open, memory_order_release);
    }
}

static void run_shared(int threads, int64_t count, sd_task_fn run, void *context) {
    int spin_ns = threads > pool.cores ? CROWDED_SPIN_NS : SPIN_NS;
    if (atomic_load(&pool.spin_ns) != spin_ns) atomic_store(&pool.spin_ns, spin_ns);
    deal(threads, count, run, context);
    /* Adding 0, unlike a load, means that a worker on its way to bed is seen or sees its share. */
    if (atomic_fetch_add(&pool.sleepers, 0) > 0)
        for (int worker = 1; worker < threads; worker++) wake(&seats[worker].bed);
    for (int owner = 0; owner < threads; owner++) drain(owner, 0);
    for (int owner = 0; owner < threads; owner++) {
        const share *other = &seats[owner].share;
        if (spin_until(is_finished, other, false)) continue;
        while (!is_finished(other)) sleep_unless(is_finished, other, &seats[0].bed);
    }
}

void sd_pool_run(int threads, int64_t count, sd_task_fn run, void *context) {
    int64_t wanted = sd_min(sd_min(threads, count), SD_MAX_THREADS);
    if (wanted > 1 && !atomic_exchange(&pool.busy, true)) {
        if (pool.seated < wanted) grow((int)wanted);
        int available = (int)sd_min(wanted, pool.seated);
        if (available > 1) run_shared(available, count, run, context);
        atomic_store_explicit(&pool.busy, false, memory_order_release);
        if (available > 1) return;
    }
    for (int64_t task = 0; task < count; task++) run(context, task, 0);
}
