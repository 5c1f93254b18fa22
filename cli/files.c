#define _POSIX_C_SOURCE 200809L

#include "files.h"

#include "io/output.h"
#include "io/system.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static surd_status write_text(FILE *file, const void *text) {
    return fputs(text, file) == EOF ? sd_fail_system("write") : SURD_OK;
}

surd_status file_save_text(const char *path, const char *text) {
    return sd_write_file(path, write_text, text);
}

static surd_status give_up(FILE *file, const void *context) {
    (void)context;
    if (fputc(0, file) == EOF || fflush(file) != 0) return sd_fail_system("write");
    return SURD_E_LIMIT;
}

surd_status file_check_writable(const char *path) {
    struct stat about;
    /* Opening a pipe would end it for its reader. */
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode))
        return access(path, W_OK) == 0 ? SURD_OK : sd_blame_file(path, sd_fail_system("write"));
    sd_saved_error before;
    sd_save_error(&before);
    surd_status status = sd_write_file(path, give_up, NULL);
    if (status != SURD_E_LIMIT) return status;
    sd_restore_error(&before);
    return SURD_OK;
}

bool file_is_regular(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

/* Describes the file, and returns "". If there is none, describes its folder and returns its name.
 */
static const char *identify(const char *path, struct stat *about) {
    if (stat(path, about) == 0) return S_ISREG(about->st_mode) ? "" : NULL;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    return stat(folder, about) == 0 ? name : NULL;
}

bool file_is_same(const char *a, const char *b) {
    struct stat one, other;
    const char *a_name = a ? identify(a, &one) : NULL, *b_name = b ? identify(b, &other) : NULL;
    return a_name && b_name && one.st_dev == other.st_dev && one.st_ino == other.st_ino &&
           strcmp(a_name, b_name) == 0;
}
