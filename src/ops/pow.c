/* pow and all its derivatives.
 *
 * One operator stands for a weight w times x^y differentiated m times by x and n times by y, so its
 * own gradients are the same operator with m or n one higher. Limits such as those at x == 0 are
 * then settled once per order, as values, and no mask is ever differentiated. The weight is the
 * incoming gradient; it is multiplied in first, since it may keep the product in range. */
#include "ops/ops.h"

#include <math.h>

static const sd_op pow_derivative;

static const sd_op int_pow = {.info = {.name = "int_pow"}, SD_PRIMITIVE(SD_INT_POW, SD_TYPES_ANY)};
static const sd_op log_parts = {.info = {.name = "log_parts"},
                                SD_PRIMITIVE(SD_LOG_PARTS, SD_TYPES_FLOAT)};
static const sd_op pow_parts = {.info = {.name = "pow_parts"},
                                SD_PRIMITIVE(SD_POW_PARTS, SD_TYPES_FLOAT)};
static const sd_op pow_simple = {.info = {.name = "pow_simple"},
                                 SD_PRIMITIVE(SD_POW_SIMPLE, SD_TYPES_FLOAT)};
static const sd_op pow_log = {.info = {.name = "pow_log"},
                              SD_PRIMITIVE(SD_POW_LOG, SD_TYPES_FLOAT)};
static const sd_op pow_slope = {.info = {.name = "pow_slope"},
                                SD_PRIMITIVE(SD_POW_SLOPE, SD_TYPES_FLOAT)};
static const sd_op pow_scaled = {.info = {.name = "pow_scaled"},
                                 SD_PRIMITIVE(SD_POW_SCALED, SD_TYPES_FLOAT)};

static surd_value *derivative(surd_value *x, surd_value *y, surd_value *w, int by_x, int by_y) {
    return sd_emit_on(&pow_derivative, 3, (surd_value *[]){x, y, w},
                      &(sd_attrs){.param = {by_x, by_y}});
}

static void pow_vjp(surd_value *z, surd_value *dz, surd_value **dx) {
    const sd_node *node = z->node;
    surd_value *x = node->in[0], *y = node->in[1];
    int by_x = node->attrs.param[0], by_y = node->attrs.param[1];
    surd_value *w = node->op == &pow_derivative ? sd_chain_mul(dz, node->in[2]) : dz;
    dx[0] = derivative(x, y, w, by_x + 1, by_y);
    dx[1] = derivative(x, y, w, by_x, by_y + 1);
    if (node->op == &pow_derivative) dx[2] = derivative(x, y, dz, by_x, by_y);
}

/* y if it is a literal whole number from 0 to `highest`, and else -1. */
static int literal_degree(const surd_value *y, int highest) {
    const void *element = sd_uniform_element(y);
    double exponent = element ? sd_to_double(y->dtype, element) : -1;
    return exponent >= 0 && exponent <= highest && exponent == floor(exponent) ? (int)exponent : -1;
}

/* The derivatives of a square or a cube are too short for their roundings to add up. */
enum { HIGHEST_MONOMIAL = 3 };

static surd_value *monomial_derivative(surd_value *x, surd_value *w, int degree, int by_x) {
    if (by_x > degree) return sd_like(x, 0);
    double factor = 1;
    for (int m = 0; m < by_x; m++) factor *= degree - m;
    surd_value *result = surd_mul(w, sd_like(x, factor));
    if (by_x == degree) { /* x^0, but a NaN base gives NaN */
        surd_value *is_number = surd_equal(x, x);
        return sd_zero_wins_mul(result, surd_where(is_number, sd_like(x, 1), x));
    }
    for (int m = by_x; m < degree; m++) result = sd_zero_wins_mul(result, x);
    return result;
}

static surd_value *log_of_magnitude(surd_value *x, int part) {
    surd_value *parts = sd_unary(&log_parts, x);
    return parts ? sd_result(parts, part) : NULL;
}

static surd_value *power(surd_value *x, surd_value *y) {
    int degree = literal_degree(y, 2);
    if (degree >= 0) return degree == 2 ? surd_mul(x, x) : degree == 1 ? x : sd_like(x, 1);
    if (!sd_is_float(x->dtype)) return sd_binary(&int_pow, x, y);
    const void *literal = sd_uniform_element(y);
    double exponent = literal ? sd_to_double(y->dtype, literal) : NAN, size = fabs(exponent);
    if (size == 0.5 || (size == floor(size) && size <= SD_LARGEST_SIMPLE_POWER))
        return sd_emit_on(&pow_simple, 1, &x, &(sd_attrs){.param = {(int)(2 * exponent)}});
    surd_value *in[] = {x, y, log_of_magnitude(x, 0), log_of_magnitude(x, 1)};
    return sd_emit_on(&pow_parts, 4, in, &(sd_attrs){.param = {literal != NULL}});
}

static surd_value *lower_pow(const sd_node *node) { return power(node->in[0], node->in[1]); }

/* The derivative is x^(y - m) c(m, n), where c(0, n) = log(x)^n and, by Leibniz's rule,
 * c(m + 1, n) = (y - m) c(m, n) + n c(m, n - 1). */
static surd_value *coefficient(surd_value *x, surd_value *y, int by_x, int by_y) {
    surd_value **c = sd_calloc((size_t)by_y + 1, sizeof(surd_value *));
    if (!c) return sd_graph_failed(sd_graph(x));
    c[0] = sd_like(x, 1);
    for (int n = 1; n <= by_y; n++) c[n] = surd_mul(c[n - 1], log_of_magnitude(x, 0));
    for (int m = 0; m < by_x; m++) {
        surd_value *factor = m ? surd_sub(y, sd_like(y, m)) : y;
        for (int n = by_y; n >= 0; n--) {
            c[n] = sd_zero_wins_mul(factor, c[n]);
            if (n == 0) continue;
            /* Where the logarithm is infinite its highest power decides, and inf - inf must not. */
            surd_value *sum = surd_add(c[n], surd_mul(sd_like(y, n), c[n - 1]));
            c[n] = n == 1 ? sum : surd_where(surd_equal(sum, sum), sum, c[n]);
        }
    }
    surd_value *result = c[by_y];
    sd_free(c);
    return result;
}

static surd_value *weighted_derivative(const sd_node *node, surd_value *w) {
    surd_value *x = node->in[0], *y = node->in[1];
    int by_x = node->attrs.param[0], by_y = node->attrs.param[1];
    int degree = literal_degree(y, HIGHEST_MONOMIAL);
    if (by_y == 0 && degree >= 0) return monomial_derivative(x, w, degree, by_x);

    surd_value *z = power(x, y);
    if (by_x == 0) {
        surd_value *log = log_of_magnitude(x, 0);
        surd_value *result = sd_emit_on(&pow_log, 4, (surd_value *[]){x, w, z, log}, NULL);
        for (int n = 1; n < by_y; n++) result = sd_zero_wins_mul(result, log);
        return result;
    }
    if (by_x == 1 && by_y == 0)
        return sd_emit_on(&pow_slope, 4, (surd_value *[]){x, y, z, w}, NULL);
    surd_value *in[] = {x, y, z, sd_zero_wins_mul(w, coefficient(x, y, by_x, by_y))};
    surd_value *result = sd_emit_on(&pow_scaled, 4, in, &(sd_attrs){.param = {by_x}});
    surd_value *zero = sd_like(x, 0);
    return by_y ? surd_where(surd_less(x, zero), zero, result) : result;
}

static surd_value *lower_pow_derivative(const sd_node *node) {
    surd_value *w = node->in[2];
    if (!node->graph->ieee_gradients) return weighted_derivative(node, w);
    return surd_mul(w, weighted_derivative(node, sd_like(w, 1)));
}

static const sd_op pow_derivative = {
    .info = {.name = "pow_derivative"},
    SD_ELEMENTWISE(SD_TYPES_FLOAT),
    .params = {"by_x", "by_y"},
    .vjp = pow_vjp,
    .lower = lower_pow_derivative,
};

static const sd_op pow_op = {
    .info = {"pow", "x, y", "x ** y. On integers it is exact, and wraps.", 1},
    SD_ELEMENTWISE(SD_TYPES_BOOL_AS_INT8),
    .vjp = pow_vjp,
    .lower = lower_pow,
};

surd_value *surd_pow(surd_value *x, surd_value *y) { return sd_binary(&pow_op, x, y); }

static const sd_op pow_grad;

static void pow_gradients(surd_value *const operands[3], surd_value *grads[2]) {
    surd_graph *graph = sd_graph_of("pow_grad", 3, operands);
    if (!graph) return;
    sd_type checked; /* up front, so that an error names all three shapes */
    sd_node draft = {.op = &pow_grad, .graph = graph, .in = operands, .inputs = 3};
    if (sd_infer_elementwise(&draft, &checked) != SURD_OK) {
        sd_graph_failed(graph);
        return;
    }
    surd_value *floats[3], *wide[3];
    for (int i = 0; i < 3; i++) {
        bool is_integer = !operands[i]->weak && !sd_is_float(operands[i]->dtype);
        floats[i] = is_integer ? sd_cast(operands[i], SURD_F64) : operands[i];
        if (!floats[i]) return;
    }
    bool weak;
    surd_dtype dtype = sd_common_dtype(3, floats, &weak);
    if (!sd_is_float(dtype)) dtype = SURD_F64;
    for (int i = 0; i < 3; i++) wide[i] = sd_widen(floats[i], dtype);
    for (int i = 0; i < 2; i++) {
        surd_value *full = derivative(wide[0], wide[1], wide[2], i == 0, i == 1);
        grads[i] =
            sd_cast(sd_sum_to(full, floats[i]->shape), floats[i]->weak ? dtype : floats[i]->dtype);
    }
}

surd_status surd_pow_grad(surd_value *x, surd_value *y, surd_value *dz, surd_value **dx,
                          surd_value **dy) {
    surd_value *grads[2] = {NULL, NULL};
    pow_gradients((surd_value *[]){x, y, dz}, grads);
    surd_status status = sd_graph_status(surd_value_graph(x ? x : y ? y : dz));
    if (dx) *dx = status == SURD_OK ? grads[0] : NULL;
    if (dy) *dy = status == SURD_OK ? grads[1] : NULL;
    return status;
}

static surd_value *build_pow_grad(const sd_call *call) {
    surd_value *operands[3];
    for (int i = 0; i < 3; i++) operands[i] = sd_arg_tensor(call, i);
    pow_gradients(operands, call->results);
    return call->results[0];
}

static const sd_op pow_grad = {
    .info = {"pow_grad", "x, y, dz",
             "The gradients (dx, dy) of z = pow(x, y), each in its operand's shape.", 2},
    .build = build_pow_grad,
};

const sd_op *const sd_pow_ops[] = {&pow_op, &pow_grad, NULL};
