#include "ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

surd_group *world;
surd_device *device;
int rank, ranks;

surd_run *start_together(surd_graph *graph, surd_options options) {
    options.group = world;
    options.device = device;
    return start_with(graph, options);
}

static surd_tensor *copied_to(surd_device *to, const surd_tensor *tensor) {
    assert_non_null(tensor);
    surd_tensor *copy = surd_tensor_new(to, surd_tensor_dtype(tensor), surd_tensor_rank(tensor),
                                        surd_tensor_shape(tensor));
    assert_ok(surd_tensor_copy(copy, tensor, NULL));
    return copy;
}

surd_tensor *place(surd_run *run, const char *name, surd_tensor *tensor) {
    surd_tensor *copy = give(run, name, copied_to(device, tensor));
    surd_tensor_free(tensor);
    return copy;
}

surd_tensor *fetch(const surd_tensor *tensor) { return copied_to(NULL, tensor); }

void expect_fetched(const surd_tensor *tensor, size_t count, const double *numbers) {
    surd_tensor *on_host = fetch(tensor);
    expect_near(on_host, 0, count, numbers);
    surd_tensor_free(on_host);
}

void expect_same_bits_on_all_ranks(const surd_tensor *on_host) {
    size_t bytes = (size_t)surd_tensor_count(on_host) * surd_dtype_size(surd_tensor_dtype(on_host));
    char *all = malloc(bytes * (size_t)ranks + 1);
    assert_ok(surd_group_all_gather(world, surd_tensor_data(on_host), bytes, all));
    for (int other = 0; other < ranks; other++)
        assert_memory_equal(all + bytes * (size_t)other, surd_tensor_data(on_host), bytes);
    free(all);
}

static bool find_device(void) {
    char name[32];
    const char *kind = getenv("SURD_TEST_DEVICE");
    (void)snprintf(name, sizeof name, "cuda:%d", surd_group_local_rank(world));
    return !kind || strcmp(kind, "cuda") != 0 || surd_device_find(name, &device) == SURD_OK;
}

/* The argument is how many ranks there must be. */
int main(int count, char **arguments) {
    world = surd_group_world();
    rank = surd_group_rank(world);
    ranks = surd_group_size(world);
    if (!world || !find_device() || ranks != (count > 1 ? strtol(arguments[1], NULL, 10) : 1)) {
        (void)fprintf(stderr, "%d ranks. %s\n", ranks, surd_last_error());
        return 1;
    }
    int failures = test_operators() + test_plans();
    surd_group_free(world);
    return failures != 0;
}
