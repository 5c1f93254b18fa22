/* The header of an .npy file is a Python dictionary:
 * {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "io/npy.h"

#include "base/dtype.h"

#include <stdio.h>
#include <string.h>

/* bfloat16 is two opaque bytes to NumPy. */
static const char *const type_codes[SD_DTYPE_COUNT] = {
    [SURD_BOOL] = "b1", [SURD_I8] = "i1",  [SURD_I16] = "i2", [SURD_I32] = "i4", [SURD_I64] = "i8",
    [SURD_U8] = "u1",   [SURD_U16] = "u2", [SURD_U32] = "u4", [SURD_U64] = "u8", [SURD_F16] = "f2",
    [SURD_BF16] = "V2", [SURD_F32] = "f4", [SURD_F64] = "f8",
};

static char native_order(void) {
    const uint16_t one = 1;
    return *(const char *)&one ? '<' : '>';
}

static surd_status fail_header(const char *problem) {
    return sd_fail(SURD_E_FORMAT, "the .npy header is damaged: %s", problem);
}

static void skip_space(const char **at) { *at += strspn(*at, " \t\r\n"); }

static bool accept(const char **at, const char *text) {
    skip_space(at);
    if (strncmp(*at, text, strlen(text)) != 0) return false;
    *at += strlen(text);
    return true;
}

enum { WORD_ROOM = 32 };

/* A short string of printable characters, in quotes. */
static bool read_word(const char **at, char word[WORD_ROOM]) {
    accept(at, "u"); /* as Python 2 wrote some */
    if (!accept(at, "'") && !accept(at, "\"")) return false;
    char quote = (*at)[-1];
    size_t length = 0;
    for (; **at != quote; ++*at) {
        if (**at < ' ' || **at > '~' || length + 1 == WORD_ROOM) return false;
        word[length++] = **at;
    }
    word[length] = '\0';
    ++*at;
    return true;
}

static const char *unsupported_kind(char code) {
    switch (code) {
    case 'O': return "Python objects";
    case 'c': return "complex numbers";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or times";
    case 'V': return "raw bytes";
    default: return "an unknown type";
    }
}

/* The format allows whatever numpy.dtype takes, and writers other than NumPy make use of that. The
 * letters for C's long are left out, since its size is the writer's secret. */
static bool is_spelled(surd_dtype dtype, const char *code) {
    static const char letters[SD_DTYPE_COUNT] = {
        [SURD_BOOL] = '?', [SURD_I8] = 'b',  [SURD_I16] = 'h', [SURD_I32] = 'i',
        [SURD_I64] = 'q',  [SURD_U8] = 'B',  [SURD_U16] = 'H', [SURD_U32] = 'I',
        [SURD_U64] = 'Q',  [SURD_F16] = 'e', [SURD_F32] = 'f', [SURD_F64] = 'd'};
    if (code[0] && !code[1]) return code[0] == letters[dtype];
    return strcmp(code, type_codes[dtype]) == 0 || strcmp(code, surd_dtype_name(dtype)) == 0;
}

static surd_status read_dtype(const char **at, sd_stored *header) {
    char descr[WORD_ROOM];
    if (accept(at, "[") || accept(at, "("))
        return sd_fail(SURD_E_FORMAT, "the array is structured; save each field as an array");
    if (!read_word(at, descr) || !descr[0]) return fail_header("'descr' is not a dtype");
    const char *code = descr + (strchr("<>|=", descr[0]) != NULL);
    for (int dtype = 0; dtype < SD_DTYPE_COUNT; dtype++) {
        if (!is_spelled((surd_dtype)dtype, code)) continue;
        header->dtype = (surd_dtype)dtype;
        header->swapped = (descr[0] == '<' || descr[0] == '>') && descr[0] != native_order();
        return SURD_OK;
    }
    return sd_fail(SURD_E_FORMAT,
                   "the array holds %s (dtype '%s'); surd reads bools, integers, and floats of 16 "
                   "to 64 bits",
                   *code == 'f' ? "floats of another size" : unsupported_kind(*code), descr);
}

static surd_status read_order(const char **at, sd_stored *header) {
    header->fortran_order = accept(at, "True");
    if (header->fortran_order || accept(at, "False")) return SURD_OK;
    return fail_header("'fortran_order' is neither True nor False");
}

static surd_status read_shape(const char **at, sd_stored *header) {
    sd_shape shape = {0};
    if (!accept(at, "(")) return fail_header("'shape' is not a tuple");
    for (bool separated = true; !accept(at, ")"); separated = accept(at, ",")) {
        if (!separated || **at < '0' || **at > '9')
            return fail_header("'shape' is not made of whole numbers, 0 or more");
        if (shape.rank == SURD_MAX_RANK)
            return sd_fail(SURD_E_LIMIT, "the array has more than %d axes", SURD_MAX_RANK);
        int64_t *extent = &shape.dims[shape.rank++];
        for (; **at >= '0' && **at <= '9'; ++*at) {
            if (*extent > SD_MAX_ELEMENTS)
                return sd_fail(SURD_E_LIMIT, "the array's shape is too large");
            *extent = *extent * 10 + (**at - '0');
        }
        *at += **at == 'L'; /* as Python 2 wrote them */
    }
    if (!sd_shape_fits(&shape))
        return sd_fail(SURD_E_LIMIT, "the array's shape %s is too large", sd_shape_text(&shape).s);
    header->shape = shape;
    return SURD_OK;
}

surd_status sd_npy_parse_header(const char *text, sd_stored *header) {
    static const struct {
        const char *key;
        surd_status (*read)(const char **at, sd_stored *header);
    } fields[] = {{"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};
    enum { FIELDS = sizeof fields / sizeof fields[0] };
    bool seen[FIELDS] = {0};
    *header = (sd_stored){0};
    if (!accept(&text, "{")) return fail_header("it is not a dictionary");
    for (bool separated = true; !accept(&text, "}"); separated = accept(&text, ",")) {
        char key[WORD_ROOM];
        if (!separated || !read_word(&text, key) || !accept(&text, ":"))
            return fail_header("it is not a dictionary");
        size_t i = 0;
        while (i < FIELDS && strcmp(key, fields[i].key) != 0) i++;
        if (i == FIELDS || seen[i]) return fail_header("a key is unknown or repeated");
        seen[i] = true;
        SD_TRY(fields[i].read(&text, header));
    }
    for (size_t i = 0; i < FIELDS; i++)
        if (!seen[i]) return sd_fail(SURD_E_FORMAT, "the .npy header lacks '%s'", fields[i].key);
    skip_space(&text);
    return *text ? fail_header("something follows the dictionary") : SURD_OK;
}

size_t sd_npy_format_prefix(surd_dtype dtype, const sd_shape *shape,
                            char prefix[SD_NPY_PREFIX_ROOM]) {
    enum { START = SD_NPY_MAGIC_SIZE + 4, BLOCK = 64 };
    int length = snprintf(prefix + START, SD_NPY_PREFIX_ROOM - START,
                          "{'descr': '%c%s', 'fortran_order': False, 'shape': %.200s, }",
                          surd_dtype_size(dtype) == 1 ? '|' : native_order(), type_codes[dtype],
                          sd_shape_text(shape).s);
    size_t used = START + (size_t)length, size = (used / BLOCK + 1) * BLOCK;
    memset(prefix + used, ' ', size - used);
    prefix[size - 1] = '\n';
    const unsigned char version_and_length[] = {1, 0, (size - START) & 0xFF, (size - START) >> 8};
    for (int i = 0; i < SD_NPY_MAGIC_SIZE; i++) prefix[i] = SD_NPY_MAGIC[i];
    memcpy(prefix + SD_NPY_MAGIC_SIZE, version_and_length, sizeof version_and_length);
    return size;
}
