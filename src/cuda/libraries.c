#include "cuda/libraries.h"

#include "base/memory.h"
#include "system/libraries.h"
#include "system/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_ARCHITECTURE_OF_CUDA_13 = 75 };

sd_cuda_functions sd_cu;

#define SYMBOL(result, name, exported, parameters) {#exported, &sd_cu.name},
static const sd_wanted_symbol driver_symbols[] = {SD_CUDA_DRIVER_FUNCTIONS(SYMBOL){0}};
static const sd_wanted_symbol nvrtc_symbols[] = {SD_NVRTC_FUNCTIONS(SYMBOL){0}};
static const sd_wanted_symbol cublas_symbols[] = {SD_CUBLAS_FUNCTIONS(SYMBOL){0}};
static const sd_wanted_symbol nccl_symbols[] = {SD_NCCL_FUNCTIONS(SYMBOL){0}};

typedef struct {
    const char *title;
    const sd_wanted_symbol *symbols;
    bool was_tried;
    sd_saved_error failure;
    void *handle;
    char refusal[256]; /* why a file that exists did not load */
    char version[48];  /* empty unless it can be used */
} library;

static sd_mutex lock = SD_MUTEX_INIT; /* guards what follows */
static library driver, nvrtc, cublas, nccl;
static int newest_major; /* of the toolkits that suit the driver and the devices */

static bool open_in(library *l, const char *folder, size_t length, const char *below,
                    const char *file) {
    char path[2 * SD_LONGEST_PATH];
    if (length >= SD_LONGEST_PATH) return false;
    (void)snprintf(path, sizeof path, "%.*s%s%s", (int)length, folder, below, file);
    l->handle = sd_open_library(path, false);
    const char *why = l->handle ? NULL : sd_library_refusal();
    bool is_absent = why && strncmp(why, path, strlen(path)) == 0 && strstr(why, "No such file");
    if (why && !is_absent) (void)snprintf(l->refusal, sizeof l->refusal, "; %s", why);
    return l->handle != NULL;
}

static bool open_in_any(library *l, const char *folders, const char *below, const char *file) {
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        if (length && open_in(l, folders, length, below, file)) return true;
    }
    return false;
}

static const char *chosen_folders(void) {
    const char *folders = getenv("SURD_CUDA_PATH");
    return folders && *folders ? folders : NULL;
}

static bool open_from_toolkit(library *l, const char *file) {
    if (chosen_folders()) return open_in_any(l, chosen_folders(), "/", file);
    if (open_in(l, "", 0, "", file)) return true;
    const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"),
                           "/usr/local/cuda:/usr/local/cuda-13:/usr/local/cuda-12:/opt/cuda"};
    for (size_t i = 0; i < SD_COUNT(roots); i++)
        if (open_in_any(l, roots[i], "/lib64/", file) || open_in_any(l, roots[i], "/lib/", file))
            return true;
    return false;
}

static surd_status find_symbols(const library *l) {
    const char *lacking = sd_bind_symbols(l->handle, l->symbols);
    if (lacking)
        return sd_fail(SURD_E_UNAVAILABLE, "%s is too old: it lacks %s", l->title, lacking);
    return SURD_OK;
}

static surd_status open_versioned(library *l, const char *stem, int *major) {
    for (*major = newest_major; *major >= SD_CUDA_OLDEST; --*major) {
        char file[64];
        (void)snprintf(file, sizeof file, "%s.%d", stem, *major);
        if (open_from_toolkit(l, file)) return find_symbols(l);
    }
    return sd_fail(SURD_E_UNAVAILABLE, "%s of CUDA 12%s (%s.%d) was not found%s; %s", l->title,
                   newest_major > SD_CUDA_OLDEST ? " or 13" : "", stem, newest_major, l->refusal,
                   chosen_folders() ? "only the folders in SURD_CUDA_PATH were searched"
                                    : "install the CUDA toolkit, or set CUDA_HOME to it");
}

static surd_status load_driver(void) {
    driver = (library){.title = "the CUDA driver", .symbols = driver_symbols};
    if (!open_in(&driver, "", 0, "", SD_CUDA_DRIVER_LIBRARY) &&
        !open_in_any(&driver, "/usr/local/nvidia/lib64:/usr/lib/wsl/lib", "/",
                     SD_CUDA_DRIVER_LIBRARY))
        return sd_fail(SURD_E_UNAVAILABLE,
                       "the CUDA driver (%s) was not found%s; it comes with "
                       "NVIDIA's driver for the GPU",
                       SD_CUDA_DRIVER_LIBRARY, driver.refusal);
    /* An old driver lacks some symbols, but its version is the better explanation. */
    surd_status found = find_symbols(&driver);
    int version = 0;
    if (sd_cu.cuDriverGetVersion &&
        sd_cu.cuDriverGetVersion(&version) == SD_CUDA_ERROR_STUB_LIBRARY)
        return sd_fail(SURD_E_UNAVAILABLE, "the CUDA driver that was found is the toolkit's stub");
    int major = version / 1000, minor = version % 1000 / 10;
    if (version && major < SD_CUDA_OLDEST)
        return sd_fail(SURD_E_UNAVAILABLE,
                       "the CUDA driver is too old: it runs CUDA %d.%d, and surd "
                       "needs %d.0",
                       major, minor, SD_CUDA_OLDEST);
    SD_TRY(found);
    int result = sd_cu.cuInit(0);
    if (result == SD_CUDA_ERROR_NO_DEVICE)
        return sd_fail(SURD_E_DEVICE, "the CUDA driver finds no device");
    SD_TRY(sd_cuda_check("cuInit", result));
    newest_major = major < SD_CUDA_NEWEST ? major : SD_CUDA_NEWEST;
    (void)snprintf(driver.version, sizeof driver.version, "CUDA driver %d.%d", major, minor);
    return SURD_OK;
}

/* NVRTC opens its builtins by name, and so may not look in its own folder. That folder is asked of
 * the loader, since the program may have loaded NVRTC from anywhere before we did. */
static void load_beside_nvrtc(int major, int minor) {
    char folder[SD_LONGEST_PATH], path[2 * SD_LONGEST_PATH];
    if (!sd_folder_holding(sd_library_symbol(nvrtc.handle, nvrtc_symbols[0].name), folder)) return;
    (void)snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
    (void)sd_open_library(path, false);
}

static surd_status load_nvrtc(void) {
    nvrtc = (library){.title = "NVRTC", .symbols = nvrtc_symbols};
    int major, minor;
    SD_TRY(open_versioned(&nvrtc, SD_NVRTC_LIBRARY, &major));
    if (sd_cu.nvrtcVersion(&major, &minor) != SD_NVRTC_SUCCESS)
        return sd_fail(SURD_E_DEVICE, "NVRTC does not tell its CUDA version");
    load_beside_nvrtc(major, minor);
    (void)snprintf(nvrtc.version, sizeof nvrtc.version, "NVRTC %d.%d", major, minor);
    return SURD_OK;
}

static surd_status load_cublas(void) {
    cublas = (library){.title = "cuBLAS", .symbols = cublas_symbols};
    int major;
    SD_TRY(open_versioned(&cublas, SD_CUBLAS_LIBRARY, &major));
    (void)snprintf(cublas.version, sizeof cublas.version, "cuBLAS %d", major);
    return SURD_OK;
}

static surd_status load_nccl(void) {
    nccl = (library){.title = "NCCL", .symbols = nccl_symbols};
    if (!open_from_toolkit(&nccl, SD_NCCL_LIBRARY))
        return sd_fail(SURD_E_UNAVAILABLE,
                       "ranks on GPUs need NCCL (%s), which was not found%s; %s", SD_NCCL_LIBRARY,
                       nccl.refusal,
                       chosen_folders() ? "only the folders in SURD_CUDA_PATH were searched"
                                        : "install it, or add its folder to LD_LIBRARY_PATH");
    SD_TRY(find_symbols(&nccl));
    int version = 0;
    sd_cu.ncclGetVersion(&version);
    (void)snprintf(nccl.version, sizeof nccl.version, "NCCL %d.%d.%d", version / 10000,
                   version / 100 % 100, version % 100);
    return SURD_OK;
}

static surd_status load_once(library *l, surd_status (*load)(void)) {
    sd_lock(&lock);
    if (!l->was_tried && load() != SURD_OK) sd_save_error(&l->failure);
    l->was_tried = true;
    sd_unlock(&lock);
    if (l->failure.status != SURD_OK) sd_restore_error(&l->failure);
    return l->failure.status;
}

surd_status sd_cuda_load_driver(void) { return load_once(&driver, load_driver); }

surd_status sd_cuda_load_nvrtc(int oldest_architecture) {
    sd_lock(&lock);
    if (oldest_architecture < OLDEST_ARCHITECTURE_OF_CUDA_13) newest_major = SD_CUDA_OLDEST;
    sd_unlock(&lock);
    return load_once(&nvrtc, load_nvrtc);
}

surd_status sd_cuda_load_cublas(void) { return load_once(&cublas, load_cublas); }

surd_status sd_cuda_load_nccl(void) { return load_once(&nccl, load_nccl); }

const char *sd_cuda_loaded_library(size_t index) {
    const library *all[] = {&driver, &nvrtc, &cublas, &nccl};
    const char *version = NULL;
    sd_lock(&lock);
    for (size_t i = 0; i < SD_COUNT(all) && !version; i++)
        if (*all[i]->version && index-- == 0) version = all[i]->version;
    sd_unlock(&lock);
    return version;
}

surd_status sd_cuda_check(const char *function, int result) {
    if (result == SD_CUDA_SUCCESS) return SURD_OK;
    const char *text = NULL;
    sd_cu.cuGetErrorString(result, &text);
    return sd_fail(result == SD_CUDA_ERROR_OUT_OF_MEMORY ? SURD_E_MEMORY : SURD_E_DEVICE,
                   "CUDA error %d in %s: %s", result, function, text ? text : "unknown");
}
