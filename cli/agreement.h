/* Before a team computes, its ranks make sure that they were asked the same. */
#ifndef CLI_AGREEMENT_H
#define CLI_AGREEMENT_H

#include "session.h"

/* Each fails on all ranks, naming what differs from rank 0. */

/* On the program, and on what to do with it. The inputs may differ. */
surd_status agree_on_eval(const job *work);
/* On the run's identity, its length, its validation and its initial weights. */
surd_status agree_on_training(const session *run);

#endif
