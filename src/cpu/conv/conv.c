#include "cpu/conv/conv.h"

#include "cpu/pool.h"

enum { FAR_BYTES = 2 << 20 };

sd_conv sd_conv_of(const sd_kernels *kernels, const sd_routine *routine) {
    sd_windows w = sd_windows_of(routine);
    bool back = routine->kind == SD_CONV_TRANSPOSE;
    sd_conv conv = {.windows = w,
                    .is_transposed = back,
                    .from_channels = back ? w.filters : w.channels,
                    .to_channels = back ? w.channels : w.filters,
                    .from_weights = back ? w.channels * w.taps : w.taps,
                    .to_weights = back ? w.taps : w.channels * w.taps,
                    .size = (int64_t)surd_dtype_size(w.dtype),
                    .lanes = kernels->conv[w.dtype]->lanes,
                    .kernels = kernels->conv[w.dtype],
                    .gemm = kernels->gemm[w.dtype]};
    int64_t *x = back ? conv.to_sizes : conv.from_sizes,
            *y = back ? conv.from_sizes : conv.to_sizes;
    x[0] = w.groups * w.channels, y[0] = w.groups * w.filters;
    for (int axis = 0; axis < SD_SPATIAL_AXES; axis++)
        x[axis + 1] = w.axes[axis].input, y[axis + 1] = w.axes[axis].output;
    conv.is_far = w.images * (x[0] * w.inputs + y[0] * w.outputs) > FAR_BYTES / conv.size;
    return conv;
}

sd_blocks sd_blocks_of(const sd_conv *conv, int64_t most_positions, int64_t most_images) {
    sd_blocks b = {.whole = {conv->windows.images}, .positions = 1, .count = 1};
    for (int level = SD_COLUMNS; level >= 0; level--) {
        int64_t most = b.cut ? 1 : most_positions / b.positions;
        if (level) {
            const sd_window_axis *a = &conv->windows.axes[level - 1];
            b.whole[level] = conv->is_transposed ? sd_ceil_div(a->input, a->stride) : a->output;
        }
        b.extent[level] = sd_even_part(b.whole[level], level ? most : sd_min(most, most_images));
        if (!b.cut && b.extent[level] < b.whole[level]) b.cut = level;
        b.positions *= b.extent[level];
        b.count *= sd_ceil_div(b.whole[level], b.extent[level]);
    }
    return b;
}

sd_box sd_block_at(const sd_blocks *blocks, int64_t index) {
    sd_box box;
    for (int level = SD_COLUMNS; level >= 0; level--) {
        int64_t whole = blocks->whole[level], extent = blocks->extent[level];
        box.start[level] = 0;
        if (extent < whole) {
            int64_t count = sd_ceil_div(whole, extent);
            box.start[level] = index % count * extent;
            index /= count;
        }
        box.extent[level] = sd_min(extent, whole - box.start[level]);
    }
    return box;
}

int64_t sd_odd_lines(const sd_conv *conv, int64_t elements) {
    int64_t line = SD_ALIGNMENT / conv->size;
    return (sd_ceil_div(elements, line) | 1) * line;
}

size_t sd_take_scratch(const sd_conv *conv, size_t *used, int64_t elements) {
    size_t offset = *used;
    *used += sd_align((size_t)(elements * conv->size));
    return offset;
}

int64_t sd_offset_in(const int64_t sizes[SD_LEVELS], const int64_t position[SD_LEVELS]) {
    int64_t offset = position[0] * sizes[0];
    for (int level = 1; level < SD_LEVELS; level++)
        offset = offset * sizes[level] + position[level];
    return offset;
}

static void pack(const sd_conv *conv, const sd_packing *p, char *to, const char *from) {
    if (p->from_row != 1 || sd_min(p->rows, p->columns) < conv->lanes ||
        sd_max(p->rows, p->columns) < 4 * conv->lanes) {
        conv->gemm->pack(p, to, from);
        return;
    }
    for (int64_t i = 0; i < p->outer.count; i++)
        for (int64_t j = 0; j < p->inner.count; j++)
            conv->kernels->transpose(p, to + (i * p->outer.to + j * p->inner.to) * conv->size,
                                     from + (i * p->outer.from + j * p->inner.from) * conv->size);
}

static void move_patch(const sd_conv *conv, const sd_patch *p, bool loads, char *to,
                       const char *from) {
    const int64_t *sizes = p->sizes, pixel = p->strides[SD_COLUMNS];
    const int64_t plane = sizes[1] * sizes[2] * sizes[3];
    const int64_t in_array[] = {sizes[0] * plane, sizes[2] * sizes[3], sizes[3]};
    sd_pack_loop loops[SD_COLUMNS];
    int64_t run = p->extents[SD_COLUMNS];
    for (int level = SD_COLUMNS - 1; level >= 0; level--) {
        loops[level] = loads
                           ? (sd_pack_loop){p->extents[level], p->strides[level], in_array[level]}
                           : (sd_pack_loop){p->extents[level], in_array[level], p->strides[level]};
        if (level == 0 || run != in_array[level] || run * pixel != p->strides[level]) continue;
        run *= loops[level].count;
        loops[level].count = 1;
    }
    sd_packing packing = {.rows = loads ? run : p->channels,
                          .columns = loads ? p->channels : run,
                          .to_row = loads ? pixel : plane,
                          .from_row = 1,
                          .from_column = loads ? plane : pixel,
                          .outer = loops[0],
                          .inner = loops[2]};
    for (int64_t z = 0; z < loops[1].count; z++)
        pack(conv, &packing, to + z * loops[1].to * conv->size,
             from + z * loops[1].from * conv->size);
}

void sd_load_patch(const sd_conv *conv, const sd_patch *patch, char *copy, const char *array) {
    move_patch(conv, patch, true, copy, array);
}

void sd_store_patch(const sd_conv *conv, const sd_patch *patch, char *array, const char *copy) {
    move_patch(conv, patch, false, array, copy);
}

sd_stream sd_stream_over_block(const sd_conv *conv, bool in_source, sd_box block, int64_t windows,
                               const char *array, int64_t channels, int64_t turns) {
    const int64_t *sizes = in_source ? conv->from_sizes : conv->to_sizes;
    int64_t first[SD_LEVELS] = {block.start[0]}, last[SD_LEVELS] = {block.start[0]};
    for (int level = 1; level < SD_LEVELS; level++) {
        const sd_window_axis *a = &conv->windows.axes[level - 1];
        int64_t step = windows * (in_source != conv->is_transposed ? a->stride : 1);
        int64_t low = block.start[level] * step, high = low + block.extent[level] * step - 1;
        if (in_source) {
            int64_t ends[] = {sd_source_offset(conv, a, 0),
                              sd_source_offset(conv, a, a->kernel - 1)};
            low += ends[conv->is_transposed], high += ends[!conv->is_transposed];
        }
        first[level] = sd_max(0, sd_min(low, sizes[level] - 1));
        last[level] = sd_max(0, sd_min(high, sizes[level] - 1));
    }
    int64_t start = sd_offset_in(sizes, first), plane = sizes[1] * sizes[2] * sizes[3] * conv->size;
    sd_stream s = {.bytes = (sd_offset_in(sizes, last) + 1 - start) * conv->size,
                   .runs = channels,
                   .stride = plane};
    if (block.extent[0] > 1)
        s = (sd_stream){
            .bytes = channels * plane, .runs = block.extent[0], .stride = sizes[0] * plane};
    array += start * conv->size;
    s.next = sd_start_of_line(array), s.end = array + s.bytes;
    s.lines_per_turn = sd_ceil_div(s.runs * (s.bytes / SD_ALIGNMENT + 1), turns);
    return s;
}

void sd_load_panel(const sd_conv *conv, sd_panel shape, char *panel, const char *weights) {
    int64_t taps = conv->windows.taps;
    sd_packing packing = {.rows = shape.from_channels * taps,
                          .columns = shape.to_channels,
                          .to_row = shape.width,
                          .from_row = taps == 1 ? conv->from_weights : 1,
                          .from_column = conv->to_weights,
                          .outer = {.count = 1},
                          .inner = {.count = 1}};
    if (conv->is_transposed && taps > 1) {
        packing.rows = taps;
        packing.inner = (sd_pack_loop){shape.from_channels, taps * shape.width, conv->from_weights};
    }
    pack(conv, &packing, panel, weights);
}

void sd_store_panel(const sd_conv *conv, sd_panel shape, char *weights, const char *panel) {
    sd_packing packing = {.rows = shape.to_channels,
                          .columns = shape.from_channels * conv->windows.taps,
                          .to_row = conv->to_weights,
                          .from_row = 1,
                          .from_column = shape.width,
                          .outer = {.count = 1},
                          .inner = {.count = 1}};
    pack(conv, &packing, weights, panel);
}

sd_partials sd_parts_of(const sd_kernels *kernels, const sd_conv *conv, const sd_blocks *blocks) {
    /* Parts are made for threads, and to keep sums short, while they stay cheap. */
    enum {
        ENOUGH_TASKS = 32,
        WEIGHTS_PER_TASK = 16 << 10,
        BLOCKS_IN_SEQUENCE = 64,
        FEWEST_WINDOWS = 2048,
        MOST_BYTES = 2 << 20,
    };
    const sd_windows *w = &conv->windows;
    int64_t weights = w->groups * w->filters * w->channels * w->taps;
    int64_t wanted = sd_max(ENOUGH_TASKS / sd_ceil_div(weights, WEIGHTS_PER_TASK),
                            blocks->count / BLOCKS_IN_SEQUENCE);
    int64_t most =
        sd_min(w->images * w->outputs / FEWEST_WINDOWS, MOST_BYTES / conv->size / weights);
    int64_t count = sd_max(1, sd_min(sd_min(wanted, most), blocks->count));
    /* A power of two divides evenly among most numbers of threads. */
    return (sd_partials){.combine = kernels->map[SD_ADD][w->dtype],
                         .reduce = kernels->reduce[SD_ADD][w->dtype],
                         .size = (int)conv->size,
                         .count = INT64_C(1) << ilogb((double)count),
                         .width = weights};
}

int64_t sd_first_block(const sd_blocks *blocks, const sd_partials *parts, int64_t part) {
    return part * (blocks->count / parts->count) + sd_min(part, blocks->count % parts->count);
}

double sd_tile_cycles(const sd_conv_tile *tile, int64_t rows, double terms) {
    enum { PER_TILE = 10 };
    int sums = tile->rows * tile->vectors, loads = tile->rows + tile->vectors;
    /* A core does two of either in a cycle, and not quite both at once. */
    double per_term = fmax(sums / 2.0 + loads / 40.0, (loads + 1) / 2.0);
    return (double)sd_ceil_div(rows, tile->rows) * (terms * per_term + PER_TILE + sums);
}

int sd_threads_for(double cycles, int threads) {
    enum { CYCLES_PER_THREAD = 20000 };
    return (int)fmax(1, fmin((double)sd_min(threads, SD_MAX_THREADS), cycles / CYCLES_PER_THREAD));
}

double sd_task_cycles(const sd_conv *conv, double cycles, double bytes, int64_t tasks,
                      int threads) {
    enum { PER_TASK = 400 };
    double spilled = fmax(0, bytes / conv->gemm->block_bytes - 1);
    double each = (cycles + PER_TASK) * (1 + spilled / 16);
    threads = sd_threads_for(each * (double)tasks, threads);
    /* Threads never keep pace, so one waits for part of another's last task. */
    return each * ((double)sd_ceil_div(tasks, threads) + (threads > 1 ? 0.25 : 0));
}
