/* The file library's API. tests/cli checks the formats against NumPy. */
#define _POSIX_C_SOURCE 200809L

#include "io/folder.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/io.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int32_t numbers[] = {1, 2, 3, 4, 5, 6};

static int enter_with_numbers(void **state) {
    *state = surd_tensor_wrap(NULL, numbers, SURD_I32, 2, (int64_t[]){2, 3}, NULL);
    return *state ? enter_folder(state) : -1;
}

static int leave_with_numbers(void **state) {
    surd_tensor_free(*state);
    return leave_folder(state);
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

enum { NPY, NPZ, SAFETENSORS, FORMATS };

static surd_status save(int format, const char *path, surd_tensor *tensor) {
    if (format == NPY) return surd_save_npy(path, tensor);
    if (format == SAFETENSORS)
        return surd_save_safetensors(path, 1, (const char *[]){"a"}, &tensor, NULL);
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
    for (int format = 0; format < FORMATS; format++) {
        char bytes[512];
        assert_ok(save(format, "whole", *state));
        for (size_t size = read_bytes("whole", bytes, sizeof bytes); size-- > 0;) {
            write_bytes("cut", bytes, size);
            assert_null(surd_load("cut", NULL));
            assert_int_equal(surd_last_status(), SURD_E_FORMAT);
            if (size == 1 && format == SAFETENSORS) continue; /* which passes for text */
            expect_message(size ? "truncated" : "empty");
        }
    }
}

static void a_damaged_archive_is_never_misread(void **state) {
    char bytes[512];
    assert_ok(save(NPZ, "whole", *state));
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
    for (int variant = 0; variant < 2 * FORMATS; variant++) {
        surd_tensor *tensor =
            surd_tensor_new(NULL, SURD_U8, 1, (int64_t[]){variant < FORMATS ? 1 : 99999});
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){60, usual.rlim_max}), 0);
        surd_status status = save(variant % FORMATS, "old", tensor);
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

static void safetensors_keep_names_and_metadata(void **state) {
    const char *names[] = {"b\"\n", "é"}, *metadata[] = {"z", "1\n\"2\"", "a", "", NULL};
    surd_tensor *byte = surd_tensor_new(NULL, SURD_U8, 0, NULL), *tensors[] = {byte, *state};
    assert_ok(surd_save_safetensors("s", 2, names, tensors, metadata));
    surd_archive *archive = surd_archive_open("s");
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(surd_archive_name(archive, i), names[i]);
        assert_string_equal(surd_archive_metadata_key(archive, i), metadata[2 * i]);
        assert_string_equal(surd_archive_metadata(archive, metadata[2 * i]), metadata[2 * i + 1]);
    }
    assert_null(surd_archive_metadata_key(archive, 2));
    assert_null(surd_archive_metadata(archive, "b"));
    assert_int_equal(surd_archive_checkpoint_version(archive), 0);
    assert_int_equal(surd_archive_read_together(archive, 2, (const char *[]){"é", "e"}, tensors),
                     SURD_E_NAME);
    assert_null(tensors[0]);
    expect_numbers(surd_archive_read(archive, "é"), numbers, 2);
    surd_archive_free(archive);

    static const char *const refused[][3] = {{"a", "a", "'a' is given twice"},
                                             {"a", "\xFF", "not UTF-8"},
                                             {"a", "__metadata__", "cannot be called"}};
    for (size_t i = 0; i < 3; i++) {
        assert_int_not_equal(
            surd_save_safetensors("t", 2, refused[i], (surd_tensor *[]){byte, byte}, NULL),
            SURD_OK);
        expect_message(refused[i][2]);
    }
    assert_int_equal(count_files(false), 1);
    surd_tensor_free(byte);
}

static bool is_mapped(const char *name) {
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    bool found = false;
    for (char line[4096]; fgets(line, sizeof line, maps);) found |= strstr(line, name) != NULL;
    fclose(maps);
    return found;
}

static void large_arrays_are_mapped_privately(void **state) {
    enum { SIZE = 1 << 20 };
    surd_tensor *large = surd_tensor_new(NULL, SURD_U8, 1, (int64_t[]){SIZE});
    ((char *)surd_tensor_data(large))[SIZE - 1] = 7;
    for (int format = 0; format < FORMATS; format++) {
        assert_ok(save(format, "large-array", large));
        surd_archive *archive = surd_archive_open("large-array");
        surd_tensor *first = surd_archive_read(archive, NULL);
        ((char *)surd_tensor_data(first))[SIZE - 1] = 8;
        surd_tensor *second = surd_archive_read(archive, NULL);
        surd_archive_free(archive);
        assert_true(is_mapped("large-array"));
        assert_ok(save(format, "large-array", *state));
        assert_memory_equal(surd_tensor_data(second), surd_tensor_data(large), SIZE);
        assert_int_equal(((char *)surd_tensor_data(first))[SIZE - 1], 8);
        surd_tensor_free(first);
        surd_tensor_free(second);
        assert_false(is_mapped("large-array"));
    }
    surd_tensor_free(large);
}

static mode_t mode_of(const char *path) {
    struct stat about;
    assert_int_equal(lstat(path, &about), 0);
    return about.st_mode;
}

static void links_and_permissions_survive(void **state) {
    mode_t usual = umask(027);
    assert_int_equal(symlink("target", "link"), 0);
    assert_ok(save(NPZ, "link", *state));
    assert_int_equal(mode_of("target") & 0777, 0640);
    assert_int_equal(chmod("target", 0604), 0);
    assert_ok(save(NPY, "link", *state));
    assert_int_equal(mode_of("target") & 0777, 0604);
    assert_true(S_ISLNK(mode_of("link")));
    expect_numbers(surd_load("target", NULL), numbers, 2);
    umask(usual);

    assert_int_equal(symlink("loop", "loop"), 0);
    assert_int_equal(save(NPZ, "loop", *state), SURD_E_IO);
    assert_int_equal(save(NPZ, "nowhere/a", *state), SURD_E_IO);
    assert_int_equal(save(NPZ, ".", *state), SURD_E_IO);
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

#define with_numbers(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_with_numbers, leave_with_numbers)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_numbers(arrays_come_back_by_name),
        with_numbers(headers_are_read_as_python_would),
        with_numbers(bad_headers_are_refused),
        with_numbers(every_truncation_is_refused),
        with_numbers(a_damaged_archive_is_never_misread),
        with_numbers(a_failed_write_keeps_the_old_file),
        with_numbers(safetensors_keep_names_and_metadata),
        with_numbers(large_arrays_are_mapped_privately),
        with_numbers(links_and_permissions_survive),
        with_numbers(null_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
