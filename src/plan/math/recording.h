/* What vocabulary.h asks alike of everything that records steps, in place of executing them. */
#ifndef SD_PLAN_MATH_RECORDING_H
#define SD_PLAN_MATH_RECORDING_H

#include <stdint.h>

#if defined(SD_TYPE_F32)
typedef float real;
typedef uint32_t real_bits;
#else
typedef double real;
typedef uint64_t real_bits;
#endif

#define SD_INLINE static inline

#endif
