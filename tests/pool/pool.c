/* The thread pool. No test measures time: one that goes wrong fails an assertion, or hangs until
 * the alarm. The linker sends the library's calls of pthread_create through this file. */
#define _GNU_SOURCE
#include "support/test.h"

#include "base/memory.h"
#include "cpu/pool.h"
#include "system/clock.h"
#include "system/threads.h"

#include <errno.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 240, MOST_THREADS = 16 };

/* TSan and qemu refuse new threads in the child of a process that has some. */
#if defined(__SANITIZE_THREAD__) || defined(TEST_EMULATED)
#define CHILD_CAN_START_THREADS false
#elif defined(__has_feature)
#define CHILD_CAN_START_THREADS (!__has_feature(thread_sanitizer))
#else
#define CHILD_CAN_START_THREADS true
#endif

static enum { THREADS_START, THREADS_FAIL, THREADS_NEVER_RUN } new_threads;
static int threads_asked_for;

static void *never_run(void *argument) {
    while (pause() < 0) continue;
    return argument;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    threads_asked_for++;
    if (new_threads == THREADS_FAIL) return EAGAIN;
    return __real_pthread_create(thread, attributes, new_threads == THREADS_START ? run : never_run,
                                 argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL); }

/* `runs` is plain memory, so that TSan checks the ordering that the pool promises. */
typedef struct {
    int threads;
    unsigned char *runs;
    atomic_bool in_use[MOST_THREADS], misused;
} tally;

static void count_task(void *context, int64_t task, int worker) {
    tally *t = context;
    if (worker < 0 || worker >= t->threads || atomic_exchange(&t->in_use[worker], true)) {
        t->misused = true;
        return;
    }
    t->runs[task]++;
    if (task % 4096 == 5) sched_yield();
    t->in_use[worker] = false;
}

static bool runs_each_task_once(int threads, int64_t count) {
    tally t = {threads, calloc((size_t)count + 1, 1), {false}, false};
    if (!t.runs) return false;
    sd_pool_run(threads, count, count_task, &t);
    bool right = !t.misused && t.runs[count] == 0;
    for (int64_t task = 0; task < count; task++) right = right && t.runs[task] == 1;
    free(t.runs);
    return right;
}

/* No task ends before `threads` have begun, so every thread must take part. */
typedef struct {
    int threads;
    atomic_int arrived;
    struct {
        pthread_t thread;
        int64_t first_task, tasks;
        sigset_t blocked;
        float third;
    } seen[MOST_THREADS];
} meeting;

static void attend(void *context, int64_t task, int worker) {
    meeting *m = context;
    if (m->seen[worker].tasks++) return;
    volatile float three = 3;
    m->seen[worker].third = 1 / three;
    m->seen[worker].thread = pthread_self();
    m->seen[worker].first_task = task;
    pthread_sigmask(SIG_BLOCK, NULL, &m->seen[worker].blocked);
    for (m->arrived++; m->arrived < m->threads;) sched_yield();
}

static void meet(meeting *m, int64_t tasks_each) {
    sd_pool_run(m->threads, m->threads * tasks_each, attend, m);
}

static void every_task_runs_once(void **state) {
    (void)state;
    static const int64_t counts[] = {0, 1, 2, 3, 7, 8, 100, 2 * 65535, 2 * 65535 + 1, 400003};
    for (int threads = 1; threads <= 7; threads += threads < 3 ? 1 : 4)
        for (size_t i = 0; i < SD_COUNT(counts); i++)
            assert_true(runs_each_task_once(threads, counts[i]));
}

/* Workers of a wide job are still about when a narrow one starts. */
static void jobs_of_changing_width_follow_closely(void **state) {
    (void)state;
    for (int job = 0; job < (is_quick() ? 2000 : 20000); job++)
        assert_true(runs_each_task_once(job % 3 ? 2 : 2 + job % (MOST_THREADS - 1), 1 + job % 23));
}

static void each_thread_starts_on_its_own_range(void **state) {
    (void)state;
    meeting m = {.threads = 5};
    meet(&m, 10);
    assert_true(pthread_equal(m.seen[0].thread, pthread_self()));
    for (int worker = 0; worker < m.threads; worker++)
        assert_int_equal(m.seen[worker].first_task, 10 * worker);
}

static void stall_on_first_task(void *context, int64_t task, int worker) {
    (void)worker;
    atomic_int *left = context;
    for (--*left; task == 0 && *left > 0;) sched_yield();
}

static void the_range_of_a_stalled_thread_is_stolen(void **state) {
    (void)state;
    atomic_int left = 40;
    sd_pool_run(2, 40, stall_on_first_task, &left);
    assert_int_equal(left, 0);
}

static void outlast_the_caller(void *context, int64_t task, int worker) {
    attend(context, task, worker);
    if (worker == 0) return;
    nap();
    ((meeting *)context)->seen[worker].tasks = -1;
}

static void the_caller_waits_for_a_long_task(void **state) {
    (void)state;
    meeting m = {.threads = 3};
    sd_pool_run(3, 3, outlast_the_caller, &m);
    assert_true(m.seen[1].tasks == -1 && m.seen[2].tasks == -1);
}

static void idle_workers_fall_asleep_and_wake_again(void **state) {
    (void)state;
    meeting first = {.threads = 2}, second = {.threads = 2};
    meet(&first, 1);
    clockid_t clock;
    assert_int_equal(pthread_getcpuclockid(first.seen[1].thread, &clock), 0);
    struct timespec before = {0}, after = {0};
    for (int still = 0; still < 20;) {
        nap();
        assert_int_equal(clock_gettime(clock, &after), 0);
        still = after.tv_sec == before.tv_sec && after.tv_nsec == before.tv_nsec ? still + 1 : 0;
        before = after;
    }
    meet(&second, 1);
    assert_true(pthread_equal(first.seen[1].thread, second.seen[1].thread));
}

static void workers_block_signals_and_the_caller_does_not(void **state) {
    (void)state;
    meeting m = {.threads = 2};
    meet(&m, 1);
    assert_false(sigismember(&m.seen[0].blocked, SIGALRM));
    assert_true(sigismember(&m.seen[1].blocked, SIGALRM));
    assert_true(sigismember(&m.seen[1].blocked, SIGINT));
}

static void workers_round_as_the_caller_does(void **state) {
    (void)state;
    meeting down = {.threads = 3}, nearest = {.threads = 3};
    fesetround(FE_DOWNWARD);
    meet(&down, 1);
    fesetround(FE_TONEAREST);
    meet(&nearest, 1);
    for (int worker = 0; worker < 3; worker++) {
        assert_true(down.seen[worker].third == 0x1.555554p-2F);
        assert_true(nearest.seen[worker].third == 0x1.555556p-2F);
    }
}

static void run_inner_job(void *failures, int64_t task, int worker) {
    (void)task, (void)worker;
    if (!runs_each_task_once(3, 50)) ++*(atomic_int *)failures;
}

static void *run_nested_jobs(void *failures) {
    for (int job = 0; job < 300; job++) sd_pool_run(2, 4, run_inner_job, failures);
    return NULL;
}

static void rival_callers_and_nested_jobs_all_finish(void **state) {
    (void)state;
    atomic_int failures = 0;
    pthread_t rival;
    assert_int_equal(__real_pthread_create(&rival, NULL, run_nested_jobs, &failures), 0);
    run_nested_jobs(&failures);
    pthread_join(rival, NULL);
    assert_int_equal(failures, 0);
}

/* The child of a fork starts with an empty pool. */
static void assert_in_child(bool (*holds)(void)) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        threads_asked_for = 0;
        _exit(holds() ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool starts_no_thread_for_a_serial_job(void) {
    return runs_each_task_once(1, 100) && runs_each_task_once(8, 1) && threads_asked_for == 0;
}

static bool works_alone_without_retrying_every_job(void) {
    new_threads = THREADS_FAIL;
    for (int job = 0; job < 1000; job++)
        if (!runs_each_task_once(4, 5)) return false;
    return threads_asked_for >= 1 && threads_asked_for < 1000;
}

static bool works_with_the_threads_it_has(void) {
    meeting pair = {.threads = 2};
    meet(&pair, 1);
    new_threads = THREADS_FAIL;
    return runs_each_task_once(6, 10000) && threads_asked_for == 2;
}

static bool does_not_wait_for_absent_workers(void) {
    new_threads = THREADS_NEVER_RUN;
    return runs_each_task_once(4, 100) && threads_asked_for == 3;
}

static void threads_that_fail_or_never_run_are_done_without(void **state) {
    (void)state;
    assert_in_child(starts_no_thread_for_a_serial_job);
    assert_in_child(works_alone_without_retrying_every_job);
    assert_in_child(works_with_the_threads_it_has);
    assert_in_child(does_not_wait_for_absent_workers);
}

static bool starts_workers_of_its_own(void) {
    meeting m = {.threads = 3};
    meet(&m, 1);
    return threads_asked_for == 2;
}

static void fork_from_a_task(void *context, int64_t task, int worker) {
    attend(context, task, worker);
    if (worker == 0) assert_in_child(starts_workers_of_its_own);
}

static void a_child_forked_during_a_job_gets_a_new_pool(void **state) {
    (void)state;
    if (!CHILD_CAN_START_THREADS) skip();
    meeting m = {.threads = 3};
    sd_pool_run(3, 30, fork_from_a_task, &m);
    assert_true(runs_each_task_once(3, 1000));
}

static void usable_cores_follow_the_affinity(void **state) {
    (void)state;
    cpu_set_t before, one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    assert_in_range(sd_usable_cores(), 1, CPU_COUNT(&before));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    int cores = sd_usable_cores();
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
    assert_int_equal(cores, 1);
}

static void cgroup_quotas_are_read(void **state) {
    (void)state;
    /* A folder has no text. */
    static const char *const tree[][2] = {
        {"outer", NULL},
        {"outer/cpu.max", "250000 100000\n"},
        {"outer/free", NULL},
        {"outer/free/cpu.max", "max 100000\n"},
        {"outer/tight", NULL},
        {"outer/tight/cpu.max", "5000 100000\n"},
        {"outer/damaged", NULL},
        {"outer/damaged/cpu.max", "100000 0"},
        {"cpu", NULL},
        {"cpu/cpu.cfs_quota_us", "400000\n"},
        {"cpu/cpu.cfs_period_us", "100000\n"},
        {"cpu/free", NULL},
        {"cpu/free/cpu.cfs_quota_us", "-1\n"},
        {"cpu/free/cpu.cfs_period_us", "100000\n"},
        {"v2-root", "0::/\n"},
        {"v2-free", "0::/outer/free\n"},
        {"v2-tight", "0::/outer/tight\n"},
        {"v2-damaged", "nonsense\n0::/outer/damaged"},
        {"v1-free", "3:cpuset:/\n2:cpu,cpuacct:/free\n0::/\n"},
        {"v1-container", "2:cpuacct,cpu:/docker/unseen\n"},
        {"v1-other", "3:cpuset:/free\n"},
    };
    static const struct {
        const char *membership;
        int cores;
    } cases[] = {{"v2-root", 0}, {"v2-free", 3},      {"v2-tight", 1}, {"v2-damaged", 3},
                 {"v1-free", 4}, {"v1-container", 4}, {"v1-other", 0}, {"missing", 0}};
    char root[] = "cgroups-XXXXXX", path[256];
    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < SD_COUNT(tree); i++) {
        snprintf(path, sizeof path, "%s/%s", root, tree[i][0]);
        if (!tree[i][1]) {
            assert_int_equal(mkdir(path, 0700), 0);
            continue;
        }
        FILE *file = fopen(path, "w");
        assert_non_null(file);
        fputs(tree[i][1], file);
        assert_int_equal(fclose(file), 0);
    }
    for (size_t i = 0; i < SD_COUNT(cases); i++) {
        snprintf(path, sizeof path, "%s/%s", root, cases[i].membership);
        assert_int_equal(sd_cgroup_cores(path, root), cases[i].cores);
    }
    for (size_t i = SD_COUNT(tree); i-- > 0;) {
        snprintf(path, sizeof path, "%s/%s", root, tree[i][0]);
        remove(path);
    }
    assert_int_equal(remove(root), 0);
}

int main(void) {
    alarm(PATIENCE_SECONDS);
    const struct CMUnitTest tests[] = {
        /* First, while this process has no workers: TSan allows threads only in such a child. */
        cmocka_unit_test(threads_that_fail_or_never_run_are_done_without),
        cmocka_unit_test(every_task_runs_once),
        cmocka_unit_test(jobs_of_changing_width_follow_closely),
        cmocka_unit_test(each_thread_starts_on_its_own_range),
        cmocka_unit_test(the_range_of_a_stalled_thread_is_stolen),
        cmocka_unit_test(the_caller_waits_for_a_long_task),
        cmocka_unit_test(idle_workers_fall_asleep_and_wake_again),
        cmocka_unit_test(workers_block_signals_and_the_caller_does_not),
        cmocka_unit_test(workers_round_as_the_caller_does),
        cmocka_unit_test(rival_callers_and_nested_jobs_all_finish),
        cmocka_unit_test(a_child_forked_during_a_job_gets_a_new_pool),
        cmocka_unit_test(usable_cores_follow_the_affinity),
        cmocka_unit_test(cgroup_quotas_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
