/* Fills one instruction set's table. */
#include "cpu/kernels/entries.h"

#include <string.h>

void SD_FOR_ISA(sd_enter_kernels)(sd_kernels *table);

/* `dtype` is stored as `bits` is, so whatever only moves or orders those bits serves it too. */
static void share(sd_kernels *table, surd_dtype dtype, surd_dtype bits, sd_primitive last) {
    for (int p = 0; p <= (int)last; p++) {
        table->map[p][dtype] = table->map[p][bits];
        table->reduce[p][dtype] = table->reduce[p][bits];
        memcpy(table->map_uniform[p][dtype], table->map_uniform[p][bits], 2 * sizeof(sd_map_fn));
    }
}

void SD_FOR_ISA(sd_enter_kernels)(sd_kernels *table) {
#define ENTER(name) SD_FOR_ISA(name)(table);
    SD_FOR_ENTRIES(ENTER)
    share(table, SURD_BOOL, SURD_U8, SD_NOT_EQUAL);
    share(table, SURD_F16, SURD_U16, SD_WHERE);
    share(table, SURD_BF16, SURD_U16, SD_WHERE);
    memcpy(table->cast[SURD_BOOL], table->cast[SURD_U8], sizeof table->cast[SURD_U8]);
}
