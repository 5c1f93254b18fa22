/* Fills one instruction set's table. */
#include "cpu/kernels/entries.h"

#include <string.h>

#define SD_FOR_REALS(apply, name) apply(name##_f32) apply(name##_f64)
#define SD_FOR_INTEGERS(apply, name)                                                               \
    apply(name##_i8) apply(name##_i16) apply(name##_i32) apply(name##_i64) apply(name##_u8)        \
        apply(name##_u16) apply(name##_u32) apply(name##_u64)
#define SD_ONCE(apply, name) apply(name)
#define SD_FOR_NUMBERS(apply, name) SD_FOR_REALS(apply, name) SD_FOR_INTEGERS(apply, name)

#define SD_FOR_ENTRIES(apply)                                                                      \
    SD_FOR_NUMBERS(apply, sd_enter_arithmetic)                                                     \
    SD_FOR_NUMBERS(apply, sd_enter_casts)                                                          \
    SD_FOR_NUMBERS(apply, sd_enter_comparisons)                                                    \
    SD_FOR_NUMBERS(apply, sd_enter_copies)                                                         \
    SD_FOR_NUMBERS(apply, sd_enter_gemm)                                                           \
    SD_FOR_NUMBERS(apply, sd_enter_reductions)                                                     \
    SD_ONCE(apply, sd_enter_random)                                                                \
    SD_FOR_NUMBERS(apply, sd_enter_indexing)                                                       \
    SD_FOR_REALS(apply, sd_enter_conv)                                                             \
    SD_FOR_REALS(apply, sd_enter_pooling)                                                          \
    SD_FOR_REALS(apply, sd_enter_peak)                                                             \
    SD_FOR_REALS(apply, sd_enter_elementary)

#define SD_DECLARE_ENTRY(name) void SD_FOR_ISA(name)(sd_kernels * table);
SD_FOR_ENTRIES(SD_DECLARE_ENTRY)

void SD_FOR_ISA(sd_enter_kernels)(sd_kernels *table);

/* `dtype` is stored as `bits` is, so whatever only moves or orders those bits serves it too. */
static void share(sd_kernels *table, surd_dtype dtype, surd_dtype bits, sd_primitive last) {
    for (int p = 0; p <= (int)last; p++) {
        table->map[p][dtype] = table->map[p][bits];
        table->reduce[p][dtype] = table->reduce[p][bits];
        memcpy(table->map_uniform[p][dtype], table->map_uniform[p][bits], 2 * sizeof(sd_map_fn));
    }
}

/* Fills the gaps that a signed type has left. */
static void share_signless(sd_kernels *table, surd_dtype dtype, surd_dtype twin) {
    for (int p = 0; p < SD_PRIMITIVE_COUNT; p++) {
        if (!table->map[p][dtype]) table->map[p][dtype] = table->map[p][twin];
        if (!table->reduce[p][dtype]) table->reduce[p][dtype] = table->reduce[p][twin];
    }
    for (int from = SURD_I8; from <= SURD_U64; from++)
        table->cast[from][dtype] = table->cast[from][twin];
    table->cast[dtype][SURD_BOOL] = table->cast[twin][SURD_BOOL];
}

void SD_FOR_ISA(sd_enter_kernels)(sd_kernels *table) {
#define ENTER(name) SD_FOR_ISA(name)(table);
    SD_FOR_ENTRIES(ENTER)
    share_signless(table, SURD_I8, SURD_U8);
    share_signless(table, SURD_I16, SURD_U16);
    share_signless(table, SURD_I32, SURD_U32);
    share_signless(table, SURD_I64, SURD_U64);
    share(table, SURD_BOOL, SURD_U8, SD_NOT_EQUAL);
    share(table, SURD_F16, SURD_U16, SD_WHERE);
    share(table, SURD_BF16, SURD_U16, SD_WHERE);
    memcpy(table->cast[SURD_BOOL], table->cast[SURD_U8], sizeof table->cast[SURD_U8]);
}
