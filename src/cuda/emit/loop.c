/* Cuts a loop into passes that each suit one kernel, and finishes the sinks that span blocks. */
#include "cuda/emit/kernel.h"

/* A row that is not held is computed afresh in each phase, so the work grows as their square. */
enum { MOST_UNHELD_PHASES = 6 };

static bool has_too_many_phases(const sd_kernel *k) {
    return !sd_kernel_holds_rows(k) && k->phase_count > MOST_UNHELD_PHASES + 1;
}

static int64_t part_count(const sd_kernel *k, sd_fold fold) {
    if (fold == SD_FOLD_ROW) return k->inner.blocks;
    return fold == SD_FOLD_COLUMN ? k->outer.blocks : k->outer.blocks * k->inner.blocks;
}

/* Sends the sinks of one kind to the scratch, and makes the loop that folds their parts. In it,
 * the first of the axes that they fold counts the parts. */
static bool divert_sinks(sd_generator *g, sd_kernel *k, sd_fold fold, sd_step *finish) {
    const sd_loop *loop = &k->pass.loop;
    int64_t parts = part_count(k, fold);
    sd_step empty = {.kind = SD_STEP_LOOP, .loop.domain = loop->domain};
    if (!sd_pass_copy(&g->step_arena, &empty, parts > 1 ? 2 * k->pass.access_count : 0, finish))
        return false;
    for (int i = 0; parts > 1 && i < loop->count; i++) {
        sd_instr sink = loop->instrs[i];
        if (sink.kind != SD_INSTR_SINK || k->sites[i].fold != fold) continue;
        int axis = 0;
        while (sd_has_axis(sink.axes, axis)) axis++;
        finish->loop.domain.dims[axis] = parts;
        sd_access result = k->pass.accesses[sink.access];
        sd_access partial = sd_pass_scratch(g, &loop->domain, sink.axes, sink.dtype, parts);
        k->pass.accesses[sink.access] = partial;
        partial.strides[axis] = sd_shape_count_over(&loop->domain, sink.axes);
        k->sites[i].part_stride = partial.strides[axis];

        sink.over = sd_axis(axis);
        sd_instr load = {.kind = SD_INSTR_LOAD, .dtype = sink.dtype, .axes = sink.axes | sink.over};
        sink.operands[0] = sd_pass_append(finish, load, partial);
        sd_pass_append(finish, sink, result);
    }
    return true;
}

static bool launch_kernel(sd_generator *g, sd_kernel *k) {
    static const sd_fold folds[] = {SD_FOLD_ROW, SD_FOLD_COLUMN, SD_FOLD_TOTAL};
    sd_step finishes[SD_COUNT(folds)];
    for (size_t i = 0; i < SD_COUNT(folds); i++)
        if (!divert_sinks(g, k, folds[i], &finishes[i])) return false;
    if (!sd_kernel_write(g, k)) return false;
    for (size_t i = 0; i < SD_COUNT(folds); i++)
        if (!sd_gen_loop(g, &finishes[i])) return false;
    return true;
}

/* Marks the stores and sinks that must wait for another kernel. False if there are none. */
static bool mark_postponed(const sd_kernel *k, bool *postponed) {
    const sd_loop *loop = &k->pass.loop;
    const sd_instr *first = NULL;
    bool keeps_any = loop->row_axes != 0;
    for (int i = 0; i < loop->count; i++) {
        const sd_instr *instr = &loop->instrs[i];
        if (!first && k->sites[i].fold == SD_FOLD_OTHER) first = instr;
        postponed[i] = k->sites[i].fold == SD_FOLD_OTHER || sd_pass_overwrites(&k->pass, instr);
        keeps_any |= sd_instr_writes(instr) && !postponed[i];
    }
    for (int i = 0; has_too_many_phases(k) && i < loop->count; i++)
        postponed[i] |= k->sites[i].phase >= MOST_UNHELD_PHASES;
    /* Sinks of one form, on their own, always suit a kernel. */
    for (int i = 0; first && !keeps_any && i < loop->count; i++)
        postponed[i] = loop->instrs[i].axes != first->axes || loop->instrs[i].over != first->over;
    return first || has_too_many_phases(k);
}

/* Whether a value that the later pass needs comes to it through the scratch. */
static bool is_handed_on(const sd_kernel *k, int instr) {
    sd_instr_kind kind = k->pass.loop.instrs[instr].kind;
    if (!has_too_many_phases(k)) return kind == SD_INSTR_REDUCE;
    const sd_site *site = &k->sites[instr];
    return site->level == SD_LEVEL_INNER && site->phase < MOST_UNHELD_PHASES &&
           !sd_instr_accesses(&k->pass.loop.instrs[instr]);
}

static bool split(sd_generator *g, const sd_kernel *k, const bool *postponed, sd_step *now,
                  sd_step *later) {
    const sd_step *pass = &k->pass;
    sd_arena *arena = &g->step_arena;
    int count = pass->loop.count;
    sd_step storing, loading;
    bool *is_needed = sd_arena_alloc(arena, (size_t)count, sizeof *is_needed);
    bool *is_kept = sd_arena_alloc(arena, 2 * (size_t)count, sizeof *is_kept);
    int room = pass->loop.row_axes ? count : 0;
    if (!is_needed || !is_kept || !sd_pass_copy(arena, pass, room, &storing) ||
        !sd_pass_copy(arena, pass, room, &loading))
        return false;
    for (int i = count - 1; i >= 0; i--) {
        sd_instr *instr = &loading.loop.instrs[i];
        is_kept[i] = !postponed[i];
        if (sd_instr_writes(instr) ? !postponed[i] : !is_needed[i]) continue;
        if (is_handed_on(k, i)) {
            sd_access held = sd_pass_scratch(g, &pass->loop.domain, instr->axes, instr->dtype, 1);
            sd_instr store = {.kind = SD_INSTR_STORE,
                              .dtype = instr->dtype,
                              .axes = instr->axes,
                              .operand_count = 1,
                              .operands = {i}};
            is_kept[sd_pass_append(&storing, store, held)] = true;
            *instr = (sd_instr){.kind = SD_INSTR_LOAD,
                                .dtype = store.dtype,
                                .axes = store.axes,
                                .access = loading.access_count};
            loading.accesses[loading.access_count++] = held;
        }
        for (int n = 0; n < instr->operand_count; n++) is_needed[instr->operands[n]] = true;
    }
    return sd_pass_extract(arena, &storing, is_kept, now) &&
           sd_pass_extract(arena, &loading, postponed, later);
}

bool sd_gen_loop(sd_generator *g, const sd_step *step) {
    sd_arena *arena = &g->step_arena;
    sd_step pass;
    if (!sd_pass_extract(arena, step, NULL, &pass)) return false;
    while (pass.loop.count) {
        sd_kernel k;
        bool *postponed = sd_arena_alloc(arena, (size_t)pass.loop.count, sizeof *postponed);
        if (!postponed || !sd_kernel_schedule(arena, &pass, &k)) return false;
        sd_kernel_shape(&k);
        if (!mark_postponed(&k, postponed)) return launch_kernel(g, &k);
        sd_step now;
        if (!split(g, &k, postponed, &now, &pass) || !sd_gen_loop(g, &now)) return false;
    }
    return true;
}
