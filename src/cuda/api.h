/* The parts of the CUDA driver, NVRTC, cuBLAS and NCCL that surd calls, declared here so that it
 * builds without the toolkit. They are the same in CUDA 12 and 13; the tests hold them to the
 * headers.
 *
 * A function is X(result, name, exported symbol, parameters), and a constant X(name, value).
 * Enumerations are passed as int. */
#ifndef SD_CUDA_API_H
#define SD_CUDA_API_H

#include <stddef.h>

/* NVRTC and cuBLAS are followed by ".13" or ".12": the newest that the driver can run. */
#define SD_CUDA_DRIVER_LIBRARY "libcuda.so.1"
#define SD_NVRTC_LIBRARY "libnvrtc.so"
#define SD_CUBLAS_LIBRARY "libcublas.so"
#define SD_NCCL_LIBRARY "libnccl.so.2"
enum { SD_CUDA_OLDEST = 12, SD_CUDA_NEWEST = 13 };

typedef unsigned long long sd_cu_address;
typedef struct CUctx_st *sd_cu_context;
typedef struct CUstream_st *sd_cu_stream;
typedef struct CUevent_st *sd_cu_event;
typedef struct CUmod_st *sd_cu_module;
typedef struct CUfunc_st *sd_cu_function;
typedef struct CUgraph_st *sd_cu_graph;
typedef struct CUgraphExec_st *sd_cu_graph_exec;
typedef struct _nvrtcProgram *sd_nvrtc_program; /* NOLINT: the tag is NVIDIA's */
typedef struct cublasContext *sd_cublas_handle;
typedef struct ncclComm *sd_nccl_comm;
typedef struct {
    char bytes[128];
} sd_nccl_id;

/* clang-format off */
#define SD_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                         \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                          \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                      \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                 \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                           \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                            \
    X(NVRTC_SUCCESS, 0)                                                                            \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                                                                \
    X(CUBLAS_STATUS_SUCCESS, 0)                                                                    \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                                                               \
    X(CUBLAS_OP_N, 0)                                                                              \
    X(CUBLAS_OP_T, 1)                                                                              \
    X(CUBLAS_COMPUTE_32F, 68)                                                                      \
    X(CUBLAS_COMPUTE_64F, 70)                                                                      \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                                            \
    X(CUBLAS_GEMM_DEFAULT, -1)                                                                     \
    X(CUDA_R_32F, 0)                                                                               \
    X(CUDA_R_64F, 1)                                                                               \
    X(ncclSuccess, 0)                                                                              \
    X(ncclSum, 0)                                                                                  \
    X(ncclProd, 1)                                                                                 \
    X(ncclMax, 2)                                                                                  \
    X(ncclUint8, 1)                                                                                \
    X(ncclInt64, 4)                                                                                \
    X(ncclFloat32, 7)                                                                              \
    X(ncclFloat64, 8)

/* With these symbols the null stream is the legacy default stream. */
#define SD_CUDA_DRIVER_FUNCTIONS(X)                                                                \
    X(int, cuDriverGetVersion, cuDriverGetVersion, (int *version))                                 \
    X(int, cuInit, cuInit, (unsigned flags))                                                       \
    X(int, cuGetErrorString, cuGetErrorString, (int error, const char **text))                     \
    X(int, cuDeviceGetCount, cuDeviceGetCount, (int *count))                                       \
    X(int, cuDeviceGet, cuDeviceGet, (int *device, int ordinal))                                   \
    X(int, cuDeviceGetName, cuDeviceGetName, (char *name, int length, int device))                 \
    X(int, cuDeviceGetAttribute, cuDeviceGetAttribute, (int *value, int attribute, int device))    \
    X(int, cuDeviceTotalMem, cuDeviceTotalMem_v2, (size_t *bytes, int device))                     \
    X(int, cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain,                                     \
      (sd_cu_context *context, int device))                                                        \
    X(int, cuCtxPushCurrent, cuCtxPushCurrent_v2, (sd_cu_context context))                         \
    X(int, cuCtxPopCurrent, cuCtxPopCurrent_v2, (sd_cu_context *context))                          \
    X(int, cuMemAlloc, cuMemAlloc_v2, (sd_cu_address *address, size_t bytes))                      \
    X(int, cuMemFree, cuMemFree_v2, (sd_cu_address address))                                       \
    X(int, cuMemHostAlloc, cuMemHostAlloc, (void **pointer, size_t bytes, unsigned flags))         \
    X(int, cuPointerGetAttributes, cuPointerGetAttributes,                                         \
      (unsigned count, int *attributes, void **values, sd_cu_address address))                     \
    X(int, cuMemsetD8Async, cuMemsetD8Async,                                                       \
      (sd_cu_address to, unsigned char value, size_t bytes, sd_cu_stream stream))                  \
    X(int, cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2,                                                \
      (sd_cu_address to, const void *from, size_t bytes, sd_cu_stream stream))                     \
    X(int, cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2,                                                \
      (void *to, sd_cu_address from, size_t bytes, sd_cu_stream stream))                           \
    X(int, cuMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2,                                                \
      (sd_cu_address to, sd_cu_address from, size_t bytes, sd_cu_stream stream))                   \
    X(int, cuMemcpyPeerAsync, cuMemcpyPeerAsync,                                                   \
      (sd_cu_address to, sd_cu_context to_context, sd_cu_address from,                             \
       sd_cu_context from_context, size_t bytes, sd_cu_stream stream))                             \
    X(int, cuStreamCreate, cuStreamCreate, (sd_cu_stream *stream, unsigned flags))                 \
    X(int, cuStreamDestroy, cuStreamDestroy_v2, (sd_cu_stream stream))                             \
    X(int, cuStreamGetCtx, cuStreamGetCtx, (sd_cu_stream stream, sd_cu_context *context))          \
    X(int, cuStreamSynchronize, cuStreamSynchronize, (sd_cu_stream stream))                        \
    X(int, cuStreamWaitEvent, cuStreamWaitEvent,                                                   \
      (sd_cu_stream stream, sd_cu_event event, unsigned flags))                                    \
    X(int, cuEventCreate, cuEventCreate, (sd_cu_event *event, unsigned flags))                     \
    X(int, cuEventDestroy, cuEventDestroy_v2, (sd_cu_event event))                                 \
    X(int, cuEventRecord, cuEventRecord, (sd_cu_event event, sd_cu_stream stream))                 \
    X(int, cuEventSynchronize, cuEventSynchronize, (sd_cu_event event))                            \
    X(int, cuEventElapsedTime, cuEventElapsedTime,                                                 \
      (float *milliseconds, sd_cu_event start, sd_cu_event end))                                   \
    X(int, cuModuleLoadData, cuModuleLoadData, (sd_cu_module *module, const void *image))          \
    X(int, cuModuleUnload, cuModuleUnload, (sd_cu_module module))                                  \
    X(int, cuModuleGetFunction, cuModuleGetFunction,                                               \
      (sd_cu_function *function, sd_cu_module module, const char *name))                           \
    X(int, cuLaunchKernel, cuLaunchKernel,                                                         \
      (sd_cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,                 \
       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,                \
       sd_cu_stream stream, void **parameters, void **extra))                                      \
    X(int, cuThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, (int *mode))      \
    X(int, cuStreamIsCapturing, cuStreamIsCapturing, (sd_cu_stream stream, int *status))           \
    X(int, cuStreamBeginCapture, cuStreamBeginCapture_v2, (sd_cu_stream stream, int mode))         \
    X(int, cuStreamEndCapture, cuStreamEndCapture, (sd_cu_stream stream, sd_cu_graph *graph))      \
    X(int, cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags,                               \
      (sd_cu_graph_exec *exec, sd_cu_graph graph, unsigned long long flags))                       \
    X(int, cuGraphLaunch, cuGraphLaunch, (sd_cu_graph_exec exec, sd_cu_stream stream))             \
    X(int, cuGraphExecDestroy, cuGraphExecDestroy, (sd_cu_graph_exec exec))                        \
    X(int, cuGraphDestroy, cuGraphDestroy, (sd_cu_graph graph))

#define SD_NVRTC_FUNCTIONS(X)                                                                      \
    X(int, nvrtcVersion, nvrtcVersion, (int *major, int *minor))                                   \
    X(const char *, nvrtcGetErrorString, nvrtcGetErrorString, (int result))                        \
    X(int, nvrtcGetNumSupportedArchs, nvrtcGetNumSupportedArchs, (int *count))                     \
    X(int, nvrtcGetSupportedArchs, nvrtcGetSupportedArchs, (int *architectures))                   \
    X(int, nvrtcCreateProgram, nvrtcCreateProgram,                                                 \
      (sd_nvrtc_program *program, const char *source, const char *name, int header_count,          \
       const char *const *headers, const char *const *header_names))                               \
    X(int, nvrtcDestroyProgram, nvrtcDestroyProgram, (sd_nvrtc_program *program))                  \
    X(int, nvrtcCompileProgram, nvrtcCompileProgram,                                               \
      (sd_nvrtc_program program, int option_count, const char *const *options))                    \
    X(int, nvrtcGetProgramLogSize, nvrtcGetProgramLogSize,                                         \
      (sd_nvrtc_program program, size_t *bytes))                                                   \
    X(int, nvrtcGetProgramLog, nvrtcGetProgramLog, (sd_nvrtc_program program, char *log))          \
    X(int, nvrtcGetCUBINSize, nvrtcGetCUBINSize, (sd_nvrtc_program program, size_t *bytes))        \
    X(int, nvrtcGetCUBIN, nvrtcGetCUBIN, (sd_nvrtc_program program, char *cubin))                  \
    X(int, nvrtcGetPTXSize, nvrtcGetPTXSize, (sd_nvrtc_program program, size_t *bytes))            \
    X(int, nvrtcGetPTX, nvrtcGetPTX, (sd_nvrtc_program program, char *ptx))

#define SD_CUBLAS_FUNCTIONS(X)                                                                     \
    X(int, cublasCreate, cublasCreate_v2, (sd_cublas_handle *handle))                              \
    X(const char *, cublasGetStatusString, cublasGetStatusString, (int status))                    \
    X(int, cublasSetStream, cublasSetStream_v2, (sd_cublas_handle handle, sd_cu_stream stream))    \
    X(int, cublasSetWorkspace, cublasSetWorkspace_v2,                                              \
      (sd_cublas_handle handle, void *workspace, size_t bytes))                                    \
    X(int, cublasGemmEx, cublasGemmEx,                                                             \
      (sd_cublas_handle handle, int transa, int transb, int m, int n, int k, const void *alpha,    \
       const void *a, int a_type, int lda, const void *b, int b_type, int ldb, const void *beta,   \
       void *c, int c_type, int ldc, int compute_type, int algorithm))                             \
    X(int, cublasGemmStridedBatchedEx, cublasGemmStridedBatchedEx,                                 \
      (sd_cublas_handle handle, int transa, int transb, int m, int n, int k, const void *alpha,    \
       const void *a, int a_type, int lda, long long a_stride, const void *b, int b_type, int ldb, \
       long long b_stride, const void *beta, void *c, int c_type, int ldc, long long c_stride,     \
       int batch, int compute_type, int algorithm))

#define SD_NCCL_FUNCTIONS(X)                                                                       \
    X(int, ncclGetVersion, ncclGetVersion, (int *version))                                         \
    X(const char *, ncclGetErrorString, ncclGetErrorString, (int result))                          \
    X(const char *, ncclGetLastError, ncclGetLastError, (sd_nccl_comm comm))                       \
    X(int, ncclGetUniqueId, ncclGetUniqueId, (sd_nccl_id *id))                                     \
    X(int, ncclCommInitRank, ncclCommInitRank,                                                     \
      (sd_nccl_comm *made, int ranks, sd_nccl_id id, int rank))                                    \
    X(int, ncclCommDestroy, ncclCommDestroy, (sd_nccl_comm comm))                                  \
    X(int, ncclCommAbort, ncclCommAbort, (sd_nccl_comm comm))                                      \
    X(int, ncclAllReduce, ncclAllReduce,                                                           \
      (const void *from, void *to, size_t count, int type, int op, sd_nccl_comm comm,              \
       sd_cu_stream stream))                                                                       \
    X(int, ncclBroadcast, ncclBroadcast,                                                           \
      (const void *from, void *to, size_t count, int type, int root, sd_nccl_comm comm,            \
       sd_cu_stream stream))
/* clang-format on */

#define SD_CUDA_ENUMERATOR(name, value) SD_##name = (value),
enum { SD_CUDA_CONSTANTS(SD_CUDA_ENUMERATOR) };

#endif
