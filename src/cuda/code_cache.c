#include "cuda/code_cache.h"

#include "base/table.h"
#include "cuda/compiler.h"
#include "cuda/stream.h"

#include <string.h>

static void destroy(sd_cuda_code *code) {
    if (!code) return;
    if (code->module) sd_cu.cuModuleUnload(code->module);
    sd_free(code->source);
    sd_free(code);
}

/* Takes a use of the source's module, or of `fresh` if there is none, and puts it first. */
static sd_cuda_code *take(sd_gpu *gpu, const char *source, uint64_t hash, sd_cuda_code *fresh) {
    sd_lock(&gpu->code.lock);
    sd_cuda_code **link = &gpu->code.first;
    while (*link && ((*link)->hash != hash || strcmp((*link)->source, source) != 0))
        link = &(*link)->next;
    sd_cuda_code *code = *link ? *link : fresh;
    if (code) {
        *link = code->next;
        code->next = gpu->code.first;
        gpu->code.first = code;
        code->users++;
    }
    sd_unlock(&gpu->code.lock);
    return code;
}

surd_status sd_cuda_code_acquire(sd_gpu *gpu, const char *source, sd_cuda_code **code) {
    uint64_t hash = sd_hash(0, source, strlen(source));
    *code = take(gpu, source, hash, NULL);
    if (*code) return SURD_OK;

    /* Compiling holds no lock, so another thread may get there first. */
    sd_cuda_code *fresh = sd_calloc(1, sizeof *fresh);
    if (!fresh) return SURD_E_MEMORY;
    *fresh = (sd_cuda_code){.source = sd_strdup(source), .hash = hash};
    sd_cu_module module = NULL;
    surd_status status = fresh->source ? sd_cuda_build(gpu, source, &module) : SURD_E_MEMORY;
    if (status == SURD_OK) {
        fresh->module = module;
        *code = take(gpu, source, hash, fresh);
    }
    if (*code != fresh) destroy(fresh);
    return status;
}

void sd_cuda_code_release(sd_gpu *gpu, sd_cuda_code *code) {
    sd_cuda_code *evicted = NULL;
    int idle = 0;
    sd_lock(&gpu->code.lock);
    code->users--;
    for (sd_cuda_code **link = &gpu->code.first; *link; link = &(*link)->next) {
        if ((*link)->users || ++idle <= SD_CUDA_IDLE_MODULES) continue;
        evicted = *link;
        *link = evicted->next;
        break;
    }
    sd_unlock(&gpu->code.lock);
    if (evicted) sd_cuda_settle(&gpu->base);
    destroy(evicted);
}
