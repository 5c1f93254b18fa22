/* What threads need from the processor itself. */
#ifndef SD_CPU_PROCESSOR_H
#define SD_CPU_PROCESSOR_H

#include <stdint.h>

/* One turn of a busy wait. */
void sd_relax(void);

/* This thread's rounding direction and treatment of denormals. */
uint32_t sd_float_mode(void);
void sd_set_float_mode(uint32_t mode);
/* To nearest, with denormals, and no traps. */
extern const uint32_t sd_ieee_float_mode;

#endif
