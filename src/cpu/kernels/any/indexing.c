/* Scatter-add, running sums and ranks, as plain loops for the compiler's vectoriser. */
#include "graph/indexing.h"
#include "cpu/indexing_kernels.h"
#include "cpu/kernels/element.h"

#if defined(SD_TYPE_F32) || defined(SD_TYPE_F64) || defined(SD_TYPE_U64)

#if defined(SD_TYPE_U64)
typedef uint64_t wide;
#define TOTAL integer
#define NOTHING 0
#else
typedef double wide;
#define TOTAL real
#define NOTHING (-0.0) /* adding it keeps the sign of a zero */
#endif

#if defined(SD_TYPE_F32)
typedef int32_t key;
#else
typedef int64_t key;
#endif

/* Rows that are added up side by side, since each sum has to wait for the one before. */
enum { ABREAST = 4 };
enum { ROWS_AHEAD = 8 };

SD_INLINE bool is_wanted(const sd_scatter_block *b, int64_t place) {
    return (uint64_t)(place - b->first) < (uint64_t)(b->end - b->first);
}

static void add_rows(sd_scatter_block b, element *result, const int64_t *indices,
                     const element *values) {
    for (int64_t j = 0; j < b.box[1]; j++) {
        int64_t later =
            indices[(j + ROWS_AHEAD < b.box[1] ? j + ROWS_AHEAD : j) * b.index_strides[1]];
        int64_t place = sd_index_place(indices[j * b.index_strides[1]], b.extent);
        if (!is_wanted(&b, place)) continue;
        sd_prefetch(result + sd_index_place(later, b.extent) * b.result_strides[1]);
        element *to = result + place * b.result_strides[1];
        const element *from = values + j * b.value_strides[1];
        SD_INDEPENDENT
        for (int64_t i = 0; i < b.box[2]; i++) to[i] += from[i];
    }
}

SD_INLINE void add_elements(sd_scatter_block b, int64_t columns, element *result,
                            const int64_t *indices, const element *values) {
    for (int64_t j = 0; j < b.box[1]; j++) {
        for (int64_t i = 0; i < columns; i++) {
            int64_t index = indices[j * b.index_strides[1] + i * b.index_strides[2]];
            int64_t place = sd_index_place(index, b.extent);
            if (is_wanted(&b, place))
                result[place * b.result_strides[1] + i] +=
                    values[j * b.value_strides[1] + i * b.value_strides[2]];
        }
    }
}

static void scatter_add(const sd_scatter_block *block) {
    sd_scatter_block b = *block;
    for (int64_t o = 0; o < b.box[0]; o++) {
        element *result = (element *)b.result + o * b.result_strides[0];
        const int64_t *indices = b.indices + o * b.index_strides[0];
        const element *values = (const element *)b.values + o * b.value_strides[0];
        if (b.box[2] == 1)
            add_elements(b, 1, result, indices, values);
        else if (b.index_strides[2] == 0 && b.value_strides[2] == 1)
            add_rows(b, result, indices, values);
        else
            add_elements(b, b.box[2], result, indices, values);
    }
}

static void scan_columns(const sd_scan_block *block) {
    sd_scan_block b = *block;
    wide sums[SD_MOST_SCAN_COLUMNS];
    const int64_t lines = block->lines;
    for (int64_t i = 0; i < lines; i++) sums[i] = NOTHING;
    for (int64_t j = 0; j < b.length; j++) {
        const element *from = (const element *)b.x + j * b.step;
        element *to = (element *)b.result + j * b.step;
        SD_INDEPENDENT
        for (int64_t i = 0; i < lines; i++) to[i] = (element)(sums[i] += (wide)from[i]);
    }
}

/* `count` rows from `line` on. Gives their totals if `totals` is not NULL, and else their sums. */
SD_INLINE void scan_abreast(sd_scan_block b, int64_t line, int count, const sd_total *starts,
                            sd_total *totals) {
    wide sums[ABREAST], bases[ABREAST];
    for (int r = 0; r < count; r++) {
        sums[r] = NOTHING;
        bases[r] = starts ? starts[line + r].TOTAL : NOTHING;
    }
    for (int64_t j = 0; j < b.length; j++) {
        element terms[ABREAST];
        int64_t at = line * b.line_stride + j * b.step;
        for (int r = 0; r < count; r++) terms[r] = ((const element *)b.x)[at + r * b.line_stride];
        for (int r = 0; r < count; r++) sums[r] += (wide)terms[r];
        for (int r = 0; !totals && r < count; r++)
            ((element *)b.result)[at + r * b.line_stride] = (element)(bases[r] + sums[r]);
    }
    for (int r = 0; totals && r < count; r++) totals[line + r].TOTAL = sums[r];
}

SD_INLINE void scan_all(sd_scan_block b, const sd_total *starts, sd_total *totals) {
    int64_t line = 0;
    for (; line + ABREAST <= b.lines; line += ABREAST)
        scan_abreast(b, line, ABREAST, starts, totals);
    if (b.lines - line == 3) scan_abreast(b, line, 3, starts, totals);
    if (b.lines - line == 2) scan_abreast(b, line, 2, starts, totals);
    if (b.lines - line == 1) scan_abreast(b, line, 1, starts, totals);
}

static void scan_rows(const sd_scan_block *block, const sd_total *starts) {
    scan_all(*block, starts, NULL);
}

static void total_rows(const sd_scan_block *block, sd_total *totals) {
    if (totals) scan_all(*block, NULL, totals);
}

static void rank_lines(void *all_ranks, const void *all_keys, int64_t length) {
    const key(*keys)[SD_RANKED_LINES] = (const key(*)[SD_RANKED_LINES])all_keys;
    for (int64_t i = 0; i < length; i++) {
        /* Every earlier key counts, until it proves greater. */
        key ranks[SD_RANKED_LINES];
        for (int line = 0; line < SD_RANKED_LINES; line++) ranks[line] = (key)i;
        for (int64_t k = 0; k < i; k++)
            for (int line = 0; line < SD_RANKED_LINES; line++)
                ranks[line] -= keys[k][line] > keys[i][line];
        for (int64_t k = i + 1; k < length; k++)
            for (int line = 0; line < SD_RANKED_LINES; line++)
                ranks[line] += keys[k][line] < keys[i][line];
        memcpy((key *)all_ranks + i * SD_RANKED_LINES, ranks, sizeof ranks);
    }
}

SD_ENTRY(sd_enter_indexing) {
    static const sd_indexing_kernels kernels = {scatter_add, scan_columns, scan_rows, total_rows,
                                                rank_lines};
    table->indexing[ELEMENT_DTYPE] = &kernels;
    if (ELEMENT_DTYPE == SURD_U64) table->indexing[SURD_I64] = &kernels;
}
#else
SD_ENTRY(sd_enter_indexing) { (void)table; }
#endif
