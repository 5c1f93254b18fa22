/* None of this knows the number of threads, since the slices decide the order of summation. */
#include "compile/chains.h"

#include <math.h>

enum {
    /* What the largest step should touch in a slice. The steps around it need cache as well. */
    SLICE_BYTES = 160 << 10,
    SMALLEST_SLICE = 24 << 10,
    CACHE_BYTES = 768 << 10,
    FEWEST_SLICES = 4,
    ENOUGH_SLICES = 32,
    /* Whole tiles of any product, and whole vectors. */
    ROWS = 48,
    FEWEST_TERMS = 96,
    /* Every thread keeps its own copy of what is shared, so that must be small. */
    MOST_SHARED = 1 << 20,
    /* A product reads it again for each slice, so it must stay in a core's own cache. */
    MOST_SHARED_BY_PRODUCT = 384 << 10,
    OWN_PER_SHARED = 4,
    OWN_PER_REDUCED = 8,
    /* A routine rearranges what its items share for each slice, which must stay a small part. */
    CYCLES_PER_SHARED_BYTE = 10,
    /* For estimates. */
    FAR_BYTES_PER_CYCLE = 8,
    NEAR_BYTES_PER_CYCLE = 32,
    CYCLES_PER_CALL = 300,
};

bool sd_is_worth_cutting(const sd_plan *plan, const sd_step *step) {
    double bytes = 0;
    for (int i = 0; i < step->access_count; i++)
        bytes += (double)sd_buffer_bytes(&plan->buffers.items[step->accesses[i].buffer]);
    return bytes >= FEWEST_SLICES * SMALLEST_SLICE;
}

static int64_t cut_extent(const sd_link *link) {
    return link->slicing.leading.dims[link->slicing.leading.rank - 1];
}

bool sd_is_sound_link(const sd_link *link) {
    double own = link->own * (double)cut_extent(link) / (double)link->slicing.per_unit;
    if (link->shared + link->reduced <= SMALLEST_SLICE) return true;
    double most = link->step->kind == SD_STEP_DOT ? MOST_SHARED_BY_PRODUCT : MOST_SHARED;
    return link->shared + link->reduced <= most &&
           OWN_PER_SHARED * link->shared + OWN_PER_REDUCED * link->reduced <= own;
}

/* What the links ask of a slice's length. */
typedef struct {
    int64_t least, multiple;
    double bytes; /* of the largest step, per unit */
} demands;

static void add_demands(const sd_link *link, demands *d) {
    const sd_slicing *s = &link->slicing;
    d->bytes = fmax(d->bytes, link->own);
    /* A sink must be left something to fold. */
    if (link->results) d->least = sd_max(d->least, 2);
    if (link->step->kind == SD_STEP_ROUTINE) {
        double cycles = sd_step_cycles(link->step) * (double)s->per_unit / (double)cut_extent(link);
        d->least = sd_max(d->least, (int64_t)ceil(CYCLES_PER_SHARED_BYTE *
                                                  (link->shared + link->reduced) / cycles));
    }
    if (link->step->kind != SD_STEP_DOT || s->leading.rank <= link->step->dot.batch.rank) return;
    d->least = sd_max(d->least, sd_ceil_div(s->cuts_terms ? FEWEST_TERMS : ROWS, s->per_unit));
    if (s->per_unit < ROWS)
        d->multiple =
            sd_common_multiple(d->multiple, sd_common_multiple(ROWS, s->per_unit) / s->per_unit);
}

static void choose_length(const demands *d, sd_chain *chain) {
    double all = d->bytes * (double)chain->outer * (double)chain->inner;
    double bytes = fmax(SMALLEST_SLICE, fmin(SLICE_BYTES, all / ENOUGH_SLICES));
    int64_t length = sd_max(d->least, (int64_t)(bytes / d->bytes));
    int64_t multiple = length >= 4 * ROWS ? ROWS : d->multiple;
    length = sd_ceil_div(chain->inner, sd_max(chain->inner / length, 1));
    if (length >= multiple) length = (length + multiple / 2) / multiple * multiple;
    chain->length = sd_min(length, chain->inner);
    chain->slices = sd_ceil_div(chain->inner, chain->length);
    if (sd_last_slice_length(chain) < sd_max(sd_min(d->least, 2), chain->length / 4))
        chain->slices--;
}

double sd_size_chain(const sd_link *const *links, int count, int64_t units, sd_chain *chain) {
    *chain = (sd_chain){.step_count = count, .outer = 1};
    demands d = {1, 1, 1};
    double reused = 0, per_slice = 0, cycles = 0;
    bool only_loops = true;
    for (int i = 0; i < count; i++) {
        const sd_link *link = links[i];
        int64_t outer = sd_shape_count(&link->slicing.leading) / cut_extent(link);
        chain->outer = sd_common_multiple(chain->outer, outer);
        add_demands(link, &d);
        reused += link->reused;
        per_slice += CYCLES_PER_CALL + (link->shared + 3 * link->reduced) / NEAR_BYTES_PER_CYCLE;
        cycles += sd_step_cycles(link->step);
        only_loops &= link->step->kind == SD_STEP_LOOP;
    }
    chain->inner = units / chain->outer;
    if (only_loops || chain->inner < 2) return 0;
    choose_length(&d, chain);
    double slices = (double)chain->outer * (double)chain->slices;
    if (slices < FEWEST_SLICES) return 0;
    /* A slice that outgrows a core's own cache may still stay in the shared one. */
    double kept = fmin(1, sqrt(CACHE_BYTES / (d.bytes * (double)chain->length)));
    double saved = kept * reused * (double)units / FAR_BYTES_PER_CYCLE;
    /* On average, a thread waits half a slice for the last one. */
    return saved - slices * per_slice - cycles / slices / 2;
}
