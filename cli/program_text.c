#include "program_text.h"

#include "base/string.h"
#include "model_file.h"
#include "system/files.h"
#include "system/text.h"
#include "team.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Above the language's own limit, so that an endless stream ends somewhere. */
enum { MOST_BYTES = 512 << 20 };

/* No program starts with a slash or a dot and a slash, or ends in one of these extensions. */
static bool names_file(const char *argument) {
    if (strchr(argument, '.') && sd_path_facts(argument).kind == SD_PLAIN_FILE) return true;
    if (strpbrk(argument, "\n#")) return false;
    return argument[strspn(argument, ".")] == '/' || strcmp(argument, "-") == 0 ||
           has_extension(argument, ".surd") || is_model_file(argument);
}

/* Windows tools save "Unicode" text as UTF-16, with a byte-order mark. */
static bool is_utf16(const sd_string *bytes) {
    const char *start = bytes->text.items;
    return bytes->text.count >= 2 &&
           (memcmp(start, "\xFF\xFE", 2) == 0 || memcmp(start, "\xFE\xFF", 2) == 0);
}

static surd_status convert_utf16(sd_string *bytes) {
    char *converted = sd_calloc(bytes->text.count, 2);
    if (!converted) return SURD_E_MEMORY;
    size_t length;
    sd_conversion result =
        sd_utf8_from_utf16(bytes->text.items, bytes->text.count, converted, &length);
    bytes->text.count = 0;
    sd_string_append(bytes, converted, length);
    sd_free(converted);
    if (result == SD_NO_CONVERTER) return sd_fail(SURD_E_FORMAT, "save it as UTF-8, not UTF-16");
    if (result == SD_DAMAGED_TEXT)
        return sd_fail(SURD_E_FORMAT, "it starts as UTF-16 text, but is damaged");
    return SURD_OK;
}

static surd_status read_text(FILE *file, sd_string *bytes) {
    static const char not_text[] = "it has zero bytes, so it is not a program in UTF-8";
    char piece[BUFSIZ];
    for (size_t length; (length = fread(piece, 1, sizeof piece, file)) > 0;) {
        sd_string_append(bytes, piece, length);
        if (bytes->failed) return SURD_E_MEMORY;
        if (!is_utf16(bytes) && memchr(piece, 0, length))
            return sd_fail(SURD_E_FORMAT, "%s", not_text);
        if (bytes->text.count > MOST_BYTES) return sd_fail(SURD_E_LIMIT, "the program is too long");
    }
    if (ferror(file)) return sd_fail(SURD_E_IO, "cannot read: %s", strerror(errno));
    if (!is_utf16(bytes)) return SURD_OK;
    SD_TRY(convert_utf16(bytes));
    if (memchr(bytes->text.items, 0, bytes->text.count))
        return sd_fail(SURD_E_FORMAT, "%s", not_text);
    return SURD_OK;
}

static surd_status read_file(const char *path, sd_string *bytes) {
    if (is_model_file(path))
        return sd_fail(SURD_E_FORMAT, "a model can only come first; --then takes text");
    if (strcmp(path, "-") == 0 && surd_group_size(team_group()) > 1)
        return sd_fail(SURD_E_ARGUMENT, "it may reach only one rank, so put the program in a file");
    if (strcmp(path, "-") == 0) return read_text(stdin, bytes);
    FILE *file = fopen(path, "rb");
    if (!file) return sd_fail(SURD_E_IO, "cannot open: %s", strerror(errno));
    surd_status status = read_text(file, bytes);
    fclose(file);
    return status;
}

surd_status program_text_read(const char *argument, program_text *program) {
    sd_string bytes = {0};
    surd_status status = SURD_OK;
    program->path = NULL;
    if (names_file(argument)) {
        program->path = strcmp(argument, "-") == 0 ? "standard input" : argument;
        status = read_file(argument, &bytes);
    } else {
        sd_string_append(&bytes, argument, strlen(argument));
    }
    program->text = sd_string_finish(&bytes);
    if (status != SURD_OK) return sd_fail(status, "%.400s: %s", program->path, surd_last_error());
    return program->text ? SURD_OK : SURD_E_MEMORY;
}
