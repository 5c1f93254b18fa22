/* Table lookups on x86-64, by the methods of vr_lookup in cpu/simd/bits.h. */
#include "cpu/jit/x86.h"

#include <string.h>

enum { NONE = SD_IR_NONE, NARROW_ROWS = 8, WIDE_ROWS = 16 };

/* Entries first, first + 1, ... of a column, around again if the vector is longer. */
static int column_from(sd_ir *ir, const char *column, int width, int rows, int first) {
    uint64_t lanes[SD_ALIGNMENT / sizeof(float)] = {0};
    for (int i = 0; i < sd_ir_lanes(ir); i++)
        memcpy(&lanes[i], column + (first + i) % rows * width * ir->real_size,
               (size_t)ir->real_size);
    return sd_ir_constant(ir, lanes);
}

static int apply_with_bits(sd_ir *ir, sd_ir_code code, int a, uint64_t bits) {
    return sd_ir_apply(ir, code, a, sd_ir_splat_bits(ir, bits), NONE);
}

static int gather(sd_ir *ir, const void *table, int width, int column, int key) {
    int row = apply_with_bits(ir, SD_IR_AND, key, WIDE_ROWS - 1);
    unsigned row_bytes = (unsigned)width * sizeof(double);
    int offset = row_bytes & (row_bytes - 1)
                     ? apply_with_bits(ir, SD_IR_MUL_WORDS, row, row_bytes)
                     : sd_ir_apply_with(ir, SD_IR_SHIFT_LEFT, row, __builtin_ctz(row_bytes));
    sd_ir_op pairs = {
        .code = SD_IR_GATHER_PAIRS,
        .in = {apply_with_bits(ir, SD_IR_ADD_BITS, offset, (uintptr_t)table), NONE, NONE},
        .immediate = (column & ~1) * (int64_t)sizeof(double)};
    int even = sd_ir_add(ir, pairs);
    pairs.first = 1;
    int odd = sd_ir_add(ir, pairs);
    return sd_ir_apply(ir, column % 2 ? SD_IR_ZIP_SECONDS : SD_IR_ZIP_FIRSTS, even, odd, NONE);
}

int sd_target_lookup(const sd_machine *machine, sd_ir *ir, const void *table, int width, int column,
                     int key) {
    const char *entries = (const char *)table + column * ir->real_size;
    if (ir->real_size == sizeof(float))
        return sd_ir_apply(ir, SD_IR_PERMUTE, key, column_from(ir, entries, width, NARROW_ROWS, 0),
                           NONE);
    if (!sd_x86_is_evex(machine)) return gather(ir, table, width, column, key);
    int first = column_from(ir, entries, width, WIDE_ROWS, 0);
    int later = column_from(ir, entries, width, WIDE_ROWS, WIDE_ROWS / 2);
    return sd_ir_apply(ir, SD_IR_PERMUTE_TWO, key, first, later);
}
