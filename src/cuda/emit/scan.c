/* cumsum. Lines are cut into pieces until there is work for the whole device. One launch takes the
 * pieces' totals, and the next starts each piece from those before it. A piece belongs to a warp if
 * its elements are neighbours in memory, and else to a thread. Floats are summed in float64. */
#include "cuda/emit/routine.h"
#include "cuda/emit/scalar.h"
#include "graph/indexing.h"

#include <inttypes.h>

enum { WARP = 32, ENOUGH_THREADS = 1 << 17, LEAST_TRIPS = 32, MOST_CARRY_TRIPS = 128 };

typedef struct {
    const sd_step *step;
    int lanes;
    int64_t pieces, piece; /* of a line, and their length */
    int64_t threads;
} scan;

static scan scan_of(const sd_step *step) {
    const int64_t *dims = step->routine.arrays[0].layout.shape.dims;
    scan s = {.step = step, .lanes = dims[2] == 1 && dims[1] >= WARP ? WARP : 1};
    int64_t per_piece = dims[0] * dims[2] * s.lanes, trips = sd_ceil_div(dims[1], s.lanes);
    int64_t most = sd_min(ENOUGH_THREADS / per_piece, (int64_t)MOST_CARRY_TRIPS * s.lanes);
    s.piece = sd_max(LEAST_TRIPS, sd_ceil_div(trips, sd_max(most, 1))) * s.lanes;
    s.pieces = sd_ceil_div(dims[1], s.piece);
    s.threads = per_piece * s.pieces;
    return s;
}

/* Opens the loop over pieces. Position j of the piece's line is at `origin + j * step`. */
static void open_pieces(sd_code *body, const scan *s) {
    const sd_routine_array *x = &s->step->routine.arrays[0];
    const sd_scan_settings *settings = s->step->routine.settings;
    const int64_t *dims = x->layout.shape.dims;
    bool is_float = sd_is_float(x->dtype);
    sd_gen_array(body, s->step, 0, "x");
    sd_code_line(body, "typedef %s wide;", is_float ? "double" : "u64");
    sd_code_line(body, "const wide nothing = %s;", is_float ? "-0.0" : "0");
    if (s->pieces > 1) sd_code_line(body, "wide *totals = (wide *)a.p[2];");
    sd_code_line(body, "const i64 length = %" PRId64 "LL, inner = %" PRId64 "LL, step = %sinner;",
                 dims[1], dims[2], settings->reverse ? "-" : "");
    sd_code_line(body, "const i64 lanes = %d, pieces = %" PRId64 "LL, size = %" PRId64 "LL;",
                 s->lanes, s->pieces, s->piece);
    sd_gen_each(body, s->threads);
    sd_code_line(body,
                 "const i64 lane = i %% lanes, unit = i / lanes, piece = unit / inner %% pieces;");
    sd_code_line(
        body, "const i64 origin = (unit / (inner * pieces) * length + %s) * inner + unit %% inner;",
        settings->reverse ? "length - 1" : "0");
    sd_code_line(body, "const i64 end = least((piece + 1) * size, length);");
    sd_code_line(body, "wide sum = nothing;");
}

/* Opens the loop over a piece, with its `term`. An exclusive sum takes each term one place late. */
static void open_terms(sd_code *body, const scan *s) {
    int late = ((const sd_scan_settings *)s->step->routine.settings)->exclusive;
    sd_code_line(body, "for (i64 j = piece * size + lane; j - lane < end; j += lanes) {");
    sd_code_line(body,
                 "wide term = j < end && j >= %d ? (wide)x[origin + (j - %d) * step] : nothing;",
                 late, late);
}

static void write_fold(sd_code *body, const scan *s) {
    if (s->lanes == 1) return;
    sd_code_line(
        body,
        "for (int bit = 1; bit < lanes; bit *= 2) sum += __shfl_xor_sync(0xffffffff, sum, bit);");
}

static bool launch_totals(sd_generator *g, const scan *s) {
    sd_code body = {0};
    open_pieces(&body, s);
    open_terms(&body, s);
    sd_code_line(&body, "sum += term;");
    sd_code_line(&body, "}");
    write_fold(&body, s);
    sd_code_line(&body, "if (lane == 0) totals[unit] = sum;");
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, s->step, &body, sd_gen_grid_for(s->threads));
}

static bool launch_sums(sd_generator *g, const scan *s) {
    sd_code body = {.needs_registers = true};
    sd_gen_array(&body, s->step, 1, "result");
    open_pieces(&body, s);
    if (s->pieces > 1) {
        sd_code_line(
            &body,
            "for (i64 k = lane; k < piece; k += lanes) sum += totals[unit - (piece - k) * inner];");
        write_fold(&body, s);
    }
    open_terms(&body, s);
    /* After each round, `term` is the total of a group of lanes, and `own` that up to this one. */
    sd_code_line(&body, "wide own = term;");
    if (s->lanes > 1) {
        sd_code_line(&body, "#pragma unroll");
        sd_code_line(&body, "for (int bit = 1; bit < lanes; bit *= 2) {");
        sd_code_line(&body, "const wide other = __shfl_xor_sync(0xffffffff, term, bit);");
        sd_code_line(&body, "if (lane & bit) own += other;");
        sd_code_line(&body, "term += other;");
        sd_code_line(&body, "}");
    }
    sd_code_line(&body, "if (j < end) result[origin + j * step] = j < %d ? 0 : (%s)(sum + own);",
                 ((const sd_scan_settings *)s->step->routine.settings)->exclusive,
                 sd_gen_type(s->step->routine.arrays[1].dtype));
    sd_code_line(&body, "sum += term;");
    sd_code_line(&body, "}");
    sd_code_line(&body, "}");
    return sd_gen_launch_on_arrays(g, s->step, &body, sd_gen_grid_for(s->threads));
}

bool sd_gen_cumsum(sd_generator *g, const sd_step *step) {
    scan s = scan_of(step);
    if (s.pieces == 1) return launch_sums(g, &s);
    sd_gen_scratch(g, s.threads / s.lanes * (int64_t)sizeof(uint64_t));
    return launch_totals(g, &s) && launch_sums(g, &s);
}
