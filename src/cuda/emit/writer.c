/* A kernel's values, section by section. Instruction 7 defines v7. */
#include "cuda/emit/writer.h"

#include "cuda/emit/scalar.h"

static const char *type_of(const sd_writer *w, int instr) {
    return sd_gen_type(w->instrs[instr].dtype);
}

static int lane_count(const sd_writer *w) { return sd_kernel_last_side(w->k)->lanes; }

static bool works_in_lanes(const sd_writer *w, int instr) {
    return sd_has_lanes(w, w->instrs[instr].axes | w->instrs[instr].over);
}

static bool is_value(const sd_writer *w, int instr) {
    return !w->instrs[instr].over && !sd_instr_writes(&w->instrs[instr]);
}

static bool is_early_load(const sd_writer *w, int instr) {
    return w->instrs[instr].kind == SD_INSTR_LOAD &&
           (works_in_lanes(w, instr) ||
            (w->k->loads_early && w->k->sites[instr].level == SD_LEVEL_INNER));
}

static bool outlives_phase(const sd_writer *w, int instr) {
    const sd_site *site = &w->k->sites[instr];
    return site->level == SD_LEVEL_INNER && sd_kernel_holds_rows(w->k) &&
           site->last_phase > site->phase;
}

/* A value is an array along the units, or the lanes, if it is used outside their loop. */
static bool spans_units(const sd_writer *w, int instr) {
    return w->k->sites[instr].level == SD_LEVEL_INNER &&
           (is_early_load(w, instr) || outlives_phase(w, instr));
}

static bool spans_lanes(const sd_writer *w, int instr) {
    return works_in_lanes(w, instr) &&
           (w->k->sites[instr].level != SD_LEVEL_INNER || spans_units(w, instr));
}

static sd_phrase unit_of(const sd_writer *w, int instr) {
    return sd_phrase_of("v%d%s", instr, spans_units(w, instr) ? "[u]" : "");
}

static sd_phrase value_of(const sd_writer *w, int instr) {
    if (w->instrs[instr].kind == SD_INSTR_REDUCE)
        return sd_phrase_of("r%d_0[%s]", instr, w->k->outer.lanes > 1 ? "l" : "0");
    return sd_phrase_of("%s%s", unit_of(w, instr).s, spans_lanes(w, instr) ? "[l]" : "");
}

static void declare_arrays(sd_writer *w, bool lasting) {
    for (int i = 0; i < w->count; i++) {
        if (!w->is_due[i] || !is_value(w, i) || outlives_phase(w, i) != lasting) continue;
        bool units = spans_units(w, i), lanes = spans_lanes(w, i);
        if (!units && !lanes) continue;
        SD_LINE(w, "%s v%d%s%s;", type_of(w, i), i,
                units ? sd_phrase_of("[%d]", w->k->unroll).s : "",
                lanes ? sd_phrase_of("[%d]", lane_count(w)).s : "");
    }
}

static void define(sd_writer *w, int instr, const char *expression) {
    if (spans_units(w, instr) || spans_lanes(w, instr))
        SD_LINE(w, "%s = %s;", value_of(w, instr).s, expression);
    else
        SD_LINE(w, "const %s v%d = %s;", type_of(w, instr), instr, expression);
}

static void write_map(sd_writer *w, int instr) {
    const sd_instr *map = &w->instrs[instr];
    sd_phrase operands = value_of(w, map->operands[0]);
    for (int n = 1; n < map->operand_count; n++)
        operands = sd_phrase_of("%s, %s", operands.s, value_of(w, map->operands[n]).s);
    sd_phrase call =
        sd_gen_map(w->g, map, w->instrs[map->operands[0]].dtype, operands.s, w->k->calls_functions);
    if (sd_primitives[map->primitive].results == 2) {
        SD_LINE(w, "const two<%s> both%d = %s;", type_of(w, instr), instr, call.s);
        call = sd_phrase_of("both%d.first", instr);
    }
    define(w, instr, call.s);
}

static void write_instr(sd_writer *w, int instr) {
    const sd_instr *at = &w->instrs[instr];
    switch (at->kind) {
    case SD_INSTR_CONSTANT: define(w, instr, sd_gen_literal(at->dtype, at->constant).s); break;
    case SD_INSTR_LOAD:
        if (!is_early_load(w, instr)) define(w, instr, sd_element(w, instr).s);
        break;
    case SD_INSTR_MAP: write_map(w, instr); break;
    case SD_INSTR_SECOND: define(w, instr, sd_phrase_of("both%d.second", instr - 1).s); break;
    case SD_INSTR_STORE:
        if (works_in_lanes(w, instr))
            SD_LINE(w, "v%d[l] = %s;", instr, value_of(w, at->operands[0]).s);
        else
            sd_write_store(w, instr, value_of(w, at->operands[0]).s);
        break;
    case SD_INSTR_REDUCE:
    case SD_INSTR_SINK: sd_write_accumulate(w, instr, value_of(w, at->operands[0]).s); break;
    }
}

static bool is_load_due(const sd_writer *w, int instr, bool packable) {
    return w->is_due[instr] && is_early_load(w, instr) &&
           sd_kernel_packs(w->k, instr, lane_count(w)) == packable;
}

static void write_loads(sd_writer *w, sd_level level, bool packable, bool as_packs) {
    if (level == SD_LEVEL_INNER) sd_write_units(w);
    for (int i = 0; i < w->count; i++) {
        if (!is_load_due(w, i, packable)) continue;
        if (works_in_lanes(w, i))
            sd_write_load(w, i, unit_of(w, i).s, as_packs);
        else
            define(w, i, sd_element(w, i).s);
    }
    if (level == SD_LEVEL_INNER) SD_LINE(w, "}");
}

/* One branch surrounds all the packs, so that they are in flight together. */
static void write_early_loads(sd_writer *w, sd_level level) {
    bool has_plain = false, has_packs = false;
    for (int i = 0; i < w->count; i++) {
        has_plain |= is_load_due(w, i, false);
        has_packs |= is_load_due(w, i, true);
    }
    if (has_plain) write_loads(w, level, false, false);
    if (!has_packs) return;
    SD_LINE(w, "if (whole) {");
    write_loads(w, level, true, true);
    SD_LINE(w, "} else {");
    write_loads(w, level, true, false);
    SD_LINE(w, "}");
}

static bool is_lane_store_due(const sd_writer *w, int instr) {
    return w->is_due[instr] && w->instrs[instr].kind == SD_INSTR_STORE && works_in_lanes(w, instr);
}

/* What is the same in every lane goes first, as it can depend on nothing else. */
static void write_work(sd_writer *w) {
    bool has_lanes = false;
    for (int i = 0; i < w->count; i++) {
        if (!w->is_due[i]) continue;
        has_lanes |= works_in_lanes(w, i);
        if (!works_in_lanes(w, i)) write_instr(w, i);
        if (is_lane_store_due(w, i)) SD_LINE(w, "%s v%d[%d];", type_of(w, i), i, lane_count(w));
    }
    if (!has_lanes) return;
    sd_write_unrolled(w, 'l', lane_count(w));
    for (int i = 0; i < w->count; i++)
        if (w->is_due[i] && works_in_lanes(w, i)) write_instr(w, i);
    SD_LINE(w, "}");
    for (int i = 0; i < w->count; i++)
        if (is_lane_store_due(w, i)) sd_write_store(w, i, sd_phrase_of("v%d", i).s);
}

/* False if the section is empty. A row that is not held is computed afresh in each phase. */
static bool mark_due(sd_writer *w, sd_level level, int phase) {
    const sd_site *sites = w->k->sites;
    bool afresh = level == SD_LEVEL_INNER && !sd_kernel_holds_rows(w->k), any = false;
    for (int i = 0; i < w->count; i++)
        w->is_due[i] =
            sites[i].level == level && sites[i].phase == phase && !(afresh && is_value(w, i));
    for (int i = w->count - 1; i >= 0; i--) {
        any |= w->is_due[i];
        for (int n = 0; afresh && w->is_due[i] && n < w->instrs[i].operand_count; n++) {
            int operand = w->instrs[i].operands[n];
            w->is_due[operand] |= sites[operand].level == level && is_value(w, operand);
        }
    }
    return any;
}

static void write_section(sd_writer *w, sd_level level, int phase) {
    if (!mark_due(w, level, phase)) return;
    declare_arrays(w, true);
    if (level == SD_LEVEL_INNER) sd_write_chunks_start(w, phase);
    declare_arrays(w, false);
    write_early_loads(w, level);
    if (level == SD_LEVEL_INNER) sd_write_units(w);
    write_work(w);
    if (level != SD_LEVEL_INNER) return;
    SD_LINE(w, "}");
    sd_write_chunks_end(w);
}

bool sd_kernel_write(sd_generator *g, const sd_kernel *k) {
    const sd_step *pass = &k->pass;
    sd_writer w = {.g = g, .k = k, .instrs = pass->loop.instrs, .count = pass->loop.count};
    w.is_due = sd_arena_alloc(&g->step_arena, (size_t)w.count, sizeof *w.is_due);
    sd_cuda_argument *arguments =
        sd_arena_alloc(&g->step_arena, (size_t)pass->access_count, sizeof *arguments);
    if (!w.is_due || !arguments) return false;
    for (int i = 0; i < w.count; i++) {
        if (!sd_instr_accesses(&w.instrs[i])) continue;
        const sd_access *access = &pass->accesses[w.instrs[i].access];
        int64_t size = (int64_t)surd_dtype_size(w.instrs[i].dtype);
        arguments[w.instrs[i].access] = (sd_cuda_argument){access->buffer, access->offset * size};
    }

    sd_write_thread(&w);
    write_section(&w, SD_LEVEL_ONCE, 0);
    write_section(&w, SD_LEVEL_INNER, SD_BEFORE_ROWS);
    for (int i = 0; i < w.count; i++) w.code.needs_registers |= k->sites[i].phase == SD_BEFORE_ROWS;
    sd_write_sinks_start(&w);
    sd_write_tiles(&w);
    for (int phase = 0; phase < k->phase_count; phase++) {
        write_section(&w, SD_LEVEL_ROW, phase);
        write_section(&w, SD_LEVEL_INNER, phase);
    }
    SD_LINE(&w, "}");
    sd_write_sinks_end(&w);
    return sd_gen_launch(g, &w.code,
                         (sd_cuda_launch){.grid = (unsigned)(k->outer.blocks * k->inner.blocks),
                                          .block = (unsigned)(k->outer.threads * k->inner.threads),
                                          .arguments = arguments,
                                          .argument_count = pass->access_count});
}
