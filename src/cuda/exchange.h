/* Exchanges between GPUs. NCCL runs them on a stream of the group's own, which events tie to the
 * launch's, so that kernels go on meanwhile. */
#ifndef SD_CUDA_EXCHANGE_H
#define SD_CUDA_EXCHANGE_H

#include "cuda/executable.h"
#include "plan/exchange.h"

/* These go around the queueing of a launch, and do nothing for a plan without exchanges. Unless the
 * first fails, the second must follow, with the status of the work, which it gives back. */
surd_status sd_cuda_begin_exchanges(const sd_cuda_executable *e);
surd_status sd_cuda_end_exchanges(const sd_cuda_executable *e, surd_status status);

/* Queues an exchange or an await, within the context. */
surd_status sd_cuda_issue_exchange(const sd_cuda_executable *e, const sd_step *step,
                                   const sd_launch *launch, sd_cu_stream stream);

#endif
