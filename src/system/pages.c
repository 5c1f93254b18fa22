#define _DEFAULT_SOURCE
#include "system/pages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static char *map(size_t bytes, int access, int flags, int descriptor, uint64_t offset) {
    void *start = mmap(NULL, bytes, access, MAP_PRIVATE | flags, descriptor, (off_t)offset);
    return start == MAP_FAILED ? NULL : start; /* NOLINT(performance-no-int-to-ptr) */
}

void *sd_map_code(const void *code, size_t bytes) {
    char *copy = map(bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1, 0);
    if (!copy) return NULL;
    memcpy(copy, code, bytes);
    if (mprotect(copy, bytes, PROT_READ | PROT_EXEC) != 0) {
        sd_unmap(copy, bytes);
        return NULL;
    }
    __builtin___clear_cache(copy, copy + bytes);
    return copy;
}

/* No swap is set aside for writes, or a file larger than memory would be refused. */
void *sd_map_file(int descriptor, uint64_t offset, size_t bytes, bool writable) {
    size_t before = offset % page_bytes();
    char *start = map(before + bytes, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_NORESERVE,
                      descriptor, offset - before);
    return start ? start + before : NULL;
}

void sd_unmap(const void *data, size_t bytes) {
    size_t before = (uintptr_t)data % page_bytes();
    munmap((char *)data - before, before + bytes);
}

/* 0 for a file that is absent, or holds the word "max". */
static uint64_t number_in(const char *path) {
    char line[32];
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    uint64_t number = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
    (void)fclose(file);
    return number;
}

uint64_t sd_usable_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES);
    struct rlimit space;
    const uint64_t limits[] = {pages > 0 ? (uint64_t)pages * page_bytes() : 0,
                               getrlimit(RLIMIT_AS, &space) == 0 ? space.rlim_cur : 0,
                               number_in("/sys/fs/cgroup/memory.max"),
                               number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes")};
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        if (limits[i] && limits[i] < least) least = limits[i];
    return least;
}

void sd_prefer_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    (void)madvise(start, bytes, MADV_HUGEPAGE);
#else
    (void)start;
    (void)bytes;
#endif
}

void sd_discard_pages(void *start, size_t bytes) {
    size_t page = page_bytes(), skipped = -(uintptr_t)start % page;
    if (bytes < skipped + page) return;
    (void)madvise((char *)start + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}
