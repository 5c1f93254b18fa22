/* How ranks come to one conclusion. These calls are collective, and fail on all ranks or on none.
 */
#ifndef SD_NN_CONSENSUS_H
#define SD_NN_CONSENSUS_H

#include "base/string.h"

#include <surd/parallel.h>

/* `status` is the rank's own, which it keeps if that is a failure. Otherwise it gets SURD_E_PEER,
 * with the message of the first rank that has failed, if any has. */
surd_status sd_agree(surd_group *group, surd_status status);
/* The same, but ranks must also have the same facts. Those are lines that can follow "rank 1 has",
 * and are freed. */
surd_status sd_compare_facts(surd_group *group, surd_status status, sd_string *facts);

#endif
