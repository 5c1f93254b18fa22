/* The exchanges of one launch on the CPU. */
#ifndef SD_CPU_EXCHANGE_H
#define SD_CPU_EXCHANGE_H

#include "plan/exchange.h"

typedef struct {
    surd_group *group;
    const sd_plan *plan;
    void *const *buffers;
    sd_roll_call roll_call;
} sd_cpu_exchanges;

/* Takes the groups' lock, which sd_end_exchanges releases, even after a failure. */
surd_status sd_begin_exchanges(sd_cpu_exchanges *exchanges);
/* Is called for each job, after it has run. It does the step if that is an exchange or an await;
 * otherwise it lets MPI move on what is under way, which happens only within its calls. */
surd_status sd_serve_exchanges(sd_cpu_exchanges *exchanges, const sd_step *step);
/* Takes the status of the launch so far, and gives that of the whole. */
surd_status sd_end_exchanges(sd_cpu_exchanges *exchanges, surd_status status);

#endif
