/* Steps that oneDNN runs, as jobs. */
#ifndef SD_CPU_ONEDNN_JOB_H
#define SD_CPU_ONEDNN_JOB_H

#include "cpu/job.h"

/* A list of what such jobs hold outside the arena. Starts as NULL. */
typedef struct sd_dnnl_work sd_dnnl_work;

/* Gives the job of one step to oneDNN, if that is there and takes it. False if memory ran
 * out. */
bool sd_dnnl_take_over(const sd_cpu_context *context, size_t step, sd_job *job,
                       sd_dnnl_work **list);
void sd_dnnl_release(sd_dnnl_work *list);

#endif
