/* One operation of oneDNN on float32, run by one thread, in the same form for both versions. */
#ifndef SD_CPU_ONEDNN_CALL_H
#define SD_CPU_ONEDNN_CALL_H

#include "cpu/onednn/library.h"

typedef enum {
    SD_DNNL_MATMUL,
    SD_DNNL_DIVIDE,
    SD_DNNL_SQRT,
    SD_DNNL_DIVIDE_INTO, /* numerator / a */
    SD_DNNL_OPERATION_COUNT
} sd_dnnl_operation;

enum { SD_DNNL_A, SD_DNNL_B, SD_DNNL_RESULT, SD_DNNL_ARRAYS };

/* An extent of 1 broadcasts, and its stride is ignored. The other strides are positive. */
typedef struct {
    int64_t dims[SD_DNNL_MAX_NDIMS], strides[SD_DNNL_MAX_NDIMS];
} sd_dnnl_array;

typedef struct {
    sd_dnnl_operation operation;
    float numerator;
    int rank;
    sd_dnnl_array arrays[SD_DNNL_ARRAYS]; /* with one operand, b is a again */
} sd_dnnl_problem;

/* Starts as {0}. Threads may run it at once, each with scratch of its own. */
typedef struct {
    sd_dnnl_operation operation;
    sd_dnnl_primitive_desc *desc;
    sd_dnnl_primitive *primitive;
    size_t scratch_bytes;
} sd_dnnl_call;

/* False, and no error, if oneDNN refuses. The call needs sd_dnnl_call_free either way. */
bool sd_dnnl_call_make(const sd_dnnl_problem *problem, sd_dnnl_call *call);
/* False if oneDNN fails, which it does when memory runs out. */
bool sd_dnnl_call_run(const sd_dnnl_call *call, float *const data[SD_DNNL_ARRAYS], void *scratch);
void sd_dnnl_call_free(sd_dnnl_call *call);

#endif
