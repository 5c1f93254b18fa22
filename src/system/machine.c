#define _GNU_SOURCE
#include "system/machine.h"

#include "system/threads.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_PATH = 4096, USUAL_CACHE_BYTES = 16 << 20, MOST_CACHES = 8 };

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

int sd_quota_cores(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    return quota_cores;
}

int sd_host_cores(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return tighter(sd_quota_cores(), cores < 1 ? 1 : cores, 1);
}

int sd_usable_cores(void) {
    long cores = 0;
#ifdef __linux__
    cpu_set_t sets[8]; /* the call fails if the kernel's own mask is longer */
    if (sched_getaffinity(0, sizeof sets, sets) == 0) cores = CPU_COUNT_S(sizeof sets, sets);
#endif
    return cores < 1 ? sd_host_cores() : tighter(sd_quota_cores(), cores, 1);
}

sd_core_set sd_own_cores(void) {
    sd_core_set own = {{0}};
#ifdef __linux__
    cpu_set_t sets[8];
    if (sched_getaffinity(0, sizeof sets, sets) == 0) {
        for (int core = 0; core < SD_MOST_CORES; core++)
            if (CPU_ISSET_S(core, sizeof sets, sets)) sd_add_core(&own, core);
        return own;
    }
#endif
    for (int core = sd_usable_cores(); core-- > 0;) sd_add_core(&own, core);
    return own;
}

static bool has_core(const sd_core_set *set, int core) {
    return set->bits[core / 8] >> core % 8 & 1;
}

int sd_share_of_cores(const sd_core_set *own, const sd_core_set *all, int count, int quota) {
    double share = 1e-6; /* so that three thirds make one */
    for (int core = 0; core < SD_MOST_CORES; core++) {
        int users = 0;
        for (int i = 0; has_core(own, core) && i < count; i++) users += has_core(&all[i], core);
        if (users) share += 1.0 / users;
    }
    int most = quota ? quota / count : SD_MAX_THREADS;
    int threads = share < most ? (int)share : most;
    return threads < 1 ? 1 : threads;
}

static size_t largest_cache;

/* Not sysconf, which on AMD adds up the caches of all the dies. */
static void measure_caches(void) {
    for (int index = 0; index < MOST_CACHES; index++) {
        char path[64], size[32];
        (void)snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
        FILE *file = fopen(path, "re");
        if (!file) break;
        size_t bytes = fgets(size, sizeof size, file) ? strtoul(size, NULL, 10) << 10 : 0;
        if (bytes > largest_cache) largest_cache = bytes;
        (void)fclose(file);
    }
    if (!largest_cache) largest_cache = USUAL_CACHE_BYTES;
}

size_t sd_last_level_cache_bytes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure_caches);
    return largest_cache;
}
