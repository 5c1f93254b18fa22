/* Each step in turn is the seed of a few trials, one for each way to cut it. A trial goes through
 * a window of the steps that follow, which keeps the time linear. The best trial's steps are moved
 * together, with what they need before them and all else after. */
#include "compile/chains.h"

#include "plan/exchange.h"

#include <string.h>

enum { WINDOW = 64, MOST_ACCESSES = 512, NEAREST_DOT = 4 };

/* Places in the window, a bit each. */
typedef uint64_t step_set;

static step_set only(int place) { return UINT64_C(1) << place; }

/* What the window's steps so far have done to a buffer. */
typedef struct {
    int64_t trial;
    step_set readers, writers;
    int64_t pitch; /* that all the links among them share, or 0 */
} buffer_notes;

typedef struct {
    int count;
    step_set needs[WINDOW];    /* the steps that must come first, directly or not */
    step_set together[WINDOW]; /* the links that it shares slices of buffers with, likewise */
    sd_link links[WINDOW];
    step_set linked, late; /* late steps need a link, and are not links themselves */
    step_set barred;       /* from being links */
    step_set exchanges;    /* they keep their order, which is that of the other ranks */
    step_set obstacles;    /* links apart from the seed's that kept a step from joining it */
    sd_chain chain;
    double saving;
} trial;

typedef struct {
    sd_plan *plan;
    buffer_notes *notes;
    int64_t trial_count;
    trial current, best;
    sd_step moved[WINDOW];
} finder;

static buffer_notes *notes_on(const finder *f, const sd_access *access) {
    buffer_notes *notes = &f->notes[access->buffer];
    if (notes->trial != f->trial_count) *notes = (buffer_notes){.trial = f->trial_count};
    return notes;
}

static step_set needs_of(const finder *f, const sd_step *step) {
    step_set direct = sd_step_exchanges(step) ? f->current.exchanges : 0;
    for (int i = 0; i < step->access_count; i++) {
        const buffer_notes *notes = notes_on(f, &step->accesses[i]);
        direct |= notes->writers | (step->accesses[i].writes ? notes->readers : 0);
    }
    step_set all = direct;
    for (; direct; direct &= direct - 1) all |= f->current.needs[__builtin_ctzll(direct)];
    return all;
}

/* Slices run in any order, so where two links meet in a buffer that either writes, each unit must
 * keep to the same part of it in both. */
static bool try_link(const finder *f, const sd_step *step, int64_t units, bool cuts_terms,
                     sd_link *link) {
    *link = (sd_link){.step = step};
    if (!sd_find_slicing(step, units, cuts_terms, &link->slicing)) return false;
    step_set linked = f->current.linked;
    for (int i = 0; i < step->access_count; i++) {
        const sd_access *access = &step->accesses[i];
        const buffer_notes *notes = notes_on(f, access);
        sd_reach reach = sd_reach_of(step, &link->slicing, i);
        bool was_written = notes->writers & linked, was_read = notes->readers & linked;
        bool agrees = reach.pitch && reach.pitch == notes->pitch;
        if ((was_written || (was_read && access->writes)) && !agrees) return false;
        double bytes = (double)reach.elements *
                       (double)surd_dtype_size(f->plan->buffers.items[access->buffer].dtype);
        if (agrees) link->reused += was_written ? 2 * bytes : bytes;
        *(!reach.is_shared ? &link->own : access->writes ? &link->reduced : &link->shared) += bytes;
        if (reach.is_shared && access->writes) link->results = sd_max(link->results, reach.results);
    }
    return sd_is_sound_link(link);
}

static bool choose_link(const finder *f, const sd_step *step, int64_t units, sd_link *link) {
    bool by_rows = try_link(f, step, units, false, link);
    sd_link by_terms;
    if (step->kind != SD_STEP_DOT || !try_link(f, step, units, true, &by_terms)) return by_rows;
    if (!by_rows || by_terms.reused > link->reused) *link = by_terms;
    return true;
}

static void note_link(finder *f, int place) {
    trial *t = &f->current;
    const sd_link *link = &t->links[place];
    step_set together = only(place);
    t->together[place] = together;
    t->linked |= only(place);
    for (int i = 0; i < link->step->access_count; i++) {
        const sd_access *access = &link->step->accesses[i];
        buffer_notes *notes = notes_on(f, access);
        step_set users = (notes->readers | notes->writers) & t->linked;
        int64_t pitch = sd_reach_of(link->step, &link->slicing, i).pitch;
        notes->pitch = !users || pitch == notes->pitch ? pitch : 0;
        if (users && notes->pitch) together |= t->together[__builtin_ctzll(users)];
        *(access->writes ? &notes->writers : &notes->readers) |= only(place);
    }
    /* A link that it needs, it cannot be parted from. */
    for (step_set rest = t->needs[place] & t->linked; rest; rest &= rest - 1)
        together |= t->together[__builtin_ctzll(rest)];
    for (step_set rest = together; rest; rest &= rest - 1)
        t->together[__builtin_ctzll(rest)] = together;
}

static void take_step(finder *f, const sd_step *step, int64_t units) {
    trial *t = &f->current;
    int place = t->count++;
    t->needs[place] = needs_of(f, step);
    if (sd_step_exchanges(step)) t->exchanges |= only(place);
    bool may_link = !(t->needs[place] & t->late) && !(t->barred & only(place));
    if (may_link && choose_link(f, step, units, &t->links[place])) {
        note_link(f, place);
        return;
    }
    if (may_link && place > 0 && (t->needs[place] & t->together[0]))
        t->obstacles |= t->needs[place] & t->linked & ~t->together[0];
    if (t->needs[place] & t->linked) t->late |= only(place);
    for (int i = 0; i < step->access_count; i++) {
        buffer_notes *notes = notes_on(f, &step->accesses[i]);
        *(step->accesses[i].writes ? &notes->writers : &notes->readers) |= only(place);
    }
}

static void run_trial_without(finder *f, size_t seed, int64_t units, step_set barred) {
    trial *t = &f->current;
    f->trial_count++;
    t->count = 0;
    t->linked = t->late = t->exchanges = t->obstacles = 0;
    t->barred = barred;
    size_t end = seed + (size_t)sd_min(WINDOW, (int64_t)(f->plan->steps.count - seed));
    for (size_t index = seed, accesses = 0; index < end; index++) {
        const sd_step *step = &f->plan->steps.items[index];
        accesses += (size_t)step->access_count;
        if (accesses > MOST_ACCESSES) break;
        take_step(f, step, units);
        if (!t->linked) return;
    }
    if (!t->linked) return;
    t->linked = t->together[0];
    const sd_link *links[WINDOW];
    int count = 0;
    for (step_set rest = t->linked; rest; rest &= rest - 1)
        links[count++] = &t->links[__builtin_ctzll(rest)];
    t->saving = sd_size_chain(links, count, units, &t->chain);
    if (t->saving > f->best.saving) f->best = *t;
}

/* A step can fall into the same units by chance, such as one that prepares a weight. */
static void run_trial(finder *f, size_t seed, int64_t units) {
    run_trial_without(f, seed, units, 0);
    if (f->current.obstacles) run_trial_without(f, seed, units, f->current.obstacles);
}

static bool offers_cuts(const sd_step *step) {
    return step->kind == SD_STEP_DOT ||
           (step->kind == SD_STEP_ROUTINE && step->routine.work.itemised);
}

/* A loop's axes may have been merged, so the nearest dot or routine offers the ways to cut. */
static void run_trials(finder *f, size_t seed) {
    f->best.saving = 0;
    const sd_step *step = &f->plan->steps.items[seed];
    if (!sd_is_worth_cutting(f->plan, step)) return;
    size_t after = (size_t)sd_min(NEAREST_DOT, (int64_t)(f->plan->steps.count - 1 - seed));
    for (; !offers_cuts(step); step++)
        if (after-- == 0) return;
    sd_shape axes = sd_leading_axes(step, false);
    for (int64_t axis = 0, units = 1; axis < axes.rank; axis++) {
        units *= axes.dims[axis];
        if (axes.dims[axis] > 1) run_trial(f, seed, units);
    }
    if (step->kind != SD_STEP_DOT) return;
    int64_t terms = step->dot.k;
    if (axes.rank == 1 && terms > 1 && terms != step->dot.m) run_trial(f, seed, terms);
}

/* Returns the chain, or NULL if memory ran out. */
static const sd_chain *form_chain(finder *f, size_t seed) {
    const trial *t = &f->best;
    sd_chain *chain = sd_arena_copy(&f->plan->arena, &t->chain, 1, sizeof *chain);
    if (!chain) return NULL;
    sd_step *steps = &f->plan->steps.items[seed];
    step_set early = 0;
    for (step_set rest = t->linked; rest; rest &= rest - 1) {
        int place = __builtin_ctzll(rest);
        early |= t->needs[place] & ~t->linked;
        steps[place].chain = chain;
        steps[place].cuts_terms = t->links[place].slicing.cuts_terms;
    }
    const step_set parts[] = {early, t->linked, ~(early | t->linked)};
    int count = 0;
    for (size_t part = 0; part < SD_COUNT(parts); part++)
        for (int place = 0; place < t->count; place++)
            if (parts[part] & only(place)) f->moved[count++] = steps[place];
    memcpy(steps, f->moved, (size_t)count * sizeof *steps);
    chain->first_step = (int)seed + __builtin_popcountll(early);
    return chain;
}

static bool form_chains(finder *f) {
    for (size_t i = 0; i < f->plan->steps.count; i++) {
        sd_step *step = &f->plan->steps.items[i];
        if (step->kind == SD_STEP_DOT) step->dot = sd_dot_merged(&step->dot);
    }
    for (size_t seed = 0; seed + 1 < f->plan->steps.count; seed++) {
        run_trials(f, seed);
        if (f->best.saving <= 0) continue;
        const sd_chain *chain = form_chain(f, seed);
        if (!chain) return false;
        seed = (size_t)(chain->first_step + chain->step_count - 1);
    }
    return true;
}

surd_status sd_form_chains(sd_plan *plan) {
    if (plan->steps.count < 2) return SURD_OK;
    finder *f = sd_calloc(1, sizeof *f);
    if (!f) return SURD_E_MEMORY;
    f->plan = plan;
    f->notes = sd_calloc(plan->buffers.count, sizeof *f->notes);
    bool formed = f->notes && form_chains(f);
    sd_free(f->notes);
    sd_free(f);
    return formed ? SURD_OK : SURD_E_MEMORY;
}
