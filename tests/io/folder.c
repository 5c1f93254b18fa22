#define _POSIX_C_SOURCE 200809L

#include "io/folder.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[32];

int enter_folder(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "files-XXXXXX");
    return mkdtemp(folder) && chdir(folder) == 0 ? 0 : -1;
}

int count_files(bool remove_them) {
    DIR *entries = opendir(".");
    int count = 0;
    for (const struct dirent *entry; entries && (entry = readdir(entries)) != NULL;) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        count++;
        if (remove_them) remove(entry->d_name);
    }
    if (entries) closedir(entries);
    return count;
}

int leave_folder(void **state) {
    (void)state;
    count_files(true);
    return chdir("..") == 0 ? rmdir(folder) : -1;
}

void expect_message(const char *part) {
    if (!strstr(surd_last_error(), part)) fail_msg("\"%s\" lacks \"%s\"", surd_last_error(), part);
}

void write_bytes(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

size_t read_bytes(const char *path, char *bytes, size_t room) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, room, file);
    fclose(file);
    assert_in_range(size, 1, room - 1);
    return size;
}
