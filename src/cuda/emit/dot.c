/* Matrix products that no library takes: integers, and floats with awkward strides or extents. */
#include "cuda/emit/pass.h"
#include "cuda/emit/scalar.h"

#include <inttypes.h>

/* A block of SIDE x SIDE threads has a tile of c, and each thread a square of PATCH x PATCH. */
enum { SIDE = 16, PATCH = 4, TILE = SIDE * PATCH, DEPTH = 16 };

/* A thin product would leave most of a tile empty, so it goes as a loop that sums over k. False
 * if that takes too many axes. `accesses` and `axes` are for a, b and c. */
static bool as_loop(const sd_dot *dot, sd_loop *loop, sd_access *accesses, sd_axes axes[3]) {
    struct {
        int64_t extent, strides[3];
    } all[SURD_MAX_RANK + 3] = {{dot->k, {dot->a.column, dot->b.row, 0}},
                                {dot->n, {0, dot->b.column, 1}},
                                {dot->m, {dot->a.row, 0, dot->n}}};
    int count = 3;
    for (int64_t i = dot->batch.rank - 1; i >= 0; i--, count++) {
        all[count].extent = dot->batch.dims[i];
        all[count].strides[0] = dot->a.batch[i];
        all[count].strides[1] = dot->b.batch[i];
        all[count].strides[2] = all[count - 1].strides[2] * all[count - 1].extent;
    }
    while (count--) {
        if (all[count].extent == 1) continue;
        if (loop->domain.rank == SURD_MAX_RANK) return false;
        int64_t axis = loop->domain.rank++;
        loop->domain.dims[axis] = all[count].extent;
        for (int n = 0; n < 3; n++) {
            accesses[n].strides[axis] = all[count].strides[n];
            if (all[count].strides[n]) axes[n] |= sd_axis(axis);
        }
    }
    return true;
}

static bool launch_loop(sd_generator *g, surd_dtype dtype, sd_loop loop, sd_access *accesses,
                        const sd_axes axes[3]) {
    sd_instr instrs[] = {
        {.kind = SD_INSTR_LOAD, .dtype = dtype, .axes = axes[0], .access = 0},
        {.kind = SD_INSTR_LOAD, .dtype = dtype, .axes = axes[1], .access = 1},
        {.kind = SD_INSTR_MAP,
         .primitive = SD_MUL,
         .dtype = dtype,
         .axes = axes[0] | axes[1],
         .operand_count = 2,
         .operands = {0, 1}},
        {.kind = SD_INSTR_SINK,
         .primitive = SD_ADD,
         .dtype = dtype,
         .axes = axes[2],
         .over = sd_first_axes(loop.domain.rank) & ~axes[2],
         .operand_count = 1,
         .operands = {2},
         .access = 2},
    };
    loop.instrs = instrs;
    loop.count = SD_COUNT(instrs);
    return sd_gen_loop(
        g, &(sd_step){.kind = SD_STEP_LOOP, .loop = loop, .accesses = accesses, .access_count = 3});
}

static sd_phrase batch_offset(const sd_shape *batch, const int64_t *strides) {
    sd_phrase sum = {"0"};
    int64_t below = 1;
    for (int64_t axis = batch->rank - 1; axis >= 0; below *= batch->dims[axis--])
        if (strides[axis])
            sum = sd_phrase_of("%s + batch / %" PRId64 " %% %" PRId64 " * %" PRId64, sum.s, below,
                               batch->dims[axis], strides[axis]);
    return sum;
}

/* Copies DEPTH x TILE elements to shared memory, with neighbouring threads along the lesser stride.
 * What lies outside the matrix is 0 in both operands, or else meets only what is never stored. */
static void write_panel(sd_code *code, const sd_dot *dot, const char *name, const char *start,
                        int64_t extent, int64_t stride, int64_t depth_stride) {
    sd_code_line(code, "#pragma unroll");
    sd_code_line(code, "for (int turn = 0; turn < %d; turn++) {", DEPTH * TILE / (SIDE * SIDE));
    sd_code_line(code, "const int e = turn * %d + threadIdx.x;", SIDE * SIDE);
    if (sd_magnitude(stride) <= sd_magnitude(depth_stride))
        sd_code_line(code, "const int i = e %% %d, d = e / %d;", TILE, TILE);
    else
        sd_code_line(code, "const int i = e / %d, d = e %% %d;", DEPTH, DEPTH);
    sd_code_line(code, "const bool inside = %s + i < %" PRId64 " && depth + d < %" PRId64 ";",
                 start, extent, dot->k);
    sd_code_line(code,
                 "%s_panel[d][i / %d].lane[i %% %d] = inside ? %s[(%s + i) * %" PRId64
                 " + (depth + d) * %" PRId64 "] : 0;",
                 name, PATCH, PATCH, name, start, stride, depth_stride);
    sd_code_line(code, "}");
}

static void open_patch(sd_code *code) {
    sd_code_line(code, "#pragma unroll");
    sd_code_line(code, "for (int e = 0; e < %d; e++) {", PATCH * PATCH);
    sd_code_line(code, "const int i = e / %d, j = e %% %d;", PATCH, PATCH);
}

static void write_tile(sd_code *code, const sd_dot *dot) {
    sd_code_line(code, "const int down = threadIdx.x / %d, along = threadIdx.x %% %d;", SIDE, SIDE);
    sd_code_line(code, "T sums[%d] = {};", PATCH * PATCH);
    sd_code_line(code, "for (i64 depth = 0; depth < %" PRId64 "; depth += %d) {", dot->k, DEPTH);
    sd_code_line(code, "__syncthreads();");
    write_panel(code, dot, "left", "top", dot->m, dot->a.row, dot->a.column);
    write_panel(code, dot, "right", "side", dot->n, dot->b.column, dot->b.row);
    sd_code_line(code, "__syncthreads();");
    sd_code_line(code, "#pragma unroll 4");
    sd_code_line(code, "for (int d = 0; d < %d; d++) {", DEPTH);
    sd_code_line(code, "const pack<T, %d> x = left_panel[d][down], y = right_panel[d][along];",
                 PATCH);
    open_patch(code);
    sd_code_line(code, "sums[e] = multiply_add(x.lane[i], y.lane[j], sums[e]);");
    for (int i = 0; i < 3; i++) sd_code_line(code, "}");
    open_patch(code);
    sd_code_line(code, "const i64 row = top + down * %d + i, column = side + along * %d + j;",
                 PATCH, PATCH);
    sd_code_line(code, "if (row < %" PRId64 " && column < %" PRId64 ")", dot->m, dot->n);
    sd_code_line(code,
                 "  ((T *)a.p[2])[(batch * %" PRId64 " + row) * %" PRId64 " + column] = sums[e];",
                 dot->m, dot->n);
    sd_code_line(code, "}");
}

static bool launch_tiles(sd_generator *g, const sd_step *step) {
    const sd_dot *dot = &step->dot;
    int64_t down = sd_ceil_div(dot->m, TILE), across = sd_ceil_div(dot->n, TILE);
    int64_t tiles = sd_shape_count(&dot->batch) * down * across;
    sd_code code = {0};
    sd_code_line(&code, "typedef %s T;", sd_gen_type(dot->dtype));
    /* The odd length spreads a column over the banks. */
    sd_code_line(&code, "__shared__ pack<T, %d> left_panel[%d][%d];", PATCH, DEPTH, SIDE + 1);
    sd_code_line(&code, "__shared__ pack<T, %d> right_panel[%d][%d];", PATCH, DEPTH, SIDE + 1);
    sd_code_line(&code, "for (i64 tile = blockIdx.x; tile < %" PRId64 "; tile += gridDim.x) {",
                 tiles);
    sd_code_line(&code, "const i64 batch = tile / %" PRId64 ";", down * across);
    sd_code_line(&code, "const i64 top = tile / %" PRId64 " %% %" PRId64 " * %d;", across, down,
                 TILE);
    sd_code_line(&code, "const i64 side = tile %% %" PRId64 " * %d;", across, TILE);
    sd_code_line(&code, "const T *left = (T *)a.p[0] + (%s);",
                 batch_offset(&dot->batch, dot->a.batch).s);
    sd_code_line(&code, "const T *right = (T *)a.p[1] + (%s);",
                 batch_offset(&dot->batch, dot->b.batch).s);
    write_tile(&code, dot);
    sd_code_line(&code, "}");

    sd_cuda_argument arguments[3];
    for (int i = 0; i < 3; i++)
        arguments[i] =
            (sd_cuda_argument){step->accesses[i].buffer,
                               step->accesses[i].offset * (int64_t)surd_dtype_size(dot->dtype)};
    return sd_gen_launch(g, &code,
                         (sd_cuda_launch){.grid = (unsigned)sd_min(tiles, INT32_MAX),
                                          .block = SIDE * SIDE,
                                          .arguments = arguments,
                                          .argument_count = 3});
}

bool sd_gen_dot(sd_generator *g, const sd_step *step) {
    const sd_dot *dot = &step->dot;
    sd_loop loop = {0};
    sd_access accesses[3];
    sd_axes axes[3] = {0};
    for (int i = 0; i < 3; i++)
        accesses[i] =
            (sd_access){.buffer = step->accesses[i].buffer, .offset = step->accesses[i].offset};
    if (sd_min(dot->m, dot->n) < SIDE && as_loop(dot, &loop, accesses, axes))
        return launch_loop(g, dot->dtype, loop, accesses, axes);
    return launch_tiles(g, step);
}
