/* Which steps oneDNN can take, and as what. */
#ifndef SD_CPU_ONEDNN_MATCH_H
#define SD_CPU_ONEDNN_MATCH_H

#include "cpu/onednn/call.h"
#include "plan/plan.h"

typedef struct {
    sd_dnnl_problem problem;
    /* Where each array lies; NULL if it is the constant. */
    const sd_access *accesses[SD_DNNL_ARRAYS];
    float constant;
    /* For rsqrt, the result is then divided into 1. oneDNN's own power of -0.5 is C's pow, which
     * differs from rsqrt at -0 and -inf. */
    bool then_invert;
} sd_dnnl_match;

/* A float32 dot, or a loop that is a lone sqrt, rsqrt or division of dense arrays. */
bool sd_dnnl_match_step(const sd_step *step, sd_dnnl_match *match);

#endif
