/* The loader and checkpoints from C. test_library.py runs this on several ranks, in a new folder.
 */
#include "support/test.h"

#include <stdio.h>
#include <surd/io.h>
#include <surd/surd.h>

enum { ROWS = 11, MOST_RANKS = 8 };

static surd_group *world;

static surd_batches *numbered_rows(int64_t batch_size, surd_group *group) {
    surd_tensor *x = surd_tensor_new(NULL, SURD_F64, 1, (int64_t[]){ROWS});
    for (int i = 0; i < ROWS; i++) ((double *)surd_tensor_data(x))[i] = i;
    surd_batch_options options = {
        .size = sizeof options, .batch_size = batch_size, .seed = 5, .shuffle = 1, .group = group};
    surd_batches *batches = surd_batches_new(1, (const char *[]){"x"}, &x, &options);
    surd_tensor_free(x);
    assert_non_null(batches);
    return batches;
}

static void check_share(const surd_tensor *own, const surd_tensor *whole) {
    int64_t rows = surd_tensor_shape(own)[0], all[MOST_RANKS], first = 0, total = 0;
    assert_int_equal(surd_group_all_gather(world, &rows, sizeof rows, all), SURD_OK);
    for (int rank = 0; rank < surd_group_size(world); rank++) {
        if (rank < surd_group_rank(world)) first += all[rank];
        total += all[rank];
        assert_in_range(all[0] - all[rank], 0, 1);
    }
    assert_int_equal(total, surd_tensor_shape(whole)[0]);
    const double *got = surd_tensor_data(own), *wanted = surd_tensor_data(whole);
    for (int64_t i = 0; i < rows; i++) assert_true(got[i] == wanted[first + i]);
}

static void the_shares_in_rank_order_are_the_batch(void **state) {
    (void)state;
    for (int64_t size = 0; size <= ROWS; size++) {
        surd_batches *own = numbered_rows(size, world), *whole = numbered_rows(size, NULL);
        while (surd_batches_epoch(whole) < 2) {
            assert_int_equal(surd_batches_next(whole, NULL), SURD_OK);
            assert_int_equal(surd_batches_next(own, NULL), SURD_OK);
            assert_int_equal(surd_batches_index(own), surd_batches_index(whole));
            assert_int_equal(surd_batches_loaded_rows(own), surd_batches_loaded_rows(whole));
            check_share(surd_batches_tensor(own, "x"), surd_batches_tensor(whole, "x"));
        }
        surd_batches_free(own);
        surd_batches_free(whole);
    }
}

static void wait_for_all(void) {
    char own = 0, all[MOST_RANKS];
    assert_int_equal(surd_group_all_gather(world, &own, 1, all), SURD_OK);
}

static void only_rank_0_writes_a_checkpoint(void **state) {
    (void)state;
    surd_graph *g = surd_graph_new();
    surd_value *w = surd_param(g, "w", SURD_F64, "()", "ones");
    surd_value *loss = surd_sum_all(surd_mul(w, surd_input(g, "x", SURD_F64, "(n,)")));
    surd_store *store = surd_store_new(NULL, 1);
    surd_trainer *trainer = surd_trainer_new(loss, store, NULL);
    surd_batches *batches = numbered_rows(4, world), *alone = numbered_rows(4, NULL);
    assert_int_equal(surd_trainer_distribute(trainer, world), SURD_OK);
    assert_int_equal(surd_batches_next(batches, NULL), SURD_OK);
    assert_int_equal(surd_trainer_bind_batch(trainer, batches), SURD_OK);
    assert_int_equal(surd_trainer_step(trainer), SURD_OK);

    /* Without `replace`, a second writer would fail. */
    surd_checkpoint_options options = {.size = sizeof options, .batches = batches};
    assert_int_equal(surd_save_checkpoint("all.safetensors", store, &options), SURD_OK);
    if (surd_group_rank(world) == 0)
        assert_int_equal(surd_save_checkpoint("first.safetensors", store, NULL), SURD_OK);
    wait_for_all();
    assert_int_equal(surd_load_weights("first.safetensors", store), SURD_OK);
    assert_int_equal(surd_load_checkpoint("all.safetensors", store, alone), SURD_OK);
    assert_int_equal(surd_batches_index(alone), 1);
    assert_int_equal(surd_trainer_steps(trainer), 1);

    surd_batches_free(alone);
    surd_batches_free(batches);
    surd_trainer_free(trainer);
    surd_store_free(store);
    surd_graph_free(g);
}

int main(void) {
    world = surd_group_world();
    if (surd_group_size(world) < 2 || surd_group_size(world) > MOST_RANKS) {
        fprintf(stderr, "this needs 2 to %d ranks. %s\n", MOST_RANKS, surd_last_error());
        return 1;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_shares_in_rank_order_are_the_batch),
                                       cmocka_unit_test(only_rank_0_writes_a_checkpoint)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    surd_group_free(world);
    return failures != 0;
}
