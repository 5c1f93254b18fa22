#include "cpu/host_memory.h"

#include "system/pages.h"

#include <stdatomic.h>

enum { HUGE_PAGE = 2 << 20, SHIFTS = 8, SHIFT = 9 * SD_ALIGNMENT };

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
    *data = start + shift;
    if (alignment == HUGE_PAGE) {
        /* Streaming through large tensors in small pages is bound by misses of the TLB. */
        sd_prefer_huge_pages(start, (bytes + shift) / HUGE_PAGE * HUGE_PAGE);
        /* A block from the heap may be resident already, and its padding as large as the tensor. */
        size_t before = (size_t)(start - (char *)*block);
        sd_discard_pages(*block, before);
        sd_discard_pages(start + shift + bytes, alignment - before);
    }
    return SURD_OK;
}
