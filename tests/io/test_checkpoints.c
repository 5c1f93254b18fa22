#define _POSIX_C_SOURCE 200809L

#include "io/folder.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <surd/io.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    surd_store *store;
    surd_trainer *trainer;
    surd_batches *batches;
} session;

typedef struct {
    const char *optimizer, *shape;
    int64_t rows, batch_size;
    uint64_t seed;
} settings;

static const settings usual = {
    .optimizer = "adam", .shape = "(2,)", .rows = 5, .batch_size = 2, .seed = 9};

/* The loss depends on the weights, the batch and the random state. */
static session start(settings given) {
    static float data[] = {1, 2, 3, 4, 5, 6};
    surd_graph *graph = surd_graph_new();
    surd_value *x = surd_input(graph, "x", SURD_F32, "(n, 1)");
    surd_value *b = surd_param(graph, "b", SURD_F32, "()", "zeros");
    surd_value *w = surd_param(graph, "w", SURD_F32, given.shape, "ones");
    surd_value *noise = surd_uniform(surd_random_key(graph), SURD_F32, "()");
    surd_value *y = surd_add(surd_mul(x, w), surd_add(b, noise));
    surd_optimizer optimizer = {.size = sizeof optimizer};
    assert_ok(surd_optimizer_defaults(&optimizer, given.optimizer));
    surd_trainer_options options = {.size = sizeof options, .optimizer = &optimizer};
    session s = {.store = surd_store_new(NULL, 1)};
    s.trainer = surd_trainer_new(surd_mean_all(surd_mul(y, y)), s.store, &options);
    surd_graph_free(graph);
    surd_tensor *rows = surd_tensor_wrap(NULL, data, SURD_F32, 2, (int64_t[]){given.rows, 1}, NULL);
    surd_batch_options batching = {
        .size = sizeof batching, .batch_size = given.batch_size, .seed = given.seed, .shuffle = 1};
    s.batches = surd_batches_new(1, (const char *[]){"x"}, &rows, &batching);
    surd_tensor_free(rows);
    if (!s.trainer || !s.batches) fail_msg("%s", surd_last_error());
    return s;
}

static void finish(session s) {
    surd_batches_free(s.batches);
    surd_trainer_free(s.trainer);
    surd_store_free(s.store);
}

static void train(session s, int steps) {
    for (int i = 0; i < steps; i++) {
        assert_ok(surd_batches_next(s.batches, NULL));
        assert_ok(surd_trainer_bind_batch(s.trainer, s.batches));
        assert_ok(surd_trainer_step(s.trainer));
    }
}

static surd_status save(const char *path, session s, bool replace) {
    surd_checkpoint_options options = {.size = sizeof options,
                                       .batches = s.batches,
                                       .metadata = (const char *[]){"note", "0x1.8p+1 é\n", NULL},
                                       .replace = replace};
    return surd_save_checkpoint(path, s.store, &options);
}

static void expect_same_files(const char *a, const char *b) {
    char first[4096], second[4096];
    size_t size = read_bytes(a, first, sizeof first);
    assert_int_equal(read_bytes(b, second, sizeof second), size);
    assert_memory_equal(first, second, size);
}

static float first_of(const surd_store *store, const char *name) {
    return *(float *)surd_tensor_data(surd_store_get(store, name));
}

static void a_resumed_run_has_the_same_bits(void **state) {
    (void)state;
    session unbroken = start(usual), resumed = start(usual);
    train(unbroken, 4);
    assert_ok(save("middle", unbroken, false));
    train(unbroken, 6);
    assert_ok(save("unbroken", unbroken, false));
    train(resumed, 2);
    assert_ok(surd_load_checkpoint("middle", resumed.store, resumed.batches));
    train(resumed, 6);
    assert_ok(save("resumed", resumed, false));
    expect_same_files("unbroken", "resumed");
    finish(unbroken);
    finish(resumed);
}

/* The file is the usual session after four steps. It is never to be written again. */
static void version_1_resumes_for_good(void **state) {
    (void)state;
    surd_archive *archive = surd_archive_open(VERSION_1);
    assert_int_equal(surd_archive_checkpoint_version(archive), 1);
    assert_string_equal(surd_archive_metadata(archive, "note"), "0x1.8p+1 é\n");
    surd_archive_free(archive);
    session fresh = start(usual), resumed = start(usual);
    assert_ok(surd_load_checkpoint(VERSION_1, resumed.store, resumed.batches));
    assert_int_equal(surd_trainer_steps(resumed.trainer), 4);
    assert_int_equal(surd_batches_epoch(resumed.batches), 1);
    assert_int_equal(surd_batches_index(resumed.batches), 1);
    train(fresh, 7);
    train(resumed, 3);
    assert_float_equal(first_of(resumed.store, "w"), first_of(fresh.store, "w"), 1e-6);
    assert_float_equal(first_of(resumed.store, "b"), first_of(fresh.store, "b"), 1e-7);
    finish(fresh);
    finish(resumed);
}

static void expect_refusal(const char *path, settings given, const char *message) {
    session s = start(given);
    assert_ok(save("before", s, true));
    assert_int_not_equal(surd_load_checkpoint(path, s.store, s.batches), SURD_OK);
    expect_message(message);
    assert_ok(save("after", s, true));
    expect_same_files("before", "after");
    finish(s);
}

static void write_edited(const char *old, const char *fresh) {
    char bytes[4096] = {0};
    size_t size = read_bytes(VERSION_1, bytes, sizeof bytes);
    char *place = strstr(bytes + sizeof(uint64_t), old);
    assert_non_null(place);
    for (size_t i = 0; fresh[i]; i++) place[i] = fresh[i];
    write_bytes("edited", bytes, size);
}

static void a_refused_file_changes_nothing(void **state) {
    (void)state;
    settings other[] = {usual, usual, usual, usual, usual};
    other[0].optimizer = "sgd";
    other[1].shape = "(3,)";
    other[2].rows = 6;
    other[3].batch_size = 3;
    other[4].seed = 1;
    expect_refusal(VERSION_1, other[0], "is the optimizer the same");
    expect_refusal(VERSION_1, other[1], "'w' is float32 (2,) there, but float32 (3,) in the model");
    expect_refusal(VERSION_1, other[2], "the number of rows was 5 when it was saved, not 6");
    expect_refusal(VERSION_1, other[3], "the batch size was 2");
    expect_refusal(VERSION_1, other[4], "the seed was 9");
    static const char *const edits[][3] = {
        {"checkpoint\":\"1", "checkpoint\":\"2", "format version 2, but"},
        {"checkpoint\":\"1", "checkpoint\":\"x", "not a whole number"},
        {"surd.checkpoint", "something_else_", "not a checkpoint"},
        {"batch\":\"1", "batch\":\"3", "outside the data"},
        {"data.rows", "data.rowz", "surd.data.rows is missing"},
        {"\"w\":", "\"v\":", "it lacks 'w'"},
    };
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        write_edited(edits[i][0], edits[i][1]);
        expect_refusal("edited", usual, edits[i][2]);
    }
}

static void weights_come_from_any_archive(void **state) {
    (void)state;
    session s = start(usual);
    assert_ok(surd_load_weights(VERSION_1, s.store));
    assert_true(first_of(s.store, "w") < 1);
    assert_int_equal(surd_trainer_steps(s.trainer), 0);
    double values[] = {0.5, 0.25};
    surd_tensor *b = surd_tensor_wrap(NULL, values + 1, SURD_F64, 0, NULL, NULL);
    surd_tensor *w = surd_tensor_wrap(NULL, values, SURD_F64, 1, (int64_t[]){2}, NULL);
    const char *names[] = {"b", "unused", "w"};
    assert_ok(surd_save_safetensors("part", 2, names, (surd_tensor *[]){b, b}, NULL));
    assert_int_equal(surd_load_weights("part", s.store), SURD_E_NAME);
    assert_true(first_of(s.store, "b") < 0);
    assert_ok(surd_save_safetensors("plain", 3, names, (surd_tensor *[]){b, b, w}, NULL));
    assert_ok(surd_load_weights("plain", s.store));
    assert_true(first_of(s.store, "w") == 0.5F && first_of(s.store, "b") == 0.25F);
    surd_tensor_free(b);
    surd_tensor_free(w);
    finish(s);
}

static void a_file_is_replaced_only_on_request(void **state) {
    (void)state;
    session s = start(usual);
    assert_ok(save("a", s, false));
    assert_ok(save("copy", s, false));
    train(s, 1);
    assert_int_equal(save("a", s, false), SURD_E_IO);
    expect_message("a: the file exists already");
    surd_checkpoint_options reserved = {.size = sizeof reserved,
                                        .metadata = (const char *[]){"surd.mine", "1", NULL},
                                        .replace = 1};
    assert_int_equal(surd_save_checkpoint("a", s.store, &reserved), SURD_E_ARGUMENT);
    expect_same_files("a", "copy");
    assert_int_equal(count_files(false), 2);
    finish(s);
}

/* Runs in the middle of a save, when that meets the limit on a file's size. */
static void die(int number) {
    (void)number;
    raise(SIGKILL);
}

static void a_kill_leaves_the_old_file_and_no_pile(void **state) {
    (void)state;
    session s = start(usual);
    assert_ok(save("a", s, false));
    assert_ok(save("copy", s, false));
    train(s, 1);
    for (rlim_t written = 0; written < 600; written += 200) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGXFSZ, die);
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){written, written});
            _exit(save("a", s, true));
        }
        int how;
        assert_int_equal(waitpid(child, &how, 0), child);
        assert_true(WIFSIGNALED(how) && WTERMSIG(how) == SIGKILL);
        expect_same_files("a", "copy");
        assert_int_equal(count_files(false), 3);
    }
    assert_ok(save("a", s, true));
    assert_int_equal(count_files(false), 2);
    finish(s);
}

/* Returns how many of several processes that save at once succeed. */
static int race(session s, bool replace) {
    enum { RACERS = 4 };
    int gate[2], winners = 0;
    assert_int_equal(pipe(gate), 0);
    for (int i = 0; i < RACERS; i++) {
        if (fork() != 0) continue;
        char nothing;
        close(gate[1]);
        _exit(read(gate[0], &nothing, 1) != 0 || save("a", s, replace) != SURD_OK);
    }
    close(gate[0]);
    close(gate[1]);
    for (int how; wait(&how) > 0;) winners += WIFEXITED(how) && WEXITSTATUS(how) == 0;
    return winners;
}

static void writers_that_race_do_not_disturb_each_other(void **state) {
    (void)state;
    session s = start(usual);
    assert_ok(save("copy", s, false));
    for (int turn = 0; turn < 3; turn++) {
        assert_int_equal(race(s, false), 1);
        assert_int_equal(race(s, true), 4);
        expect_same_files("a", "copy");
        assert_int_equal(count_files(false), 2);
        assert_int_equal(unlink("a"), 0);
    }
    finish(s);
}

static void a_diverged_store_is_not_saved(void **state) {
    (void)state;
    session s = start(usual);
    assert_int_equal(surd_trainer_bind_batch(s.trainer, s.batches), SURD_E_ARGUMENT);
    ((float *)surd_tensor_data(surd_store_get(s.store, "w")))[1] = NAN;
    assert_int_equal(surd_save_checkpoint("a", s.store, NULL), SURD_E_NOT_FINITE);
    assert_non_null(strstr(surd_last_error(), "'w' holds"));
    assert_int_equal(count_files(false), 0);
    finish(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_folder(a_resumed_run_has_the_same_bits),
        in_folder(version_1_resumes_for_good),
        in_folder(a_refused_file_changes_nothing),
        in_folder(a_diverged_store_is_not_saved),
        in_folder(weights_come_from_any_archive),
        in_folder(a_file_is_replaced_only_on_request),
        in_folder(a_kill_leaves_the_old_file_and_no_pile),
        in_folder(writers_that_race_do_not_disturb_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
