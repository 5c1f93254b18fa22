/* Memory for tensors and workspaces on the host. */
#ifndef SD_CPU_HOST_MEMORY_H
#define SD_CPU_HOST_MEMORY_H

#include "base/memory.h"

/* `data` is aligned to SD_ALIGNMENT, and lies in `block`, which is for sd_free. */
surd_status sd_host_allocate(size_t bytes, bool zeroed, void **block, void **data);

#endif
