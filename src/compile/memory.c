/* The memory plan: a best-fit allocator, run once over the steps instead of at each run. */
#include "compile/passes.h"

#include <string.h>

void sd_find_lifetimes(sd_plan *plan) {
    for (size_t i = 0; i < plan->buffers.count; i++)
        plan->buffers.items[i].first_step = plan->buffers.items[i].last_step = -1;
    for (int i = 0; i < (int)plan->steps.count; i++) {
        const sd_step *step = &plan->steps.items[i];
        for (int k = 0; k < step->access_count; k++) {
            sd_buffer *buffer = &plan->buffers.items[step->accesses[k].buffer];
            if (buffer->first_step < 0) buffer->first_step = i;
            buffer->last_step = i;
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
    gap *best = NULL;
    for (size_t i = 0; i < h->gaps.count; i++) {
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

/* A step may name a buffer twice, so `is_held` says which have their space. */
static surd_status place_step(sd_plan *plan, int index, heap *h, bool *is_held) {
    const sd_step *step = &plan->steps.items[index];
    for (int freeing = 0; freeing < 2; freeing++) {
        for (int k = 0; k < step->access_count; k++) {
            int id = step->accesses[k].buffer;
            sd_buffer *buffer = &plan->buffers.items[id];
            size_t bytes = sd_align(sd_buffer_bytes(buffer));
            if (buffer->kind != SD_BUFFER_WORKSPACE || is_held[id] != freeing) continue;
            if (freeing && buffer->last_step != index) continue;
            is_held[id] = !freeing;
            if (!freeing)
                buffer->offset = take(h, bytes);
            else if (!give_back(h, (gap){buffer->offset, buffer->offset + bytes}))
                return SURD_E_MEMORY;
            if (h->size > SIZE_MAX / 8)
                return sd_fail(SURD_E_MEMORY, "out of memory: the intermediate %s %s is too large",
                               surd_dtype_name(buffer->dtype), sd_shape_text(&buffer->shape).s);
        }
    }
    return SURD_OK;
}

surd_status sd_plan_memory(sd_plan *plan) {
    sd_find_lifetimes(plan);
    heap h = {0};
    bool *is_held = sd_calloc(plan->buffers.count, sizeof *is_held);
    surd_status status = is_held ? SURD_OK : SURD_E_MEMORY;
    for (int i = 0; status == SURD_OK && i < (int)plan->steps.count; i++)
        status = place_step(plan, i, &h, is_held);
    plan->workspace_bytes = h.size;
    sd_free(is_held);
    sd_free(h.gaps.items);
    return status;
}
