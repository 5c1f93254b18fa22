/* The last stage of a reduction that several tasks share. The tree depends on the shape alone. */
#include "cpu/pool.h"
#include "cpu/tile_program.h"

enum {
    COLUMNS_PER_TASK = 512,
    SMALL_JOB = 32 << 10 /* elements, below which threads do not pay */
};

typedef struct {
    const sd_partials *partials;
    char *memory, *result;
} job;

static void combine_columns(void *context, int64_t task, int worker) {
    (void)worker;
    const job *j = context;
    int64_t size = j->partials->size, width = j->partials->width;
    int64_t first = task * COLUMNS_PER_TASK, count = j->partials->count;
    sd_map_args args = {.count = sd_min(COLUMNS_PER_TASK, width - first)};
    for (int64_t apart = 1; apart < count; apart *= 2) {
        for (int64_t row = 0; row + apart < count; row += 2 * apart) {
            char *kept = j->memory + (row * width + first) * size;
            args.in[0] = kept;
            args.in[1] = kept + apart * width * size;
            args.out[0] = 2 * apart < count ? kept : j->result + first * size;
            j->partials->combine(&args);
        }
    }
}

void sd_combine_partials(const sd_partials *partials, void *memory, void *result, int threads) {
    if (partials->width <= COLUMNS_PER_TASK || partials->width * partials->count < SMALL_JOB) {
        partials->reduce(result, memory, 1, partials->count, partials->width, memory);
        return;
    }
    job j = {partials, memory, result};
    sd_pool_run(threads, sd_ceil_div(partials->width, COLUMNS_PER_TASK), combine_columns, &j);
}
