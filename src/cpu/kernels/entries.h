/* The functions by which the kernels' sources enter themselves in a table. */
#ifndef SD_CPU_KERNELS_ENTRIES_H
#define SD_CPU_KERNELS_ENTRIES_H

#include "cpu/kernels.h"

#define SD_FOR_REALS(apply, name) apply(name##_f32) apply(name##_f64)
#define SD_FOR_INTEGERS(apply, name)                                                               \
    apply(name##_i8) apply(name##_i16) apply(name##_i32) apply(name##_i64) apply(name##_u8)        \
        apply(name##_u16) apply(name##_u32) apply(name##_u64)
#define SD_FOR_NUMBERS(apply, name) SD_FOR_REALS(apply, name) SD_FOR_INTEGERS(apply, name)

#define SD_FOR_ENTRIES(apply)                                                                      \
    SD_FOR_NUMBERS(apply, sd_enter_arithmetic)                                                     \
    SD_FOR_NUMBERS(apply, sd_enter_casts)                                                          \
    SD_FOR_NUMBERS(apply, sd_enter_comparisons)                                                    \
    SD_FOR_NUMBERS(apply, sd_enter_copies)                                                         \
    SD_FOR_NUMBERS(apply, sd_enter_gemm)                                                           \
    SD_FOR_NUMBERS(apply, sd_enter_reductions)                                                     \
    SD_FOR_REALS(apply, sd_enter_peak)                                                             \
    SD_FOR_REALS(apply, sd_enter_elementary)

#define SD_DECLARE_ENTRY(name) void SD_FOR_ISA(name)(sd_kernels * table);
SD_FOR_ENTRIES(SD_DECLARE_ENTRY)

/* Enters `name`, and its forms `name_left` and `name_right`, in which that operand is uniform. */
#define SD_ENTER_BINARY(table, primitive, dtype, name)                                             \
    ((table)->map[primitive][dtype] = (name),                                                      \
     (table)->map_uniform[primitive][dtype][0] = name##_left,                                      \
     (table)->map_uniform[primitive][dtype][1] = name##_right)

#endif
