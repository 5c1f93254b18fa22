/* Where a run learns that an index was out of range. graph/range.h has the plan's side. */
#ifndef SD_RUNTIME_FAULTS_H
#define SD_RUNTIME_FAULTS_H

#include "runtime/runtime.h"

/* Starts as {0}. It serves all of a run's plans, so a fault outlasts a change of shapes. */
typedef struct {
    surd_tensor *record;  /* an sd_fault on the run's device; NULL until a plan has checks */
    sd_range_site *sites; /* by id */
    bool is_unread;       /* an execution that may have written it has not been waited for */
} sd_faults;

/* Whether the plan's last bound buffer is the record, and it uses that. Checks of constants vanish
 * if they pass. */
static inline bool sd_can_fault(const sd_plan *plan) {
    return plan->has_fault_record && plan->buffers.items[plan->bound_count - 1].first_step >= 0;
}

/* Enters the record among the addresses of the plan's buffers, if the plan has checks. */
surd_status sd_faults_provide(sd_faults *faults, const surd_program *program, const sd_plan *plan,
                              void **buffers);
/* Waits for the device, and fails with the recorded fault, which it clears. Needs a record. */
surd_status sd_faults_report(sd_faults *faults);
void sd_faults_free(sd_faults *faults);

#endif
