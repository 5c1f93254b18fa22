/* Finding devices. */
#include "cpu/backend.h"
#include "cpu/onednn/trial.h"
#include "cpu/pool.h"
#include "cuda/backend.h"
#include "internal.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

static surd_device cpu = {"cpu", "the host's processor", &sd_cpu_backend};

surd_device *sd_device(surd_device *device) { return device ? device : &cpu; }

static bool names_cuda(const char *name) {
    if (strncmp(name, "cuda", strlen("cuda")) != 0) return false;
    const char *rest = name + strlen("cuda");
    return !*rest || (*rest == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

surd_status surd_device_find(const char *name, surd_device **device) {
    if (!name || !device) return sd_fail(SURD_E_ARGUMENT, "device_find: an argument is NULL");
    *device = NULL;
    if (names_cuda(name)) {
        const char *colon = strchr(name, ':');
        surd_status status = sd_cuda_open(colon ? strtoul(colon + 1, NULL, 10) : 0, device);
        if (status == SURD_OK) return SURD_OK;
        return sd_fail(status, "cannot use %.32s: %s", name, surd_last_error());
    }
    if (strcmp(name, cpu.name) != 0)
        return sd_fail(SURD_E_NAME, "unknown device '%.32s'; expected cpu, cuda or cuda:N", name);
    *device = &cpu;
    return SURD_OK;
}

surd_device *surd_device_at(size_t index) { return index ? sd_cuda_device_at(index - 1) : &cpu; }

const char *surd_device_name(const surd_device *device) { return (device ? device : &cpu)->name; }

const char *surd_device_description(const surd_device *device) {
    return (device ? device : &cpu)->description;
}

const char *surd_internal_optional_library(size_t index) {
    const char *onednn = sd_dnnl_description();
    return onednn && index == 0 ? onednn : sd_cuda_library_at(index - (onednn != NULL));
}

const char *surd_internal_onednn_absence(void) { return sd_dnnl_absence(); }

void surd_internal_run_tasks(int threads, int64_t count, sd_task_fn run, void *context) {
    sd_pool_run(threads, count, run, context);
}
