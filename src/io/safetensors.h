/* The safetensors format: the length of a JSON header, that header, and the arrays' bytes. */
#ifndef SD_IO_SAFETENSORS_H
#define SD_IO_SAFETENSORS_H

#include "base/table.h"
#include "io/stored.h"

#define SD_SAFETENSORS_METADATA "__metadata__"
enum { SD_SAFETENSORS_LONGEST_HEADER = 100000000 }; /* as in the format's own reader */

const char *sd_safetensors_dtype_name(surd_dtype dtype);

typedef struct {
    const char *name;
    const char *unsupported_dtype; /* NULL if it is one of surd's */
    bool has_too_many_axes;
    sd_stored stored;
    uint64_t begin, end;
} sd_safetensors_entry;

/* Starts as {0}, and needs sd_safetensors_close even if it failed to open. */
typedef struct {
    const sd_contents *file;
    uint64_t data_start;
    struct json_t *header, *metadata;
    SD_ARRAY(const char *) keys; /* of the metadata */
    sd_safetensors_entry *entries;
    size_t count;
    sd_table by_name;
} sd_safetensors;

/* Checks all of the header against the file. */
surd_status sd_safetensors_open(sd_safetensors *set, const sd_contents *file);
void sd_safetensors_close(sd_safetensors *set);
surd_status sd_safetensors_read(const sd_safetensors *set, const sd_safetensors_entry *entry,
                                surd_tensor **tensor);
/* Both give NULL where there is none. */
const char *sd_safetensors_metadata(const sd_safetensors *set, const char *key);
const char *sd_safetensors_metadata_key(const sd_safetensors *set, size_t index);

surd_status sd_safetensors_save(const char *path, bool replace, size_t count,
                                const char *const *names, surd_tensor *const *tensors,
                                const char *const *metadata);

#endif
