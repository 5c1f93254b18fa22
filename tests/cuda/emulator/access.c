/* A kernel calls these before each access to memory, and where its arithmetic is undefined. */
#define _GNU_SOURCE
#include "grid.h"

#include <link.h>

/* Larger allocations are not checked for races; the order of the threads has to expose those. */
enum { MOST_WATCHED_BYTES = 1 << 18, SEVERAL_THREADS = 0xffff };

typedef struct {
    uint32_t time;
    uint16_t thread;
} __attribute__((packed)) touch;

/* Of one byte. */
struct history {
    touch write, read;
};

static struct { uintptr_t start, bytes; } module_memory;
static struct history *shared_history;
static size_t shared_capacity;

static int find_module(struct dl_phdr_info *library, size_t size, void *code) {
    (void)size;
    uintptr_t end = 0;
    for (const ElfW(Phdr) *p = library->dlpi_phdr; p < library->dlpi_phdr + library->dlpi_phnum;
         p++)
        if (p->p_type == PT_LOAD) end = p->p_vaddr + p->p_memsz;
    module_memory.start = library->dlpi_addr;
    module_memory.bytes = end;
    return (uintptr_t)code - library->dlpi_addr < end;
}

void begin_accesses(const emu_kernel *kernel) {
    dl_iterate_phdr(find_module, (void *)kernel);
    size_t bytes = (size_t)(kernel->shared_end - kernel->shared_start);
    if (bytes <= shared_capacity) return;
    free(shared_history);
    shared_history = emu_zeros(bytes * sizeof *shared_history);
    shared_capacity = bytes;
}

/* The memory has been in use `since`: global memory for the launch, shared memory for the block. */
static bool races(touch t, uint32_t since) {
    if (t.time == running.now) return t.thread != emu_thread;
    return t.time >= since && t.time < running.block_start;
}

static noreturn void race(const char *space, bool writes, bool other_writes) {
    thread_fault(CUDA_ERROR_LAUNCH_FAILED, "race: a %s of %s memory that another thread %s",
                 writes ? "write" : "read", space, other_writes ? "writes" : "reads");
}

static void record(struct history *h, bool writes) {
    touch now = {running.now, (uint16_t)emu_thread};
    if (writes)
        h->write = now;
    else if (h->read.time == now.time && h->read.thread != now.thread)
        h->read.thread = SEVERAL_THREADS;
    else
        h->read = now;
}

static void check_alignment(const char *address, size_t alignment) {
    if ((uintptr_t)address & (alignment - 1))
        thread_fault(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned access of %zu bytes at %p",
                     alignment, (const void *)address);
}

static void access_shared(char *address, size_t size, bool writes) {
    if (address + size > running.kernel->shared_end)
        thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds in shared memory");
    struct history *h = shared_history + (address - running.kernel->shared_start);
    for (size_t i = 0; i < size; i++, h++) {
        if (races(h->write, running.block_start)) race("shared", writes, true);
        if (writes && races(h->read, running.block_start)) race("shared", writes, false);
        if (!writes && h->write.time < running.block_start) address[i] = (char)POISON;
        record(h, writes);
    }
}

static void access_global(char *address, size_t size, bool writes) {
    allocation *a = emu_open(address, size);
    if (!a)
        thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a %s of %zu bytes at %s",
                     writes ? "write" : "read", size, emu_describe(address));
    if (a->bytes > MOST_WATCHED_BYTES) return;
    if (!a->history) a->history = emu_zeros(a->bytes * sizeof *a->history);
    /* In an update in place, a thread past the end may load what it will not use. So a read is not
     * checked if the launch read the byte before it wrote it. */
    for (struct history *h = a->history + (address - a->start); size > 0; size--, h++) {
        if (races(h->write, running.launch_start) &&
            (writes || h->read.time < running.launch_start))
            race("global", writes, true);
        record(h, writes);
    }
}

__attribute__((noinline)) static void access_beyond_stack(char *address, size_t size,
                                                          size_t alignment, bool writes) {
    if ((uintptr_t)address - module_memory.start >= module_memory.bytes) {
        check_alignment(address, alignment);
        access_global(address, size, writes);
    } else if (address >= running.kernel->shared_start && address < running.kernel->shared_end) {
        check_alignment(address, alignment);
        access_shared(address, size, writes);
    } else if (writes) {
        thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "a write out of bounds, to the module's data");
    }
}

static inline void check_access(char *address, size_t size, size_t alignment, bool writes) {
    if ((uintptr_t)address - (uintptr_t)running.stacks >= running.stack_bytes)
        access_beyond_stack(address, size, alignment, writes);
}

#define HOOK(name, parameters, action)                                                             \
    EMU_EXPORT void name parameters;                                                               \
    void name parameters { action; }

HOOK(emu_nothing, (void), )
HOOK(emu_read1, (char *address), check_access(address, 1, 1, false))
HOOK(emu_read2, (char *address), check_access(address, 2, 2, false))
HOOK(emu_read4, (char *address), check_access(address, 4, 4, false))
HOOK(emu_read8, (char *address), check_access(address, 8, 8, false))
HOOK(emu_read16, (char *address), check_access(address, 16, 16, false))
HOOK(emu_read_range, (char *address, size_t size), check_access(address, size, 1, false))
HOOK(emu_write1, (char *address), check_access(address, 1, 1, true))
HOOK(emu_write2, (char *address), check_access(address, 2, 2, true))
HOOK(emu_write4, (char *address), check_access(address, 4, 4, true))
HOOK(emu_write8, (char *address), check_access(address, 8, 8, true))
HOOK(emu_write16, (char *address), check_access(address, 16, 16, true))
HOOK(emu_write_range, (char *address, size_t size), check_access(address, size, 1, true))

/* How the compiler's description of each check begins. */
typedef struct {
    const char *file;
    uint32_t line;
} site;

static noreturn void undefined(const site *at, const char *what) {
    thread_fault(CUDA_ERROR_LAUNCH_FAILED, "%s on line %u", what, at->line);
}

HOOK(emu_overflow, (const site *at), undefined(at, "signed overflow"))
HOOK(emu_bad_division, (const site *at), undefined(at, "undefined integer division"))
HOOK(emu_bad_shift, (const site *at), undefined(at, "a shift out of range"))
HOOK(emu_bad_cast, (const site *at), undefined(at, "a cast of a float that is out of range"))
HOOK(emu_bad_index, (const site *at), undefined(at, "an array index out of bounds"))
