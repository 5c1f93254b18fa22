/* A plan's exchanges, as a back end sees them.
 *
 * The accesses of an SD_EXCHANGE, and of its SD_AWAIT, are the members of a bucket. They lie in a
 * row in the workspace, each aligned, and are exchanged in place along with the gaps between. */
#ifndef SD_PLAN_EXCHANGE_H
#define SD_PLAN_EXCHANGE_H

#include "graph/exchange.h"
#include "plan/group.h"
#include "plan/plan.h"

static inline bool sd_step_exchanges(const sd_step *step) {
    return step->kind == SD_STEP_ROUTINE && step->routine.kind == SD_EXCHANGE;
}
static inline bool sd_step_awaits(const sd_step *step) {
    return step->kind == SD_STEP_ROUTINE && step->routine.kind == SD_AWAIT;
}
static inline bool sd_step_is_collective(const sd_step *step) {
    return sd_step_exchanges(step) || sd_step_awaits(step);
}

/* These take either kind. */
static inline const sd_exchange_settings *sd_exchange_of(const sd_step *step) {
    return step->routine.settings;
}
size_t sd_bucket_bytes(const sd_plan *plan, const sd_step *step);
sd_message sd_message_of(const sd_plan *plan, const sd_step *step, void *const *buffers);

/* Ranks whose exchanges do not match would hang, or add up unrelated numbers. So each launch starts
 * by comparing the plans' signatures, and concludes that before its first exchange. */
typedef struct {
    int64_t extremes[2];
    bool is_pending;
} sd_roll_call;

enum { SD_ROLL_CALL_SLOT = SD_EXCHANGE_SLOTS - 1 };

/* These need the groups' lock. */
surd_status sd_begin_roll_call(surd_group *group, const sd_plan *plan, bool uses_nccl,
                               sd_roll_call *call);
surd_status sd_conclude_roll_call(surd_group *group, sd_roll_call *call);

#endif
