/* Loading oneDNN. It is kept for the life of the process. */
#ifndef SD_CPU_ONEDNN_LIBRARY_H
#define SD_CPU_ONEDNN_LIBRARY_H

#include "base/error.h"
#include "cpu/onednn/api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define SD_DNNL_POINTER(result, name, parameters) result(*name) parameters;
typedef struct {
    SD_DNNL_FUNCTIONS(SD_DNNL_POINTER)
    SD_DNNL_2_FUNCTIONS(SD_DNNL_POINTER) /* NULL in the other version */
    SD_DNNL_3_FUNCTIONS(SD_DNNL_POINTER)
    SD_OPENMP_FUNCTIONS(SD_DNNL_POINTER) /* NULL in a build without threads */
    const sd_dnnl_version *version;
    sd_dnnl_engine *engine;
    sd_dnnl_attr *attributes; /* for every primitive */
} sd_dnnl_library;

extern sd_dnnl_library sd_dnnl;

/* Fills in sd_dnnl. To be called once. */
surd_status sd_dnnl_load(void);

/* Between these two, oneDNN works on the calling thread alone. The second takes what the first
 * gave, which is the program's own setting for OpenMP. */
int sd_dnnl_confine(void);
void sd_dnnl_unconfine(int threads);

#endif
