#include "files.h"

#include "io/output.h"
#include "io/system.h"
#include "system/files.h"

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
    /* Opening a pipe would end it for its reader. */
    if (sd_path_facts(path).kind == SD_STREAM)
        return sd_may_write(path) ? SURD_OK : sd_blame_file(path, sd_fail_system("write"));
    sd_saved_error before;
    sd_save_error(&before);
    surd_status status = sd_write_file(path, give_up, NULL);
    if (status != SURD_E_LIMIT) return status;
    sd_restore_error(&before);
    return SURD_OK;
}

bool file_is_regular(const char *path) { return sd_path_facts(path).kind == SD_PLAIN_FILE; }

/* Describes the file, and returns "". If there is none, describes its folder and returns its name.
 */
static const char *identify(const char *path, sd_file_facts *about) {
    *about = sd_path_facts(path);
    if (about->kind != SD_ABSENT) return about->kind == SD_PLAIN_FILE ? "" : NULL;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[SD_LONGEST_PATH];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    *about = sd_path_facts(folder);
    return about->kind != SD_ABSENT ? name : NULL;
}

bool file_is_same(const char *a, const char *b) {
    sd_file_facts one, other;
    const char *a_name = a ? identify(a, &one) : NULL, *b_name = b ? identify(b, &other) : NULL;
    return a_name && b_name && sd_is_same_file(one, other) && strcmp(a_name, b_name) == 0;
}
