#include "cpu/jit/assembly.h"

#include <string.h>

void sd_assembly_start(sd_assembly *a) {
    for (int i = 0; i < SD_SECTION_COUNT; i++) a->sections[i].count = 0;
    a->labels.count = a->references.count = 0;
    a->current = SD_POOL;
    sd_assembly_place_label(a, sd_assembly_new_label(a));
    a->current = SD_USUAL_CODE;
}

void sd_assembly_free(sd_assembly *a) {
    for (int i = 0; i < SD_SECTION_COUNT; i++) sd_free(a->sections[i].items);
    sd_free(a->labels.items);
    sd_free(a->references.items);
}

static bool append(sd_bytes *to, const void *bytes, size_t count) {
    if (!SD_RESERVE(to, to->count + count)) return false;
    if (count) memcpy(to->items + to->count, bytes, count);
    to->count += count;
    return true;
}

void sd_assembly_append(sd_assembly *a, const void *bytes, size_t count) {
    a->failed = a->failed || !append(&a->sections[a->current], bytes, count);
}

static sd_position here(const sd_assembly *a, size_t ahead) {
    return (sd_position){a->current, a->sections[a->current].count + ahead};
}

int sd_assembly_new_label(sd_assembly *a) {
    a->failed = a->failed || !SD_PUSH(&a->labels, here(a, 0));
    return (int)a->labels.count - 1;
}

void sd_assembly_place_label(sd_assembly *a, int label) {
    if (!a->failed) a->labels.items[label] = here(a, 0);
}

void sd_assembly_refer(sd_assembly *a, size_t ahead, int label) {
    a->failed = a->failed || !SD_PUSH(&a->references, (struct sd_reference){here(a, ahead), label});
}

bool sd_assembly_link(const sd_assembly *a, sd_resolve_fn resolve, sd_bytes *code,
                      size_t starts[SD_SECTION_COUNT]) {
    static const unsigned char padding[SD_ALIGNMENT];
    if (a->failed) return false;
    for (int i = 0; i < SD_SECTION_COUNT; i++) {
        if (!append(code, padding, sd_align(code->count) - code->count)) return false;
        starts[i] = code->count;
        if (!append(code, a->sections[i].items, a->sections[i].count)) return false;
    }
    for (size_t i = 0; i < a->references.count; i++) {
        sd_position from = a->references.items[i].from;
        sd_position to = a->labels.items[a->references.items[i].label];
        size_t at = starts[from.section] + from.offset;
        resolve(code->items + at, (int64_t)(starts[to.section] + to.offset) - (int64_t)at);
    }
    return true;
}
