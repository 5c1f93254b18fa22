/* Checkpoints: safetensors files whose metadata has keys that start with "surd.". */
#ifndef SD_IO_CHECKPOINT_H
#define SD_IO_CHECKPOINT_H

#include "io/safetensors.h"

#include <surd/import.h>

/* Gives 0 for a plain file, and fails for a version that is not known. */
surd_status sd_checkpoint_version(const sd_safetensors *set, int *version);

/* What a checkpoint records of a tuned model. */
enum {
    SD_RECORD_LORA,
    SD_RECORD_RANK,
    SD_RECORD_ALPHA,
    SD_RECORD_TIE,
    SD_RECORD_UNTIE,
    SD_RECORD_CHECKSUM,
    SD_RECORD_FIELDS
};

extern const char *const sd_record_keys[SD_RECORD_FIELDS];
/* The importer supplies this: a text for each key, or NULL. */
SURD_API const char *const *surd_internal_model_record(const surd_model *model);

#endif
