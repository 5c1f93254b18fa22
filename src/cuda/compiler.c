#include "cuda/compiler.h"

#include "base/string.h"
#include "cuda/disk_cache.h"

#include <stdio.h>

typedef struct {
    const char *source;
    const char *const *options;
    int option_count;
    bool is_ptx;
} request;

static surd_status check(const char *function, int result) {
    if (result == SD_NVRTC_SUCCESS) return SURD_OK;
    return sd_fail(result == SD_NVRTC_ERROR_OUT_OF_MEMORY ? SURD_E_MEMORY : SURD_E_DEVICE,
                   "NVRTC failed in %s: %s", function, sd_cu.nvrtcGetErrorString(result));
}

#define NVRTC(function, ...) check(#function, sd_cu.function(__VA_ARGS__))

/* The newest architecture that NVRTC knows and the device can run. */
static surd_status choose_architecture(const sd_gpu *gpu, int *chosen) {
    int count;
    SD_TRY(NVRTC(nvrtcGetNumSupportedArchs, &count));
    int *known = sd_calloc((size_t)count, sizeof *known);
    if (!known) return SURD_E_MEMORY;
    surd_status status = NVRTC(nvrtcGetSupportedArchs, known);
    *chosen = 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= gpu->architecture && known[i] > *chosen) *chosen = known[i];
    sd_free(known);
    if (status != SURD_OK || *chosen) return status;
    return sd_fail(SURD_E_DEVICE, "%s is sm_%d, which is too old for this version of NVRTC",
                   gpu->name, gpu->architecture);
}

static surd_status add_log(sd_nvrtc_program program, surd_status status) {
    size_t bytes = 0;
    sd_cu.nvrtcGetProgramLogSize(program, &bytes);
    char *log = sd_calloc(bytes + 1, 1);
    if (!log) return SURD_E_MEMORY;
    sd_cu.nvrtcGetProgramLog(program, log);
    surd_internal_set_error(status, "%s\n%s", surd_last_error(), log);
    sd_free(log);
    return status;
}

static surd_status translate(sd_nvrtc_program program, const request *r, sd_cuda_image *image) {
    surd_status status = NVRTC(nvrtcCompileProgram, program, r->option_count, r->options);
    if (status != SURD_OK) return add_log(program, status);
    SD_TRY(r->is_ptx ? NVRTC(nvrtcGetPTXSize, program, &image->bytes)
                     : NVRTC(nvrtcGetCUBINSize, program, &image->bytes));
    image->data = sd_alloc_aligned(image->bytes);
    if (!image->data) return SURD_E_MEMORY;
    return r->is_ptx ? NVRTC(nvrtcGetPTX, program, image->data)
                     : NVRTC(nvrtcGetCUBIN, program, image->data);
}

/* NULL if memory ran out. */
static char *key_of(const request *r) {
    sd_string key = {0};
    int major = 0, minor = 0;
    sd_cu.nvrtcVersion(&major, &minor);
    sd_string_printf(&key, "NVRTC %d.%d", major, minor);
    for (int i = 0; i < r->option_count; i++) sd_string_printf(&key, " %s", r->options[i]);
    sd_string_printf(&key, "\n%s", r->source);
    return sd_string_finish(&key);
}

static bool load_cached(const char *key, sd_cu_module *module) {
    sd_saved_error before;
    sd_save_error(&before);
    sd_cuda_image image = sd_cuda_cache_read(key);
    sd_restore_error(&before);
    bool loaded = image.data && sd_cu.cuModuleLoadData(module, image.data) == SD_CUDA_SUCCESS;
    sd_free(image.data);
    return loaded;
}

static surd_status load_compiled(const request *r, const char *key, sd_cu_module *module) {
    sd_nvrtc_program program;
    sd_cuda_image image = {0};
    SD_TRY(NVRTC(nvrtcCreateProgram, &program, r->source, "surd.cu", 0, NULL, NULL));
    surd_status status = translate(program, r, &image);
    sd_cu.nvrtcDestroyProgram(&program);
    if (status == SURD_OK) {
        sd_cuda_cache_write(key, &image);
        status = SD_CU(cuModuleLoadData, module, image.data);
    }
    sd_free(image.data);
    return status;
}

surd_status sd_cuda_build(const sd_gpu *gpu, const char *source, sd_cu_module *module) {
    int architecture;
    SD_TRY(choose_architecture(gpu, &architecture));
    /* For a device that is newer than NVRTC, the driver finishes the job. */
    bool is_ptx = architecture != gpu->architecture;
    char target[48];
    (void)snprintf(target, sizeof target, "--gpu-architecture=%s_%d", is_ptx ? "compute" : "sm",
                   architecture);
    /* A fused expression must round as it does on the CPU. Warnings would bury an error. */
    const char *options[] = {
        target, "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "-w"};
    request r = {source, options, SD_COUNT(options), is_ptx};
    char *key = key_of(&r);
    if (!key) return SURD_E_MEMORY;
    surd_status status = load_cached(key, module) ? SURD_OK : load_compiled(&r, key, module);
    sd_free(key);
    return status;
}
