/* What oneDNN may be used for. It promises nothing about special values, and each version and
 * processor has other code, so each operation is tried on them first. */
#ifndef SD_CPU_ONEDNN_TRIAL_H
#define SD_CPU_ONEDNN_TRIAL_H

#include "cpu/onednn/call.h"

/* These load oneDNN when first called, and leave the last error alone. */
bool sd_dnnl_can_do(sd_dnnl_operation operation);
/* As in "oneDNN 3.2.0 (matmul, sqrt)", or NULL. */
const char *sd_dnnl_description(void);
/* Why there is no description. */
const char *sd_dnnl_absence(void);

#endif
