/* Each thread of a block is a fiber. Blocks, the warps of a block and the lanes of a warp take
 * their turns in an order that changes all the time, and each runs for as long as it can. */
#define _GNU_SOURCE
#include "grid.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { WARP = 32, STACK_BYTES = 512 << 10, GUARD_BYTES = 64 << 10 };

/* For the compiler's own setjmp, which is a few moves where the C library's may call the kernel. */
typedef void *place[5];

typedef enum { FRESH, AT_BARRIER, AT_SHUFFLE, FINISHED } thread_state;

typedef struct {
    place start, resume;
    thread_state state;
    int line; /* where it waits */
    unsigned long long offered, received;
    int lanes;
} fiber;

unsigned emu_thread, emu_block, emu_grid;
grid_state running = {.stack_bytes = (size_t)MAX_BLOCK_THREADS * STACK_BYTES};

static fiber fibers[MAX_BLOCK_THREADS];
static unsigned fiber_count;
static place scheduler;
static const void *parameter;
static CUresult outcome;

/* A switch changes registers that GCC sees no write to, so callers must not look inside. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

OPAQUE static noreturn void jump(void **to) { __builtin_longjmp(to, 1); }

OPAQUE static void switch_to(void **from, void **to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static void fiber_main(void) {
    if (__builtin_setjmp(fibers[fiber_count].start)) {
        running.kernel->call(running.kernel->function, parameter);
        fibers[emu_thread].state = FINISHED;
    }
    jump(scheduler);
}

OPAQUE static void enter(const ucontext_t *context) {
    if (!__builtin_setjmp(scheduler)) setcontext(context);
}

static void add_fiber(void) {
    if (!running.stacks) running.stacks = reserve(running.stack_bytes);
    char *stack = running.stacks + (size_t)fiber_count * STACK_BYTES + GUARD_BYTES;
    emu_require(mprotect(stack, STACK_BYTES - GUARD_BYTES, PROT_READ | PROT_WRITE) == 0,
                "mprotect");
    ucontext_t context;
    emu_require(getcontext(&context) == 0, "getcontext");
    /* Staggered, so that the tops of the stacks do not compete for one set of the cache. */
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = STACK_BYTES - GUARD_BYTES - fiber_count % 64 * 576;
    context.uc_link = NULL;
    makecontext(&context, fiber_main, 0);
    enter(&context);
    fiber_count++;
}

void thread_fault(CUresult result, const char *format, ...) {
    char what[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    outcome = emu_fault(result, "%s, block %u, thread %u: %s", running.kernel->name, emu_block,
                        emu_thread, what);
    jump(scheduler);
}

static void wait_at(thread_state state, int line) {
    fiber *self = &fibers[emu_thread];
    self->state = state;
    self->line = line;
    switch_to(self->resume, scheduler);
}

EMU_EXPORT void emu_barrier(int line);
void emu_barrier(int line) { wait_at(AT_BARRIER, line); }

EMU_EXPORT unsigned long long emu_shuffle(int line, unsigned mask, unsigned long long value,
                                          int lanes);
unsigned long long emu_shuffle(int line, unsigned mask, unsigned long long value, int lanes) {
    if (mask != 0xffffffff || lanes < 0 || lanes >= WARP)
        thread_fault(CUDA_ERROR_LAUNCH_FAILED, "the shuffle on line %d has mask %x and lanes %d",
                     line, mask, lanes);
    fiber *self = &fibers[emu_thread];
    self->offered = value;
    self->lanes = lanes;
    wait_at(AT_SHUFFLE, line);
    return self->received;
}

/* Visits 0 to count - 1, each once. */
typedef struct {
    uint64_t at, stride, count;
} tour;

static uint64_t random_below(uint64_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 32) * limit >> 32;
}

static tour new_tour(unsigned count) {
    if (count <= 1) return (tour){0, 0, count};
    /* Being prime and above any count, each is coprime to it. */
    static const uint64_t primes[] = {2147483659, 2654435761, 3266489917, 4294967291};
    uint64_t stride = primes[random_below(sizeof primes / sizeof *primes)] % count;
    return (tour){random_below(count), random_below(2) ? stride : count - stride, count};
}

static unsigned next(tour *t) {
    t->at += t->stride;
    if (t->at >= t->count) t->at -= t->count;
    return (unsigned)t->at;
}

/* Threads that wait for each other must all have got to the same place. */
static bool converged(unsigned first, unsigned count, thread_state state) {
    const fiber *waiting = NULL, *other = NULL;
    for (const fiber *f = fibers + first; !waiting && f < fibers + first + count; f++)
        if (f->state == state) waiting = f;
    if (!waiting) return false;
    for (const fiber *f = fibers + first; !other && f < fibers + first + count; f++)
        if (f->state != state || f->line != waiting->line) other = f;
    if (other)
        outcome =
            emu_fault(CUDA_ERROR_LAUNCH_FAILED,
                      "%s, block %u: divergent %s on line %d: thread %td is there, but not %td",
                      running.kernel->name, emu_block, state == AT_BARRIER ? "barrier" : "shuffle",
                      waiting->line, waiting - fibers, other - fibers);
    return !other;
}

/* Until every lane is finished or at a barrier. */
static void run_warp(unsigned first, unsigned count) {
    for (;;) {
        tour lanes = new_tour(count);
        for (unsigned i = 0; i < count && !outcome; i++) {
            emu_thread = first + next(&lanes);
            fiber *f = &fibers[emu_thread];
            switch_to(scheduler, f->state == FRESH ? f->start : f->resume);
        }
        if (outcome || !converged(first, count, AT_SHUFFLE)) return;
        if (count < WARP) {
            outcome = emu_fault(CUDA_ERROR_LAUNCH_FAILED, "%s: a shuffle in a warp of %u threads",
                                running.kernel->name, count);
            return;
        }
        for (unsigned t = first; t < first + WARP; t++)
            fibers[t].received = fibers[t ^ (unsigned)fibers[t].lanes].offered;
    }
}

static void run_block(unsigned threads) {
    for (unsigned t = 0; t < threads; t++) fibers[t].state = FRESH;
    running.block_start = running.now + 1;
    do {
        running.now++;
        tour warps = new_tour((threads + WARP - 1) / WARP);
        for (unsigned i = 0; i < warps.count && !outcome; i++) {
            unsigned first = next(&warps) * WARP;
            run_warp(first, threads - first < WARP ? threads - first : WARP);
        }
    } while (!outcome && converged(0, threads, AT_BARRIER));
}

CUresult run_grid(const emu_kernel *kernel, unsigned blocks, unsigned threads, const void *value) {
    while (fiber_count < threads) add_fiber();
    running.kernel = kernel;
    running.launch_start = running.now + 1;
    parameter = value;
    outcome = CUDA_SUCCESS;
    emu_grid = blocks;
    begin_accesses(kernel);
    tour order = new_tour(blocks);
    for (unsigned i = 0; i < blocks && !outcome; i++) {
        emu_block = next(&order);
        run_block(threads);
    }
    return outcome;
}
