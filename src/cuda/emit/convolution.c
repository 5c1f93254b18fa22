/* The three routines of convolution.
 *
 * Each is a batch of matrix products whose operands are gathered, a panel at a time, into shared
 * memory. With too few channels to fill a tile, a thread sums a result by itself instead. The
 * weights' gradient is cut into parts by its shapes alone, which a second kernel adds in order. */
#include "cuda/emit/scalar.h"
#include "cuda/emit/windows.h"

enum {
    WARP = 32,
    TILE_COLUMNS = 4 * WARP,
    FEWEST_ROWS = 8,
    FEWEST_COLUMNS = 32,
    TAPS_PER_BLOCK = 9,
    SUM_BLOCK = 256,
    /* Of the weights' gradient. */
    ENOUGH_BLOCKS = 1024,
    LONGEST_PART = 8192,
    MOST_PARTS = 512,
    MOST_PARTIALS = 1 << 24,
};

/* The text of a product's `operands` sees `batch`, and declares:
 *   first, end                     the range of the terms
 *   takes(pass)                    whether to go over that range in this pass
 *   left(row, pass, term), right(column, pass, term) and store(row, column, sum) */
typedef struct {
    int64_t batches, rows, columns, passes;
    bool right_runs_along_terms;
    const char *operands;
} product;

static const char forward_operands[] =
    "const U first = 0, end = channels * taps;\n"
    "const auto takes = [](U) { return true; };\n"
    "const auto left = [=](U row, U, U term) { return w[(batch * filters + row) * end + term]; };\n"
    "const auto right = [=](U column, U, U term) -> T {\n"
    "  const U element = element_of(column % outputs, term % taps);\n"
    "  const U plane = (column / outputs * groups + batch) * channels + term / taps;\n"
    "  return element < inputs ? x[plane * inputs + element] : 0;\n"
    "};\n"
    "const auto store = [=](U row, U column, T sum) {\n"
    "  y[((column / outputs * groups + batch) * filters + row) * outputs + column % outputs] = "
    "sum;\n"
    "};\n";

/* A batch is one phase of one group, a pass is a tap, and a term is a filter. */
static const char transposed_operands[] =
    "const U first = 0, end = filters, group = batch / (phases0 * phases1 * phases2);\n"
    "const U p0 = batch / (phases1 * phases2) % phases0, p1 = batch / phases2 % phases1;\n"
    "const U p2 = batch % phases2;\n"
    "const auto takes = [=](U tap) -> bool {\n"
    "  const U k0 = tap / (kernel1 * kernel2), k1 = tap / kernel2 % kernel1, k2 = tap % kernel2;\n"
    "  if ((p0 + before0) % stride0 != k0 * dilation0 % stride0) return false;\n"
    "  if ((p1 + before1) % stride1 != k1 * dilation1 % stride1) return false;\n"
    "  return (p2 + before2) % stride2 == k2 * dilation2 % stride2;\n"
    "};\n"
    "const auto locate = [=](U column, U &c0, U &c1, U &c2) -> U {\n"
    "  c0 = column / (steps1 * steps2) % steps0 * stride0 + p0;\n"
    "  c1 = column / steps2 % steps1 * stride1 + p1;\n"
    "  c2 = column % steps2 * stride2 + p2;\n"
    "  return column / (steps0 * steps1 * steps2) * groups + group;\n"
    "};\n"
    "const auto left = [=](U row, U tap, U term) {\n"
    "  return w[((group * filters + term) * channels + row) * taps + tap];\n"
    "};\n"
    "const auto right = [=](U column, U tap, U term) -> T {\n"
    "  U c0, c1, c2;\n"
    "  const U plane = locate(column, c0, c1, c2) * filters + term;\n"
    "  const U window = window_of(c0, c1, c2, tap);\n"
    "  return window < outputs ? y[plane * outputs + window] : 0;\n"
    "};\n"
    "const auto store = [=](U row, U column, T sum) {\n"
    "  U c0, c1, c2;\n"
    "  const U plane = locate(column, c0, c1, c2) * channels + row;\n"
    "  if (c0 >= input0 || c1 >= input1 || c2 >= input2) return;\n"
    "  x[plane * inputs + (c0 * input1 + c1) * input2 + c2] = sum;\n"
    "};\n";

/* A batch is one group of one part, and a term is a window of an image. */
static const char weight_operands[] =
    "const U group = batch % groups, first = batch / groups * part_length;\n"
    "const U end = least<U>(first + part_length, images * outputs);\n"
    "const auto takes = [](U) { return true; };\n"
    "const auto left = [=](U row, U, U term) {\n"
    "  return y[((term / outputs * groups + group) * filters + row) * outputs + term % outputs];\n"
    "};\n"
    "const auto right = [=](U column, U, U term) -> T {\n"
    "  const U element = element_of(term % outputs, column % taps);\n"
    "  const U plane = (term / outputs * groups + group) * channels + column / taps;\n"
    "  return element < inputs ? x[plane * inputs + element] : 0;\n"
    "};\n"
    "const auto store = [=](U row, U column, T sum) {\n"
    "  w[(batch * filters + row) * columns + column] = sum;\n"
    "};\n";

/* A warp has `patch` rows of the tile, and each of its threads four columns of those. The panels'
 * odd length spreads a column over the banks. */
static const char tile_start[] =
    "enum : U { depth = 16, threads = tile_rows / patch * 32 };\n"
    "enum : U { down = (rows - 1) / tile_rows + 1, along = (columns - 1) / tile_columns + 1 };\n"
    "__shared__ pack<T, 4> left_panel[depth][tile_rows / 4 + 1];\n"
    "__shared__ pack<T, 4> right_panel[depth][tile_columns / 4 + 1];\n"
    "const U warp = threadIdx.x / 32, lane = threadIdx.x % 32;\n"
    "for (U tile = blockIdx.x; tile < batches * down * along; tile += gridDim.x) {\n"
    "  const U batch = tile / (down * along);\n"
    "  const U top = tile % down * tile_rows, side = tile / down % along * tile_columns;\n";

static const char tile_end[] =
    "  T sums[patch][4] = {};\n"
    "  for (U pass = 0; pass < passes; pass++) {\n"
    "    if (!takes(pass)) continue;\n"
    "    for (U start = first; start < end; start += depth) {\n"
    "      __syncthreads();\n"
    "      #pragma unroll\n"
    "      for (U turn = 0; turn < depth * tile_rows / threads; turn++) {\n"
    "        const U i = turn * (threads / depth) + threadIdx.x / depth, d = threadIdx.x % depth;\n"
    "        const bool inside = top + i < rows && start + d < end;\n"
    "        left_panel[d][i / 4].lane[i % 4] = inside ? left(top + i, pass, start + d) : 0;\n"
    "      }\n"
    "      #pragma unroll\n"
    "      for (U turn = 0; turn < depth * tile_columns / threads; turn++) {\n"
    "        const U fast = threadIdx.x % run, slow = turn * (threads / run) + threadIdx.x / run;\n"
    "        const U j = (U)run == depth ? slow : fast, d = (U)run == depth ? fast : slow;\n"
    "        const bool inside = side + j < columns && start + d < end;\n"
    "        right_panel[d][j / 4].lane[j % 4] = inside ? right(side + j, pass, start + d) : 0;\n"
    "      }\n"
    "      __syncthreads();\n"
    "      #pragma unroll 4\n"
    "      for (U d = 0; d < depth; d++) {\n"
    "        const pack<T, 4> b = right_panel[d][lane];\n"
    "        #pragma unroll\n"
    "        for (U i = 0; i < patch; i += 4) {\n"
    "          const pack<T, 4> factors = left_panel[d][(warp * patch + i) / 4];\n"
    "          #pragma unroll\n"
    "          for (U e = 0; e < 16; e++) {\n"
    "            T &sum = sums[i + e / 4][e % 4];\n"
    "            sum = multiply_add(factors.lane[e / 4], b.lane[e % 4], sum);\n"
    "          }\n"
    "        }\n"
    "      }\n"
    "    }\n"
    "  }\n"
    "  #pragma unroll\n"
    "  for (U e = 0; e < patch * 4; e++) {\n"
    "    const U row = top + warp * patch + e / 4, column = side + lane * 4 + e % 4;\n"
    "    if (row < rows && column < columns) store(row, column, sums[e / 4][e % 4]);\n"
    "  }\n"
    "}\n";

static int64_t tile_rows_for(const product *p, surd_dtype dtype) {
    return p->rows <= 16 ? 16 : p->rows <= 32 || dtype == SURD_F64 ? 32 : 64;
}

static int64_t count_tiles(const product *p, surd_dtype dtype) {
    return p->batches * sd_ceil_div(p->rows, tile_rows_for(p, dtype)) *
           sd_ceil_div(p->columns, TILE_COLUMNS);
}

static sd_cuda_launch launch_of(int64_t blocks, int64_t threads) {
    return (sd_cuda_launch){.grid = (unsigned)sd_min(blocks, INT32_MAX),
                            .block = (unsigned)threads};
}

static sd_cuda_launch write_product(sd_code *body, const product *p, surd_dtype dtype) {
    int64_t tile_rows = tile_rows_for(p, dtype), patch = tile_rows == 64 ? 8 : 4;
    sd_gen_constant(body, "batches", p->batches);
    sd_gen_constant(body, "rows", p->rows);
    sd_gen_constant(body, "columns", p->columns);
    sd_gen_constant(body, "passes", p->passes);
    sd_gen_constant(body, "tile_rows", tile_rows);
    sd_gen_constant(body, "tile_columns", TILE_COLUMNS);
    sd_gen_constant(body, "patch", patch);
    sd_gen_text(body, tile_start);
    /* Neighbouring threads load neighbouring elements of the right operand. */
    sd_code_line(body, "enum : U { run = %s };",
                 p->right_runs_along_terms ? "depth" : "tile_columns");
    sd_gen_text(body, p->operands);
    sd_gen_text(body, tile_end);
    return launch_of(count_tiles(p, dtype), tile_rows / patch * WARP);
}

static const char forward_alone[] =
    "const U window = (U)i % outputs, filter = (U)i / outputs % (groups * filters);\n"
    "const U plane = (U)i / (filters * outputs) * channels;\n"
    "T sum = 0;\n"
    "for (U tap = 0; tap < taps; tap++) {\n"
    "  const U element = element_of(window, tap);\n"
    "  for (U c = 0; c < channels; c++) {\n"
    "    const T seen = element < inputs ? x[(plane + c) * inputs + element] : 0;\n"
    "    sum = multiply_add(w[(filter * channels + c) * taps + tap], seen, sum);\n"
    "  }\n"
    "}\n"
    "y[i] = sum;\n"
    "}\n";

static sd_cuda_launch write_forward(sd_code *body, const sd_windows *w) {
    if (w->filters >= FEWEST_ROWS)
        return write_product(body,
                             &(product){.batches = w->groups,
                                        .rows = w->filters,
                                        .columns = w->images * w->outputs,
                                        .passes = 1,
                                        .operands = forward_operands},
                             w->dtype);
    int64_t count = w->images * w->groups * w->filters * w->outputs;
    sd_gen_each(body, count);
    sd_gen_text(body, forward_alone);
    return sd_gen_grid_for(count);
}

static sd_cuda_launch write_transposed_alone(sd_code *body, const sd_windows *w) {
    int64_t count = w->images * w->groups * w->channels * w->inputs;
    sd_gen_each(body, count);
    sd_gen_text(body,
                "const U element = (U)i % inputs, channel = (U)i / inputs % channels;\n"
                "const U plane = (U)i / (channels * inputs) * filters;\n"
                "const T *weights = w + (plane % (groups * filters) * channels + channel) * taps;\n"
                "T sum = 0;\n");
    sd_gen_each_meeting(body,
                        "for (U f = 0; f < filters; f++) {\n"
                        "  const T seen = y[(plane + f) * outputs + window];\n"
                        "  sum = multiply_add(weights[f * channels * taps + tap], seen, sum);\n"
                        "}\n");
    sd_gen_text(body, "x[i] = sum;\n}\n");
    return sd_gen_grid_for(count);
}

static sd_cuda_launch write_transposed(sd_code *body, const sd_windows *w) {
    if (w->channels < FEWEST_ROWS) return write_transposed_alone(body, w);
    product p = {.batches = w->groups,
                 .rows = w->channels,
                 .columns = w->images,
                 .passes = w->taps,
                 .operands = transposed_operands};
    for (int i = 0; i < SD_SPATIAL_AXES; i++) {
        const sd_window_axis *a = &w->axes[i];
        int64_t phases = sd_min(a->stride, a->input), steps = sd_ceil_div(a->input, a->stride);
        sd_gen_constant(body, sd_phrase_of("phases%d", i).s, phases);
        sd_gen_constant(body, sd_phrase_of("steps%d", i).s, steps);
        p.batches *= phases, p.columns *= steps;
    }
    return write_product(body, &p, w->dtype);
}

/* A block takes a few taps of one filter and channel, and its threads share the part's windows. */
static const char weights_alone[] =
    "__shared__ u64 exchange[threads];\n"
    "enum : U { pieces = (taps - 1) / piece + 1, pairs = groups * filters * channels };\n"
    "for (U block = blockIdx.x; block < parts * pairs * pieces; block += gridDim.x) {\n"
    "  const U first_tap = block % pieces * piece, pair = block / pieces % pairs;\n"
    "  const U filter = pair / channels, channel = filter / filters * channels + pair % channels;\n"
    "  const U first = block / (pieces * pairs) * part_length;\n"
    "  const U end = least<U>(first + part_length, images * outputs);\n"
    "  T sums[piece] = {};\n"
    "  for (U term = first + threadIdx.x; term < end; term += threads) {\n"
    "    const U image = term / outputs, window = term % outputs;\n"
    "    const T factor = y[(image * groups * filters + filter) * outputs + window];\n"
    "    const T *plane = x + (image * groups * channels + channel) * inputs;\n"
    "    #pragma unroll\n"
    "    for (U k = 0; k < piece; k++) {\n"
    "      const U element = element_of(window, least<U>(first_tap + k, taps - 1));\n"
    "      sums[k] = multiply_add(element < inputs ? plane[element] : 0, factor, sums[k]);\n"
    "    }\n"
    "  }\n"
    "  #pragma unroll\n"
    "  for (U k = 0; k < piece; k++) {\n"
    "    const T total = across<by_add, 1, threads>(sums[k], exchange);\n"
    "    if (threadIdx.x == 0 && first_tap + k < taps) w[block / pieces * taps + first_tap + k] = "
    "total;\n"
    "  }\n"
    "}\n";

static int64_t count_weights(const sd_windows *w) {
    return w->groups * w->filters * w->channels * w->taps;
}

/* Declares how long a part is, and where the parts' results go. */
static int64_t write_parts(sd_generator *g, sd_code *body, const sd_windows *w, int64_t blocks,
                           int64_t shortest) {
    int64_t terms = w->images * w->outputs;
    int64_t wanted = sd_max(ENOUGH_BLOCKS / blocks, terms / LONGEST_PART);
    int64_t most = sd_min(sd_min(terms / shortest, MOST_PARTS), MOST_PARTIALS / count_weights(w));
    int64_t length = sd_ceil_div(terms, sd_max(sd_min(wanted, most), 1) * WARP) * WARP;
    int64_t parts = sd_ceil_div(terms, length);
    sd_gen_constant(body, "parts", parts);
    sd_gen_constant(body, "part_length", length);
    if (parts > 1) sd_gen_scratch(g, parts * count_weights(w) * (int64_t)surd_dtype_size(w->dtype));
    sd_code_line(body, "T *w = (T *)a.p[%d];", parts > 1 ? 3 : 2);
    return parts;
}

static bool add_parts(sd_generator *g, const sd_step *step, int64_t weights, int64_t parts) {
    sd_code body = {0};
    sd_code_line(&body, "typedef %s T;", sd_gen_type(step->routine.arrays[0].dtype));
    sd_code_line(&body, "typedef u64 U;");
    sd_gen_constant(&body, "weights", weights);
    sd_gen_constant(&body, "parts", parts);
    sd_gen_each(&body, weights);
    sd_gen_text(&body, "T total = 0;\n"
                       "for (U first = 0; first < parts; first += 16) {\n"
                       "  T sum = 0;\n"
                       "  for (U part = first; part < least<U>(first + 16, parts); part++) {\n"
                       "    sum += ((const T *)a.p[3])[part * weights + i];\n"
                       "  }\n"
                       "  total += sum;\n"
                       "}\n"
                       "((T *)a.p[2])[i] = total;\n"
                       "}\n");
    return sd_gen_launch_on_arrays(g, step, &body, sd_gen_grid_for(weights));
}

static bool launch_weight_grad(sd_generator *g, const sd_step *step, sd_code *body,
                               const sd_windows *w) {
    enum { SHORTEST_TILED_PART = 256, SHORTEST_SUMMED_PART = 8 * SUM_BLOCK };
    product p = {.batches = w->groups,
                 .rows = w->filters,
                 .columns = w->channels * w->taps,
                 .passes = 1,
                 .right_runs_along_terms = true,
                 .operands = weight_operands};
    int64_t parts;
    sd_cuda_launch launch;
    if (p.rows >= FEWEST_ROWS && p.columns >= FEWEST_COLUMNS) {
        parts = write_parts(g, body, w, count_tiles(&p, w->dtype), SHORTEST_TILED_PART);
        p.batches *= parts;
        launch = write_product(body, &p, w->dtype);
    } else {
        int64_t piece = sd_min(w->taps, TAPS_PER_BLOCK);
        int64_t blocks = count_weights(w) / w->taps * sd_ceil_div(w->taps, piece);
        int64_t threads = w->images * w->outputs < SHORTEST_SUMMED_PART ? WARP : SUM_BLOCK;
        parts = write_parts(g, body, w, blocks, SHORTEST_SUMMED_PART);
        sd_gen_constant(body, "piece", piece);
        sd_gen_constant(body, "threads", threads);
        sd_gen_text(body, weights_alone);
        launch = launch_of(parts * blocks, threads);
    }
    return sd_gen_launch_on_arrays(g, step, body, launch) &&
           (parts == 1 || add_parts(g, step, count_weights(w), parts));
}

bool sd_gen_convolution(sd_generator *g, const sd_step *step) {
    sd_windows w = sd_windows_of(&step->routine);
    bool is_forward = step->routine.kind == SD_CONV;
    bool is_transposed = step->routine.kind == SD_CONV_TRANSPOSE;
    sd_code body = {0};
    sd_gen_windows(&body, &w);
    sd_gen_array(&body, step, is_transposed ? 2 : 0, "x");
    sd_gen_array(&body, step, is_forward ? 2 : 1, "y");
    if (!is_forward && !is_transposed) return launch_weight_grad(g, step, &body, &w);
    sd_gen_array(&body, step, is_forward, "w");
    sd_cuda_launch launch = (is_forward ? write_forward : write_transposed)(&body, &w);
    return sd_gen_launch_on_arrays(g, step, &body, launch);
}
