/* A thread adds a chunk's elements into one accumulator, a run of chunks into a second, and the
 * runs into a third, so no sequence is long. Instruction 7 calls them r7_0, r7_1 and r7_2, from
 * the outermost, and calls t7 what it gathers from row to row. */
#include "cuda/emit/scalar.h"
#include "cuda/emit/writer.h"

#include <inttypes.h>

enum { CHUNKS_IN_RUN = 32 };

static int innermost_tier(const sd_kernel *k) {
    return (k->inner.trips > 1) + (k->inner.trips > CHUNKS_IN_RUN);
}

static bool folds_along_row(const sd_writer *w, int instr) {
    const sd_site *site = &w->k->sites[instr];
    return site->level == SD_LEVEL_INNER && site->fold && site->fold != SD_FOLD_COLUMN;
}

static void declare(sd_writer *w, int instr, const char *name, int count) {
    const sd_instr *fold = &w->instrs[instr];
    SD_LINE(w, "%s %s[%d];", sd_gen_type(fold->dtype), name, count);
    SD_LINE(w, "fill(%s, %s);", name, sd_gen_identity(fold->primitive, fold->dtype).s);
}

static void add_into(sd_writer *w, int instr, const char *test, const char *sum, const char *term) {
    SD_LINE(w, "if (%s) %s = op_%s(%s, %s);", test, sum,
            sd_primitives[w->instrs[instr].primitive].name, sum, term);
}

/* Folds each lane of an array across the threads of a side, or of the whole block if NULL. */
static void fold_threads(sd_writer *w, int instr, const sd_side *side, const char *array,
                         int lanes) {
    const sd_kernel *k = w->k;
    const sd_side *last = sd_kernel_last_side(k);
    int first = !side || side == last ? 1 : last->threads;
    int end = side == last ? last->threads : k->inner.threads * k->outer.threads;
    if (first == end) return;
    sd_write_unrolled(w, 'l', lanes);
    SD_LINE(w, "%s[l] = across<by_%s, %d, %d>(%s[l], %s);", array,
            sd_primitives[w->instrs[instr].primitive].name, first, end, array,
            end > SD_WARP ? "exchange" : "nullptr");
    SD_LINE(w, "}");
}

static void store_result(sd_writer *w, int instr, const char *array) {
    bool has_lanes = sd_has_lanes(w, w->instrs[instr].axes);
    sd_write_store(w, instr, sd_phrase_of("%s%s", array, has_lanes ? "" : "[0]").s);
}

void sd_write_sinks_start(sd_writer *w) {
    const sd_kernel *k = w->k;
    bool folds = false;
    for (int i = 0; i < w->count; i++) {
        const sd_instr *sink = &w->instrs[i];
        folds |= k->sites[i].fold != SD_FOLD_NONE;
        if (k->sites[i].fold == SD_FOLD_TOTAL) declare(w, i, sd_phrase_of("t%d", i).s, 1);
        if (k->sites[i].fold != SD_FOLD_COLUMN) continue;
        SD_LINE(w, "%s t%d[%d][%d];", sd_gen_type(sink->dtype), i, k->unroll, k->inner.lanes);
        sd_write_unrolled(w, 'u', k->unroll);
        SD_LINE(w, "fill(t%d[u], %s);", i, sd_gen_identity(sink->primitive, sink->dtype).s);
        SD_LINE(w, "}");
    }
    if (folds) SD_LINE(w, "__shared__ u64 exchange[%d];", k->inner.threads * k->outer.threads);
}

void sd_write_sinks_end(sd_writer *w) {
    const sd_kernel *k = w->k;
    for (int i = 0; i < w->count; i++) {
        if (k->sites[i].fold == SD_FOLD_TOTAL) {
            sd_phrase total = sd_phrase_of("t%d", i);
            fold_threads(w, i, NULL, total.s, 1);
            store_result(w, i, total.s);
        } else if (k->sites[i].fold == SD_FOLD_COLUMN) {
            sd_phrase unit = sd_phrase_of("t%d[u]", i);
            sd_write_chunk(w, "0");
            sd_write_units(w);
            fold_threads(w, i, &k->outer, unit.s, k->inner.lanes);
            store_result(w, i, unit.s);
            SD_LINE(w, "}");
            SD_LINE(w, "}");
        }
    }
}

static void declare_tier(sd_writer *w, int tier) {
    for (int i = 0; i < w->count; i++)
        if (w->is_due[i] && folds_along_row(w, i))
            declare(w, i, sd_phrase_of("r%d_%d", i, tier).s, w->k->outer.lanes);
}

void sd_write_chunks_start(sd_writer *w, int phase) {
    int64_t trips = w->k->inner.trips;
    int tiers = innermost_tier(w->k);
    declare_tier(w, 0);
    if (tiers == 2) {
        SD_LINE(w, "for (natural run = 0; run < %" PRId64 "; run += %d) {", trips, CHUNKS_IN_RUN);
        declare_tier(w, 1);
        SD_LINE(w, "#pragma unroll 1");
        SD_LINE(w,
                "for (natural chunk = run; chunk < least(run + %d, (natural)%" PRId64
                "); chunk++) {",
                CHUNKS_IN_RUN, trips);
    } else if (tiers == 1) {
        SD_LINE(w, "#pragma unroll 1");
        SD_LINE(w, "for (natural chunk = 0; chunk < %" PRId64 "; chunk++) {", trips);
    }
    if (tiers) declare_tier(w, tiers);
    /* Every other phase goes backwards, to start with what is still in the cache. */
    sd_phrase chunk =
        phase % 2 ? sd_phrase_of("(%" PRId64 " - chunk)", trips - 1) : (sd_phrase){"chunk"};
    sd_write_chunk(w, tiers ? chunk.s : "0");
}

static void close_tier(sd_writer *w, int tier) {
    for (int i = 0; i < w->count; i++) {
        if (!w->is_due[i] || !folds_along_row(w, i)) continue;
        sd_write_unrolled(w, 'l', w->k->outer.lanes);
        add_into(w, i, "true", sd_phrase_of("r%d_%d[l]", i, tier - 1).s,
                 sd_phrase_of("r%d_%d[l]", i, tier).s);
        SD_LINE(w, "}");
    }
    SD_LINE(w, "}");
}

void sd_write_chunks_end(sd_writer *w) {
    const sd_kernel *k = w->k;
    SD_LINE(w, "}");
    for (int tier = innermost_tier(k); tier > 0; tier--) close_tier(w, tier);
    for (int i = 0; i < w->count; i++) {
        if (!w->is_due[i] || !folds_along_row(w, i)) continue;
        sd_phrase row = sd_phrase_of("r%d_0", i);
        if (k->sites[i].fold == SD_FOLD_TOTAL) {
            sd_write_unrolled(w, 'l', k->outer.lanes);
            add_into(w, i, sd_inside(w, k->outer.axes).s, sd_phrase_of("t%d[0]", i).s,
                     sd_phrase_of("%s[l]", row.s).s);
            SD_LINE(w, "}");
            continue;
        }
        fold_threads(w, i, &k->inner, row.s, k->outer.lanes);
        if (w->instrs[i].kind == SD_INSTR_SINK) store_result(w, i, row.s);
    }
}

void sd_write_accumulate(sd_writer *w, int instr, const char *value) {
    const sd_kernel *k = w->k;
    if (folds_along_row(w, instr)) {
        sd_phrase sum =
            sd_phrase_of("r%d_%d[%s]", instr, innermost_tier(k), k->outer.lanes > 1 ? "l" : "0");
        add_into(w, instr, sd_inside(w, k->inner.axes).s, sum.s, value);
    } else if (k->sites[instr].fold == SD_FOLD_COLUMN) {
        sd_phrase sum = sd_phrase_of("t%d[u][%s]", instr, k->inner.lanes > 1 ? "l" : "0");
        add_into(w, instr, sd_inside(w, k->outer.axes).s, sum.s, value);
    } else {
        sd_phrase test =
            sd_phrase_of("%s && !inner_thread && !inner_block", sd_inside(w, k->outer.axes).s);
        add_into(w, instr, test.s, sd_phrase_of("t%d[0]", instr).s, value);
    }
}
