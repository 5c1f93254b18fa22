/* The file library's API. tests/cli checks the formats against NumPy. */
#define _POSIX_C_SOURCE 200809L

#include "support/test.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/io.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[32];
static int32_t numbers[] = {1, 2, 3, 4, 5, 6};

static int enter_folder(void **state) {
    snprintf(folder, sizeof folder, "files-XXXXXX");
    *state = surd_tensor_wrap(NULL, numbers, SURD_I32, 2, (int64_t[]){2, 3}, NULL);
    return mkdtemp(folder) && chdir(folder) == 0 && *state ? 0 : -1;
}

static int count_files(bool remove_them) {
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

static int leave_folder(void **state) {
    surd_tensor_free(*state);
    count_files(true);
    return chdir("..") == 0 ? rmdir(folder) : -1;
}

static void expect_message(const char *part) {
    if (!strstr(surd_last_error(), part)) fail_msg("\"%s\" lacks \"%s\"", surd_last_error(), part);
}

/* Frees the tensor. */
static void expect_numbers(surd_tensor *tensor, const int32_t *expected, int64_t rows) {
    if (!tensor) fail_msg("%s", surd_last_error());
    assert_int_equal(surd_tensor_dtype(tensor), SURD_I32);
    assert_int_equal(surd_tensor_shape(tensor)[0], rows);
    assert_int_equal(surd_tensor_count(tensor), 6);
    assert_int_equal((uintptr_t)surd_tensor_data(tensor) % 64, 0);
    assert_memory_equal(surd_tensor_data(tensor), expected, sizeof numbers);
    surd_tensor_free(tensor);
}

static void write_bytes(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static size_t read_bytes(const char *path, char *bytes, size_t room) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, room, file);
    fclose(file);
    assert_in_range(size, 1, room - 1);
    return size;
}

static surd_status save(bool as_npz, const char *path, surd_tensor *tensor) {
    if (!as_npz) return surd_save_npy(path, tensor);
    return surd_save_npz(path, 1, (const char *[]){"a"}, &tensor);
}

static void arrays_come_back_by_name(void **state) {
    surd_tensor *transposed =
        surd_tensor_wrap(NULL, numbers, SURD_I32, 2, (int64_t[]){3, 2}, (int64_t[]){1, 3});
    assert_ok(surd_save_npz("both", 2, (const char *[]){"plain", "layer.0/é"},
                            (surd_tensor *[]){*state, transposed}));
    surd_tensor_free(transposed);
    surd_archive *archive = surd_archive_open("both");
    assert_string_equal(surd_archive_name(archive, 0), "plain");
    assert_string_equal(surd_archive_name(archive, 1), "layer.0/é");
    assert_null(surd_archive_name(archive, 2));
    assert_null(surd_archive_read(archive, NULL));
    expect_message("both: name one of its 2 arrays: 'plain', 'layer.0/é'");
    assert_null(surd_archive_read(archive, "other"));
    assert_int_equal(surd_last_status(), SURD_E_NAME);
    expect_numbers(surd_archive_read(archive, "layer.0/é"), (int32_t[]){1, 4, 2, 5, 3, 6}, 3);
    expect_numbers(surd_archive_read(archive, "plain"), numbers, 2);
    surd_archive_free(archive);
}

static void write_header(const char *dictionary) {
    char bytes[512] = "\x93NUMPY\x01";
    size_t length = strlen(dictionary);
    bytes[8] = (char)length;
    snprintf(bytes + 10, sizeof bytes - 10, "%s", dictionary);
    memcpy(bytes + 10 + length, numbers, sizeof numbers);
    write_bytes("a", bytes, 10 + length + sizeof numbers);
}

static void headers_are_read_as_python_would(void **state) {
    (void)state;
    write_header("{\"shape\":(2L,3L,),\"fortran_order\":False,\"descr\":\"=i4\"}");
    expect_numbers(surd_load("a", NULL), numbers, 2);
    write_header("{'descr': 'i4', 'fortran_order': True, 'shape': (3, 2)}  \n");
    expect_numbers(surd_load("a", NULL), (int32_t[]){1, 4, 2, 5, 3, 6}, 3);
}

static void bad_headers_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'shape': (7,)}", "truncated: int32 of shape (7,) takes 28 bytes, but there are 24"},
        {"'shape': (5,)}", "more data than the header describes"},
        {"'shape': (1000000, 1000000)}", "truncated"},
        {"'shape': (4294967296, 4294967296)}", "too large"},
        {"'shape': (0, 99999999999999999999999)}", "too large"},
        {"'shape': (1, 1, 1, 1, 1, 1, 1, 1, 6)}", "more than 8 axes"},
        {"'shape': (-6,)}", "whole numbers"},
        {"'shape': (2 3)}", "whole numbers"},
        {"'shape': 6}", "not a tuple"},
        {"'shape': (6,), 'shape': (6,)}", "repeated"},
        {"'shape': (6,), 'other': 1}", "unknown"},
        {"'shape': (6,)} x", "something follows"},
        {"'shape': (6,)", "not a dictionary"},
        {"}", "lacks 'shape'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char dictionary[128];
        snprintf(dictionary, sizeof dictionary, "{'descr': '<i4', 'fortran_order': False, %s",
                 cases[i][0]);
        write_header(dictionary);
        assert_null(surd_load("a", NULL));
        expect_message(cases[i][1]);
    }
}

static void every_truncation_is_refused(void **state) {
    for (int as_npz = 0; as_npz < 2; as_npz++) {
        char bytes[512];
        assert_ok(save(as_npz, "whole", *state));
        for (size_t size = read_bytes("whole", bytes, sizeof bytes); size-- > 0;) {
            write_bytes("cut", bytes, size);
            assert_null(surd_load("cut", NULL));
            assert_int_equal(surd_last_status(), SURD_E_FORMAT);
            expect_message(size ? "truncated" : "empty");
        }
    }
}

static void a_damaged_archive_is_never_misread(void **state) {
    char bytes[512];
    assert_ok(save(true, "whole", *state));
    size_t size = read_bytes("whole", bytes, sizeof bytes), refused = 0;
    for (size_t i = 0; i < size; i++) {
        bytes[i] ^= 0x41;
        write_bytes("damaged", bytes, size);
        bytes[i] ^= 0x41;
        surd_tensor *tensor = surd_load("damaged", NULL);
        if (tensor) expect_numbers(tensor, numbers, 2);
        refused += !tensor;
    }
    assert_true(refused > size / 2);
}

/* A limit on file size fails a write as a full disk does. */
static void a_failed_write_keeps_the_old_file(void **state) {
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_ok(surd_save_npy("old", *state));
    for (int variant = 0; variant < 4; variant++) {
        surd_tensor *tensor =
            surd_tensor_new(NULL, SURD_U8, 1, (int64_t[]){variant < 2 ? 1 : 99999});
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max}), 0);
        surd_status status = save(variant % 2, "old", tensor);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
        surd_tensor_free(tensor);
        assert_int_equal(status, SURD_E_IO);
        expect_message("old: cannot write: File too large");
    }
    assert_int_equal(
        surd_save_npz("old", 2, (const char *[]){"a", "a"}, (surd_tensor *[]){*state, *state}),
        SURD_E_NAME);
    assert_int_equal(count_files(false), 1);
    expect_numbers(surd_load("old", NULL), numbers, 2);
}

static mode_t mode_of(const char *path) {
    struct stat about;
    assert_int_equal(lstat(path, &about), 0);
    return about.st_mode;
}

static void links_and_permissions_survive(void **state) {
    mode_t usual = umask(027);
    assert_int_equal(symlink("target", "link"), 0);
    assert_ok(save(true, "link", *state));
    assert_int_equal(mode_of("target") & 0777, 0640);
    assert_int_equal(chmod("target", 0604), 0);
    assert_ok(save(false, "link", *state));
    assert_int_equal(mode_of("target") & 0777, 0604);
    assert_true(S_ISLNK(mode_of("link")));
    expect_numbers(surd_load("target", NULL), numbers, 2);
    umask(usual);

    assert_int_equal(symlink("loop", "loop"), 0);
    assert_int_equal(save(true, "loop", *state), SURD_E_IO);
    assert_int_equal(save(true, "nowhere/a", *state), SURD_E_IO);
    assert_int_equal(save(true, ".", *state), SURD_E_IO);
    assert_int_equal(count_files(false), 3);
}

static void null_arguments_are_errors(void **state) {
    assert_null(surd_load(NULL, NULL));
    assert_null(surd_archive_name(NULL, 0));
    assert_int_not_equal(surd_save_npy("a", NULL), SURD_OK);
    assert_int_equal(surd_save_npy(NULL, *state), SURD_E_ARGUMENT);
    assert_int_equal(surd_save_npz("a", 0, NULL, NULL), SURD_E_ARGUMENT);
    assert_int_equal(count_files(false), 0);
}

#define in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        in_folder(arrays_come_back_by_name),
        in_folder(headers_are_read_as_python_would),
        in_folder(bad_headers_are_refused),
        in_folder(every_truncation_is_refused),
        in_folder(a_damaged_archive_is_never_misread),
        in_folder(a_failed_write_keeps_the_old_file),
        in_folder(links_and_permissions_survive),
        in_folder(null_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
