/* Memory for the registers. What is computed for every tile shares it, the most recently freed
 * first since that is warmest. What may be skipped keeps its own. */
#include "cpu/tile_compiler.h"

typedef struct {
    size_t offset, bytes;
} block;

typedef struct {
    SD_ARRAY(block) free;
    size_t end;
} allocator;

static size_t bytes_of(const sd_tile_compiler *c, const sd_reg *r) {
    return sd_align(
        (size_t)(sd_shape_count_over(&c->tiling.tile, r->axes) * r->width * sd_size_of(r->dtype)));
}

static size_t take_block(allocator *a, size_t bytes, bool may_share) {
    enum { FURTHEST = 64 };
    for (size_t back = 1; may_share && back <= a->free.count && back <= FURTHEST; back++) {
        block *found = &a->free.items[a->free.count - back], taken = *found;
        if (taken.bytes != bytes) continue;
        *found = a->free.items[--a->free.count];
        return taken.offset;
    }
    a->end += bytes;
    return a->end - bytes;
}

static void release(sd_tile_compiler *c, allocator *a, const sd_tile_register *placed, int index,
                    int op) {
    sd_reg *r = sd_reg_at(c, index);
    if (r->is_placed || r->last_reader != op || !sd_runs_always(c, r->depends)) return;
    r->last_reader = SD_NONE;
    c->failed = c->failed || !SD_PUSH(&a->free, (block){placed[index].offset, bytes_of(c, r)});
}

static void take(const sd_tile_compiler *c, allocator *a, sd_tile_register *placed, int index,
                 const sd_tile_op *op) {
    const sd_reg *r = sd_reg_at(c, index);
    if (!r->is_placed)
        placed[index].offset = take_block(a, bytes_of(c, r), op->when == SD_TILE_ANY);
}

static void place_for_op(sd_tile_compiler *c, allocator *a, sd_tile_register *placed, int at) {
    const sd_tile_op *op = &c->ops.items[at];
    int streams = op->kind == SD_TILE_SWEEP ? op->sweep->stream_count : 0;
    for (int i = 0; op->kind == SD_TILE_MAP && !op->out[1] && i < SD_MAX_OPERANDS; i++) {
        const sd_reg *operand = sd_reg_at(c, op->in[i]);
        if (operand->dtype == sd_reg_at(c, op->out[0])->dtype && operand->axes == op->axes)
            release(c, a, placed, op->in[i], at);
    }
    for (int i = 0; i < SD_MAX_RESULTS; i++) take(c, a, placed, op->out[i], op);
    for (int i = 0; i < streams; i++)
        if (op->sweep->streams[i].is_written) take(c, a, placed, op->sweep->streams[i].reg, op);
    for (int i = 0; i < streams; i++) release(c, a, placed, op->sweep->streams[i].reg, at);
    for (int i = 0; i < SD_MAX_OPERANDS; i++) release(c, a, placed, op->in[i], at);
    for (int i = 0; i < SD_MAX_RESULTS; i++) release(c, a, placed, op->out[i], at);
}

size_t sd_place_registers(sd_tile_compiler *c, sd_tile_register *placed, size_t start) {
    allocator a = {.end = start};
    for (size_t i = 0; i < c->regs.count; i++) placed[i].constant = sd_reg_at(c, (int)i)->constant;
    for (int at = 0; at < (int)c->ops.count; at++) place_for_op(c, &a, placed, at);
    sd_free(a.free.items);
    return a.end;
}
