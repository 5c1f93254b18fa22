#include "plan/exchange.h"

size_t sd_bucket_bytes(const sd_plan *plan, const sd_step *step) {
    const sd_buffer *first = &plan->buffers.items[step->accesses[0].buffer];
    const sd_buffer *last = &plan->buffers.items[step->accesses[step->access_count - 1].buffer];
    return last->offset + sd_buffer_bytes(last) - first->offset;
}

sd_message sd_message_of(const sd_plan *plan, const sd_step *step, void *const *buffers) {
    surd_dtype dtype = step->routine.arrays->dtype;
    return (sd_message){.data = buffers[step->accesses[0].buffer],
                        .count = sd_bucket_bytes(plan, step) / surd_dtype_size(dtype),
                        .dtype = dtype,
                        .element_size = surd_dtype_size(dtype),
                        .op = (sd_exchange_op)sd_exchange_of(step)->op,
                        .root = sd_exchange_of(step)->root};
}

surd_status sd_begin_roll_call(surd_group *group, const sd_plan *plan, bool uses_nccl,
                               sd_roll_call *call) {
    int64_t signature = (int64_t)(plan->signature >> 1) ^ uses_nccl;
    *call = (sd_roll_call){.extremes = {signature, -signature}, .is_pending = true};
    sd_message message = {.data = call->extremes,
                          .count = SD_COUNT(call->extremes),
                          .dtype = SURD_I64,
                          .element_size = sizeof(int64_t),
                          .op = SD_EXCHANGE_MAX};
    return sd_group_exchange(group, &message, SD_ROLL_CALL_SLOT);
}

surd_status sd_conclude_roll_call(surd_group *group, sd_roll_call *call) {
    if (!call->is_pending) return SURD_OK;
    call->is_pending = false;
    SD_TRY(sd_group_finish(group, SD_ROLL_CALL_SLOT));
    if (call->extremes[0] == -call->extremes[1]) return SURD_OK;
    return sd_fail(SURD_E_PEER,
                   "the ranks disagree on what to exchange: they must execute the same program "
                   "on the same kind of device, and the operands of all_reduce and broadcast must "
                   "have one shape on all");
}
