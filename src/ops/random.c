/* Random numbers. The routine gives bits, fractions and bools, and the rest is made of those. */
#include "graph/random.h"

#include "graph/parse.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>
#include <surd/indexing.h>
#include <surd/random.h>
#include <surd/state.h>

/* What one key is used for. A derived key must not be a number that its parent draws. */
enum { DRAWS, DERIVED_KEYS, ANGLES };

/* param: the dtype. window: the shape. */
static surd_status infer_random(const sd_node *node, sd_type *type) {
    *type = (sd_type){(surd_dtype)node->attrs.param[0], node->attrs.window->shape};
    return SURD_OK;
}

static sd_routine_work random_work(const sd_node *node) {
    enum { STEPS_PER_ELEMENT = 20 };
    return (sd_routine_work){.flops = STEPS_PER_ELEMENT *
                                      (double)sd_shape_count(&node->attrs.window->shape)};
}

static const sd_op philox = {.info = {.name = "random"},
                             .kind = SD_OP_ROUTINE,
                             .routine = {.kind = SD_RANDOM, .work = random_work},
                             .infer = infer_random};

static surd_value *as_word(const char *call, const char *role, surd_value *x) {
    if (!x || (sd_is_integer(x->dtype) && sd_rank(x) == 0)) return sd_cast(x, SURD_U64);
    return sd_graph_fail(sd_graph(x), SURD_E_TYPE, "%s: %s must be an integer scalar, not %s %s",
                         call, role, surd_dtype_name(x->dtype), sd_value_text(x).s);
}

static surd_value *emit_random(surd_value *const *in, surd_dtype dtype, const sd_shape *shape,
                               sd_random_settings settings) {
    sd_attrs attrs = {
        .param = {(int)dtype}, .window = &(sd_window){.shape = *shape}, SD_SETTINGS(settings)};
    return sd_emit_on(&philox, dtype == SURD_BOOL ? 3 : 2, in, &attrs);
}

static surd_value *draw(const char *call, surd_value *key, surd_dtype dtype, const sd_shape *shape,
                        sd_random_settings settings) {
    key = as_word(call, "the key", key);
    return emit_random((surd_value *[]){key, sd_like(key, 0), NULL}, dtype, shape, settings);
}

surd_value *surd_fold_in(surd_value *key, surd_value *n) {
    surd_value *in[] = {as_word("fold_in", "the key", key), as_word("fold_in", "n", n), NULL};
    return emit_random(in, SURD_U64, &(sd_shape){0}, (sd_random_settings){.stream = DERIVED_KEYS});
}

static bool check_float(const char *call, surd_value *key, surd_dtype dtype) {
    if (!key || (sd_is_dtype(dtype) && sd_is_float(dtype))) return key != NULL;
    sd_graph_fail(sd_graph(key), SURD_E_TYPE, "%s: the dtype must be a float type, not %s", call,
                  sd_is_dtype(dtype) ? surd_dtype_name(dtype) : "an unknown one");
    return false;
}

static int digits_of(surd_dtype dtype) {
    enum { HALF_DIGITS = 11, BFLOAT_DIGITS = 8 };
    if (sd_is_half(dtype)) return dtype == SURD_F16 ? HALF_DIGITS : BFLOAT_DIGITS;
    return dtype == SURD_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
}

static surd_dtype widened(surd_dtype dtype) { return sd_is_half(dtype) ? SURD_F32 : dtype; }

/* With no more digits than `dtype` has, so that none rounds up to 1; not yet narrowed. */
static surd_value *fractions(const char *call, surd_value *key, surd_dtype dtype,
                             const sd_shape *shape, uint32_t stream) {
    return draw(call, key, widened(dtype), shape, (sd_random_settings){stream, digits_of(dtype)});
}

surd_value *sd_uniform(surd_value *key, surd_dtype dtype, const sd_shape *shape) {
    if (!check_float("uniform", key, dtype)) return NULL;
    return sd_narrow(fractions("uniform", key, dtype, shape, DRAWS), dtype);
}

/* The transform of Box and Muller. */
surd_value *sd_normal(surd_value *key, surd_dtype dtype, const sd_shape *shape) {
    const double full_turn = 6.283185307179586;
    if (!check_float("normal", key, dtype)) return NULL;
    surd_value *u = fractions("normal", key, widened(dtype), shape, DRAWS);
    surd_value *v = fractions("normal", key, widened(dtype), shape, ANGLES);
    surd_value *logarithm = surd_log(surd_sub(sd_like(u, 1), u));
    surd_value *radius = surd_sqrt(surd_mul(logarithm, sd_like(u, -2)));
    return sd_narrow(surd_mul(radius, surd_cos(surd_mul(v, sd_like(v, full_turn)))), dtype);
}

/* A parameter of a distribution must not enlarge the draw, as its elements would share numbers. */
static surd_value *spread(const char *call, surd_value *x, const sd_shape *shape) {
    if (!x || sd_rank(x) == 0) return x;
    surd_graph *graph = sd_graph(x);
    sd_shape both = *shape;
    if (sd_broadcast_shapes(&graph->dims, &both, x->shape) && !sd_shapes_differ(&both, shape))
        return sd_broadcast(x, shape);
    return sd_graph_fail(graph, SURD_E_SHAPE,
                         "%s: a parameter of shape %s does not broadcast to %s", call,
                         sd_value_text(x).s, sd_dims_text(&graph->dims, shape).s);
}

surd_value *sd_bernoulli(surd_value *key, surd_value *p, const sd_shape *shape) {
    surd_graph *graph = sd_graph_of("bernoulli", 2, (surd_value *[]){key, p});
    if (!graph) return NULL;
    if (sd_uniform_element(p) && !(sd_number_of(p) >= 0 && sd_number_of(p) <= 1))
        return sd_graph_fail(graph, SURD_E_ARGUMENT, "bernoulli: p must be from 0 to 1, not %g",
                             sd_number_of(p));
    surd_value *wide = sd_cast(p, SURD_F64);
    surd_value *threshold = sd_cast(surd_mul(wide, sd_like(wide, 0x1p32)), SURD_U64);
    sd_random_settings settings = {.stream = DRAWS};
    if (sd_rank(p) > 0)
        return surd_less(draw("bernoulli", key, SURD_U32, shape, settings),
                         spread("bernoulli", threshold, shape));
    key = as_word("bernoulli", "the key", key);
    return emit_random((surd_value *[]){key, sd_like(key, 0), threshold}, SURD_BOOL, shape,
                       settings);
}

/* The remainder of 64 bits, so no number is likelier than another by more than 2^-64. */
static surd_value *integers(surd_value *key, surd_value *low, surd_value *high,
                            const sd_shape *shape) {
    surd_graph *graph = sd_graph_of("randint", 3, (surd_value *[]){key, low, high});
    if (!graph) return NULL;
    if (!sd_is_integer(low->dtype) || !sd_is_integer(high->dtype))
        return sd_graph_fail(graph, SURD_E_TYPE,
                             "randint: the bounds must be integers, not %s and %s",
                             surd_dtype_name(low->dtype), surd_dtype_name(high->dtype));
    /* Large bounds may differ although their doubles do not. */
    if (sd_number_of(low) > sd_number_of(high) ||
        (sd_number_of(low) == sd_number_of(high) && fabs(sd_number_of(low)) < 0x1p53))
        return sd_graph_fail(graph, SURD_E_ARGUMENT, "randint: there is no integer in [%.0f, %.0f)",
                             sd_number_of(low), sd_number_of(high));
    low = sd_widen(spread("randint", low, shape), SURD_I64);
    high = surd_maximum(sd_widen(spread("randint", high, shape), SURD_I64), low);
    surd_value *bits = draw("randint", key, SURD_U64, shape, (sd_random_settings){.stream = DRAWS});
    surd_value *offset = surd_mod(bits, sd_cast(surd_sub(high, low), SURD_U64));
    return surd_add(low, sd_cast(offset, SURD_I64));
}

/* The greatest logit after Gumbel noise. The noise is finite, so a logit of -inf never wins. */
surd_value *surd_categorical(surd_value *key, surd_value *logits, int axis) {
    surd_graph *graph = sd_graph_of("categorical", 2, (surd_value *[]){key, logits});
    sd_axes axes;
    if (!graph) return NULL;
    if (sd_axes_of("categorical", logits, 1, &axis, &axes) != SURD_OK)
        return sd_graph_failed(graph);
    surd_dtype dtype = sd_is_float(logits->dtype) ? widened(logits->dtype) : SURD_F64;
    surd_value *u = fractions("categorical", key, dtype, logits->shape, DRAWS);
    u = surd_maximum(u, sd_like(u, ldexp(0.5, -digits_of(dtype))));
    return surd_argmax(surd_sub(logits, surd_log(surd_neg(surd_log(u)))), axis, false);
}

/* These two leave an error in the key's graph, so that whatever is then built on it fails. */
static sd_shape parsed(const char *call, surd_value *key, const char *text) {
    sd_shape shape = {0};
    if (!key || sd_parse_shape(sd_graph(key), call, text, SD_OLD_SYMBOLS, &shape) == SURD_OK)
        return shape;
    sd_graph_failed(sd_graph(key));
    return (sd_shape){0};
}

static sd_shape sized(const char *call, surd_value *key, int rank, const int64_t *dims) {
    sd_shape shape = {0};
    if (!key || sd_shape_from(call, rank, dims, &shape) == SURD_OK) return shape;
    sd_graph_failed(sd_graph(key));
    return (sd_shape){0};
}

surd_value *surd_uniform(surd_value *key, surd_dtype dtype, const char *shape) {
    sd_shape dims = parsed("uniform", key, shape);
    return sd_uniform(key, dtype, &dims);
}
surd_value *surd_uniform_sized(surd_value *key, surd_dtype dtype, int rank, const int64_t *shape) {
    sd_shape dims = sized("uniform", key, rank, shape);
    return sd_uniform(key, dtype, &dims);
}
surd_value *surd_uniform_like(surd_value *key, surd_value *like) {
    if (!sd_graph_of("uniform", 2, (surd_value *[]){key, like})) return NULL;
    return sd_uniform(key, like->dtype, like->shape);
}

surd_value *surd_normal(surd_value *key, surd_dtype dtype, const char *shape) {
    sd_shape dims = parsed("normal", key, shape);
    return sd_normal(key, dtype, &dims);
}
surd_value *surd_normal_sized(surd_value *key, surd_dtype dtype, int rank, const int64_t *shape) {
    sd_shape dims = sized("normal", key, rank, shape);
    return sd_normal(key, dtype, &dims);
}
surd_value *surd_normal_like(surd_value *key, surd_value *like) {
    if (!sd_graph_of("normal", 2, (surd_value *[]){key, like})) return NULL;
    return sd_normal(key, like->dtype, like->shape);
}

surd_value *surd_bernoulli(surd_value *key, surd_value *p, const char *shape) {
    sd_shape dims = parsed("bernoulli", key, shape);
    return sd_bernoulli(key, p, &dims);
}
surd_value *surd_bernoulli_sized(surd_value *key, surd_value *p, int rank, const int64_t *shape) {
    sd_shape dims = sized("bernoulli", key, rank, shape);
    return sd_bernoulli(key, p, &dims);
}
surd_value *surd_bernoulli_like(surd_value *key, surd_value *p, surd_value *like) {
    if (!sd_graph_of("bernoulli", 2, (surd_value *[]){key, like})) return NULL;
    return sd_bernoulli(key, p, like->shape);
}

surd_value *surd_randint(surd_value *key, surd_value *low, surd_value *high, const char *shape) {
    sd_shape dims = parsed("randint", key, shape);
    return integers(key, low, high, &dims);
}
surd_value *surd_randint_sized(surd_value *key, surd_value *low, surd_value *high, int rank,
                               const int64_t *shape) {
    sd_shape dims = sized("randint", key, rank, shape);
    return integers(key, low, high, &dims);
}

/* The key is always the last parameter. */
static surd_value *key_of(const sd_call *call) {
    surd_value *key = sd_arg_optional(call, call->count - 1);
    return key ? key : surd_random_key(call->graph);
}

static surd_value *build_fold_in(const sd_call *call) {
    surd_value *key = sd_arg_tensor(call, 0);
    return surd_fold_in(key, sd_arg_tensor(call, 1));
}

static const sd_op fold_in = {
    .info = {"fold_in", "key, n", "Another key, which differs for each integer n.", 1},
    .build = build_fold_in};

/* For the signature "shape, a, b, dtype=None, key=None". False on failure. */
static bool read_family(const sd_call *call, sd_type *type, surd_value *parameters[2]) {
    const char *name = call->op->info.name;
    type->shape = sd_arg_shape(call, 0);
    for (int i = 0; i < 2; i++) parameters[i] = sd_arg_tensor(call, 1 + i);
    if (!sd_graph_of(name, 2, parameters)) return false;
    bool weak;
    type->dtype = sd_common_dtype(2, parameters, &weak);
    if (call->args[3].kind != SURD_ARG_NONE)
        type->dtype = sd_arg_dtype(call, 3);
    else if (!sd_is_float(type->dtype))
        type->dtype = SURD_F64;
    if (!check_float(name, parameters[0], type->dtype)) return false;
    for (int i = 0; i < 2; i++)
        parameters[i] = spread(name, sd_cast(parameters[i], widened(type->dtype)), &type->shape);
    return true;
}

static surd_value *rescaled(surd_value *x, surd_value *offset, surd_value *scale,
                            surd_dtype dtype) {
    return sd_narrow(surd_add(offset, surd_mul(scale, sd_cast(x, widened(dtype)))), dtype);
}

static surd_value *build_uniform(const sd_call *call) {
    sd_type type;
    surd_value *bounds[2];
    if (!read_family(call, &type, bounds)) return NULL;
    surd_value *x = sd_uniform(key_of(call), type.dtype, &type.shape);
    return rescaled(x, bounds[0], surd_sub(bounds[1], bounds[0]), type.dtype);
}

static const sd_op uniform = {.info = {"uniform", "shape, low=0, high=1, dtype=None, key=None",
                                       "low + (high - low) * u, with u uniform in [0, 1).", 1},
                              .build = build_uniform};

static surd_value *build_normal(const sd_call *call) {
    sd_type type;
    surd_value *moments[2];
    if (!read_family(call, &type, moments)) return NULL;
    surd_value *x = sd_normal(key_of(call), widened(type.dtype), &type.shape);
    return rescaled(x, moments[0], moments[1], type.dtype);
}

static const sd_op normal = {.info = {"normal", "shape, mean=0, std=1, dtype=None, key=None",
                                      "mean + std * z, with z standard normal.", 1},
                             .build = build_normal};

static surd_value *build_bernoulli(const sd_call *call) {
    surd_value *p = sd_arg_tensor(call, 0);
    if (!p) return NULL;
    sd_shape shape = call->args[1].kind == SURD_ARG_NONE ? *p->shape : sd_arg_shape(call, 1);
    return sd_bernoulli(key_of(call), p, &shape);
}

static const sd_op bernoulli = {
    .info = {"bernoulli", "p, shape=None, key=None",
             "Bools that are true with probability p, by default in its shape.", 1},
    .build = build_bernoulli};

static surd_value *build_randint(const sd_call *call) {
    surd_value *low = sd_arg_tensor(call, 0), *high = sd_arg_tensor(call, 1);
    sd_shape shape = sd_arg_shape(call, 2);
    return integers(key_of(call), low, high, &shape);
}

static const sd_op randint = {
    .info = {"randint", "low, high, shape, key=None", "int64 numbers, uniform in [low, high).", 1},
    .build = build_randint};

static surd_value *build_categorical(const sd_call *call) {
    surd_value *logits = sd_arg_tensor(call, 0);
    int axis = sd_arg_int(call, 1);
    return surd_categorical(key_of(call), logits, axis);
}

static const sd_op categorical = {
    .info = {"categorical", "logits, axis=-1, key=None",
             "Indices along the axis, drawn with the probabilities softmax(logits).", 1},
    .build = build_categorical};

const sd_op *const sd_random_ops[] = {&fold_in, &uniform,     &normal, &bernoulli,
                                      &randint, &categorical, NULL};
