/* Errors, element types and the version. */
#ifndef SURD_CORE_H
#define SURD_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define SURD_VISIBLE __attribute__((visibility("default")))
#else
#define SURD_VISIBLE
#endif

#ifdef __cplusplus
#define SURD_API extern "C" SURD_VISIBLE
#else
#define SURD_API SURD_VISIBLE
#endif

#define SURD_VERSION_MAJOR 0
#define SURD_VERSION_MINOR 1
#define SURD_VERSION_PATCH 0

#define SURD_MAX_RANK 8

/* Every enumeration in these headers is append-only. */
typedef enum surd_status {
    SURD_OK = 0,
    SURD_E_ARGUMENT, /* a null pointer, an option out of range, a call out of order */
    SURD_E_SHAPE,
    SURD_E_TYPE,
    SURD_E_NAME, /* an unknown, repeated or unbound name */
    SURD_E_SYNTAX,
    SURD_E_MEMORY,
    SURD_E_DEVICE,
    SURD_E_IO,     /* the system refused to read or write */
    SURD_E_FORMAT, /* a damaged or unsupported file */
    SURD_E_LIMIT,
    SURD_E_INTERNAL,    /* a bug in surd */
    SURD_E_INDEX,       /* a tensor holds an index that is out of range */
    SURD_E_NOT_FINITE,  /* a computation that needs finite numbers met NaN or infinity */
    SURD_E_NO_SOLUTION, /* a solver did not converge */
    SURD_E_UNAVAILABLE, /* an optional part was not built, or is not installed */
    SURD_E_PEER         /* another rank failed or disagrees, or cannot be reached */
} surd_status;

typedef enum surd_dtype {
    SURD_BOOL = 0, /* one byte, 0 or 1 */
    SURD_I8,
    SURD_I16,
    SURD_I32,
    SURD_I64,
    SURD_U8,
    SURD_U16,
    SURD_U32,
    SURD_U64,
    SURD_F16,
    SURD_BF16,
    SURD_F32,
    SURD_F64
} surd_dtype;

typedef enum surd_format {
    SURD_FORMAT_TEXT = 0,
    SURD_FORMAT_GRAPHVIZ,
    SURD_FORMAT_SOURCE /* the code generated for a run on a GPU */
} surd_format;

/* The version of the library that is loaded, as in "0.1.0". */
SURD_API const char *surd_version(void);

/* The calling thread's latest failure. A call that succeeds leaves it alone, and so does a call
 * that fails only because it was handed the NULL of an earlier failure. */
SURD_API const char *surd_last_error(void);
SURD_API surd_status surd_last_status(void);

/* NumPy's name, as in "float32"; NULL if there is no such dtype. */
SURD_API const char *surd_dtype_name(surd_dtype dtype);
/* Bytes per element; 0 if there is no such dtype. */
SURD_API size_t surd_dtype_size(surd_dtype dtype);
SURD_API surd_status surd_dtype_from_name(const char *name, surd_dtype *dtype);

/* Frees a string that the library returned as `char *`. */
SURD_API void surd_string_free(char *string);

#endif
