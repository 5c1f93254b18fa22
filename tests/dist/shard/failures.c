/* What a distributed trainer refuses, and how the failure of one rank reaches all. */
#include "api/allocator.h"
#include "dist/shard/twins.h"

#include <math.h>
#include <string.h>

#define LINE "z = x @ w((6, 4))\n"
#define PLAIN LINE "loss = cross_entropy(batch_norm(z), k) + mean(y * z[:, 0])"

static const surd_trainer_options defaults = {0};

/* A rank that is not at fault may blame its peer. */
static void expect_failure(surd_status status, surd_status cause, const char *part) {
    expect_error(status, status == SURD_E_PEER && rank_count() > 1 ? status : cause, part);
}

static void mixing_rows_is_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {LINE "loss = sum(z * cumsum(z, 0))", "line 2: cumsum: it mixes the rows"},
        {LINE "loss = sum(z * sort(z, 0))", "line 2: sort: it mixes"},
        {LINE "loss = sum(top_k(z[:, 0], 2)[0])", "line 2: top_k: it mixes"},
        {LINE "loss = sum(z[0])", "line 2: getitem: it mixes"},
        {LINE "loss = sum(z[1:] * z[:-1])", "line 2: getitem: it mixes"},
        {LINE "loss = sum(z * flip(z, 0))", "line 2: flip: it mixes"},
        {LINE "loss = sum(concat([z, z * z]))", "line 2: concat: it mixes"},
        {LINE "loss = sum(pad(z, 1) ** 2)", "line 2: pad: it mixes"},
        {LINE "\nloss = sum(exp(z @ z.T))", "line 3: matmul: it mixes"},
        {LINE "loss = sum(abs(z[:, None] - z))", "line 2: sub: it mixes"},
        {LINE "loss = sum(max(z.reshape(-1, 8), 1))", "line 2: reshape: it mixes"},
        {LINE "loss = sum(max_pool1d(z.T, 2))", "line 2: max_pool1d: it mixes"},
        {LINE "loss = sum(z * z[k])", "line 2: getitem: it mixes"},
        {LINE "loss = sum(z * z[(arange(n) + 1) % n])", "line 2: getitem: it mixes"},
        {LINE "loss = sum(z * z[[0, 1]].sum(0))", "line 2: getitem: it mixes"},
        {LINE "last = state((6, 4), dtype=float64); update(last, z); loss = sum(z)",
         "the state 'last' would hold values for each row"},
        {"loss = sum(square(x - w((6, 6))))", "would hold values for each row"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        twins t = start_twins(cases[i][0], defaults);
        for (dealing how = EVENLY; how < DEALINGS; how++) {
            bind_twins(&t, (rows){0, 6}, how);
            expect_error(surd_trainer_step(t.shared.trainer), SURD_E_SHAPE, cases[i][1]);
        }
        expect_same_stores(t.alone.store, t.shared.store);
        assert_ok(surd_trainer_step(t.alone.trainer));
        free_twins(&t);
    }
}

static void what_only_lends_its_shape_is_not_refused(void **state) {
    (void)state;
    expect_same_training(LINE "loss = mean(z * z + zeros_like(cumsum(z, 0)))", defaults);
    expect_same_training("loss = mean(square(normal((n, 3)) - w(3))) + sum(w(2)) * n", defaults);
    expect_same_training("unused = w(3); loss = sum(w(2)) * n", defaults);
}

/* Nothing has changed, and training goes on. */
static void expect_recovery(twins *t) {
    expect_same_stores(t->alone.store, t->shared.store);
    bind_twins(t, (rows){0, 8}, RAGGEDLY);
    call_twins(t, surd_trainer_step);
    free_twins(t);
}

/* The last rank has the last row. */
static void spoil_last_row(const twins *t, dealing how, const char *name, const void *element) {
    bind_twins(t, (rows){0, 8}, how);
    surd_tensor *tensor = rows_of(name, share_of((rows){0, 8}, how));
    if (is_last_rank())
        memcpy((double *)surd_tensor_data(tensor) + surd_tensor_count(tensor) - 1, element,
               sizeof(double));
    assert_ok(surd_trainer_bind(t->shared.trainer, name, tensor));
    surd_tensor_free(tensor);
}

static void bad_data_on_one_rank_fails_all(void **state) {
    (void)state;
    twins t = start_twins(PLAIN, defaults);
    surd_trainer *trainer = t.shared.trainer;
    for (dealing how = EVENLY; how < DEALINGS; how++) {
        spoil_last_row(&t, how, "k", &(int64_t){11});
        expect_error(surd_trainer_step(trainer), SURD_E_INDEX,
                     "line 2: cross_entropy: the label 11");
        expect_error(surd_trainer_evaluate(trainer), SURD_E_INDEX, "the label 11");
        spoil_last_row(&t, how, "y", &(double){NAN});
        expect_error(surd_trainer_step(trainer), SURD_E_NOT_FINITE, "the input 'y' holds NaN");
    }
    expect_recovery(&t);

    t = start_twins(LINE "loss = sum(sqrt(abs(z[:, 0] * y)))", defaults);
    spoil_last_row(&t, EVENLY, "y", &(double){INFINITY});
    expect_error(surd_trainer_step(t.shared.trainer), SURD_E_NOT_FINITE, "the input 'y' holds inf");
    expect_recovery(&t);
}

static void bind_on_last_rank(const twins *t, const char *name, surd_tensor *tensor) {
    bind_twins(t, (rows){0, 8}, EVENLY);
    if (is_last_rank()) assert_ok(surd_trainer_bind(t->shared.trainer, name, tensor));
    surd_tensor_free(tensor);
}

static void a_bad_binding_on_one_rank_fails_all(void **state) {
    (void)state;
    twins t = start_twins(PLAIN, defaults);
    surd_trainer *trainer = t.shared.trainer;
    if (!is_last_rank()) bind_rows(trainer, (rows){0, 2});
    expect_failure(surd_trainer_step(trainer), SURD_E_NAME, "the input 'x' is not bound");
    bind_on_last_rank(&t, "x", ramp(SURD_F32, DIMS(2, 6), 0, 1));
    expect_failure(surd_trainer_step(trainer), SURD_E_TYPE, "but the tensor is float32 (2, 6)");
    bind_on_last_rank(&t, "y", rows_of("y", (rows){0, 9}));
    expect_failure(surd_trainer_evaluate(trainer), SURD_E_SHAPE, "rows, but 'y' has 9");
    expect_recovery(&t);
}

static void ranks_must_make_the_same_call(void **state) {
    (void)state;
    if (rank_count() == 1) return;
    twins t = start_twins(PLAIN, defaults);
    surd_trainer *trainer = t.shared.trainer;
    bind_twins(&t, (rows){0, 8}, EVENLY);
    expect_error((is_last_rank() ? surd_trainer_evaluate : surd_trainer_step)(trainer), SURD_E_PEER,
                 "an evaluation to make");
    assert_ok(surd_trainer_set_lr(trainer, is_last_rank() ? 0.5 : 0.01));
    expect_error(surd_trainer_step(trainer), SURD_E_PEER, "the learning rate 0.5");
    assert_ok(surd_trainer_set_lr(trainer, 0.01));
    expect_recovery(&t);
}

static void expect_disagreement(const char *on_last_rank, surd_trainer_options options,
                                const char *part) {
    model m = is_last_rank() ? start_one(on_last_rank, 1, options) : start_one(PLAIN, 1, defaults);
    expect_error(surd_trainer_distribute(m.trainer, NULL), SURD_E_PEER, part);
    bind_rows(m.trainer, (rows){0, 3});
    assert_ok(surd_trainer_step(m.trainer));
    assert_true(surd_trainer_weight(m.trainer) == 3);
    free_model(&m);
}

static void ranks_must_hold_the_same_trainer(void **state) {
    (void)state;
    if (rank_count() == 1) return;
    surd_optimizer adam = optimizer_named("adam"), sgd = optimizer_named("sgd");
    surd_schedule schedule = {.size = sizeof schedule, .name = "linear", .steps = 5};
    surd_options ieee = {.size = sizeof ieee, .ieee_gradients = 1};
    expect_disagreement(PLAIN, (surd_trainer_options){.optimizer = &adam}, "the optimizer adam");
    expect_disagreement(PLAIN, (surd_trainer_options){.optimizer = &sgd}, "lr=0.001");
    expect_disagreement(PLAIN, (surd_trainer_options){.schedule = &schedule},
                        "the schedule linear");
    expect_disagreement(PLAIN, (surd_trainer_options){.compile = &ieee}, "ieee_gradients=1");
    expect_disagreement("z = x @ w((6, 5)); loss = sum(z)", defaults, "as float64 (6, 5)");
    expect_disagreement(PLAIN " * 2", defaults, "a model with the fingerprint");
    expect_disagreement(PLAIN "; metric = z", defaults, "the metric 'metric'");
}

/* mean((x @ w * scale - y) ** 2) */
static model declared_as(const char *x_shape, const char *y_shape) {
    model m = {.graph = surd_graph_new(), .store = surd_store_new(NULL, 1)};
    surd_value *x = surd_input(m.graph, "x", SURD_F64, x_shape);
    surd_value *y = surd_input(m.graph, "y", SURD_F64, y_shape);
    surd_value *scale = surd_input(m.graph, "scale", SURD_F64, "(1,)");
    surd_value *z =
        surd_mul(surd_sum(x, 1, false), surd_param(m.graph, "w", SURD_F64, "()", "ones"));
    m.trainer =
        surd_trainer_new(surd_mse_loss(surd_mul(z, scale), y, SURD_REDUCE_MEAN), m.store, NULL);
    assert_non_null(m.trainer);
    return m;
}

static void give_to(surd_trainer *trainer, const char *name, surd_tensor *tensor) {
    assert_ok(surd_trainer_bind(trainer, name, tensor));
    surd_tensor_free(tensor);
}

static void bind_declared(surd_trainer *trainer, rows part) {
    give_to(trainer, "x", rows_of("x", part));
    give_to(trainer, "y", rows_of("y", part));
}

static void which_inputs_hold_rows(void **state) {
    (void)state;
    static const char *const shapes[][2] = {{"(batch, t)", "(n,)"}, {"(8, 6)", "(8,)"}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        twins t = {declared_as(shapes[i][0], shapes[i][1]), declared_as(shapes[i][0], shapes[i][1]),
                   shapes[i][0]};
        surd_trainer *trainer = t.shared.trainer;
        give_to(t.alone.trainer, "scale", vector(SURD_F64, NUMBERS(2)));
        give_to(trainer, "scale", vector(SURD_F64, NUMBERS(2)));
        assert_ok(surd_trainer_distribute(trainer, NULL));
        expect_error(surd_trainer_distribute(trainer, NULL), SURD_E_ARGUMENT, "already");
        bind_declared(t.alone.trainer, (rows){0, 8});
        bind_declared(trainer, share_of((rows){0, 8}, RAGGEDLY));
        call_twins(&t, surd_trainer_step);
        bind_declared(trainer, (rows){0, 9});
        if (i == 1) expect_error(surd_trainer_step(trainer), SURD_E_SHAPE, "must have 8 rows");
        if (i == 0 && rank_count() > 1) {
            give_to(trainer, "scale", vector(SURD_F64, NUMBERS(own_rank())));
            expect_error(surd_trainer_step(trainer), SURD_E_PEER,
                         "'scale' with the shape (1,) and the checksum");
            if (is_last_rank()) give_to(trainer, "x", ramp(SURD_F64, DIMS(9, 7), 0, 1));
            give_to(trainer, "scale", vector(SURD_F64, NUMBERS(2)));
            expect_error(surd_trainer_step(trainer), SURD_E_PEER, "'x' with rows of shape (7,)");
        }
        free_twins(&t);
    }
}

static void a_step_on_shares_that_were_seen_allocates_nothing(void **state) {
    (void)state;
    twins t = start_twins(PLAIN, defaults);
    for (int i = 0; i < 3 * DEALINGS; i++) {
        bind_twins(&t, (rows){i, 8}, (dealing)(i % DEALINGS));
        for (int again = 0; again < 2; again++) {
            allocations = 0;
            assert_ok(surd_trainer_step(t.shared.trainer));
            if (again || i >= DEALINGS) assert_int_equal(allocations, 0);
        }
    }
    free_twins(&t);
}

/* Refuses one allocation after another on the last rank, until the call succeeds. */
static void starve(const twins *t, surd_status (*call)(surd_trainer *)) {
    long turn = 0;
    for (;; turn += 1 + turn / 8) {
        allocations = 0;
        refused = is_last_rank() ? turn : -1;
        surd_status status = call(t->shared.trainer);
        refused = -1;
        if (status == SURD_OK) break;
        expect_text(surd_last_error(), "out of memory");
    }
    assert_true(turn > 5);
}

static surd_status distribute(surd_trainer *trainer) {
    return surd_trainer_distribute(trainer, NULL);
}

static void a_rank_without_memory_fails_all(void **state) {
    (void)state;
    twins t = {start_one(PLAIN, 1, defaults), start_one(PLAIN, 1, defaults), PLAIN};
    starve(&t, distribute);
    bind_twins(&t, (rows){0, 8}, EVENLY);
    starve(&t, surd_trainer_evaluate);
    surd_trainer_reset_means(t.shared.trainer);
    spoil_last_row(&t, EVENLY, "y", &(double){NAN});
    for (int i = 0; i < 2; i++)
        expect_error(surd_trainer_step(t.shared.trainer), SURD_E_NOT_FINITE, "holds NaN");
    for (long turn = 0; turn < 20; turn += 3) {
        allocations = 0;
        refused = is_last_rank() ? turn : -1;
        surd_status status = surd_trainer_step(t.shared.trainer);
        refused = -1;
        expect_error(status, SURD_E_NOT_FINITE, "the search for the cause failed");
    }
    expect_recovery(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mixing_rows_is_refused_by_name),
        cmocka_unit_test(what_only_lends_its_shape_is_not_refused),
        cmocka_unit_test(bad_data_on_one_rank_fails_all),
        cmocka_unit_test(a_bad_binding_on_one_rank_fails_all),
        cmocka_unit_test(ranks_must_make_the_same_call),
        cmocka_unit_test(ranks_must_hold_the_same_trainer),
        cmocka_unit_test(which_inputs_hold_rows),
        cmocka_unit_test(a_step_on_shares_that_were_seen_allocates_nothing),
        cmocka_unit_test(a_rank_without_memory_fails_all),
    };
    join_ranks();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
