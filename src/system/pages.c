#define _DEFAULT_SOURCE
#include "system/pages.h"

#include <string.h>
#include <sys/mman.h>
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
