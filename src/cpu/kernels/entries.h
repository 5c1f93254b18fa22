/* The functions by which the kernels' sources enter themselves in a table. */
#ifndef SD_CPU_KERNELS_ENTRIES_H
#define SD_CPU_KERNELS_ENTRIES_H

#include "cpu/kernels.h"

/* Starts the definition of a source's entry, which table.c must list. */
#define SD_ENTRY(name)                                                                             \
    void SD_FOR_TYPE(name)(sd_kernels * table);                                                    \
    void SD_FOR_TYPE(name)(sd_kernels * table)

/* Enters `name`, and its forms `name_left` and `name_right`, in which that operand is uniform. */
#define SD_ENTER_BINARY(table, primitive, dtype, name)                                             \
    ((table)->map[primitive][dtype] = (name),                                                      \
     (table)->map_uniform[primitive][dtype][0] = name##_left,                                      \
     (table)->map_uniform[primitive][dtype][1] = name##_right)

#endif
