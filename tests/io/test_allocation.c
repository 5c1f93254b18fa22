/* Files, batches and checkpoints, with each allocation refused in turn. */
#include "api/allocator.h"
#include "io/folder.h"

#include <string.h>
#include <surd/io.h>

/* Goes from a table to batches, and through a checkpoint and back. */
static surd_status use_everything(void) {
    surd_tensor *x = surd_load("table", "x,1:");
    surd_batch_options batching = {.size = sizeof batching, .batch_size = 2, .shuffle = 1};
    surd_batches *batches = surd_batches_new(1, (const char *[]){"x"}, &x, &batching);
    surd_store *store = batches ? surd_store_new(NULL, 1) : NULL;
    surd_status status = surd_store_set(store, "w", x);
    surd_checkpoint_options options = {.size = sizeof options, .batches = batches, .replace = 1};
    if (status == SURD_OK) status = surd_save_checkpoint("saved", store, &options);
    if (status == SURD_OK) status = surd_load_checkpoint("saved", store, batches);
    long before = allocations;
    for (int i = 0; i < 5 && status == SURD_OK; i++) status = surd_batches_next(batches, NULL);
    assert_int_equal(allocations, before);
    surd_store_free(store);
    surd_batches_free(batches);
    surd_tensor_free(x);
    return status;
}

static void each_allocation_may_fail_and_batches_need_none(void **state) {
    (void)state;
    static const char table[] = "x,y\n1,2\n3,\n4,5.5\n6,7\n";
    write_bytes("table", table, strlen(table));
    assert_ok(use_everything());
    long total = allocations;
    for (refused = 0; refused < total; refused++) {
        allocations = 0;
        assert_int_equal(use_everything(), SURD_E_MEMORY);
    }
    assert_int_equal(count_files(false), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {in_folder(each_allocation_may_fail_and_batches_need_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
