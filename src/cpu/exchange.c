#include "cpu/exchange.h"

#include <string.h>

surd_status sd_begin_exchanges(sd_cpu_exchanges *e) {
    sd_lock_groups();
    return sd_begin_roll_call(e->group, e->plan, false, &e->roll_call);
}

surd_status sd_end_exchanges(sd_cpu_exchanges *e, surd_status status) {
    if (status == SURD_OK) status = sd_conclude_roll_call(e->group, &e->roll_call);
    sd_unlock_groups();
    return status;
}

/* What was left there could be denormals, which are slow to add. */
static void clear_gaps(const sd_cpu_exchanges *e, const sd_step *step) {
    for (int i = 0; i + 1 < step->access_count; i++) {
        int buffer = step->accesses[i].buffer;
        size_t bytes = sd_buffer_bytes(&e->plan->buffers.items[buffer]);
        memset((char *)e->buffers[buffer] + bytes, 0, sd_align(bytes) - bytes);
    }
}

static int slot_of(const sd_step *step) {
    const sd_exchange_settings *settings = sd_exchange_of(step);
    return settings->is_urgent ? SD_NO_SLOT : settings->bucket % SD_ROLL_CALL_SLOT;
}

surd_status sd_serve_exchanges(sd_cpu_exchanges *e, const sd_step *step) {
    if (sd_step_awaits(step)) return sd_group_finish(e->group, slot_of(step));
    if (!sd_step_exchanges(step)) return sd_group_progress(e->group);
    SD_TRY(sd_conclude_roll_call(e->group, &e->roll_call));
    clear_gaps(e, step);
    sd_message message = sd_message_of(e->plan, step, e->buffers);
    return sd_group_exchange(e->group, &message, slot_of(step));
}
