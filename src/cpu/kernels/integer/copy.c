/* Block copies of 1- and 2-byte elements. Wider ones go through the float kernels. */
#include "cpu/kernels/element.h"

#if defined(SD_TYPE_U8) || defined(SD_TYPE_U16)
static void copy_block(void *destination, const void *source, const sd_block *block) {
    sd_block b = *block;
    for (int64_t row = 0; row < b.rows; row++) {
        element *restrict to = (element *)destination + row * b.to_row;
        const element *restrict from = (const element *)source + row * b.from_row;
        if (b.to_column == 1 && b.from_column == 1) {
            memcpy(to, from, (size_t)b.columns * sizeof *to);
        } else if (b.to_column == 1 && b.from_column == 0) {
            for (int64_t i = 0; i < b.columns; i++) to[i] = *from;
        } else {
            for (int64_t i = 0; i < b.columns; i++) to[i * b.to_column] = from[i * b.from_column];
        }
    }
}

SD_ENTRY(sd_enter_copies) { table->copy[sizeof(element)] = copy_block; }
#else
SD_ENTRY(sd_enter_copies) { (void)table; }
#endif
