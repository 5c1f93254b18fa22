#include "cpu/onednn/library.h"

#include "system/libraries.h"

#include <stdlib.h>
#include <string.h>

sd_dnnl_library sd_dnnl;

#define SYMBOL(result, name, parameters) {#name, &sd_dnnl.name},
static const sd_wanted_symbol common_symbols[] = {SD_DNNL_FUNCTIONS(SYMBOL){0}};
static const sd_wanted_symbol version_2_symbols[] = {SD_DNNL_2_FUNCTIONS(SYMBOL){0}};
static const sd_wanted_symbol version_3_symbols[] = {SD_DNNL_3_FUNCTIONS(SYMBOL){0}};
static const sd_wanted_symbol openmp_symbols[] = {SD_OPENMP_FUNCTIONS(SYMBOL){0}};

static surd_status open_library(void **handle) {
    const char *chosen = getenv("SURD_ONEDNN_LIBRARY");
    if (chosen && *chosen) {
        *handle = sd_open_library(chosen, false);
        if (*handle) return SURD_OK;
        return sd_fail(SURD_E_UNAVAILABLE, "SURD_ONEDNN_LIBRARY cannot be loaded: %s",
                       sd_library_refusal());
    }
    *handle = sd_open_library("libdnnl.so.3", false);
    if (!*handle) *handle = sd_open_library("libdnnl.so.2", false);
    if (*handle) return SURD_OK;
    return sd_fail(SURD_E_UNAVAILABLE,
                   "neither libdnnl.so.3 nor libdnnl.so.2 can be loaded; install "
                   "oneDNN, or set SURD_ONEDNN_LIBRARY to its file");
}

static surd_status find_symbols(void *handle, const sd_wanted_symbol *symbols) {
    const char *lacking = sd_bind_symbols(handle, symbols);
    if (lacking) return sd_fail(SURD_E_UNAVAILABLE, "the library lacks %s", lacking);
    return SURD_OK;
}

static surd_status bind_version(void *handle, const sd_dnnl_version *version) {
    if (version->major != 2 && version->major != 3)
        return sd_fail(SURD_E_UNAVAILABLE, "the library is version %d.%d, and surd knows 2 and 3",
                       version->major, version->minor);
    SD_TRY(find_symbols(handle, version->major == 2 ? version_2_symbols : version_3_symbols));
    if (version->cpu_runtime == SD_DNNL_RUNTIME_SEQ) return SURD_OK;
    if (version->cpu_runtime == SD_DNNL_RUNTIME_OMP) return find_symbols(handle, openmp_symbols);
    return sd_fail(SURD_E_UNAVAILABLE,
                   "version %d.%d is built for threads that surd cannot control, such as TBB's or "
                   "SYCL's; it takes a build for OpenMP, or a sequential one",
                   version->major, version->minor);
}

/* With our scratchpad, threads can share a primitive. Without strictness, an environment variable
 * could have it compute in bfloat16. */
static surd_status start(void) {
    if (sd_dnnl.dnnl_engine_create(&sd_dnnl.engine, SD_dnnl_cpu, 0) ||
        sd_dnnl.dnnl_primitive_attr_create(&sd_dnnl.attributes) ||
        sd_dnnl.dnnl_primitive_attr_set_scratchpad_mode(sd_dnnl.attributes,
                                                        SD_dnnl_scratchpad_mode_user) ||
        sd_dnnl.dnnl_primitive_attr_set_fpmath_mode(sd_dnnl.attributes, SD_dnnl_fpmath_mode_strict))
        return sd_fail(SURD_E_UNAVAILABLE, "the library fails to start");
    return SURD_OK;
}

surd_status sd_dnnl_load(void) {
    void *handle;
    SD_TRY(open_library(&handle));
    SD_TRY(find_symbols(handle, common_symbols));
    sd_dnnl.version = sd_dnnl.dnnl_version();
    SD_TRY(bind_version(handle, sd_dnnl.version));
    return start();
}

int sd_dnnl_confine(void) {
    int threads = sd_dnnl.omp_get_max_threads ? sd_dnnl.omp_get_max_threads() : 1;
    if (threads != 1) sd_dnnl.omp_set_num_threads(1);
    return threads;
}

void sd_dnnl_unconfine(int threads) {
    if (threads != 1) sd_dnnl.omp_set_num_threads(threads);
}
