#include "cpu/chain/chain.h"
#include "cpu/pool.h"

#include <math.h>
#include <string.h>

enum {
    /* Each task leaves partial results, which should be small beside all that it reads. */
    FEWEST_TASKS = 8,
    MOST_TASKS = 64,
    OWN_PER_PARTIAL = 32,
    MOST_SLICES_IN_SEQUENCE = 32,
    /* The least work in a step that repays one more thread. */
    CYCLES_PER_THREAD = 20000,
    /* Prefetching less than this costs more than it saves, as it is likely to be in some cache. */
    FAR_BYTES = 12 << 20,
};

typedef struct {
    const sd_cpu_context *context;
    const sd_step *steps;
    sd_chain_job *job;
    size_t step_bytes[2]; /* that any step needs on one thread, and on all */
} builder;

static const sd_buffer *buffer_of(const builder *b, const sd_place *place) {
    return &b->context->plan->buffers.items[place->buffer];
}

static size_t reserve(size_t *used, size_t bytes) {
    size_t offset = *used;
    *used += sd_align(bytes);
    return offset;
}

static sd_primitive reduction_into(const sd_step *step, int access) {
    for (int i = 0; step->kind == SD_STEP_LOOP && i < step->loop.count; i++) {
        const sd_instr *instr = &step->loop.instrs[i];
        if (instr->kind == SD_INSTR_SINK && instr->access == access) return instr->primitive;
    }
    return SD_ADD;
}

static sd_place place_of(const builder *b, const sd_step *step, const sd_slicing *slicing, int k) {
    sd_place place = {.buffer = step->accesses[k].buffer, .reach = sd_reach_of(step, slicing, k)};
    const sd_buffer *buffer = buffer_of(b, &place);
    place.size = (int64_t)surd_dtype_size(buffer->dtype);
    if (buffer->kind == SD_BUFFER_SLICE) {
        place.kind = SD_PLACE_SLICE;
        place.offset = buffer->offset;
    } else if (step->accesses[k].writes && place.reach.is_shared) {
        sd_primitive primitive = reduction_into(step, k);
        place.kind = SD_PLACE_REDUCTION;
        place.partials =
            (sd_partials){.combine = b->context->kernels->map[primitive][buffer->dtype],
                          .reduce = b->context->kernels->reduce[primitive][buffer->dtype],
                          .size = (int)place.size,
                          .width = place.reach.results * place.reach.elements};
    }
    return place;
}

static bool find_places(const builder *b, int index) {
    const sd_step *step = &b->steps[index];
    sd_chain_step *s = &b->job->steps[index];
    s->slicing = sd_slicing_of(step);
    s->place_count = step->access_count;
    s->places = sd_arena_alloc(b->context->arena, (size_t)s->place_count, sizeof *s->places);
    for (int k = 0; s->places && k < s->place_count; k++) {
        s->places[k] = place_of(b, step, &s->slicing, k);
        s->reduces |= s->places[k].kind == SD_PLACE_REDUCTION;
    }
    return s->places != NULL;
}

static void choose_tasks(sd_chain_job *job) {
    const sd_chain *chain = job->chain;
    int64_t groups = 1;
    double own = 0, reduced = 0;
    for (const sd_chain_step *s = job->steps; s < job->steps + chain->step_count; s++) {
        for (const sd_place *place = s->places; place < s->places + s->place_count; place++) {
            double bytes = (double)(place->reach.elements * place->size);
            if (!place->reach.is_shared) own += bytes * (double)(chain->outer * chain->inner);
            if (place->kind != SD_PLACE_REDUCTION) continue;
            reduced += bytes;
            groups = sd_common_multiple(groups, place->reach.results);
        }
    }
    job->tasks_per_group = job->slices_per_group = chain->outer / groups * chain->slices;
    if (reduced > 0) {
        double tasks = fmin(MOST_TASKS, fmax(FEWEST_TASKS, own / reduced / OWN_PER_PARTIAL));
        /* A power of two divides evenly among most numbers of threads. */
        int64_t wanted = sd_ceil_div(INT64_C(1) << ilogb(tasks), groups);
        int64_t needed = sd_ceil_div(job->slices_per_group, MOST_SLICES_IN_SEQUENCE);
        job->tasks_per_group = sd_min(job->slices_per_group, sd_max(wanted, needed));
    }
    job->task_count = groups * job->tasks_per_group;
}

static void share_among_threads(const builder *b) {
    sd_chain_job *job = b->job;
    const sd_chain *chain = job->chain;
    double cycles = 0;
    for (int i = 0; i < chain->step_count; i++) cycles += sd_step_cycles(&b->steps[i]);
    job->threads = (int)sd_min(b->context->options->threads, SD_MAX_THREADS);
    int64_t threads = (int64_t)fmax(1, fmin(job->threads, cycles / CYCLES_PER_THREAD));
    double per_step = cycles / (double)(chain->outer * chain->slices) / chain->step_count;
    double sharers = fmin((double)threads, per_step / CYCLES_PER_THREAD);
    int64_t left_over = job->task_count % threads;
    /* Threads that take many tasks each drift apart anyway. */
    bool is_short = job->task_count < FEWEST_TASKS * threads;
    if (is_short && 1.25 * (double)left_over < sharers) job->shared_tasks = left_over;
    job->workers = (int)sd_max(1, sd_min(threads, job->task_count - job->shared_tasks));
}

/* A loop must be able to tell that it loads and stores the same state. */
static void number_by_access(const sd_chain_step *s, sd_step *slice) {
    for (int k = 0; k < s->place_count; k++) {
        int first = 0;
        while (s->places[first].buffer != s->places[k].buffer ||
               memcmp(s->places[first].reach.strides, s->places[k].reach.strides,
                      sizeof s->places[k].reach.strides) != 0)
            first++;
        slice->accesses[k].buffer = first;
    }
}

static bool stays_put(const sd_place *place) {
    for (int axis = 0; axis < SURD_MAX_RANK; axis++)
        if (place->reach.strides[axis]) return false;
    return true;
}

/* A last slice is too rare to have its operands packed for it, unless that is done beforehand. */
static bool prepare_product(const builder *b, sd_chain_step *s, const sd_step *slice, int threads,
                            bool is_last, sd_product *product) {
    unsigned constants = 0, shared = 0;
    for (int i = 0; i < 2; i++) {
        const sd_place *place = &s->places[i];
        constants |= (unsigned)(buffer_of(b, place)->kind == SD_BUFFER_CONSTANT && stays_put(place))
                     << i;
        shared |= (unsigned)(place->reach.is_shared && !is_last && b->job->chain->slices > 1) << i;
    }
    if (!sd_plan_product(b->context, slice, threads, constants | shared, product)) return false;
    if (product->packed < 0) return true;
    if (constants >> product->packed & 1)
        return sd_pack_constant(b->context, buffer_of(b, &s->places[product->packed]), product);
    if (!s->packed_from) {
        s->packed = reserve(&b->job->thread_bytes, sd_gemm_packed_bytes(product->gemm));
        s->packed_from = reserve(&b->job->thread_bytes, sizeof(void *));
    }
    return true;
}

static bool prepare_piece(builder *b, int index, bool is_shared, bool is_last) {
    const sd_chain *chain = b->job->chain;
    sd_chain_step *s = &b->job->steps[index];
    sd_piece *piece = &s->pieces[is_shared][is_last];
    int64_t units = is_last ? sd_last_slice_length(chain) : chain->length;
    sd_step *slice = sd_arena_alloc(b->context->arena, 1, sizeof *slice);
    if (!slice || !sd_slice_step(&b->steps[index], &s->slicing, units, b->context->arena, slice))
        return false;
    int threads = is_shared ? b->job->threads : 1;
    size_t bytes;
    piece->step = slice;
    if (slice->kind == SD_STEP_DOT) {
        if (!prepare_product(b, s, slice, threads, is_last, &piece->product)) return false;
        bytes = sd_gemm_scratch_bytes(piece->product.gemm);
    } else if (slice->kind == SD_STEP_ROUTINE) {
        if (!sd_plan_routine(b->context, &slice->routine, threads, &piece->routine)) return false;
        bytes = piece->routine.scratch_bytes;
    } else {
        number_by_access(s, slice);
        piece->loop = sd_tile_compile(b->context, slice, threads);
        if (!piece->loop) return false;
        bytes = sd_tile_scratch_bytes(piece->loop);
    }
    if (bytes > b->step_bytes[is_shared]) b->step_bytes[is_shared] = bytes;
    return true;
}

static bool prepare_pieces(builder *b) {
    const sd_chain_job *job = b->job;
    const bool is_used[2] = {job->shared_tasks < job->task_count, job->shared_tasks != 0};
    bool last_differs = sd_last_slice_length(job->chain) != job->chain->length;
    for (int i = 0; i < job->chain->step_count; i++)
        for (int is_shared = 0; is_shared < 2; is_shared++)
            for (int is_last = 0; is_used[is_shared] && is_last <= last_differs; is_last++)
                if (!prepare_piece(b, i, is_shared, is_last)) return false;
    return true;
}

/* Whether the access is the first to touch a run of memory that is new with each slice. */
static bool is_streamed(const sd_chain_job *job, int index, const sd_place *place) {
    if (place->kind != SD_PLACE_BUFFER || place->reach.pitch > 2 * place->reach.elements)
        return false;
    for (const sd_chain_step *s = job->steps; s <= job->steps + index; s++)
        for (const sd_place *other = s->places; other < s->places + s->place_count; other++)
            if (other->buffer == place->buffer) return other == place;
    return false;
}

static int64_t bytes_of(sd_upcoming upcoming) {
    return upcoming.place ? upcoming.place->reach.pitch * upcoming.place->size : 0;
}

static double bytes_streamed(const sd_chain_job *job) {
    double bytes = 0;
    for (int i = 0; i < job->chain->step_count; i++) {
        const sd_chain_step *s = &job->steps[i];
        for (const sd_place *place = s->places; place < s->places + s->place_count; place++)
            if (is_streamed(job, i, place)) bytes += (double)(place->reach.pitch * place->size);
    }
    return bytes * (double)(job->chain->outer * job->chain->inner);
}

/* Keeps the largest few, largest first. */
static void offer(sd_upcoming *kept, sd_upcoming offered) {
    for (int i = 0; i < SD_GEMM_RANGES; i++) {
        if (bytes_of(offered) <= bytes_of(kept[i])) continue;
        sd_upcoming displaced = kept[i];
        kept[i] = offered;
        offered = displaced;
    }
}

/* A product prefetches for the steps after it, up to and including the next product. */
static void find_upcoming(const builder *b, int product) {
    const sd_chain_job *job = b->job;
    int index = product;
    do {
        index = (index + 1) % job->chain->step_count;
        const sd_chain_step *s = &job->steps[index];
        for (const sd_place *place = s->places; place < s->places + s->place_count; place++)
            if (is_streamed(job, index, place))
                offer(job->steps[product].upcoming, (sd_upcoming){place, index <= product});
    } while (b->steps[index].kind != SD_STEP_DOT);
}

/* Returns the size of the scratch. */
static size_t lay_out_scratch(const builder *b) {
    sd_chain_job *job = b->job;
    size_t most_terms = 0, most_places = 0;
    for (sd_chain_step *s = job->steps; s < job->steps + job->chain->step_count; s++) {
        size_t terms = 0;
        for (sd_place *place = s->places; place < s->places + s->place_count; place++) {
            if (place->kind != SD_PLACE_REDUCTION) continue;
            sd_partials *partials = &place->partials;
            place->offset =
                job->thread_bytes + reserve(&terms, (size_t)(place->reach.elements * place->size));
            partials->count = job->task_count / place->reach.results;
            if (partials->count > 1)
                partials->offset =
                    reserve(&job->partials_bytes,
                            (size_t)(partials->count * partials->width * place->size));
        }
        if (terms > most_terms) most_terms = terms;
        if ((size_t)s->place_count > most_places) most_places = (size_t)s->place_count;
    }
    reserve(&job->thread_bytes, most_terms);
    job->addresses = reserve(&job->thread_bytes, most_places * sizeof(void *));
    job->step_scratch = reserve(&job->thread_bytes, b->step_bytes[false]);
    /* By the time that slices are shared, the other workers' scratch is free. */
    size_t apart = (size_t)job->workers * job->thread_bytes;
    size_t shared = job->step_scratch + b->step_bytes[true];
    return job->partials_bytes + (apart > shared ? apart : shared);
}

bool sd_prepare_chain(const sd_cpu_context *context, size_t step, sd_job *job) {
    builder b = {context,
                 &context->plan->steps.items[step],
                 sd_arena_alloc(context->arena, 1, sizeof(sd_chain_job)),
                 {0}};
    const sd_chain *chain = b.steps->chain;
    if (!b.job) return false;
    *b.job = (sd_chain_job){
        .chain = chain,
        .steps = sd_arena_alloc(context->arena, (size_t)chain->step_count, sizeof(sd_chain_step)),
        .thread_bytes = chain->slice_bytes};
    if (!b.job->steps) return false;
    for (int i = 0; i < chain->step_count; i++)
        if (!find_places(&b, i)) return false;
    choose_tasks(b.job);
    share_among_threads(&b);
    if (!prepare_pieces(&b)) return false;
    for (int i = 0, is_far = bytes_streamed(b.job) > FAR_BYTES; is_far && i < chain->step_count;
         i++)
        if (b.steps[i].kind == SD_STEP_DOT) find_upcoming(&b, i);
    *job = (sd_job){sd_run_chain, b.job, lay_out_scratch(&b), (size_t)chain->step_count, "chain"};
    return true;
}
