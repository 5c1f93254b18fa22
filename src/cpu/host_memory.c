#define _DEFAULT_SOURCE
#include "cpu/host_memory.h"

#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* Streaming through large tensors in small pages is bound by misses of the TLB. */
static void ask_for_huge_pages(char *data, size_t bytes) {
#ifdef MADV_HUGEPAGE
    size_t skipped = -(uintptr_t)data % HUGE_PAGE;
    if (bytes >= skipped + HUGE_PAGE)
        (void)madvise(data + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
    (void)data;
    (void)bytes;
#endif
}

surd_status sd_host_allocate(size_t bytes, bool zeroed, void **block, void **data) {
    /* calloc gets its zeros from the system without touching them. */
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : SD_ALIGNMENT;
    *block = zeroed ? sd_calloc(bytes + alignment, 1) : sd_alloc_aligned(bytes + alignment);
    if (!*block) return SURD_E_MEMORY;
    *data = (char *)*block + -(uintptr_t)*block % alignment;
    ask_for_huge_pages(*data, bytes);
    return SURD_OK;
}
