#include "cpu/jit/ir.h"

#include "base/table.h"

#include <string.h>

enum { COMPUTED_BYTES = offsetof(sd_ir_op, block) };

void sd_ir_start_body(sd_ir *ir) {
    ir->ops.count = 0;
    ir->block = SD_IR_NONE;
    memset(ir->buckets, SD_IR_NONE, sizeof ir->buckets);
}

void sd_ir_free(sd_ir *ir) {
    sd_free(ir->ops.items);
    sd_free(ir->pool.items);
}

static int append(sd_ir *ir, sd_ir_op op) {
    op.block = sd_ir_is_source(op.code) ? SD_IR_NONE : ir->block;
    ir->failed = ir->failed || !SD_PUSH(&ir->ops, op);
    return ir->failed ? 0 : (int)ir->ops.count - 1;
}

static bool is_visible(const sd_ir *ir, const sd_ir_op *op) {
    return op->block == SD_IR_NONE || ir->ops.items[op->block].immediate == SD_IR_NONE;
}

int sd_ir_add(sd_ir *ir, sd_ir_op op) {
    if (op.code >= SD_IR_FETCH || ir->failed) return append(ir, op);
    int *bucket = &ir->buckets[sd_hash(0, &op, COMPUTED_BYTES) % SD_IR_BUCKETS];
    for (int at = *bucket; at != SD_IR_NONE; at = ir->ops.items[at].same_bucket) {
        const sd_ir_op *other = &ir->ops.items[at];
        if (memcmp(other, &op, COMPUTED_BYTES) == 0 && is_visible(ir, other)) return at;
    }
    op.same_bucket = *bucket;
    return *bucket = append(ir, op);
}

int sd_ir_apply(sd_ir *ir, sd_ir_code code, int a, int b, int c) {
    return sd_ir_add(ir, (sd_ir_op){.code = code, .in = {a, b, c}});
}

int sd_ir_apply_with(sd_ir *ir, sd_ir_code code, int a, int64_t immediate) {
    return sd_ir_add(
        ir, (sd_ir_op){.code = code, .in = {a, SD_IR_NONE, SD_IR_NONE}, .immediate = immediate});
}

int sd_ir_constant(sd_ir *ir, const uint64_t *lanes) {
    unsigned char vector[SD_ALIGNMENT];
    for (int i = 0; i < sd_ir_lanes(ir); i++) {
        if (ir->real_size == sizeof(uint32_t))
            memcpy(vector + i * sizeof(uint32_t), &(uint32_t){(uint32_t)lanes[i]},
                   sizeof(uint32_t));
        else
            memcpy(vector + i * sizeof *lanes, &lanes[i], sizeof *lanes);
    }
    size_t at = 0, bytes = (size_t)ir->vector_bytes;
    while (at < ir->pool.count && (memcmp(ir->pool.items + at, vector, sizeof *lanes) != 0 ||
                                   memcmp(ir->pool.items + at, vector, bytes) != 0))
        at += bytes;
    if (at == ir->pool.count) {
        ir->failed = ir->failed || !SD_RESERVE(&ir->pool, at + bytes);
        if (ir->failed) return 0;
        memcpy(ir->pool.items + at, vector, bytes);
        ir->pool.count += bytes;
    }
    return sd_ir_apply_with(ir, SD_IR_CONSTANT, SD_IR_NONE, (int64_t)at);
}

int sd_ir_splat_bits(sd_ir *ir, uint64_t bits) {
    uint64_t lanes[SD_ALIGNMENT / sizeof(uint32_t)];
    for (size_t i = 0; i < SD_COUNT(lanes); i++) lanes[i] = bits;
    return sd_ir_constant(ir, lanes);
}

void sd_ir_when(sd_ir *ir, int mask) {
    ir->block = sd_ir_apply_with(ir, SD_IR_WHEN, mask, SD_IR_NONE);
}

int sd_ir_patch(sd_ir *ir, int old, int mask, int with) {
    return append(ir, (sd_ir_op){.code = SD_IR_SELECT, .in = {mask, with, old}, .is_patch = true});
}

void sd_ir_end(sd_ir *ir) {
    int end = sd_ir_apply_with(ir, SD_IR_END, SD_IR_NONE, 0);
    if (ir->failed) return;
    ir->ops.items[ir->block].immediate = end;
    ir->block = ir->ops.items[ir->block].block;
}
