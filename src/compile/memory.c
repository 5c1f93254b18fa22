/* The memory plan: a best-fit allocator, run once over the steps instead of at each run. */
#include "compile/passes.h"
#include "plan/slicing.h"

#include <string.h>

/* The buffer that is placed: itself, or the bucket that it lies in. */
static int outermost(const sd_plan *plan, int buffer) {
    int bucket = plan->buffers.items[buffer].bucket;
    return bucket ? bucket : buffer;
}

static void note_use(sd_buffer *buffer, int step) {
    if (buffer->first_step < 0) buffer->first_step = step;
    buffer->last_step = step;
}

void sd_find_lifetimes(sd_plan *plan) {
    for (size_t i = 0; i < plan->buffers.count; i++)
        plan->buffers.items[i].first_step = plan->buffers.items[i].last_step = -1;
    for (int i = 0; i < (int)plan->steps.count; i++) {
        const sd_step *step = &plan->steps.items[i];
        for (int k = 0; k < step->access_count; k++) {
            note_use(&plan->buffers.items[step->accesses[k].buffer], i);
            note_use(&plan->buffers.items[outermost(plan, step->accesses[k].buffer)], i);
        }
    }
}

typedef struct {
    size_t start, end;
} gap;

typedef struct {
    SD_ARRAY(gap) gaps; /* in order, and never touching */
    size_t size;
} heap;

static void remove_gap(heap *h, size_t at) {
    h->gaps.count--;
    memmove(&h->gaps.items[at], &h->gaps.items[at + 1], (h->gaps.count - at) * sizeof(gap));
}

static size_t take(heap *h, size_t bytes) {
    /* Looking at no more than these keeps the time linear. */
    enum { MOST_GAPS = 256 };
    gap *best = NULL;
    for (size_t i = h->gaps.count > MOST_GAPS ? h->gaps.count - MOST_GAPS : 0; i < h->gaps.count;
         i++) {
        gap *g = &h->gaps.items[i];
        size_t room = g->end - g->start;
        if (room >= bytes && (!best || room < best->end - best->start)) best = g;
        if (room == bytes) break;
    }
    if (!best) {
        /* The heap grows, starting within a gap at its end if there is one. */
        bool ends_free = h->gaps.count && h->gaps.items[h->gaps.count - 1].end == h->size;
        size_t start = ends_free ? h->gaps.items[--h->gaps.count].start : h->size;
        h->size = start + bytes;
        return start;
    }
    size_t start = best->start;
    best->start += bytes;
    if (best->start == best->end) remove_gap(h, (size_t)(best - h->gaps.items));
    return start;
}

static bool give_back(heap *h, gap freed) {
    if (!SD_RESERVE(&h->gaps, h->gaps.count + 1)) return false;
    gap *gaps = h->gaps.items;
    size_t at = h->gaps.count;
    while (at > 0 && gaps[at - 1].start > freed.start) at--;
    if (at < h->gaps.count && gaps[at].start == freed.end) {
        freed.end = gaps[at].end;
        remove_gap(h, at);
    }
    if (at > 0 && gaps[at - 1].end == freed.start) {
        gaps[at - 1].end = freed.end;
        return true;
    }
    memmove(&gaps[at + 1], &gaps[at], (h->gaps.count++ - at) * sizeof(gap));
    gaps[at] = freed;
    return true;
}

typedef struct {
    sd_plan *plan;
    size_t *held; /* by buffer: the bytes that it has now. A step may name a buffer twice. */
    bool goes_backwards;
} planner;

static size_t bytes_for(const sd_step *step, int access, const sd_buffer *buffer) {
    if (buffer->kind == SD_BUFFER_WORKSPACE || !step->chain)
        return sd_align(sd_buffer_bytes(buffer));
    sd_slicing slicing = sd_slicing_of(step);
    int64_t units = sd_max(step->chain->length, sd_last_slice_length(step->chain));
    int64_t elements = units * sd_reach_of(step, &slicing, access).pitch;
    return sd_align((size_t)elements * surd_dtype_size(buffer->dtype));
}

/* Places the buffers of one kind for steps that all run at once. */
static surd_status place_steps(const planner *p, int first, int count, unsigned kind, heap *h) {
    for (int freeing = 0; freeing < 2; freeing++) {
        for (int index = first; index < first + count; index++) {
            const sd_step *step = &p->plan->steps.items[index];
            for (int k = 0; k < step->access_count; k++) {
                int placed = outermost(p->plan, step->accesses[k].buffer);
                sd_buffer *buffer = &p->plan->buffers.items[placed];
                size_t *held = &p->held[placed];
                if (buffer->kind != kind || (*held > 0) != freeing) continue;
                if (!freeing) {
                    *held = bytes_for(step, k, buffer);
                    buffer->offset = take(h, *held);
                } else if ((p->goes_backwards ? buffer->first_step : buffer->last_step) == index) {
                    if (!give_back(h, (gap){buffer->offset, buffer->offset + *held}))
                        return SURD_E_MEMORY;
                    *held = 0;
                }
                if (h->size > SIZE_MAX / 8)
                    return sd_fail(SURD_E_MEMORY,
                                   "out of memory: the intermediate %s %s is too large",
                                   surd_dtype_name(buffer->dtype), sd_shape_text(&buffer->shape).s);
            }
        }
    }
    return SURD_OK;
}

/* A buffer that begins and ends in the chain needs room for one slice, if each unit has its part.
 */
static void find_slice_buffers(sd_plan *plan, const sd_chain *chain) {
    int end = chain->first_step + chain->step_count;
    for (int index = chain->first_step; index < end; index++) {
        const sd_step *step = &plan->steps.items[index];
        sd_slicing slicing = sd_slicing_of(step);
        for (int k = 0; k < step->access_count; k++) {
            sd_buffer *buffer = &plan->buffers.items[step->accesses[k].buffer];
            if (buffer->kind == SD_BUFFER_WORKSPACE && buffer->first_step == index &&
                buffer->last_step < end && sd_reach_of(step, &slicing, k).pitch)
                buffer->kind = SD_BUFFER_SLICE;
        }
    }
}

static surd_status place_slices(const planner *p, sd_chain *chain) {
    find_slice_buffers(p->plan, chain);
    heap h = {0};
    surd_status status = SURD_OK;
    for (int i = 0; status == SURD_OK && i < chain->step_count; i++)
        status = place_steps(p, chain->first_step + i, 1, SD_BUFFER_SLICE, &h);
    chain->slice_bytes = h.size;
    sd_free(h.gaps.items);
    return status;
}

static surd_status place_workspace(planner p, bool goes_backwards) {
    heap h = {0};
    surd_status status = SURD_OK;
    p.goes_backwards = goes_backwards;
    for (int done = 0, steps = (int)p.plan->steps.count, count; status == SURD_OK && done < steps;
         done += count) {
        const sd_chain *chain = p.plan->steps.items[goes_backwards ? steps - 1 - done : done].chain;
        count = chain ? chain->step_count : 1;
        status = place_steps(&p, goes_backwards ? steps - done - count : done, count,
                             SD_BUFFER_WORKSPACE, &h);
    }
    p.plan->workspace_bytes = h.size;
    sd_free(h.gaps.items);
    return status;
}

/* A large buffer that comes late, such as an embedding's gradient, finds only small gaps. Going
 * backwards it comes first. Forwards is preferred, since it reuses what is still in cache. */
static surd_status place_all(const planner *p) {
    enum { CACHED_BYTES = 16 << 20 };
    sd_plan *plan = p->plan;
    for (int i = 0; i < (int)plan->steps.count; i++) {
        sd_chain *chain = plan->steps.items[i].chain;
        if (chain && chain->first_step == i) SD_TRY(place_slices(p, chain));
    }
    SD_TRY(place_workspace(*p, false));
    size_t forwards = plan->workspace_bytes;
    if (forwards <= CACHED_BYTES) return SURD_OK;
    SD_TRY(place_workspace(*p, true));
    return plan->workspace_bytes < forwards - forwards / 16 ? SURD_OK : place_workspace(*p, false);
}

surd_status sd_plan_memory(sd_plan *plan) {
    sd_find_lifetimes(plan);
    planner p = {.plan = plan, .held = sd_calloc(plan->buffers.count, sizeof *p.held)};
    surd_status status = p.held ? place_all(&p) : SURD_E_MEMORY;
    for (size_t i = 0; i < plan->buffers.count; i++) {
        sd_buffer *buffer = &plan->buffers.items[i];
        if (buffer->bucket) buffer->offset += plan->buffers.items[buffer->bucket].offset;
    }
    sd_free(p.held);
    return status;
}
