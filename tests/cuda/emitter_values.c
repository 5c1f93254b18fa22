/* Generated kernels against the CPU, bit for bit, at sizes that take vector accesses. */
#include "base/dtype.h"
#include "base/shape.h"
#include "base/string.h"
#include "property/random.h"
#include "support/test.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Gives element `index` of the input numbered `input`. */
typedef void (*filler)(dice *d, surd_dtype dtype, int input, int64_t index, void *element);

typedef struct {
    char name[8];
    surd_dtype dtype;
    sd_shape shape;
} input;

static surd_run *run_on(const char *device_name, const char *source, const input *inputs, int count,
                        filler fill, surd_program **program) {
    surd_options options = {.size = sizeof options};
    assert_ok(surd_device_find(device_name, &options.device));
    surd_graph *graph = surd_graph_new();
    for (int i = 0; i < count; i++)
        surd_input(graph, inputs[i].name, inputs[i].dtype, sd_shape_text(&inputs[i].shape).s);
    assert_ok(surd_parse(graph, source, NULL));
    *program = surd_compile(graph, &options);
    surd_graph_free(graph);
    surd_run *run = surd_run_new(*program);
    dice d = {1};
    for (int i = 0; i < count; i++) {
        const input *in = &inputs[i];
        size_t size = surd_dtype_size(in->dtype), elements = (size_t)sd_shape_count(&in->shape);
        char *data = sd_calloc(elements, size);
        for (size_t k = 0; k < elements; k++) fill(&d, in->dtype, i, (int64_t)k, data + k * size);
        surd_tensor *tensor =
            surd_tensor_new(options.device, in->dtype, (int)in->shape.rank, in->shape.dims);
        assert_ok(surd_tensor_write(tensor, data, elements * size));
        assert_ok(surd_bind(run, in->name, tensor));
        surd_tensor_free(tensor);
        sd_free(data);
    }
    assert_ok(surd_execute(run, NULL));
    return run;
}

static char *contents(const surd_tensor *tensor) {
    size_t bytes = (size_t)surd_tensor_count(tensor) * surd_dtype_size(surd_tensor_dtype(tensor));
    char *data = sd_calloc(bytes, 1);
    assert_ok(surd_tensor_read(tensor, data, bytes));
    return data;
}

/* With a tolerance of 0 the bits must be the same, but any NaN is as good as another. */
static void compare(const char *source, const input *inputs, int count, filler fill,
                    double tolerance) {
    surd_program *cpu_program, *gpu_program;
    surd_run *cpu = run_on("cpu", source, inputs, count, fill, &cpu_program);
    surd_run *gpu = run_on("cuda", source, inputs, count, fill, &gpu_program);
    const char *name;
    for (size_t i = 0; (name = surd_program_output(cpu_program, i)); i++) {
        const surd_tensor *result = surd_result(cpu, name);
        surd_dtype dtype = surd_tensor_dtype(result);
        size_t size = surd_dtype_size(dtype);
        char *wanted = contents(result), *found = contents(surd_result(gpu, name));
        for (size_t at = 0; at < (size_t)surd_tensor_count(result) * size; at += size) {
            double a = sd_to_double(dtype, wanted + at), b = sd_to_double(dtype, found + at);
            if (memcmp(wanted + at, found + at, size) != 0 && !(isnan(a) && isnan(b)) &&
                !(fabs(a - b) < tolerance * fabs(a)))
                fail_msg("%.300s\nfor %s, output %zu [%zu] is %a, not %a", source,
                         surd_dtype_name(inputs[0].dtype), i, at / size, b, a);
        }
        sd_free(wanted);
        sd_free(found);
    }
    surd_run_free(cpu);
    surd_run_free(gpu);
    surd_program_free(cpu_program);
    surd_program_free(gpu_program);
}

/* Every pair of edges for the first two inputs, and then numbers of every size and any bits. */
static void edges_and_noise(dice *d, surd_dtype dtype, int number, int64_t index, void *element) {
    static const double edges[] = {
        0,      -0.0,     1,         -1,    2,      -2,      3,      0.5,
        -2.5,   INFINITY, -INFINITY, NAN,   1e-40,  -1e-310, 88.5,   -100,
        709.5,  -740,     65519.99,  65520, 3e38,   1e308,   0x1p31, -0x1p31,
        0x1p63, -0x1p63,  0x1p64,    255.5, -128.5, 0x1p-25, 1e6,    0x1.0020000001p0};
    int count = COUNT(edges), kind = below(d, 3);
    uint64_t bits = random_bits(d);
    double x = uniform(d, -1, 1);
    x = ldexp(x, between(d, -4, 8));
    if (index < count * count) {
        sd_convert(dtype, element, SURD_F64, &edges[(number % 2 ? index / count : index) % count]);
    } else if (kind == 0) {
        sd_convert(dtype, element, SURD_F64, &x);
    } else {
        /* A long run of zeros below a few bits makes ties, and a last 1 breaks them. */
        if (kind == 1) bits = bits >> 50 << below(d, 51) | (bits & 1);
        if (dtype == SURD_BOOL) bits &= 1;
        memcpy(element, &bits, surd_dtype_size(dtype));
    }
}

static void small_integers(dice *d, surd_dtype dtype, int number, int64_t index, void *element) {
    (void)number, (void)index;
    sd_convert(dtype, element, SURD_I32, &(int32_t){between(d, -9, 9)});
}

static void tenths(dice *d, surd_dtype dtype, int number, int64_t index, void *element) {
    (void)d, (void)number, (void)index;
    sd_convert(dtype, element, SURD_F64, &(double){0.1});
}

static void compare_elementwise(const char *source, surd_dtype dtype) {
    input inputs[] = {{"x", dtype, {1, {8203}}}, {"y", dtype, {1, {8203}}}};
    compare(source, inputs, COUNT(inputs), edges_and_noise, 0);
}

static void arithmetic_has_the_cpus_bits(void **state) {
    (void)state;
    for (surd_dtype dtype = SURD_I8; dtype <= SURD_F64; dtype++)
        compare_elementwise(
            "return x + y, x - y, x * y, x / y, x // y, x % y, x ** y, -x, abs(x), "
            "maximum(x, y), minimum(x, y), x < y, x <= y, x == y, where(x != y, x, y)",
            dtype);
}

static void elementary_functions_have_the_cpus_bits(void **state) {
    (void)state;
    for (surd_dtype dtype = SURD_F32; dtype <= SURD_F64; dtype++) {
        compare_elementwise(
            "return sqrt(x), rsqrt(x), exp(x), expm1(x), log(x), log1p(x), tanh(x), "
            "erf(x), sigmoid(x), gelu(x), sin(y % 1e5), cos(y % 1e5), "
            "exp2(x), log2(x), log10(x), tan(y % 1e5), arcsin(x), arccos(x), arctan2(x, y), "
            "sinh(x), cosh(x), erfc(x), floor(x), round(x)",
            dtype);
        compare_elementwise("dx, dy = grad(pow(x, y), [x, y], y); da, db = grad(x / y, [x, y], x)\n"
                            "return dx, dy, grad(dx, x), da, db",
                            dtype);
    }
}

static void a_long_loop_calls_the_same_functions(void **state) {
    (void)state;
    compare_elementwise("z = x\nfor i in range(60): z = tanh(z / y) + abs(z) ** 0.3\nreturn z",
                        SURD_F32);
    compare_elementwise("z = x\nfor i in range(60): z = z ** y // 3 + x\nreturn z", SURD_I16);
}

static void casts_round_once_and_saturate(void **state) {
    (void)state;
    sd_string text = {0};
    sd_string_printf(&text, "return y");
    for (surd_dtype to = SURD_BOOL; to <= SURD_F64; to++)
        sd_string_printf(&text, ", astype(x, '%s')", surd_dtype_name(to));
    char *source = sd_string_finish(&text);
    for (surd_dtype from = SURD_BOOL; from <= SURD_F64; from++) compare_elementwise(source, from);
    sd_free(source);
}

static void extremes_keep_nan_and_the_sign_of_zero(void **state) {
    (void)state;
    for (surd_dtype dtype = SURD_BOOL; dtype <= SURD_F64; dtype++) {
        input x = {"x", dtype, {2, {1100, 2}}};
        compare("return max(x, axis=1), min(x, axis=1), max(x, axis=0), min(x)", &x, 1,
                edges_and_noise, 0);
    }
}

/* In sequence, a thousand tenths are already off by 1e-5. */
static void long_sums_stay_accurate(void **state) {
    (void)state;
    static const sd_shape shapes[] = {{2, {400000, 3}}, {2, {4, 60000}}, {2, {20000, 64}}};
    for (int i = 0; i < COUNT(shapes); i++) {
        input x = {"x", SURD_F32, shapes[i]};
        compare("return sum(x), sum(x, axis=0), x / sum(x, axis=1, keepdims=True)", &x, 1, tenths,
                1e-6);
    }
}

static void a_long_row_may_have_many_phases(void **state) {
    (void)state;
    static const sd_shape shapes[] = {{2, {4, 20000}}, {2, {9, 1500}}};
    for (int i = 0; i < COUNT(shapes); i++) {
        input x = {"x", SURD_F32, shapes[i]};
        compare("y = x\n"
                "for i in range(20): y = (y - max(y, axis=1, keepdims=True)) * x % 7 + exp(x)\n"
                "return y, max(y, axis=0), min(y + x)",
                &x, 1, small_integers, 0);
    }
}

static void a_costly_value_serves_both_rows_and_columns(void **state) {
    (void)state;
    input inputs[] = {{"x", SURD_F64, {3, {6, 1, 100}}}, {"y", SURD_F64, {2, {70, 1}}}};
    compare("z = pow(abs(x) + 1, y / 4); return sum(z, axis=1), sum(z, axis=(0, 2))", inputs,
            COUNT(inputs), small_integers, 1e-14);
}

static void a_loop_may_touch_more_buffers_than_a_kernel_has_parameters(void **state) {
    (void)state;
    static input inputs[600];
    sd_string text = {0};
    sd_string_printf(&text, "s = x0\n");
    for (int i = 0; i < COUNT(inputs); i++) {
        inputs[i] = (input){"", SURD_I32, {1, {70}}};
        (void)snprintf(inputs[i].name, sizeof inputs[i].name, "x%d", i);
        sd_string_printf(&text, "s = x%d - s\n", i);
    }
    sd_string_printf(&text, "return s");
    char *source = sd_string_finish(&text);
    compare(source, inputs, COUNT(inputs), small_integers, 0);
    sd_free(source);
}

static void products_take_any_strides(void **state) {
    (void)state;
    static const surd_dtype dtypes[] = {SURD_I32, SURD_I64, SURD_F32, SURD_F64};
    for (int i = 0; i < COUNT(dtypes); i++) {
        input inputs[] = {{"a", dtypes[i], {4, {2, 1, 67, 38}}},
                          {"b", dtypes[i], {3, {3, 38, 70}}}};
        /* Adding 1 hides the sign of a zero, which the order of a sum may change. */
        compare("r = a[..., ::-1]; t = b[:, ::2, ::-2]\n"
                "return r @ b + 1, matmul(t, a[..., ::2], trans_a=True, trans_b=True) + 1, "
                "r[..., :3, :] @ b[::-1] + 1, r @ b[0, :, 5] + 1, r[..., :1] @ t[:, :1] + 1",
                inputs, COUNT(inputs), sd_is_float(dtypes[i]) ? small_integers : edges_and_noise,
                0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_has_the_cpus_bits),
        cmocka_unit_test(elementary_functions_have_the_cpus_bits),
        cmocka_unit_test(a_long_loop_calls_the_same_functions),
        cmocka_unit_test(casts_round_once_and_saturate),
        cmocka_unit_test(extremes_keep_nan_and_the_sign_of_zero),
        cmocka_unit_test(long_sums_stay_accurate),
        cmocka_unit_test(a_long_row_may_have_many_phases),
        cmocka_unit_test(a_costly_value_serves_both_rows_and_columns),
        cmocka_unit_test(a_loop_may_touch_more_buffers_than_a_kernel_has_parameters),
        cmocka_unit_test(products_take_any_strides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
