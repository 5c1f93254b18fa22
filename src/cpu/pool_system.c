#define _GNU_SOURCE
#include "cpu/pool_system.h"

#include "cpu/pool.h"

#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { LONGEST_PATH = 4096, SMALLEST_STACK = 1 << 20 };

/* The first two numbers of a file. One that is absent, or the word "max", reads as 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[LONGEST_PATH], line[64], *rest = line;
    numbers[0] = numbers[1] = 0;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return;
    FILE *file = fopen(path, "re");
    if (!file) return;
    if (fgets(line, sizeof line, file))
        for (int i = 0; i < 2; i++) numbers[i] = strtoll(rest, &rest, 10);
    (void)fclose(file);
}

static int tighter(int cores, long long quota, long long period) {
    if (quota <= 0 || period <= 0) return cores;
    long long allowed = (quota - 1) / period + 1;
    if (allowed > SD_MAX_THREADS) allowed = SD_MAX_THREADS;
    return cores && cores < allowed ? cores : (int)allowed;
}

/* Walking up also finds the limit in a container, which mounts its own group as the root. */
static int tighten_by_ancestors(int cores, const char *root, const char *mount, const char *group) {
    char folder[LONGEST_PATH];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, mount, group) >= (int)sizeof folder)
        return cores;
    for (char *below_mount = folder + strlen(root) + strlen(mount);;) {
        long long quota[2], period[2];
        read_numbers(folder, "cpu.max", quota);
        cores = tighter(cores, quota[0], quota[1]);
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
        cores = tighter(cores, quota[0], period[0]);
        char *slash = strrchr(below_mount, '/');
        if (!slash) return cores;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    char *rest = NULL;
    for (char *name = strtok_r(controllers, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, "cpu") == 0) return true;
    return false;
}

int sd_cgroup_cores(const char *membership, const char *root) {
    FILE *file = fopen(membership, "re");
    if (!file) return 0;
    int cores = 0;
    /* Each line is "number:controllers:group". Version 2 names no controllers. */
    for (char line[LONGEST_PATH]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        if (!*controllers) {
            cores = tighten_by_ancestors(cores, root, "", group);
        } else if (lists_cpu(controllers)) {
            cores = tighten_by_ancestors(cores, root, "/cpu", group);
            cores = tighten_by_ancestors(cores, root, "/cpu,cpuacct", group);
        }
    }
    (void)fclose(file);
    return cores;
}

static int quota_cores;

static void read_quota(void) {
    quota_cores = sd_cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup");
}

int sd_usable_cores(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    long cores = 0;
#ifdef __linux__
    cpu_set_t sets[8]; /* the call fails if the kernel's own mask is longer */
    if (sched_getaffinity(0, sizeof sets, sets) == 0) cores = CPU_COUNT_S(sizeof sets, sets);
#endif
    if (cores < 1) cores = sysconf(_SC_NPROCESSORS_ONLN);
    return tighter(quota_cores, cores < 1 ? 1 : cores, 1);
}

bool sd_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    size_t stack = 0;
    if (pthread_attr_getstacksize(&attributes, &stack) == 0 && stack < SMALLEST_STACK)
        pthread_attr_setstacksize(&attributes, SMALLEST_STACK);

    /* The thread inherits this mask. A fault that is blocked would bypass the host's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

int64_t sd_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void sd_yield(void) { sched_yield(); }

#if defined(__x86_64__)

void sd_relax(void) { _mm_pause(); }
uint32_t sd_float_mode(void) { return _mm_getcsr() & ~(uint32_t)_MM_EXCEPT_MASK; }
void sd_set_float_mode(uint32_t mode) { _mm_setcsr(mode); }
const uint32_t sd_ieee_float_mode = _MM_MASK_MASK;

#elif defined(__aarch64__)

void sd_relax(void) { __asm__ volatile("isb"); }

uint32_t sd_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (uint32_t)mode;
}

void sd_set_float_mode(uint32_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode)); }
const uint32_t sd_ieee_float_mode = 0;

#else

void sd_relax(void) {}
uint32_t sd_float_mode(void) { return (uint32_t)fegetround(); }
void sd_set_float_mode(uint32_t mode) { fesetround((int)mode); }
const uint32_t sd_ieee_float_mode = FE_TONEAREST;

#endif
