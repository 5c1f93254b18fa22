/* Loading images, and launching their kernels. */
#define _GNU_SOURCE
#include "driver.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct CUfunc_st {
    sd_cu_module module;
    const emu_kernel *kernel;
};

struct CUmod_st {
    object base;
    void *library;
    size_t count;
    struct CUfunc_st functions[];
};

/* The dynamic loader wants a file, and takes two of one name for the same. */
static void *load_shared_object(const unsigned char *bytes, size_t size) {
    /* A kernel's calls are to this library and to libm, which it needs. */
    static void *self;
    if (!self) self = dlopen(SD_CUDA_DRIVER_LIBRARY, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    static long loads;
    char path[PATH_MAX];
    emu_temporary_name(path, sizeof path, loads++);
    int file = mkostemp(path, O_CLOEXEC);
    emu_require(file >= 0 && write(file, bytes, size) == (ssize_t)size && close(file) == 0, path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    unlink(path);
    if (!library) emu_fault(0, "%s", dlerror());
    return library;
}

static unsigned digit(char hex) { return (unsigned)(hex <= '9' ? hex - '0' : hex - 'a' + 10); }

static CUresult load_image(const char *image, void **library) {
    char target[8];
    int built_for, header = 0;
    size_t size;
    unsigned long hash;
    /* NOLINTNEXTLINE(cert-err34-c): the hash checks it */
    int fields = sscanf(image, EMU_IMAGE_PATTERN, target, &built_for, &size, &hash, &header);
    if (fields != 4 || strlen(image + header) != 2 * size) return CUDA_ERROR_INVALID_IMAGE;
    /* Machine code runs on later devices of its own generation, and PTX on all later ones. */
    if (built_for > architecture || (!strcmp(target, "sm") && built_for / 10 != architecture / 10))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    unsigned char *bytes = emu_zeros(size);
    const char *hex = image + header;
    for (size_t i = 0; i < size; i++) bytes[i] = digit(hex[2 * i]) << 4 | digit(hex[2 * i + 1]);
    *library = emu_hash(bytes, size) == hash ? load_shared_object(bytes, size) : NULL;
    free(bytes);
    return *library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

int cuModuleLoadData(sd_cu_module *module, const void *image) {
    ENTER(cuModuleLoadData, NEEDS_CONTEXT);
    TRY(emu_check_unsafe_call("cuModuleLoadData"));
    void *library;
    TRY(load_image(image, &library));
    const emu_kernel *kernels = dlsym(library, "emu_kernels");
    size_t count = 0;
    while (kernels[count].name) count++;
    sd_cu_module m = new_object(MODULES, sizeof *m + count * sizeof *m->functions);
    m->library = library;
    m->count = count;
    for (size_t i = 0; i < count; i++) m->functions[i] = (struct CUfunc_st){m, &kernels[i]};
    *module = m;
    return CUDA_SUCCESS;
}

int cuModuleUnload(sd_cu_module module) {
    ENTER(cuModuleUnload, NEEDS_CONTEXT);
    TRY(emu_check_unsafe_call("cuModuleUnload"));
    TRY(destroy_object(module, MODULES));
    dlclose(module->library);
    return CUDA_SUCCESS;
}

int cuModuleGetFunction(sd_cu_function *function, sd_cu_module module, const char *name) {
    ENTER(cuModuleGetFunction, NEEDS_CONTEXT);
    TRY(check_object(module, MODULES));
    for (size_t i = 0; i < module->count; i++)
        if (strcmp(module->functions[i].kernel->name, name) == 0) {
            *function = &module->functions[i];
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_NOT_FOUND;
}

typedef struct {
    sd_cu_function function;
    unsigned blocks, threads;
    _Alignas(16) char parameter[MAX_PARAMETER_BYTES];
} launch;

static CUresult run_launch(const void *payload) {
    const launch *l = payload;
    if (l->function->module->base.destroyed)
        return emu_fault(CUDA_ERROR_LAUNCH_FAILED, "a kernel runs after its module was unloaded");
    emu_counts[KERNELS_RUN]++;
    return run_grid(l->function->kernel, l->blocks, l->threads, l->parameter);
}

int cuLaunchKernel(sd_cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   sd_cu_stream stream, void **parameters, void **extra) {
    ENTER(cuLaunchKernel, NEEDS_CONTEXT);
    TRY(check_object(function ? function->module : NULL, MODULES));
    const emu_kernel *kernel = function->kernel;
    if (function->module->base.context != emu_current_context())
        return emu_fault(CUDA_ERROR_INVALID_HANDLE, "%s belongs to another context", kernel->name);
    if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes || extra)
        return emu_fault(CUDA_ERROR_NOT_SUPPORTED,
                         "%s: only one dimension is emulated, with no "
                         "dynamic shared memory",
                         kernel->name);
    if (grid_x == 0 || grid_x > INT_MAX || block_x == 0 || block_x > MAX_BLOCK_THREADS ||
        block_x > kernel->max_threads || !parameters)
        return emu_fault(CUDA_ERROR_INVALID_VALUE, "%s cannot be launched as %u blocks of %u",
                         kernel->name, grid_x, block_x);
    launch l = {function, grid_x, block_x, {0}};
    memcpy(l.parameter, parameters[0], kernel->parameter_bytes);
    size_t bytes = offsetof(launch, parameter) + kernel->parameter_bytes;
    return emu_enqueue(stream, run_launch, &l, bytes);
}
