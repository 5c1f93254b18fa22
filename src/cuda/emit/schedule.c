/* Which axes run along a kernel's rows, and at what level and in which phase each value is had. */
#include "cuda/emit/kernel.h"

enum {
    WORTH_HOISTING = 8, /* in additions */
    FEWEST_REPEATS = 4
};

static bool has_last_axis(const sd_loop *loop, sd_axes axes) {
    return loop->domain.rank && sd_has_axis(axes, loop->domain.rank - 1);
}

/* Total sinks suit any rows, and column sinks are cheapest when rows lie along the last axis. */
static sd_axes rows_for_sinks(const sd_loop *loop, sd_axes all) {
    sd_axes best = 0;
    int best_merit = 0;
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        if (instr->kind != SD_INSTR_SINK || (instr->axes | instr->over) != all) continue;
        int merit = !instr->axes ? 1 : has_last_axis(loop, instr->over) ? 3 : 2;
        if (merit <= best_merit) continue;
        best_merit = merit;
        best = instr->over;
    }
    return best;
}

/* The axes of the costliest values that are broadcast, so that a row computes them once. */
static sd_axes hoisted_axes(const sd_loop *loop, sd_axes all) {
    int64_t costs[1 << SURD_MAX_RANK] = {0};
    sd_axes best = 0;
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        if (instr->kind != SD_INSTR_MAP || !instr->axes ||
            sd_shape_count_over(&loop->domain, all & ~instr->axes) < FEWEST_REPEATS)
            continue;
        costs[instr->axes] += sd_primitives[instr->primitive].cost;
        if (costs[instr->axes] > costs[best]) best = instr->axes;
    }
    return costs[best] >= WORTH_HOISTING ? best : 0;
}

static sd_axes choose_inner_axes(const sd_step *pass) {
    const sd_loop *loop = &pass->loop;
    sd_axes all = sd_first_axes(loop->domain.rank);
    if (loop->row_axes) return loop->row_axes;
    sd_axes folded = rows_for_sinks(loop, all);
    if (folded && folded != all) return folded;
    sd_axes transposed = sd_pass_transposed_axis(pass);
    return all & ~(transposed ? transposed : hoisted_axes(loop, all));
}

static sd_fold fold_of(const sd_kernel *k, const sd_instr *instr) {
    sd_axes inner = k->inner.axes, outer = k->outer.axes;
    if (!instr->over) return SD_FOLD_NONE;
    if (instr->over == inner && instr->axes == outer) return SD_FOLD_ROW;
    if (instr->over == outer && instr->axes == inner) return SD_FOLD_COLUMN;
    if (!instr->axes && (instr->over == outer || instr->over == (outer | inner)))
        return SD_FOLD_TOTAL;
    return SD_FOLD_OTHER;
}

/* Everything as early as its operands allow. */
static void place_forwards(sd_kernel *k) {
    const sd_loop *loop = &k->pass.loop;
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        sd_site *site = &k->sites[i];
        for (int n = 0; n < instr->operand_count; n++) {
            int operand = instr->operands[n];
            bool ends_phase = loop->instrs[operand].kind == SD_INSTR_REDUCE;
            site->phase = (int)sd_max(site->phase, k->sites[operand].phase + ends_phase);
        }
        sd_axes axes = instr->axes | instr->over;
        site->level = axes & k->inner.axes  ? SD_LEVEL_INNER
                      : axes || site->phase ? SD_LEVEL_ROW
                                            : SD_LEVEL_ONCE;
        site->fold = fold_of(k, instr);
        k->phase_count = (int)sd_max(k->phase_count, site->phase + 1);
    }
}

static bool is_column_value(const sd_kernel *k, int instr) {
    const sd_instr *at = &k->pass.loop.instrs[instr];
    return k->sites[instr].level == SD_LEVEL_INNER && !sd_instr_writes(at) &&
           !(at->axes & k->outer.axes);
}

/* For a column sink, a thread stays on the same columns through many rows. */
static bool hoists_columns(const sd_kernel *k) {
    const sd_loop *loop = &k->pass.loop;
    int64_t cost = 0;
    bool folds_columns = false;
    for (int i = 0; i < loop->count; i++) {
        folds_columns |= k->sites[i].fold == SD_FOLD_COLUMN;
        if (loop->instrs[i].kind == SD_INSTR_MAP && is_column_value(k, i))
            cost += sd_primitives[loop->instrs[i].primitive].cost;
    }
    return folds_columns && !loop->row_axes && cost >= WORTH_HOISTING;
}

/* Then inner values wait until they are needed, and state is overwritten after its last load. */
static void place_backwards(sd_kernel *k) {
    const sd_loop *loop = &k->pass.loop;
    bool hoists = hoists_columns(k);
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        bool is_value = !instr->over && !sd_instr_writes(instr);
        if (k->sites[i].level == SD_LEVEL_INNER &&
            (is_value || sd_pass_overwrites(&k->pass, instr)))
            k->sites[i].phase = k->phase_count - 1;
        if (hoists && is_column_value(k, i))
            k->sites[i].phase = k->sites[i].last_phase = SD_BEFORE_ROWS;
    }
    for (int i = loop->count - 1; i >= 0; i--) {
        const sd_instr *instr = &loop->instrs[i];
        sd_site *site = &k->sites[i];
        if (site->level != SD_LEVEL_INNER) continue;
        if (i + 1 < loop->count && instr[1].kind == SD_INSTR_SECOND) site[1].phase = site->phase;
        for (int n = 0; n < instr->operand_count; n++) {
            sd_site *operand = &k->sites[instr->operands[n]];
            if (operand->level != SD_LEVEL_INNER) continue;
            operand->phase = (int)sd_min(operand->phase, site->phase);
            if (instr->kind != SD_INSTR_SECOND)
                operand->last_phase = (int)sd_max(operand->last_phase, site->phase);
        }
    }
}

bool sd_kernel_schedule(sd_arena *arena, const sd_step *pass, sd_kernel *k) {
    const sd_loop *loop = &pass->loop;
    *k = (sd_kernel){.pass = *pass, .inner.axes = choose_inner_axes(pass)};
    k->outer.axes = sd_first_axes(loop->domain.rank) & ~k->inner.axes;
    k->inner_is_last = !has_last_axis(loop, k->outer.axes);
    k->sites = sd_arena_alloc(arena, (size_t)loop->count, sizeof *k->sites);
    if (!k->sites) return false;
    place_forwards(k);
    place_backwards(k);
    return true;
}
