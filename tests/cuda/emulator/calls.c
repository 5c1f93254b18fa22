/* The bookkeeping around every call: the lock, the counters, failures on request, and handles. */
#define _GNU_SOURCE
#include "driver.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#define FUNCTION_NAME(result, name, symbol, parameters) #name,
static const char *const function_names[] = {EMU_FUNCTIONS(FUNCTION_NAME)};

static const char *const kind_names[KIND_COUNT] = {
    [DEVICE_BYTES] = "device bytes",
    [DEVICE_ALLOCATIONS] = "device allocations",
    [PINNED_ALLOCATIONS] = "pinned allocations",
    [STREAMS] = "streams",
    [EVENTS] = "events",
    [MODULES] = "modules",
    [GRAPHS] = "graphs",
    [GRAPH_EXECUTABLES] = "graph executables",
    [PROGRAMS] = "programs",
    [QUEUED_OPERATIONS] = "queued operations",
    [FAULTS] = "faults",
    [KERNELS_RUN] = "kernels run",
    [PRODUCTS_RUN] = "products run",
    [TF32_PRODUCTS_RUN] = "tf32 products run",
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    long calls, until_failure;
    int error;
} functions[FUNCTION_COUNT];

long emu_counts[KIND_COUNT];
object *newest_objects[KIND_COUNT];

#define LOCKED __attribute__((cleanup(emu_leave), unused)) int locked = pthread_mutex_lock(&lock)

int emu_enter(function_id function, call_needs needs) {
    pthread_mutex_lock(&lock);
    functions[function].calls++;
    if (functions[function].until_failure > 0 && --functions[function].until_failure == 0)
        return functions[function].error;
    if (needs == NEEDS_NOTHING) return CUDA_SUCCESS;
    if (!initialized)
        return emu_fault(CUDA_ERROR_NOT_INITIALIZED, "%s before cuInit", function_names[function]);
    if (needs == NEEDS_INIT) return CUDA_SUCCESS;
    if (!emu_current_context())
        return emu_fault(CUDA_ERROR_INVALID_CONTEXT, "%s with no current context",
                         function_names[function]);
    return emu_current_context()->error;
}

void emu_leave(const int *entered) {
    (void)entered;
    close_allocations();
    pthread_mutex_unlock(&lock);
}

static int find_name(const char *const *names, int count, const char *name) {
    while (--count >= 0 && strcmp(names[count], name) != 0) continue;
    return count;
}

long emu_calls(const char *function) {
    LOCKED;
    if (function) {
        int id = find_name(function_names, FUNCTION_COUNT, function);
        return id < 0 ? -1 : functions[id].calls;
    }
    long total = 0;
    for (int id = 0; id < FUNCTION_COUNT; id++) total += functions[id].calls;
    return total;
}

long emu_count(const char *name) {
    LOCKED;
    int id = find_name(kind_names, KIND_COUNT, name);
    return id < 0 ? -1 : emu_counts[id];
}

size_t emu_limit_memory(size_t bytes) {
    LOCKED;
    size_t before = memory_limit;
    memory_limit = bytes;
    return before;
}

long emu_fail(const char *function, long nth, int error) {
    LOCKED;
    int id = find_name(function_names, FUNCTION_COUNT, function);
    emu_require(id >= 0, "emu_fail's search for the function");
    long left = functions[id].until_failure;
    functions[id].until_failure = nth;
    functions[id].error = error;
    return left;
}

__attribute__((destructor)) static void write_calls(void) {
    const char *path = getenv("SURD_EMULATOR_CALLS");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file) return;
    for (int id = 0; id < FUNCTION_COUNT; id++)
        fprintf(file, "%s %ld\n", function_names[id], functions[id].calls);
    fclose(file);
}

int emu_fault(int result, const char *format, ...) {
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    fprintf(stderr, "CUDA emulator: %s\n", what);
    emu_counts[FAULTS]++;
    return result;
}

void emu_require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "CUDA emulator: %s failed on the host\n", what);
    abort();
}

void *emu_zeros(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    emu_require(memory != NULL, "calloc");
    return memory;
}

long emu_setting(const char *variable, long otherwise) {
    const char *text = getenv(variable);
    if (!text) return otherwise;
    char *end;
    long value = strtol(text, &end, 0);
    emu_require(end != text && !*end && value >= 0, variable);
    return value;
}

void *new_object(kind which, size_t bytes) {
    object *o = emu_zeros(bytes);
    *o = (object){.older = newest_objects[which], .kind = which, .context = emu_current_context()};
    emu_counts[which]++;
    return newest_objects[which] = o;
}

CUresult check_object(const void *handle, kind which) {
    const object *o = handle;
    if (o && o->kind == which && !o->destroyed) return CUDA_SUCCESS;
    return emu_fault(CUDA_ERROR_INVALID_HANDLE, "%p is %s one of the %s", handle,
                     o && o->kind == which ? "no longer" : "not", kind_names[which]);
}

CUresult destroy_object(void *handle, kind which) {
    TRY(check_object(handle, which));
    ((object *)handle)->destroyed = true;
    emu_counts[which]--;
    return CUDA_SUCCESS;
}
