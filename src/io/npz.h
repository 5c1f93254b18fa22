/* Reading NumPy's .npz format: a zip file of .npy files. */
#ifndef SD_IO_NPZ_H
#define SD_IO_NPZ_H

#include "base/table.h"
#include "io/contents.h"

#include <surd/tensor.h>

typedef struct {
    const char *name; /* without ".npy" */
    uint64_t index;
} sd_npz_member;

/* Starts as {0}, and needs sd_npz_close even if it failed to open. */
typedef struct {
    struct zip *zip;
    struct zip_source *source; /* which the zip owns */
    const sd_contents *file;
    sd_npz_member *members;
    size_t count;
    sd_table by_name;
    sd_arena arena;
} sd_npz;

surd_status sd_npz_open(sd_npz *npz, const sd_contents *file);
void sd_npz_close(sd_npz *npz);
surd_status sd_npz_read(sd_npz *npz, const sd_npz_member *member, surd_tensor **tensor);

#endif
