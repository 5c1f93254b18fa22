/* Integer arithmetic that wraps, and never traps. */
#ifndef SD_CPU_KERNELS_INTEGER_ARITHMETIC_H
#define SD_CPU_KERNELS_INTEGER_ARITHMETIC_H

#include "cpu/kernels/element.h"

/* Unsigned, and too wide for C to promote it to int. */
#if defined(SD_TYPE_I64) || defined(SD_TYPE_U64)
typedef uint64_t word;
#else
typedef uint32_t word;
#endif

typedef element (*binary_fn)(element a, element b);

SD_INLINE element add(element a, element b) { return (element)((word)a + (word)b); }
SD_INLINE element sub(element a, element b) { return (element)((word)a - (word)b); }
SD_INLINE element mul(element a, element b) { return (element)((word)a * (word)b); }
SD_INLINE element maximum(element a, element b) { return a > b ? a : b; }
SD_INLINE element minimum(element a, element b) { return a < b ? a : b; }

#endif
