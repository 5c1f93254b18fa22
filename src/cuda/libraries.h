/* The driver, NVRTC, cuBLAS and NCCL, loaded when first needed and kept for the life of the
 * process. */
#ifndef SD_CUDA_LIBRARIES_H
#define SD_CUDA_LIBRARIES_H

#include "base/error.h"
#include "cuda/api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define SD_CUDA_POINTER(result, name, symbol, parameters) result(*name) parameters;
typedef struct {
    SD_CUDA_DRIVER_FUNCTIONS(SD_CUDA_POINTER)
    SD_NVRTC_FUNCTIONS(SD_CUDA_POINTER)
    SD_CUBLAS_FUNCTIONS(SD_CUDA_POINTER)
    SD_NCCL_FUNCTIONS(SD_CUDA_POINTER)
} sd_cuda_functions;

extern sd_cuda_functions sd_cu;

/* Each needs the one before it, and repeats its first answer. */
surd_status sd_cuda_load_driver(void);
/* `oldest_architecture` is the least among the devices, as in 75 for sm_75. */
surd_status sd_cuda_load_nvrtc(int oldest_architecture);
surd_status sd_cuda_load_cublas(void);
surd_status sd_cuda_load_nccl(void); /* needs only the driver */
/* Those that are loaded, as in "NVRTC 13.0". NULL past the last. */
const char *sd_cuda_loaded_library(size_t index);

/* Turns the result of a call of the driver into a status. */
surd_status sd_cuda_check(const char *function, int result);
#define SD_CU(function, ...) sd_cuda_check(#function, sd_cu.function(__VA_ARGS__))

static inline sd_cu_address sd_cuda_address(const void *pointer) { return (uintptr_t)pointer; }

static inline void *sd_cuda_pointer(sd_cu_address address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
