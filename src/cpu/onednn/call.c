#include "cpu/onednn/call.h"

#include "base/shape.h"

#include <string.h>

/* oneDNN tells a layout by all its strides, so an axis of extent 1 gets what a dense one has. */
static sd_dnnl_array with_every_stride(const sd_dnnl_problem *p, int index) {
    sd_dnnl_array array = p->arrays[index];
    int64_t span = 1;
    for (int i = p->rank - 1; i >= 0; i--) {
        if (array.dims[i] == 1) array.strides[i] = span;
        span = sd_max(span, array.dims[i] * array.strides[i]);
    }
    return array;
}

static int describe_op_2(const sd_dnnl_problem *p, sd_dnnl_memory_desc *const *m,
                         sd_dnnl_op_desc *op) {
    switch (p->operation) {
    case SD_DNNL_MATMUL: return sd_dnnl.dnnl_matmul_desc_init(op, m[0], m[1], NULL, m[2]);
    case SD_DNNL_DIVIDE:
        return sd_dnnl.dnnl_binary_desc_init(op, SD_dnnl_binary_div, m[0], m[1], m[2]);
    case SD_DNNL_SQRT:
        return sd_dnnl.dnnl_eltwise_forward_desc_init(op, SD_dnnl_forward_inference,
                                                      SD_2_dnnl_eltwise_sqrt, m[0], 0, 0);
    default:
        return sd_dnnl.dnnl_eltwise_forward_desc_init(
            op, SD_dnnl_forward_inference, SD_2_dnnl_eltwise_pow, m[0], p->numerator, -1);
    }
}

static bool describe_2(const sd_dnnl_problem *p, sd_dnnl_primitive_desc **desc) {
    int64_t words[SD_DNNL_ARRAYS][SD_DNNL_MEMORY_DESC_WORDS], op[SD_DNNL_OP_DESC_WORDS];
    sd_dnnl_memory_desc *memories[SD_DNNL_ARRAYS];
    for (int i = 0; i < SD_DNNL_ARRAYS; i++) {
        sd_dnnl_array array = with_every_stride(p, i);
        memories[i] = (sd_dnnl_memory_desc *)words[i];
        if (sd_dnnl.dnnl_memory_desc_init_by_strides(memories[i], p->rank, array.dims, SD_dnnl_f32,
                                                     array.strides))
            return false;
    }
    return !describe_op_2(p, memories, (sd_dnnl_op_desc *)op) &&
           !sd_dnnl.dnnl_primitive_desc_create(desc, op, sd_dnnl.attributes, sd_dnnl.engine, NULL);
}

static int describe_op_3(const sd_dnnl_problem *p, sd_dnnl_memory_desc *const *m,
                         sd_dnnl_primitive_desc **desc) {
    sd_dnnl_engine *engine = sd_dnnl.engine;
    const sd_dnnl_attr *attr = sd_dnnl.attributes;
    switch (p->operation) {
    case SD_DNNL_MATMUL:
        return sd_dnnl.dnnl_matmul_primitive_desc_create(desc, engine, m[0], m[1], NULL, m[2],
                                                         attr);
    case SD_DNNL_DIVIDE:
        return sd_dnnl.dnnl_binary_primitive_desc_create(desc, engine, SD_dnnl_binary_div, m[0],
                                                         m[1], m[2], attr);
    case SD_DNNL_SQRT:
        return sd_dnnl.dnnl_eltwise_forward_primitive_desc_create(
            desc, engine, SD_dnnl_forward_inference, SD_3_dnnl_eltwise_sqrt, m[0], m[2], 0, 0,
            attr);
    default:
        return sd_dnnl.dnnl_eltwise_forward_primitive_desc_create(
            desc, engine, SD_dnnl_forward_inference, SD_3_dnnl_eltwise_pow, m[0], m[2],
            p->numerator, -1, attr);
    }
}

static bool describe_3(const sd_dnnl_problem *p, sd_dnnl_primitive_desc **desc) {
    sd_dnnl_memory_desc *memories[SD_DNNL_ARRAYS] = {0};
    bool ok = true;
    for (int i = 0; ok && i < SD_DNNL_ARRAYS; i++) {
        sd_dnnl_array array = with_every_stride(p, i);
        ok = !sd_dnnl.dnnl_memory_desc_create_with_strides(&memories[i], p->rank, array.dims,
                                                           SD_dnnl_f32, array.strides);
    }
    ok = ok && !describe_op_3(p, memories, desc);
    for (int i = 0; i < SD_DNNL_ARRAYS; i++)
        if (memories[i]) sd_dnnl.dnnl_memory_desc_destroy(memories[i]);
    return ok;
}

/* oneDNN's last resort is slow, and is not the code that was tried on special values. */
static bool is_reference(const sd_dnnl_primitive_desc *desc) {
    const char *name;
    return sd_dnnl.dnnl_primitive_desc_query(desc, SD_dnnl_query_impl_info_str, 0, &name) ||
           strstr(name, "ref");
}

static const sd_dnnl_memory_desc *query(const sd_dnnl_call *call, int what, int index) {
    return sd_dnnl.dnnl_primitive_desc_query_md(call->desc, what, index);
}

bool sd_dnnl_call_make(const sd_dnnl_problem *problem, sd_dnnl_call *call) {
    *call = (sd_dnnl_call){.operation = problem->operation};
    int threads = sd_dnnl_confine();
    bool ok = (sd_dnnl.version->major == 2 ? describe_2 : describe_3)(problem, &call->desc) &&
              !is_reference(call->desc) &&
              !sd_dnnl.dnnl_primitive_create(&call->primitive, call->desc);
    sd_dnnl_unconfine(threads);
    if (ok)
        call->scratch_bytes =
            sd_dnnl.dnnl_memory_desc_get_size(query(call, SD_dnnl_query_scratchpad_md, 0));
    return ok;
}

typedef struct {
    sd_dnnl_argument all[SD_DNNL_ARRAYS + 1];
    int count;
} arguments;

static bool add(arguments *list, int role, const sd_dnnl_memory_desc *desc, void *data) {
    sd_dnnl_memory *memory;
    if (sd_dnnl.dnnl_memory_create(&memory, desc, sd_dnnl.engine, data)) return false;
    list->all[list->count++] = (sd_dnnl_argument){role, memory};
    return true;
}

static bool gather(const sd_dnnl_call *call, float *const *data, void *scratch, arguments *list) {
    if (call->operation == SD_DNNL_MATMUL &&
        !add(list, SD_DNNL_ARG_WEIGHTS, query(call, SD_dnnl_query_weights_md, 0), data[SD_DNNL_B]))
        return false;
    if (call->operation == SD_DNNL_DIVIDE &&
        !add(list, SD_DNNL_ARG_SRC_1, query(call, SD_dnnl_query_src_md, 1), data[SD_DNNL_B]))
        return false;
    if (call->scratch_bytes &&
        !add(list, SD_DNNL_ARG_SCRATCHPAD, query(call, SD_dnnl_query_scratchpad_md, 0), scratch))
        return false;
    return add(list, SD_DNNL_ARG_SRC_0, query(call, SD_dnnl_query_src_md, 0), data[SD_DNNL_A]) &&
           add(list, SD_DNNL_ARG_DST, query(call, SD_dnnl_query_dst_md, 0), data[SD_DNNL_RESULT]);
}

static bool execute(const sd_dnnl_call *call, const arguments *list) {
    sd_dnnl_stream *stream;
    if (sd_dnnl.dnnl_stream_create(&stream, sd_dnnl.engine, SD_dnnl_stream_in_order)) return false;
    bool ok = !sd_dnnl.dnnl_primitive_execute(call->primitive, stream, list->count, list->all) &&
              !sd_dnnl.dnnl_stream_wait(stream);
    sd_dnnl.dnnl_stream_destroy(stream);
    return ok;
}

/* A memory object or a stream serves one thread at a time, so they are made for each run. */
bool sd_dnnl_call_run(const sd_dnnl_call *call, float *const data[SD_DNNL_ARRAYS], void *scratch) {
    arguments list = {0};
    int threads = sd_dnnl_confine();
    bool ok = gather(call, data, scratch, &list) && execute(call, &list);
    sd_dnnl_unconfine(threads);
    for (int i = 0; i < list.count; i++) sd_dnnl.dnnl_memory_destroy(list.all[i].memory);
    return ok;
}

void sd_dnnl_call_free(sd_dnnl_call *call) {
    if (call->primitive) sd_dnnl.dnnl_primitive_destroy(call->primitive);
    if (call->desc) sd_dnnl.dnnl_primitive_desc_destroy(call->desc);
    *call = (sd_dnnl_call){0};
}
