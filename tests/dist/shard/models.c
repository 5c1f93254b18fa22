/* Models train on any number of ranks as they do on one. */
#include "dist/shard/twins.h"

#include <stdlib.h>
#include <string.h>

#define EXPECT_SAME(...)                                                                           \
    do {                                                                                           \
        static const char *const sources[] = {__VA_ARGS__};                                        \
        for (size_t i = 0; i < sizeof sources / sizeof *sources; i++)                              \
            expect_same_training(sources[i], (surd_trainer_options){0});                           \
    } while (0)

#define LOGITS "z = linear(x, w((6, 4)), w(4))\n"

static void losses(void **state) {
    (void)state;
    EXPECT_SAME(
        LOGITS "loss = cross_entropy(z, k); metric = argmax(z, -1) == k",
        LOGITS "loss = cross_entropy(z, k, label_smoothing=0.1, reduction='sum')",
        LOGITS "t = where(arange(n) == 0, 1, k); loss = cross_entropy(z, t, ignore_index=2)",
        LOGITS
        "loss = cross_entropy(z, softmax(x[:, :4])) + huber_loss(z[:, 0], y, 0.3)\n"
        "loss = loss + binary_cross_entropy(sigmoid(z[:, 1]), y * y) + mse_loss(z[:, 2], y)\n"
        "loss = loss + binary_cross_entropy_with_logits(z[:, 3], y * y, 'sum')",
        LOGITS "loss = cross_entropy(z, k, w(4) ** 2 + 1, label_smoothing=0.1)",
        LOGITS
        "loss = sum(z * z * any(x > 0.5, 0)[:4] * all(x > -0.9, 0)[:4]); metric = any(z > 0, 1)",
        LOGITS "loss = sum(z * z) / n + 0.1 * n * sum(w(3) ** 2)");
}

static void layers(void **state) {
    (void)state;
    EXPECT_SAME(
        "m = state(6, dtype=float64); v = state(6, 1, dtype=float64)\n"
        "h = batch_norm(x @ w((6, 6)), m, v, w(6), w(6))\n"
        "loss = mse_loss(dropout(gelu(h), 0.3) @ w(6), y)",

        "h = conv2d(pic, w((4, 2, 3, 3)), w(4), padding=1)\n"
        "h = relu(batch_norm(h, state(4, dtype=float64), state(4, 1, dtype=float64), w(4), w(4)))\n"
        "h = conv_transpose2d(max_pool2d(h, 2), w((4, 2, 2, 2)), stride=2, groups=2)\n"
        "h = avg_pool2d(group_norm(pad(h, ((0, 0), (0, 0), (1, 1), (1, 1)), 'reflect'), 2, w(4)), "
        "2)\n"
        "loss = cross_entropy(avg_pool2d(h, 3).reshape(-1, 4), k)",

        /* Without a batch axis, pooling takes the rows for channels. */
        "h = x * w(6); loss = mean(max_pool1d(h, 2) * avg_pool1d(h, 3, 2, 1))",

        "table = w((7, 8)); h = dropout(embedding(ids, table) + w((9, 8))[:5], 0.2)\n"
        "qkv = (layer_norm(h, w(8), w(8)) @ w((8, 24))).reshape(n, 5, 3, 2, 4).transpose(2, 0, 3, "
        "1, 4)\n"
        "a = attention(rotary(qkv[0]), rotary(qkv[1]), qkv[2], (ids != 3)[:, None, None], True, "
        "dropout=0.1)\n"
        "h = rms_norm(h + a.transpose(0, 2, 1, 3).reshape(n, 5, 8), w(8))\n"
        "loss = cross_entropy((h[:, :-1] @ table.T).reshape(-1, 7), ids[:, 1:].reshape(-1))",

        "h = concat([broadcast_to(w((1, 1, 3)), (n, 1, 3)), x.reshape(n, 2, 3)], 1)\n"
        "loss = mean(einsum('bij,bkj,k->bi', h, h, w(3)) * cumsum(sort(h[:, 1] * w(3)), 1))",

        "u = w((2, 2)); v = w((2, 2)); h = zeros((n, 2))\n"
        "for t in range(3): h = tanh(h @ u + x[:, 2 * t:2 * t + 2] @ v)\n"
        "loss = mse_loss(h[:, 0], y) + 0.1 * sum(u * u)");
}

static void rows_on_other_axes(void **state) {
    (void)state;
    EXPECT_SAME(
        "h = dropout(embedding(ids.T, w((7, 3))), 0.5).reshape(-1, 3) @ w((3, 7))\n"
        "loss = cross_entropy(h, ids.T.reshape(-1)) + mean(h[:, 0] * sin(arange(5 * n)))",
        "h = w((3, 6)) @ x.T; loss = mean(tanh(h + normal(h.shape)) * y) + mean(square(h @ h.T))",
        "h = (x * w(6)).reshape(-1); loss = mean(h * uniform(h.shape) * randint(0, 5, h.shape))");
}

static void reductions_over_the_batch(void **state) {
    (void)state;
    EXPECT_SAME(LOGITS "loss = sum(max(z, 0) - min(z, 0) + var(z, 0) + logsumexp(z, 0))\n"
                       "metric = argmax(z[:, 0]) + max(k) + min(k > 0) + sum(astype(k, uint8))",
                LOGITS "loss = sum(softmax(z, 0) * y[:, None]) + prod(1 + 0.1 * tanh(z[:, 0]))",
                LOGITS "seen = state(4, dtype=int32); update(seen, scatter_add(seen, k, 1))\n"
                       "loss = mean(square(scatter_add(w((4, 4)), k, z)))\n"
                       "metric = scatter_add(zeros(4, bool), k, y > 0)",
                /* A minimum of a term is not a term. */
                LOGITS "loss = sum(max(z, 0) + sum(z * z, 0) - min(z, 0) - sum(z, 0))");
}

static void picks_from_own_rows(void **state) {
    (void)state;
    EXPECT_SAME(
        LOGITS "loss = -mean(log_softmax(z)[arange(n), k])",
        LOGITS
        "loss = mean(square(z.reshape(-1)[4 * arange(n) + k] - z[arange(n), arange(n) % 4]))",
        LOGITS "loss = mean(square(z.T[k - 4, arange(n)] + take_along_axis(z, k[:, None])[:, 0]))",
        "z = embedding(ids, w((7, 7)))\n"
        "loss = mean(square(z[arange(n)[:, None], arange(5), ids]) + z[arange(n), k, :5])");
}

static void optimizers(void **state) {
    (void)state;
    const char *source = "loss = mse_loss(dropout(tanh(x @ w((6, 4))), 0.1) @ w(4), y)";
    surd_optimizer optimizer = optimizer_named("adamw");
    surd_schedule schedule = {.size = sizeof schedule, .name = "cosine", .warmup = 2, .steps = 9};
    optimizer.clip_norm = 0.1;
    expect_same_training(source,
                         (surd_trainer_options){.optimizer = &optimizer, .schedule = &schedule});
    optimizer.accumulate = 3;
    expect_same_training(source, (surd_trainer_options){.optimizer = &optimizer});
    EXPECT_SAME(
        "a = w(6); loss = mse_loss(x @ a + w(()), y); rmsprop(loss, params=[a], accumulate=2)");
}

/* Each rank's loops are fused to suit its share, which decides how these sums would round. */
static void sums_of_weights_do_not_let_the_ranks_drift(void **state) {
    (void)state;
    EXPECT_SAME("v = w((300, 130)); u = v / sqrt(exp(logsumexp(v, 0, keepdims=True)))\n"
                "z = sum(((x @ w((6, 300))) * softmax(w(300)))[:, :, None] * u, 1)\n"
                "loss = mean(tanh(z)) + 0.01 * sqrt(sum(v * v))",

                "v = w((300, 600)); u = v / sqrt(sum(exp(0.1 * v), 0, keepdims=True))\n"
                "z = sum(tanh((x @ w((6, 300)))[:, :, None] * v), 1) * sum(u * u, 0)\n"
                "loss = mean(tanh(z)) + 0.01 * sum(v * v)",

                "v = w((6, 33)); u = state(33, 1, dtype=float64); t = v @ u\n"
                "s = v.T @ (t / sqrt(sum(t * t))); update(u, s / sqrt(sum(s * s)))\n"
                "loss = mean(tanh(x @ v / sum(s * u)))");
}

static char *plan_for_8_rows(const char *source, surd_trainer_options options) {
    twins t = start_twins(source, options);
    bind_twins(&t, (rows){0, 8}, RAGGEDLY);
    call_twins(&t, surd_trainer_step);
    char *plan = surd_run_describe(surd_trainer_run(t.shared.trainer), SURD_FORMAT_TEXT);
    free_twins(&t);
    return plan;
}

static void clipping_exchanges_nothing_more(void **state) {
    (void)state;
    surd_optimizer clipping = optimizer_named("sgd");
    clipping.clip_norm = 0.1;
    char *plan = plan_for_8_rows(
        "m = state(6, dtype=float64); v = state(6, 1, dtype=float64); u = w((6, 6))\n"
        "loss = mean(square(layer_norm(batch_norm(x @ u, m, v, w(6), w(6)), w(6)) @ u.T))",
        (surd_trainer_options){.optimizer = &clipping});
    assert_null(strstr(plan, "broadcast"));
    surd_string_free(plan);
}

/* The elements that a step exchanges, by the plan's description. */
static long exchanged(const char *source) {
    expect_same_training(source, (surd_trainer_options){0});
    char *plan = plan_for_8_rows(source, (surd_trainer_options){0});
    long total = 0;
    assert_null(strstr(plan, "broadcast"));
    for (const char *at = plan; (at = strstr(at, "all_reduce sum")) != NULL; at++)
        total += strtol(strchr(at, '(') + 1, NULL, 10);
    surd_string_free(plan);
    return total;
}

static void only_the_loss_and_each_gradient_are_exchanged(void **state) {
    (void)state;
    static const struct {
        const char *source;
        long weights;
    } cases[] = {
        {"t = w((7, 3)); loss = mean(square(embedding(ids, t) @ t.T))", 21},
        {"u = w((6, 6)); loss = sum(u * u) + mean(tanh(tanh(x @ u) @ u) @ u.T) + sum(u ** 4)", 36},
        {"u = w((6, 12)); h = x\n"
         "for t in range(3): h = tanh(h @ u[:, :6]) * sigmoid(h @ u[:, 6:])\n"
         "loss = mean(h) + sum(u[1:3] ** 2)",
         72},
        {"loss = mean(square(embedding(ids, w((7, 3))) + w((50, 3))[:5]))", 21 + 15},
        {"loss = -mean(log_softmax(x @ w((6, 4)))[arange(n), k])", 24},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(exchanged(cases[i].source), rank_count() > 1 ? cases[i].weights + 1 : 0);
}

/* Every other column of the rows. */
static void bind_strided(surd_trainer *trainer, surd_tensor *all, rows part) {
    char *first = (char *)surd_tensor_data(all) +
                  6 * (size_t)part.first * surd_dtype_size(surd_tensor_dtype(all));
    surd_tensor *own = surd_tensor_wrap(NULL, first, surd_tensor_dtype(all), DIMS(part.count, 3),
                                        (int64_t[]){6, 2});
    assert_ok(surd_trainer_bind(trainer, "x", own));
    surd_tensor_free(own);
}

static model over_rows_of(surd_dtype dtype) {
    model m = {.graph = surd_graph_new(), .store = surd_store_new(NULL, 1)};
    surd_value *x = surd_astype(surd_input(m.graph, "x", dtype, "(n, 3)"), SURD_F64);
    surd_value *z =
        surd_matmul(x, surd_param(m.graph, "w", SURD_F64, "(3,)", "normal"), false, false);
    m.trainer = surd_trainer_new(surd_mean_all(surd_sin(z)), m.store, NULL);
    return m;
}

static void rows_of_any_dtype_and_strides(void **state) {
    (void)state;
    static const surd_dtype dtypes[] = {SURD_BOOL, SURD_U8, SURD_F16, SURD_F32};
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        twins t = {over_rows_of(dtypes[i]), over_rows_of(dtypes[i]), surd_dtype_name(dtypes[i])};
        assert_ok(surd_trainer_distribute(t.shared.trainer, NULL));
        surd_tensor *all = ramp(dtypes[i], DIMS(6, 6), 0, 1);
        for (int count = 1; count <= 5; count += 4) {
            bind_strided(t.alone.trainer, all, (rows){0, count});
            bind_strided(t.shared.trainer, all, share_of((rows){0, count}, RAGGEDLY));
            call_twins(&t, surd_trainer_step);
        }
        free_twins(&t);
        surd_tensor_free(all);
    }
}

/* To the model there is one rank, which has the whole batch. */
static void collective_operators_change_nothing(void **state) {
    (void)state;
    EXPECT_SAME("loss = all_reduce(sum(square(x @ broadcast_from_rank(w(6)) - y)))");
}

static void a_batch_without_rows(void **state) {
    (void)state;
    twins t =
        start_twins("loss = sum(square(x @ w(6) - y)) + sum(w(2) ** 2)", (surd_trainer_options){0});
    for (int count = 0; count < 3; count++) {
        bind_twins(&t, (rows){0, count}, EVENLY);
        call_twins(&t, surd_trainer_step);
    }
    free_twins(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses),
        cmocka_unit_test(layers),
        cmocka_unit_test(rows_on_other_axes),
        cmocka_unit_test(reductions_over_the_batch),
        cmocka_unit_test(picks_from_own_rows),
        cmocka_unit_test(optimizers),
        cmocka_unit_test(sums_of_weights_do_not_let_the_ranks_drift),
        cmocka_unit_test(clipping_exchanges_nothing_more),
        cmocka_unit_test(only_the_loss_and_each_gradient_are_exchanged),
        cmocka_unit_test(rows_of_any_dtype_and_strides),
        cmocka_unit_test(collective_operators_change_nothing),
        cmocka_unit_test(a_batch_without_rows),
    };
    join_ranks();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
