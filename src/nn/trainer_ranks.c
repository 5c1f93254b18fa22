/* A trainer whose batch is divided among ranks. Before each run they exchange one short report
 * each, which tells every rank the shares, and whether all can go on. */
#include "base/shape.h"
#include "base/table.h"
#include "base/tensors.h"
#include "nn/consensus.h"
#include "nn/optimizer.h"
#include "nn/trainer.h"

#include <inttypes.h>

struct sd_report {
    int64_t rows;
    uint64_t hash; /* of all that ranks must have alike */
    int32_t has_failed, needs_plan;
};

/* So much is compared of an input that should be the same on all ranks. */
enum { COMPARED_BYTES = 4096 };

/* An input counts even if no node reads it, since it may give a dimension its size. */
static bool counts_in(sd_trainer_run which, const sd_trainer_input *input) {
    return input->tensor && !(which == SD_RUN_FLUSH && input->holds_rows);
}

static uint64_t checksum_of(const surd_tensor *tensor) {
    sd_layout layout = {.shape.rank = surd_tensor_rank(tensor)};
    for (int i = 0; i < layout.shape.rank; i++) {
        layout.shape.dims[i] = surd_tensor_shape(tensor)[i];
        layout.strides[i] = surd_tensor_strides(tensor)[i];
    }
    if (surd_tensor_device(tensor) != surd_device_at(0)) return 0;
    /* The first elements in row-major order, whatever the strides. */
    size_t size = surd_dtype_size(surd_tensor_dtype(tensor));
    int64_t room = COMPARED_BYTES / (int64_t)size;
    for (int64_t i = layout.shape.rank - 1; i >= 0; i--) {
        layout.shape.dims[i] = sd_min(layout.shape.dims[i], room);
        room /= sd_max(layout.shape.dims[i], 1);
    }
    char bytes[COMPARED_BYTES];
    sd_copy_strided(&layout.shape, size, bytes, sd_layout_dense(&layout.shape).strides,
                    surd_tensor_data(tensor), layout.strides);
    return sd_hash(0, bytes, (size_t)sd_shape_count(&layout.shape) * size);
}

/* What of an input all ranks must have alike. */
typedef struct {
    sd_shape shape; /* of one row, if it holds rows */
    uint64_t holds_rows, checksum;
} likeness;

static likeness likeness_of(const sd_trainer_input *input) {
    likeness l = {.holds_rows = input->holds_rows};
    for (int i = input->holds_rows; i < surd_tensor_rank(input->tensor); i++)
        l.shape.dims[l.shape.rank++] = surd_tensor_shape(input->tensor)[i];
    if (!input->holds_rows) l.checksum = checksum_of(input->tensor);
    return l;
}

static surd_status check_bindings(const surd_trainer *t, const surd_run *run) {
    for (size_t i = 0; i < t->inputs.count; i++) {
        const sd_trainer_input *input = &t->inputs.items[i];
        if (input->tensor) continue;
        if (input->refusal) return sd_fail(input->refused_as, "%s", input->refusal);
        if (surd_program_needs(surd_internal_run_program(run), input->name))
            return sd_fail(SURD_E_NAME, "the input '%s' is not bound", input->name);
    }
    return SURD_OK;
}

static surd_status count_rows(const surd_trainer *t, sd_trainer_run which, int64_t *rows) {
    const sd_trainer_input *first = NULL;
    for (size_t i = 0; i < t->inputs.count; i++) {
        const sd_trainer_input *input = &t->inputs.items[i];
        if (!counts_in(which, input) || !input->holds_rows) continue;
        int64_t own = surd_tensor_shape(input->tensor)[0];
        if (first && own != *rows)
            return sd_fail(SURD_E_SHAPE,
                           "the input '%.200s' has %" PRId64 " rows, but '%.200s' has %" PRId64
                           "; one that is the same on all ranks needs a fixed first dimension",
                           first->name, *rows, input->name, own);
        if (!first) first = input, *rows = own;
    }
    return SURD_OK;
}

static uint64_t hash_of(const surd_trainer *t, sd_trainer_run which) {
    uint64_t hash = sd_hash(which, &t->optimizer.lr, sizeof(double));
    for (size_t i = 0; i < t->inputs.count; i++) {
        if (!counts_in(which, &t->inputs.items[i])) continue;
        likeness l = likeness_of(&t->inputs.items[i]);
        hash = sd_hash(hash, &l, sizeof l);
    }
    return hash;
}

/* The same in words, once the hashes have been found to differ. */
static surd_status explain_difference(const surd_trainer *t, sd_trainer_run which) {
    static const char *const calls[] = {"a step", "an evaluation", "a flush", "a search for a NaN"};
    sd_string facts = {0};
    sd_string_printf(&facts, "%s to make\n", calls[which]);
    sd_string_printf(&facts, "the learning rate %.17g\n", t->optimizer.lr);
    for (size_t i = 0; i < t->inputs.count; i++) {
        const sd_trainer_input *input = &t->inputs.items[i];
        if (!counts_in(which, input)) continue;
        likeness l = likeness_of(input);
        sd_string_printf(&facts, "'%.200s' with %s %s", input->name,
                         l.holds_rows ? "rows of shape" : "the shape", sd_shape_text(&l.shape).s);
        if (!l.holds_rows)
            sd_string_printf(&facts, " and the checksum %016" PRIx64 " (it holds no rows)",
                             l.checksum);
        sd_string_printf(&facts, "\n");
    }
    SD_TRY(sd_compare_facts(t->group, SURD_OK, &facts));
    return sd_fail(SURD_E_INTERNAL, "internal error: the ranks' hashes differ, but no fact does");
}

static sd_share share_from(const surd_trainer *t) {
    int rank = surd_group_rank(t->group);
    sd_share share = {.count = t->reports[rank].rows};
    for (int i = 0; i < surd_group_size(t->group); i++) {
        if (i < rank) share.first += t->reports[i].rows;
        if (t->reports[i].rows) share.owner = i;
        share.total += t->reports[i].rows;
    }
    if (share.total != 1) share.owner = 0;
    return share;
}

static surd_status make_report(const surd_trainer *t, sd_trainer_run which, surd_run *run,
                               struct sd_report *own) {
    SD_TRY(check_bindings(t, run));
    SD_TRY(count_rows(t, which, &own->rows));
    own->hash = hash_of(t, which);
    own->needs_plan = !surd_internal_keeps_plan(run);
    return own->needs_plan ? SURD_OK : surd_prepare(run);
}

surd_status sd_prepare_together(surd_trainer *t, sd_trainer_run which, surd_run *run,
                                surd_status status) {
    struct sd_report own = {0}, any = {0};
    if (status == SURD_OK) status = make_report(t, which, run, &own);
    own.has_failed = status != SURD_OK;
    SD_TRY(surd_group_all_gather(t->group, &own, sizeof own, t->reports));
    uint64_t shares = 1;
    for (int i = 0; i < surd_group_size(t->group); i++) {
        const struct sd_report *report = &t->reports[i];
        any.has_failed |= report->has_failed;
        any.needs_plan |= report->needs_plan;
        any.hash |= report->hash ^ own.hash;
        shares = sd_hash(shares, &report->rows, sizeof report->rows);
    }
    if (any.has_failed) return sd_agree(t->group, status);
    if (any.hash) return explain_difference(t, which);
    if (!any.needs_plan && shares == t->shares[which]) return SURD_OK;
    sd_share share = share_from(t);
    surd_internal_set_share(run, &share);
    status = sd_agree(t->group, surd_prepare(run));
    t->shares[which] = status == SURD_OK ? shares : 0;
    return status;
}

/* Starting. */

static void describe_settings(const surd_trainer *t, sd_string *facts) {
    const surd_options *o = &t->options;
    const surd_schedule *s = &t->schedule;
    sd_string_printf(facts, "surd %s\n", surd_version());
    sd_string_printf(facts, "%s\n", o->device == surd_device_at(0) ? "the CPU" : "a GPU");
    sd_string_printf(facts, "ieee_gradients=%d\nno_fusion=%d\ntf32=%d\nonednn=%d\n",
                     !!o->ieee_gradients, !!o->no_fusion, !!o->tf32, !!o->onednn);
    sd_describe_optimizer(&t->optimizer, facts);
    sd_string_printf(facts,
                     "the schedule %s, with warmup=%" PRId64 ", steps=%" PRId64
                     ", final=%.17g, gamma=%.17g and period=%" PRId64 "\n",
                     s->name ? s->name : "constant", s->warmup, s->steps, s->final, s->gamma,
                     s->period);
}

/* The next state, from `index` on, of those that the graph had when the trainer was made. */
static const char *next_state(const surd_trainer *t, size_t *index) {
    const surd_program *step = surd_internal_run_program(t->runs[SD_RUN_STEP]);
    const char *name;
    do name = surd_program_input(step, (*index)++);
    while (name && surd_graph_role(t->graph, name) == SURD_ROLE_INPUT);
    return name;
}

static surd_status describe_model(const surd_trainer *t, sd_string *facts) {
    static const char *const roles[] = {[SURD_ROLE_STATE] = "state",
                                        [SURD_ROLE_PARAM] = "parameter",
                                        [SURD_ROLE_FROZEN] = "frozen parameter"};
    const char *name;
    for (size_t i = 0; (name = next_state(t, &i)) != NULL;) {
        const surd_tensor *tensor = surd_store_get(t->store, name);
        sd_shape shape;
        SD_TRY(sd_shape_from(name, surd_tensor_rank(tensor), surd_tensor_shape(tensor), &shape));
        sd_string_printf(facts, "the %s '%.200s' as %s %s\n",
                         roles[surd_graph_role(t->graph, name)], name,
                         surd_dtype_name(surd_tensor_dtype(tensor)), sd_shape_text(&shape).s);
    }
    for (size_t i = SD_RESULT_LOSS + 1; i < t->result_count; i++)
        sd_string_printf(facts, "the metric '%.200s'\n", t->outputs[i].name);
    for (int which = SD_RUN_EVALUATION; which >= SD_RUN_STEP; which--) {
        uint64_t hash;
        SD_TRY(surd_program_fingerprint(surd_internal_run_program(t->runs[which]), &hash));
        sd_string_printf(facts, "%s with the fingerprint %016" PRIx64 "\n",
                         which == SD_RUN_STEP ? "a training step" : "a model", hash);
    }
    return SURD_OK;
}

/* A GPU's tensors pass through the host. A rank whose copy fails must still take part. */
static surd_status copy_first_store(const surd_trainer *t, surd_group *group) {
    bool is_on_host = t->options.device == surd_device_at(0);
    size_t most = 0;
    const char *name;
    for (size_t i = 0; !is_on_host && (name = next_state(t, &i)) != NULL;)
        most =
            (size_t)sd_max((int64_t)most, (int64_t)sd_tensor_bytes(surd_store_get(t->store, name)));
    void *passage = sd_calloc(most, 1);
    surd_status status = sd_agree(group, passage ? SURD_OK : SURD_E_MEMORY), own = SURD_OK;
    for (size_t i = 0; status == SURD_OK && (name = next_state(t, &i)) != NULL;) {
        surd_tensor *tensor = surd_store_get(t->store, name);
        size_t bytes = sd_tensor_bytes(tensor);
        if (!is_on_host && own == SURD_OK) own = surd_tensor_read(tensor, passage, bytes);
        status =
            surd_group_broadcast(group, is_on_host ? surd_tensor_data(tensor) : passage, bytes, 0);
        if (!is_on_host && own == SURD_OK && status == SURD_OK)
            own = surd_tensor_write(tensor, passage, bytes);
    }
    sd_free(passage);
    return status == SURD_OK ? sd_agree(group, own) : status;
}

static surd_status get_ready(surd_trainer *t, surd_group *group, sd_string *facts,
                             surd_run **runs) {
    if (!t) return sd_fail_null("trainer_distribute", "the trainer");
    if (t->group)
        return sd_fail(SURD_E_ARGUMENT, "trainer_distribute: the trainer is distributed already");
    describe_settings(t, facts);
    SD_TRY(describe_model(t, facts));
    t->reports = sd_arena_alloc(&t->arena, (size_t)surd_group_size(group), sizeof *t->reports);
    surd_options options = t->options;
    options.group = group;
    return t->reports ? sd_start_runs(t, &options, runs) : SURD_E_MEMORY;
}

surd_status surd_trainer_distribute(surd_trainer *trainer, surd_group *group) {
    group = group ? surd_group_retain(group) : surd_group_world();
    if (!group) return sd_failure();
    sd_string facts = {0};
    surd_run *runs[SD_RUN_COUNT] = {NULL};
    surd_status status = sd_compare_facts(group, get_ready(trainer, group, &facts, runs), &facts);
    if (status == SURD_OK && trainer) status = copy_first_store(trainer, group);
    if (status == SURD_OK && trainer) {
        for (int i = 0; i < SD_RUN_COUNT; i++) {
            surd_run *old = trainer->runs[i];
            trainer->runs[i] = runs[i];
            runs[i] = old;
        }
        trainer->options.group = trainer->group = group;
        sd_find_rows(trainer);
        if (surd_group_rank(group) > 0) sd_store_make_replica(trainer->store);
    }
    for (int i = 0; i < SD_RUN_COUNT; i++) surd_run_free(runs[i]);
    surd_group_free(group);
    return status;
}
