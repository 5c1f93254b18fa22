/* The steps that exchange buckets, and those that wait for them. */
#include "compile/passes.h"
#include "plan/exchange.h"

#include <string.h>

static const char *name_of(const sd_exchange_settings *settings) {
    static const char *const names[][2] = {
        [SD_EXCHANGE_SUM] = {"start all_reduce sum", "all_reduce sum"},
        [SD_EXCHANGE_PROD] = {"start all_reduce prod", "all_reduce prod"},
        [SD_EXCHANGE_MAX] = {"start all_reduce max", "all_reduce max"},
        [SD_EXCHANGE_COPY] = {"start broadcast", "broadcast"}};
    return names[settings->op][settings->is_urgent];
}

/* Makes one step of a bucket's, and has their buffers lie in a row. */
static bool join_members(sd_plan *plan, const sd_step *members, int count, sd_step *step) {
    *step = *members;
    step->access_count = count;
    step->accesses = sd_arena_alloc(&plan->arena, (size_t)count, sizeof *step->accesses);
    step->routine.arrays = sd_arena_alloc(&plan->arena, (size_t)count, sizeof(sd_routine_array));
    step->routine.operand_count = 0;
    step->routine.name = name_of(step->routine.settings);
    if (!step->accesses || !step->routine.arrays) return false;
    size_t bytes = 0;
    for (int i = 0; i < count; i++) {
        step->accesses[i] = members[i].accesses[1];
        step->routine.arrays[i] = members[i].routine.arrays[1];
        sd_buffer *buffer = &plan->buffers.items[step->accesses[i].buffer];
        buffer->bucket = (int)plan->buffers.count;
        buffer->offset = bytes;
        bytes += sd_align(sd_buffer_bytes(buffer));
    }
    sd_buffer bucket = {
        .kind = SD_BUFFER_WORKSPACE, .dtype = SURD_U8, .shape = {1, {(int64_t)bytes}}};
    return SD_PUSH(&plan->buffers, bucket);
}

static int bucket_of(const sd_step *step) {
    return sd_step_exchanges(step) ? sd_exchange_of(step)->bucket : -1;
}

surd_status sd_join_exchanges(sd_plan *plan) {
    sd_step *steps = plan->steps.items;
    size_t kept = 0;
    for (size_t first = 0, end; first < plan->steps.count; first = end) {
        sd_step step = steps[first];
        int bucket = bucket_of(&step);
        end = first + 1;
        while (bucket >= 0 && end < plan->steps.count && bucket_of(&steps[end]) == bucket) end++;
        if (bucket >= 0 && !join_members(plan, &steps[first], (int)(end - first), &step))
            return SURD_E_MEMORY;
        steps[kept++] = step;
    }
    plan->steps.count = kept;
    return SURD_OK;
}

typedef struct {
    const sd_plan *plan;
    const sd_step **started; /* by a bucket's buffer, while it is under way */
    sd_step *steps;
    size_t count;
} awaiter;

static void await(awaiter *a, int bucket) {
    if (!a->started[bucket]) return;
    sd_step *step = &a->steps[a->count++];
    *step = *a->started[bucket];
    step->routine.kind = SD_AWAIT;
    step->routine.name = "await";
    a->started[bucket] = NULL;
}

static int bucket_at(const awaiter *a, const sd_step *step, int access) {
    return a->plan->buffers.items[step->accesses[access].buffer].bucket;
}

static void take_steps(awaiter *a, const sd_step *steps, int count) {
    for (int i = 0; i < count; i++)
        for (int k = 0; k < steps[i].access_count; k++) await(a, bucket_at(a, &steps[i], k));
    if (steps->chain) steps->chain->first_step = (int)a->count;
    memcpy(&a->steps[a->count], steps, (size_t)count * sizeof *steps);
    a->count += (size_t)count;
    if (sd_step_exchanges(steps) && !sd_exchange_of(steps)->is_urgent)
        a->started[bucket_at(a, steps, 0)] = steps;
}

static uint64_t signature_with(uint64_t hash, const sd_step *step) {
    const sd_exchange_settings *settings = sd_exchange_of(step);
    const sd_routine_array *arrays = step->routine.arrays;
    int facts[] = {settings->op, settings->root, settings->is_urgent, (int)arrays->dtype,
                   step->access_count};
    hash = sd_hash(hash, facts, sizeof facts);
    for (int i = 0; i < step->access_count; i++) {
        const sd_shape *shape = &arrays[i].layout.shape;
        hash = sd_hash(hash, shape, sizeof(int64_t) * (size_t)(1 + shape->rank));
    }
    return hash;
}

surd_status sd_await_exchanges(sd_plan *plan) {
    size_t room = 2 * plan->steps.count;
    awaiter a = {.plan = plan,
                 .started = sd_calloc(plan->buffers.count, sizeof(sd_step *)),
                 .steps = sd_calloc(room, sizeof(sd_step))};
    if (!a.started || !a.steps) {
        sd_free(a.started);
        sd_free(a.steps);
        return SURD_E_MEMORY;
    }
    for (size_t i = 0, count; i < plan->steps.count; i += count) {
        const sd_step *step = &plan->steps.items[i];
        count = step->chain ? (size_t)step->chain->step_count : 1;
        take_steps(&a, step, (int)count);
        if (sd_step_exchanges(step)) plan->signature = signature_with(plan->signature, step);
    }
    for (size_t i = 0; i < plan->buffers.count; i++) await(&a, (int)i);
    sd_free(a.started);
    sd_free(plan->steps.items);
    plan->steps.items = a.steps;
    plan->steps.count = a.count;
    plan->steps.capacity = room;
    return SURD_OK;
}
