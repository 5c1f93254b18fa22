#define _DEFAULT_SOURCE
#include "cpu/host_memory.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, SHIFTS = 8, SHIFT = 9 * SD_ALIGNMENT };

/* Streaming through large tensors in small pages is bound by misses of the TLB. */
static void ask_for_huge_pages(char *data, size_t bytes) {
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) (void)madvise(data, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
#else
    (void)data;
    (void)bytes;
#endif
}

/* A block from the heap may be resident already, and its padding can be as large as the tensor. */
static void give_back_pages(char *start, const char *end) {
#ifdef MADV_DONTNEED
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)start % page;
    if (end - start < (ptrdiff_t)(skipped + page)) return;
    (void)madvise(start + skipped, ((size_t)(end - start) - skipped) / page * page, MADV_DONTNEED);
#else
    (void)start;
    (void)end;
#endif
}

surd_status sd_host_allocate(size_t bytes, bool zeroed, void **block, void **data) {
    size_t alignment = SD_ALIGNMENT, shift = 0;
    if (bytes >= HUGE_PAGE) {
        /* Streams that all start on a huge page would compete for the same sets of each cache. */
        static atomic_uint turn;
        alignment = HUGE_PAGE;
        shift = (size_t)(atomic_fetch_add(&turn, 1) % SHIFTS) * SHIFT;
    }
    /* calloc gets its zeros from the system without touching them. */
    size_t padded = bytes + alignment + shift;
    *block = zeroed ? sd_calloc(padded, 1) : sd_alloc_aligned(padded);
    if (!*block) return SURD_E_MEMORY;
    char *start = (char *)*block + -(uintptr_t)*block % alignment;
    ask_for_huge_pages(start, bytes + shift);
    *data = start + shift;
    if (alignment == HUGE_PAGE) {
        give_back_pages(*block, start);
        give_back_pages(start + shift + bytes, (char *)*block + padded);
    }
    return SURD_OK;
}
