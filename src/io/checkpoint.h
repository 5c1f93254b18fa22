/* Checkpoints: safetensors files whose metadata has keys that start with "surd.". */
#ifndef SD_IO_CHECKPOINT_H
#define SD_IO_CHECKPOINT_H

#include "io/safetensors.h"

/* Gives 0 for a plain file, and fails for a version that is not known. */
surd_status sd_checkpoint_version(const sd_safetensors *set, int *version);

#endif
