#define _DEFAULT_SOURCE
#include "cpu/host_memory.h"

#include <stdatomic.h>
#include <sys/mman.h>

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
    return SURD_OK;
}
