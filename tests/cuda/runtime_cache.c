/* The caches of compiled code, in memory and on disk. */
#define _XOPEN_SOURCE 700

#include "cuda/code_cache.h"
#include "cuda/compiler.h"
#include "cuda/disk_cache.h"
#include "cuda/runtime.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char kernel[] = "template <int N> struct pointers { char *p[N]; };\n"
                             "extern \"C\" __global__ void __launch_bounds__(32) "
                             "k0(const pointers<1> a) { *a.p[0] = 1; }\n";
static const char key[] = "a key";
static char contents[] = "an image";
static const sd_cuda_image image = {contents, sizeof contents};

static char root[] = "/tmp/surd-cache-XXXXXX";

static sd_text within_root(const char *name) {
    sd_text path;
    snprintf(path.s, sizeof path.s, "%s/%s", root, name);
    return path;
}

static void use_folder(const char *name) { setenv("SURD_CUDA_CACHE", within_root(name).s, 1); }

/* How many files a folder has. `first` may be NULL. */
static size_t files_in(const char *folder, sd_text *first) {
    char pattern[2 * sizeof(sd_text)];
    snprintf(pattern, sizeof pattern, "%s/*", within_root(folder).s);
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (first) snprintf(first->s, sizeof first->s, "%s", count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

static size_t read_file(const char *path, char *bytes, size_t room) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t count = fread(bytes, 1, room, file);
    fclose(file);
    return count;
}

static void write_file(const char *path, const char *bytes, size_t count) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, count, file), count);
    fclose(file);
}

static bool is_cached(const char *wanted) {
    sd_cuda_image found = sd_cuda_cache_read(wanted);
    if (!found.data) return false;
    assert_int_equal(found.bytes, image.bytes);
    assert_string_equal(found.data, image.data);
    sd_free(found.data);
    return true;
}

static void any_damage_to_an_entry_is_noticed(void **state) {
    (void)state;
    sd_text path;
    char sound[256] = {0};
    use_folder("damage");
    assert_false(is_cached(key));
    sd_cuda_cache_write(key, &image);
    assert_int_equal(files_in("damage", &path), 1);
    size_t bytes = read_file(path.s, sound, sizeof sound);
    for (size_t length = 0; length < bytes + 10; length++) {
        write_file(path.s, sound, length);
        assert_int_equal(is_cached(key), length == bytes);
    }
    for (size_t i = 0; i < bytes; i++) {
        sound[i] ^= 0x40;
        write_file(path.s, sound, bytes);
        sound[i] ^= 0x40;
        assert_false(is_cached(key));
    }
    unlink(path.s);
    assert_int_equal(mkfifo(path.s, S_IRWXU), 0);
    assert_false(is_cached(key));
    sd_cuda_cache_write(key, &image);
    assert_true(is_cached(key));

    unlink(path.s);
    assert_int_equal(mkdir(path.s, S_IRWXU), 0);
    sd_cuda_cache_write(key, &image);
    assert_false(is_cached(key));
    assert_int_equal(files_in("damage", NULL), 1);
}

static void keys_that_share_a_file_are_told_apart(void **state) {
    (void)state;
    use_folder("crowded");
    sd_cuda_cache_write("key 00000", &image);
    /* There are far more of these than there are names for files. */
    for (int i = 1; i < 50000; i++) {
        char other[32];
        snprintf(other, sizeof other, "key %05d", i);
        assert_false(is_cached(other));
    }
    assert_true(is_cached("key 00000"));
}

static void the_folder_can_be_moved_or_turned_off(void **state) {
    (void)state;
    unsetenv("SURD_CUDA_CACHE");
    setenv("HOME", within_root("home").s, 1);
    setenv("XDG_CACHE_HOME", "relative paths do not count", 1);
    sd_cuda_cache_write(key, &image);
    assert_int_equal(files_in("home/.cache/surd/cuda", NULL), 1);
    setenv("XDG_CACHE_HOME", within_root("xdg").s, 1);
    sd_cuda_cache_write(key, &image);
    assert_int_equal(files_in("xdg/surd/cuda", NULL), 1);
    const char *off[] = {"off", ""};
    for (size_t i = 0; i < COUNT(off); i++) {
        setenv("SURD_CUDA_CACHE", off[i], 1);
        sd_cuda_cache_write(key, &image);
        assert_false(is_cached(key));
    }
}

/* As a new process would. Whether that took NVRTC is checked where it can be seen. */
static void build(long compilations) {
    long before = emulator.calls ? emulator.calls("nvrtcCompileProgram") : 0;
    sd_cu_module module = NULL;
    sd_cu_function function;
    assert_ok(SD_WITHIN(sd_gpu_of(gpu), sd_cuda_build(sd_gpu_of(gpu), kernel, &module)));
    assert_cu(cuModuleGetFunction, &function, module, "k0");
    assert_cu(cuModuleUnload, module);
    if (emulator.calls)
        assert_int_equal(emulator.calls("nvrtcCompileProgram") - before, compilations);
}

static void a_damaged_entry_is_rebuilt(void **state) {
    (void)state;
    sd_text path;
    use_folder("rebuilt");
    build(1);
    build(0);
    assert_int_equal(files_in("rebuilt", &path), 1);
    assert_int_equal(truncate(path.s, 200), 0);
    build(1);
    build(0);
    need_emulator();
    emulator.fail_call("cuModuleLoadData", 1, 200); /* CUDA_ERROR_INVALID_IMAGE */
    build(1);
}

static void another_compiler_or_architecture_gets_its_own_entry(void **state) {
    (void)state;
    need_emulator();
    use_folder("versions");
    build(1);
    setenv("SURD_EMULATOR_NVRTC", "7", 1);
    build(1);
    unsetenv("SURD_EMULATOR_NVRTC");
    /* NVRTC knows no such device, so the driver is given PTX. */
    long ptx = emulator.calls("nvrtcGetPTX");
    sd_gpu_of(gpu)->architecture++;
    build(1);
    build(0);
    sd_gpu_of(gpu)->architecture--;
    assert_int_equal(emulator.calls("nvrtcGetPTX"), ptx + 1);
}

static void a_folder_that_cannot_be_made_is_no_error(void **state) {
    (void)state;
    write_file(within_root("file").s, "", 0);
    use_folder("file/folder");
    build(1);
    build(1);
}

static void programs_share_a_module(void **state) {
    (void)state;
    need_emulator();
    setenv("SURD_CUDA_CACHE", "off", 1);
    long before = emulator.calls("cuModuleLoadData");
    for (int i = 0; i < 2; i++) {
        surd_run *runs[] = {start_accumulator((surd_options){0}),
                            start_accumulator((surd_options){0})};
        for (size_t k = 0; k < COUNT(runs); k++) assert_ok(surd_execute(runs[k], NULL));
        for (size_t k = 0; k < COUNT(runs); k++) {
            expect_execution(runs[k], 1);
            surd_run_free(runs[k]);
        }
    }
    assert_int_equal(emulator.calls("cuModuleLoadData"), before + 1);
}

static void idle_modules_are_bounded(void **state) {
    (void)state;
    surd_stream *stream = new_stream(gpu);
    surd_run *in_use = start_accumulator((surd_options){0});
    assert_ok(surd_prepare(in_use));
    surd_tensor *source = moved_to(gpu, ramp(SURD_U8, DIMS(3), 5, 1));
    surd_tensor *target = surd_tensor_new(gpu, SURD_U8, DIMS(2));
    surd_tensor *gapped =
        surd_tensor_wrap(gpu, surd_tensor_data(source), SURD_U8, DIMS(2), (int64_t[]){2});
    /* This leaves a kernel queued whose module nothing holds. */
    assert_ok(surd_tensor_copy(target, gapped, stream));

    assert_ok(sd_cuda_enter(sd_gpu_of(gpu)));
    for (int i = 0; i < SD_CUDA_IDLE_MODULES + 2; i++) {
        char text[sizeof kernel + 32];
        sd_cuda_code *code;
        snprintf(text, sizeof text, "%s// %d\n", kernel, i);
        assert_ok(sd_cuda_code_acquire(sd_gpu_of(gpu), text, &code));
        sd_cuda_code_release(sd_gpu_of(gpu), code);
    }
    sd_cuda_leave(SURD_OK);
    if (emulator.count) assert_int_equal(emulator.count("modules"), SD_CUDA_IDLE_MODULES + 1);
    expect_on_gpu(target, 5, 7);
    assert_ok(surd_execute(in_use, NULL));
    expect_execution(in_use, 1);
    surd_tensor *all[] = {gapped, source, target};
    for (size_t i = 0; i < COUNT(all); i++) surd_tensor_free(all[i]);
    surd_run_free(in_use);
    surd_stream_free(stream);
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about;
    (void)kind;
    (void)place;
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_damage_to_an_entry_is_noticed),
        cmocka_unit_test(keys_that_share_a_file_are_told_apart),
        cmocka_unit_test(the_folder_can_be_moved_or_turned_off),
        cmocka_unit_test(a_damaged_entry_is_rebuilt),
        cmocka_unit_test(another_compiler_or_architecture_gets_its_own_entry),
        cmocka_unit_test(a_folder_that_cannot_be_made_is_no_error),
        cmocka_unit_test(programs_share_a_module),
        cmocka_unit_test(idle_modules_are_bounded),
        cmocka_unit_test(nothing_is_left_over),
    };
    if (!mkdtemp(root)) return EXIT_FAILURE;
    int failures = cmocka_run_group_tests(tests, open_gpu, NULL);
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    return failures;
}
