/* The parts of oneDNN's C API that surd calls, declared here so that it builds without oneDNN. The
 * tests hold them to the headers of versions 2 and 3.
 *
 * A function is X(result, name, parameters), and a constant X(name, value). Enumerations are passed
 * as int. */
#ifndef SD_CPU_ONEDNN_API_H
#define SD_CPU_ONEDNN_API_H

#include <stddef.h>
#include <stdint.h>

typedef struct dnnl_engine sd_dnnl_engine;
typedef struct dnnl_stream sd_dnnl_stream;
typedef struct dnnl_memory sd_dnnl_memory;
typedef struct dnnl_primitive sd_dnnl_primitive;
typedef struct dnnl_primitive_desc sd_dnnl_primitive_desc;
typedef struct dnnl_primitive_attr sd_dnnl_attr;

/* In version 2 the caller holds these two, in so many words at most. Version 3 allocates the first,
 * and does without the second. */
typedef struct dnnl_memory_desc sd_dnnl_memory_desc;
typedef struct sd_dnnl_op_desc sd_dnnl_op_desc;
enum { SD_DNNL_MEMORY_DESC_WORDS = 128, SD_DNNL_OP_DESC_WORDS = 512 };

typedef struct {
    int major, minor, patch;
    const char *hash;
    unsigned cpu_runtime, gpu_runtime;
} sd_dnnl_version;

typedef struct {
    int arg;
    sd_dnnl_memory *memory;
} sd_dnnl_argument;

/* clang-format off */
#define SD_DNNL_CONSTANTS(X)                                                                       \
    X(dnnl_success, 0)                                                                             \
    X(dnnl_cpu, 1)                                                                                 \
    X(dnnl_f32, 3)                                                                                 \
    X(dnnl_stream_in_order, 1)                                                                     \
    X(dnnl_forward_inference, 96)                                                                  \
    X(dnnl_binary_div, 0x1fff4)                                                                    \
    X(dnnl_scratchpad_mode_user, 1)                                                                \
    X(dnnl_fpmath_mode_strict, 0)                                                                  \
    X(dnnl_query_impl_info_str, 8)                                                                 \
    X(dnnl_query_src_md, 129)                                                                      \
    X(dnnl_query_weights_md, 131)                                                                  \
    X(dnnl_query_dst_md, 133)                                                                      \
    X(dnnl_query_scratchpad_md, 136)                                                               \
    X(DNNL_ARG_SRC_0, 1)                                                                           \
    X(DNNL_ARG_SRC_1, 2)                                                                           \
    X(DNNL_ARG_DST, 17)                                                                            \
    X(DNNL_ARG_WEIGHTS, 33)                                                                        \
    X(DNNL_ARG_SCRATCHPAD, 80)                                                                     \
    X(DNNL_MAX_NDIMS, 12)                                                                          \
    X(DNNL_RUNTIME_SEQ, 1)                                                                         \
    X(DNNL_RUNTIME_OMP, 2)

#define SD_DNNL_2_CONSTANTS(X) X(dnnl_eltwise_sqrt, 0x6f) X(dnnl_eltwise_pow, 0x20)
#define SD_DNNL_3_CONSTANTS(X) X(dnnl_eltwise_sqrt, 0x25) X(dnnl_eltwise_pow, 0x30)

#define SD_DNNL_FUNCTIONS(X)                                                                       \
    X(const sd_dnnl_version *, dnnl_version, (void))                                               \
    X(int, dnnl_engine_create, (sd_dnnl_engine **engine, int kind, size_t index))                  \
    X(int, dnnl_stream_create, (sd_dnnl_stream **stream, sd_dnnl_engine *engine, unsigned flags))  \
    X(int, dnnl_stream_wait, (sd_dnnl_stream *stream))                                             \
    X(int, dnnl_stream_destroy, (sd_dnnl_stream *stream))                                          \
    X(size_t, dnnl_memory_desc_get_size, (const sd_dnnl_memory_desc *desc))                        \
    X(int, dnnl_memory_create,                                                                     \
      (sd_dnnl_memory **memory, const sd_dnnl_memory_desc *desc, sd_dnnl_engine *engine,           \
       void *data))                                                                                \
    X(int, dnnl_memory_destroy, (sd_dnnl_memory *memory))                                          \
    X(int, dnnl_primitive_attr_create, (sd_dnnl_attr **attr))                                      \
    X(int, dnnl_primitive_attr_set_scratchpad_mode, (sd_dnnl_attr *attr, int mode))                \
    X(int, dnnl_primitive_attr_set_fpmath_mode, (sd_dnnl_attr *attr, int mode))                    \
    X(int, dnnl_primitive_desc_query,                                                              \
      (const sd_dnnl_primitive_desc *desc, int what, int index, void *result))                     \
    X(const sd_dnnl_memory_desc *, dnnl_primitive_desc_query_md,                                   \
      (const sd_dnnl_primitive_desc *desc, int what, int index))                                   \
    X(int, dnnl_primitive_desc_destroy, (sd_dnnl_primitive_desc *desc))                            \
    X(int, dnnl_primitive_create,                                                                  \
      (sd_dnnl_primitive **primitive, const sd_dnnl_primitive_desc *desc))                         \
    X(int, dnnl_primitive_execute,                                                                 \
      (const sd_dnnl_primitive *primitive, sd_dnnl_stream *stream, int count,                      \
       const sd_dnnl_argument *arguments))                                                         \
    X(int, dnnl_primitive_destroy, (sd_dnnl_primitive *primitive))

#define SD_DNNL_2_FUNCTIONS(X)                                                                     \
    X(int, dnnl_memory_desc_init_by_strides,                                                       \
      (sd_dnnl_memory_desc *desc, int rank, const int64_t *dims, int type,                         \
       const int64_t *strides))                                                                    \
    X(int, dnnl_matmul_desc_init,                                                                  \
      (sd_dnnl_op_desc *op, const sd_dnnl_memory_desc *a, const sd_dnnl_memory_desc *b,            \
       const sd_dnnl_memory_desc *bias, const sd_dnnl_memory_desc *result))                        \
    X(int, dnnl_binary_desc_init,                                                                  \
      (sd_dnnl_op_desc *op, int algorithm, const sd_dnnl_memory_desc *a,                           \
       const sd_dnnl_memory_desc *b, const sd_dnnl_memory_desc *result))                           \
    X(int, dnnl_eltwise_forward_desc_init,                                                         \
      (sd_dnnl_op_desc *op, int propagation, int algorithm, const sd_dnnl_memory_desc *data,       \
       float alpha, float beta))                                                                   \
    X(int, dnnl_primitive_desc_create,                                                             \
      (sd_dnnl_primitive_desc **desc, const void *op, const sd_dnnl_attr *attr,                    \
       sd_dnnl_engine *engine, const sd_dnnl_primitive_desc *hint))

#define SD_DNNL_3_FUNCTIONS(X)                                                                     \
    X(int, dnnl_memory_desc_create_with_strides,                                                   \
      (sd_dnnl_memory_desc **desc, int rank, const int64_t *dims, int type,                        \
       const int64_t *strides))                                                                    \
    X(int, dnnl_memory_desc_destroy, (sd_dnnl_memory_desc *desc))                                  \
    X(int, dnnl_matmul_primitive_desc_create,                                                      \
      (sd_dnnl_primitive_desc **desc, sd_dnnl_engine *engine, const sd_dnnl_memory_desc *a,        \
       const sd_dnnl_memory_desc *b, const sd_dnnl_memory_desc *bias,                              \
       const sd_dnnl_memory_desc *result, const sd_dnnl_attr *attr))                               \
    X(int, dnnl_binary_primitive_desc_create,                                                      \
      (sd_dnnl_primitive_desc **desc, sd_dnnl_engine *engine, int algorithm,                       \
       const sd_dnnl_memory_desc *a, const sd_dnnl_memory_desc *b,                                 \
       const sd_dnnl_memory_desc *result, const sd_dnnl_attr *attr))                               \
    X(int, dnnl_eltwise_forward_primitive_desc_create,                                             \
      (sd_dnnl_primitive_desc **desc, sd_dnnl_engine *engine, int propagation, int algorithm,      \
       const sd_dnnl_memory_desc *a, const sd_dnnl_memory_desc *result, float alpha, float beta,   \
       const sd_dnnl_attr *attr))

/* Of the OpenMP library that oneDNN is linked with. */
#define SD_OPENMP_FUNCTIONS(X)                                                                     \
    X(int, omp_get_max_threads, (void))                                                            \
    X(void, omp_set_num_threads, (int threads))
/* clang-format on */

#define SD_DNNL_ENUMERATOR(name, value) SD_##name = (value),
#define SD_DNNL_2_ENUMERATOR(name, value) SD_2_##name = (value),
#define SD_DNNL_3_ENUMERATOR(name, value) SD_3_##name = (value),
enum { SD_DNNL_CONSTANTS(SD_DNNL_ENUMERATOR) };
enum { SD_DNNL_2_CONSTANTS(SD_DNNL_2_ENUMERATOR) SD_DNNL_3_CONSTANTS(SD_DNNL_3_ENUMERATOR) };

#endif
