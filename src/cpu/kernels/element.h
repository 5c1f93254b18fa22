/* The element type of a source that is compiled once per dtype, and plain loops over it, which are
 * left to the compiler's vectoriser. */
#ifndef SD_CPU_KERNELS_ELEMENT_H
#define SD_CPU_KERNELS_ELEMENT_H

#include "cpu/kernels/entries.h"
#include "cpu/simd/simd.h"

#if defined(SD_TYPE_F32)
typedef float element;
#define ELEMENT_DTYPE SURD_F32
#elif defined(SD_TYPE_F64)
typedef double element;
#define ELEMENT_DTYPE SURD_F64
#elif defined(SD_TYPE_I8)
typedef int8_t element;
#define ELEMENT_DTYPE SURD_I8
#elif defined(SD_TYPE_I16)
typedef int16_t element;
#define ELEMENT_DTYPE SURD_I16
#elif defined(SD_TYPE_I32)
typedef int32_t element;
#define ELEMENT_DTYPE SURD_I32
#elif defined(SD_TYPE_I64)
typedef int64_t element;
#define ELEMENT_DTYPE SURD_I64
#elif defined(SD_TYPE_U8)
typedef uint8_t element;
#define ELEMENT_DTYPE SURD_U8
#elif defined(SD_TYPE_U16)
typedef uint16_t element;
#define ELEMENT_DTYPE SURD_U16
#elif defined(SD_TYPE_U32)
typedef uint32_t element;
#define ELEMENT_DTYPE SURD_U32
#else
typedef uint64_t element;
#define ELEMENT_DTYPE SURD_U64
#endif

/* Such a type enters only what depends on the sign. table.c takes the rest from its unsigned twin.
 */
#define IS_SIGNED (ELEMENT_DTYPE <= SURD_I64)

/* A result may lie exactly on an operand, so `restrict` would be a lie, but no iteration depends
 * on another. */
#if defined(__GNUC__) && !defined(__clang__)
#define SD_INDEPENDENT _Pragma("GCC ivdep")
/* Writing out each element that follows the last whole vector would double a loop's code. */
#define SD_COMPACT _Pragma("GCC unroll 1")
#else
#define SD_INDEPENDENT
#define SD_COMPACT
#endif

#endif
