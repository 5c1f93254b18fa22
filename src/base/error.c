#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local surd_status last_status;
static _Thread_local char last_message[SD_ERROR_CAPACITY];

void surd_internal_set_error(surd_status status, const char *format, ...) {
    char message[SD_ERROR_CAPACITY];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(last_message, message, strlen(message) + 1);
    last_status = status;
}

const char *surd_last_error(void) { return last_message; }

surd_status surd_last_status(void) { return last_status; }

void sd_save_error(sd_saved_error *saved) {
    saved->status = surd_last_status();
    (void)snprintf(saved->text, sizeof saved->text, "%s", surd_last_error());
}

void sd_restore_error(const sd_saved_error *saved) {
    surd_internal_set_error(saved->status, "%s", saved->text);
}
