/* The calling thread's last error. */
#ifndef SD_BASE_ERROR_H
#define SD_BASE_ERROR_H

#include <surd/core.h>

#if defined(__GNUC__)
#define SD_PRINTF(string, first) __attribute__((format(printf, string, first)))
#else
#define SD_PRINTF(string, first)
#endif

enum { SD_ERROR_CAPACITY = 1024 };

/* Exported, so that libsurd-io reports through the same slot. An argument may be
 * surd_last_error() itself, to put context around a message. */
SURD_API void surd_internal_set_error(surd_status status, const char *format, ...) SD_PRINTF(2, 3);

/* Records an error and gives `status`. A macro, so that analysers see the value. */
#define sd_fail(status, ...) (surd_internal_set_error(status, __VA_ARGS__), (status))

/* The status of the failure that was just reported; never SURD_OK. */
static inline surd_status sd_failure(void) {
    surd_status status = surd_last_status();
    return status == SURD_OK ? SURD_E_INTERNAL : status;
}

/* For a handle that is NULL. That is usually an earlier failure, whose message is kept. */
static inline surd_status sd_fail_null(const char *call, const char *what) {
    if (surd_last_status() != SURD_OK) return sd_failure();
    return sd_fail(SURD_E_ARGUMENT, "%s: %s is NULL", call, what);
}

/* Keeps the last error across an attempt whose failure does not fail the call. */
typedef struct {
    surd_status status;
    char text[SD_ERROR_CAPACITY];
} sd_saved_error;

void sd_save_error(sd_saved_error *saved);
void sd_restore_error(const sd_saved_error *saved);

#define SD_TRY(call)                                                                               \
    do {                                                                                           \
        surd_status sd_try_status = (call);                                                        \
        if (sd_try_status != SURD_OK) return sd_try_status;                                        \
    } while (0)

#endif
