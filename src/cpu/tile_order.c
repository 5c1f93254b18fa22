/* Orders a loop's instructions so that those which one kernel can take come together.
 *
 * They are sorted by phase, and within a phase by rank: smaller shapes first, since a map's result
 * is at least as large as its operands. A new phase starts where that order does not do. */
#include "cpu/tile_compiler.h"

#include <stdlib.h>

enum {
    /* A kernel's loop should stay in the cache of decoded instructions, and have no more streams
     * than the prefetchers follow. */
    MOST_COST = 200,
    MOST_ACCESSES = 24,
    /* The low bits of a rank. */
    INTERPRETED = 0,
    AS_FLOAT32,
    AS_FLOAT64,
    LANE_KINDS
};

typedef struct {
    int phase, rank, index;
    int deadline; /* the latest phase that its users allow */
} placed_instr;

static bool is_leaf(const sd_instr *instr) {
    return instr->kind == SD_INSTR_CONSTANT || instr->kind == SD_INSTR_LOAD;
}

static int lanes_of(surd_dtype dtype) {
    return dtype == SURD_F32 ? AS_FLOAT32 : dtype == SURD_F64 ? AS_FLOAT64 : INTERPRETED;
}

static int choose_lanes(const sd_loop *loop, const sd_instr *instr, const placed_instr *placed) {
    const sd_instr *first = &loop->instrs[instr->operands[0]];
    int inherited = sd_is_map(first) ? placed[instr->operands[0]].rank % LANE_KINDS : INTERPRETED;
    if (instr->kind == SD_INSTR_STORE || instr->kind == SD_INSTR_SECOND) return inherited;
    if (instr->kind != SD_INSTR_MAP) return lanes_of(instr->dtype);
    surd_dtype real;
    if (!sd_jit_can_map(instr->primitive, first->dtype, instr->dtype, &real)) return INTERPRETED;
    return real == SURD_BOOL ? inherited : lanes_of(real);
}

static int rank_of(const sd_tile_compiler *c, const sd_instr *instr, const placed_instr *placed) {
    if (is_leaf(instr)) return 0;
    sd_axes axes = instr->axes | instr->over;
    sd_axes depends = sd_runs_always(c, axes) ? c->tiling.looped : axes & c->tiling.looped;
    sd_axes shape = (axes & c->tiling.inside) << SURD_MAX_RANK | depends;
    return (int)shape * LANE_KINDS + choose_lanes(&c->step->loop, instr, placed);
}

/* How many phases must pass between an instruction and one of `rank` that comes after it. */
static int gap(const sd_instr *instr, const placed_instr *placed, int rank) {
    return !is_leaf(instr) && (!sd_is_map(instr) || placed->rank > rank);
}

static bool reads_state(const sd_tile_compiler *c, const sd_instr *instr) {
    const sd_step *step = c->step;
    for (int k = 0; k < instr->operand_count; k++) {
        const sd_instr *operand = &step->loop.instrs[instr->operands[k]];
        if (operand->kind == SD_INSTR_LOAD && sd_is_updated(c, &step->accesses[operand->access]))
            return true;
    }
    return false;
}

static int compare(const void *a, const void *b) {
    const placed_instr *x = a, *y = b;
    if (x->phase != y->phase) return x->phase - y->phase;
    return x->rank != y->rank ? x->rank - y->rank : x->index - y->index;
}

static void place_early(const sd_tile_compiler *c, placed_instr *placed) {
    const sd_step *step = c->step;
    placed_instr last_reader = {0}; /* of state, which is overwritten only after it */
    for (int i = 0; i < step->loop.count; i++) {
        const sd_instr *instr = &step->loop.instrs[i];
        placed_instr *p = &placed[i];
        *p = (placed_instr){.rank = rank_of(c, instr, placed), .index = i, .deadline = INT32_MAX};
        for (int k = 0; k < instr->operand_count; k++) {
            const placed_instr *operand = &placed[instr->operands[k]];
            int phase = operand->phase + gap(&step->loop.instrs[operand->index], operand, p->rank);
            p->phase = (int)sd_max(p->phase, phase);
        }
        if (instr->kind == SD_INSTR_STORE && sd_is_updated(c, &step->accesses[instr->access]))
            p->phase = (int)sd_max(p->phase, last_reader.phase + (last_reader.rank > p->rank));
        bool is_reader = reads_state(c, instr);
        placed_instr done = sd_is_map(instr) ? *p : (placed_instr){.phase = p->phase + 1};
        if (is_reader && compare(&done, &last_reader) > 0) last_reader = done;
        if (is_reader || !sd_is_map(instr)) p->deadline = p->phase;
    }
}

/* A map waits until it is needed, so that its result need not. */
static void delay_maps(const sd_loop *loop, placed_instr *placed) {
    for (int i = loop->count - 1; i >= 0; i--) {
        const sd_instr *instr = &loop->instrs[i];
        placed_instr *p = &placed[i];
        if (p->deadline != INT32_MAX) p->phase = p->deadline;
        for (int k = 0; k < instr->operand_count; k++) {
            placed_instr *operand = &placed[instr->operands[k]];
            int phase = p->deadline == INT32_MAX
                            ? INT32_MAX
                            : p->phase - gap(&loop->instrs[operand->index], operand, p->rank);
            operand->deadline = (int)sd_min(operand->deadline, phase);
        }
    }
    for (int i = 0; i < loop->count; i++)
        if (loop->instrs[i].kind == SD_INSTR_SECOND) placed[i].phase = placed[i - 1].phase;
}

/* How many instructions, from the first, go into one kernel. */
static int measure_run(const sd_loop *loop, const placed_instr *placed, int left) {
    int count = 0, cost = 0, accesses = 0;
    for (; count < left; count++) {
        const sd_instr *instr = &loop->instrs[placed[count].index];
        if (placed[count].phase != placed->phase || placed[count].rank != placed->rank) break;
        bool is_full = cost > MOST_COST || accesses > MOST_ACCESSES;
        if (is_full && instr->kind != SD_INSTR_SECOND) break;
        cost += instr->kind == SD_INSTR_MAP ? sd_primitives[instr->primitive].cost : 0;
        accesses += !sd_is_map(instr);
        for (int k = 0; k < instr->operand_count; k++) {
            const sd_instr *operand = &loop->instrs[instr->operands[k]];
            accesses += operand->kind == SD_INSTR_LOAD && operand->axes;
        }
    }
    return count;
}

static void compile_runs(sd_tile_compiler *c, const placed_instr *placed, int *run,
                         sd_sweep_note *notes) {
    const sd_loop *loop = &c->step->loop;
    for (int i = 0; i < loop->count; i++) {
        notes[i].sweep = SD_NONE;
        for (int k = 0; k < loop->instrs[i].operand_count; k++)
            notes[loop->instrs[i].operands[k]].outside_uses++;
    }
    for (int first = 0, count; !c->failed && first < loop->count; first += count) {
        count = measure_run(loop, placed + first, loop->count - first);
        bool has_map = false;
        for (int i = 0; i < count; i++) {
            run[i] = placed[first + i].index;
            has_map |= sd_is_map(&loop->instrs[run[i]]);
        }
        int lanes = placed[first].rank % LANE_KINDS;
        if (has_map && lanes != INTERPRETED)
            sd_compile_sweep(c, lanes == AS_FLOAT32 ? SURD_F32 : SURD_F64, run, count, notes);
        else
            for (int i = 0; i < count; i++) sd_interpret(c, run[i]);
    }
}

void sd_compile_in_sweeps(sd_tile_compiler *c) {
    size_t count = (size_t)c->step->loop.count;
    placed_instr *placed = sd_calloc(count, sizeof *placed);
    int *run = sd_calloc(count, sizeof *run);
    sd_sweep_note *notes = sd_calloc(count, sizeof *notes);
    c->failed = c->failed || !placed || !run || !notes;
    if (!c->failed) {
        place_early(c, placed);
        delay_maps(&c->step->loop, placed);
        qsort(placed, count, sizeof *placed, compare);
        compile_runs(c, placed, run, notes);
    }
    sd_free(placed);
    sd_free(run);
    sd_free(notes);
}
