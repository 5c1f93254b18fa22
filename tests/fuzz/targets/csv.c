#include "fuzz/fuzz.h"

#include <string.h>
#include <surd/io.h>

enum { KEY_ROOM = 48 };

/* The input's last line picks columns too. */
static void take_key(const uint8_t *bytes, size_t size, char key[KEY_ROOM]) {
    size_t start = size;
    while (start > 0 && size - start + 1 < KEY_ROOM && bytes[start - 1] != '\n') start--;
    start += start < size && bytes[start] == '#';
    if (start < size) memcpy(key, bytes + start, size - start);
}

void try_input(const char *path, const uint8_t *bytes, size_t size) {
    bool is_utf16 = size > 0 && bytes[0] >= 0xFE;
    if (!is_utf16 && size > 0 && memchr(bytes, 0, size < 8 ? size : 8)) return; /* another format */
    surd_archive *table = surd_archive_open(path);
    if (!passes(table)) return;
    char key[KEY_ROOM] = "";
    take_key(bytes, size, key);
    const char *keys[] = {key, surd_archive_name(table, 0)};
    surd_tensor *picked[2];
    if (passes(surd_archive_read_together(table, 2, keys, picked) == SURD_OK)) {
        require(surd_tensor_shape(picked[0])[0] == surd_tensor_shape(picked[1])[0],
                "the rows do not line up");
        for (int i = 0; i < 2; i++) try_tensor(picked[i]);
    }
    require(surd_archive_dropped_rows(table) >= 0, "it gives more rows than it has");
    try_tensor(surd_archive_read(table, NULL));
    try_tensor(surd_archive_read(table, "-1"));
    surd_archive_free(table);
}

void mutate(mutant *input) { mutate_bytes(input, 0, input->size); }
