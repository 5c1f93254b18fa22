#include "cpu/chain/chain.h"
#include "cpu/pool.h"

typedef struct {
    const sd_chain_job *job;
    void *const *buffers;
    char *scratch;
    bool is_shared;
} launch;

typedef struct {
    const launch *launch;
    char *own; /* the thread's scratch */
    int64_t task, first_unit, units, next_units;
    bool starts_task;
} slice;

static char *scratch_of(const launch *l, int worker) {
    return l->scratch + l->job->partials_bytes + (size_t)worker * l->job->thread_bytes;
}

static const void **source_of_packed(char *own, const sd_chain_step *step) {
    return (const void **)(own + step->packed_from);
}

/* Where the task keeps its part of a reduction. */
static char *task_result(const slice *s, const sd_place *place) {
    const sd_partials *partials = &place->partials;
    char *all = s->launch->buffers[place->buffer];
    if (partials->count > 1)
        all = s->launch->scratch + partials->offset +
              s->task % partials->count * partials->width * place->size;
    return all + s->task / partials->count * place->reach.elements * place->size;
}

static char *address_of(const slice *s, const sd_chain_step *step, const sd_place *place) {
    if (place->kind == SD_PLACE_BUFFER)
        return (char *)s->launch->buffers[place->buffer] +
               sd_reach_offset(&step->slicing, &place->reach, s->first_unit) * place->size;
    return place->kind == SD_PLACE_REDUCTION && s->starts_task ? task_result(s, place)
                                                               : s->own + place->offset;
}

static sd_range range_of(const slice *s, sd_upcoming upcoming) {
    const sd_place *place = upcoming.place;
    if (!place) return (sd_range){0};
    int64_t pitch = place->reach.pitch * place->size;
    int64_t first = s->first_unit + (upcoming.is_for_next_slice ? s->units : 0);
    return (sd_range){(char *)s->launch->buffers[place->buffer] + first * pitch,
                      (upcoming.is_for_next_slice ? s->next_units : s->units) * pitch};
}

/* Returns whether the product has been added to the task's result already. */
static bool run_product(const slice *s, const sd_chain_step *step, const sd_product *p, void **at) {
    bool adds = step->reduces && !s->starts_task && sd_gemm_can_add(p->gemm);
    if (adds) at[2] = task_result(s, &step->places[2]);
    for (int i = 0; i < 3; i++) at[i] = (char *)at[i] + p->offsets[i];
    if (p->constant) {
        at[p->packed] = (void *)p->constant;
    } else if (p->packed >= 0) {
        const void **source = source_of_packed(s->own, step);
        if (*source != at[p->packed]) sd_gemm_pack(p->gemm, at[p->packed], s->own + step->packed);
        *source = at[p->packed];
        at[p->packed] = s->own + step->packed;
    }
    sd_range next[SD_GEMM_RANGES];
    for (int i = 0; i < SD_GEMM_RANGES; i++) next[i] = range_of(s, step->upcoming[i]);
    sd_gemm_run_before(p->gemm, at[0], at[1], at[2], adds, s->own + s->launch->job->step_scratch,
                       next);
    return adds;
}

static void run_routine(const sd_piece *piece, void **at, void *scratch) {
    for (int i = 0; i < piece->step->access_count; i++)
        at[i] = (char *)at[i] + sd_array_start(piece->step, i);
    piece->routine.run(piece->routine.work, at, scratch);
}

static void add_to_task_results(const slice *s, const sd_chain_step *step) {
    for (const sd_place *place = step->places; place < step->places + step->place_count; place++) {
        if (place->kind != SD_PLACE_REDUCTION) continue;
        char *sums = task_result(s, place);
        place->partials.combine(
            &(sd_map_args){{sums}, {sums, s->own + place->offset}, place->reach.elements, 0});
    }
}

static void run_slice(const slice *s) {
    const sd_chain_job *job = s->launch->job;
    void **at = (void **)(s->own + job->addresses);
    for (int i = 0; i < job->chain->step_count; i++) {
        const sd_chain_step *step = &job->steps[i];
        const sd_piece *piece = &step->pieces[s->launch->is_shared][s->units != job->chain->length];
        for (int k = 0; k < step->place_count; k++) at[k] = address_of(s, step, &step->places[k]);
        bool is_added = false;
        switch (piece->step->kind) {
        case SD_STEP_LOOP: sd_tile_run(piece->loop, at, s->own + job->step_scratch); break;
        case SD_STEP_DOT: is_added = run_product(s, step, &piece->product, at); break;
        case SD_STEP_ROUTINE: run_routine(piece, at, s->own + job->step_scratch); break;
        }
        if (step->reduces && !s->starts_task && !is_added) add_to_task_results(s, step);
    }
}

static int64_t units_in(const sd_chain *chain, int64_t index) {
    if (index == chain->outer * chain->slices) return 0;
    return (index + 1) % chain->slices ? chain->length : sd_last_slice_length(chain);
}

static int64_t first_slice_of(const sd_chain_job *job, int64_t task) {
    int64_t each = job->slices_per_group / job->tasks_per_group;
    int64_t extra = job->slices_per_group % job->tasks_per_group;
    int64_t place = task % job->tasks_per_group;
    return task / job->tasks_per_group * job->slices_per_group + place * each +
           sd_min(place, extra);
}

static void run_task(void *context, int64_t task, int worker) {
    const launch *l = context;
    const sd_chain *chain = l->job->chain;
    int64_t first = first_slice_of(l->job, task), end = first_slice_of(l->job, task + 1);
    slice s = {l, scratch_of(l, worker), task, .next_units = units_in(chain, first)};
    s.first_unit = first / chain->slices * chain->inner + first % chain->slices * chain->length;
    for (int64_t index = first; index < end; index++, s.first_unit += s.units) {
        s.starts_task = index == first;
        s.units = s.next_units;
        s.next_units = units_in(chain, index + 1);
        run_slice(&s);
    }
}

static void combine_tasks(const launch *l, const sd_chain_step *step) {
    for (const sd_place *place = step->places; place < step->places + step->place_count; place++)
        if (place->kind == SD_PLACE_REDUCTION && place->partials.count > 1)
            sd_combine_partials(&place->partials, l->scratch + place->partials.offset,
                                l->buffers[place->buffer], l->job->threads);
}

void sd_run_chain(const void *work, void *const *buffers, void *scratch) {
    const sd_chain_job *job = work;
    const sd_chain_step *end = job->steps + job->chain->step_count;
    launch l = {job, buffers, scratch, false};
    for (const sd_chain_step *step = job->steps; step < end; step++)
        for (int worker = 0; step->packed_from && worker < job->workers; worker++)
            *source_of_packed(scratch_of(&l, worker), step) = NULL;
    int64_t task = job->task_count - job->shared_tasks;
    sd_pool_run(job->workers, task, run_task, &l);
    l.is_shared = true;
    for (; task < job->task_count; task++) run_task(&l, task, 0);
    for (const sd_chain_step *step = job->steps; step < end; step++)
        if (step->reduces) combine_tasks(&l, step);
}
