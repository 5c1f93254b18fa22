/* The JIT against the interpreter, on what random graphs seldom reach: every length of tail, every
 * rare path, more values than registers, and the limits of leaves and of the cache. */
#define _POSIX_C_SOURCE 200809L
#include "jit/trial.h"

#include "system/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const surd_dtype floats[] = {SURD_F32, SURD_F64, SURD_F16, SURD_BF16};

static void try_floats(trial t, size_t dtypes) {
    for (size_t i = 0; i < dtypes; i++) {
        t.dtype = floats[i];
        expect_agreement(&t);
    }
}

static void every_primitive_on_usual_and_rare_values(void **state) {
    (void)state;
    static const char *const programs[] = {
        "return a + b, a - b, a * b, a / b, -a, abs(a), sqrt(a), rsqrt(a)",
        "return maximum(a, b), minimum(a, b), relu(a), minimum(a, 0.0), maximum(-0.0, a)",
        "return minimum(-0.0, a), maximum(a, 2.0), minimum(a, -1.0), maximum(a, inf - inf)",
        "return a < b, a <= 1.0, 1.0 < a, a == b, a != b, where(a < b, c, d), (a < b) * c",
        "return (a < b) & (c < d), (a < b) | (c < 1.0), where((a < 1.0) & True, 2.0, d)",
        "return a // b, a % b",
        "return exp(a), expm1(a), log(a), log1p(a)",
        "return sin(a), cos(a)",
        "return tanh(a), erf(a), sigmoid(a), gelu(a)",
        "return exp2(a), log2(a), log10(a), sinh(a), cosh(a), erfc(a), floor(a), round(a)",
        "return tan(a), arcsin(a), arccos(a), arctan2(a, b), hypot(a, b), cbrt(a), arcsinh(a)",
        "z = a ** b; da, db = grad(z, [a, b], c); return z, da, db",
        "return grad(grad(a ** b, a, c), a, d), a ** 3.5, 2.0 ** a",
        "return a ** 3, a ** -1, a ** -6, a ** 13, a ** 0.5, a ** -0.5",
        "da, db = grad(sqrt(a) / b * c, [a, b], d); return da, db",
    };
    static const int rarities[] = {0, 20, 1000};
    for (size_t i = 0; i < COUNT(programs); i++)
        for (size_t k = 0; k < COUNT(rarities); k++)
            try_floats((trial){programs[i], .rank = 1, .shape = {is_quick() ? 601 : 20011},
                               .odd_per_mille = rarities[k]},
                       COUNT(floats));
}

static void every_length_of_tail(void **state) {
    (void)state;
    const char *program = "m = a < b; s = sum(a * c, axis=-1, keepdims=True)\n"
                          "return m, where(m, a / s, log(b)), sum(a * b, axis=0), max(a - d)";
    for (int64_t columns = 2; columns < 131; columns += is_quick() ? 7 : 1)
        for (int64_t rows = 1; rows < 4; rows += 2)
            try_floats((trial){program, .rank = 2, .shape = {rows, columns},
                               .broadcast = {0, 1, 2, 3}, .odd_per_mille = columns % 2 * 10},
                       COUNT(floats));
}

static void sums_of_negative_zeros(void **state) {
    (void)state;
    const char *program = "z = a * -0.0; return sum(z, axis=-1), sum(z, axis=0), max(z, axis=-1)";
    for (int64_t columns = 2; columns <= 128; columns *= 2)
        try_floats((trial){program, .rank = 2, .shape = {1000, columns}}, 2);
}

static void rows_around_the_ends_of_leaves(void **state) {
    (void)state;
    static const int64_t lengths[] = {256, 512, 1024, 2048, 16384, 32768, 65536};
    const char *program = "s = sum(a * b, axis=-1, keepdims=True)\n"
                          "return a / s, min(a + c, axis=-1), max(a - c, axis=-1), sum(a / b), "
                          "sum(a * a), sum(a + b, axis=-1), sum(a * d, axis=0)";
    for (size_t i = 0; i < (is_quick() ? 3 : COUNT(lengths)); i++)
        for (int64_t past = -1; past < 2; past++)
            try_floats((trial){program, .rank = 2, .shape = {5, lengths[i] + past}}, 2);
}

static void every_broadcast_of_four_axes(void **state) {
    (void)state;
    const char *program = "z = a / b * c; da, db, dc = grad(z, [a, b, c], d); return z, da, db, dc";
    static const int64_t shapes[][4] = {{3, 4, 5, 70}, {37, 2, 19, 3}, {2, 3, 2, 4097}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        for (unsigned axes = 0; axes < 16 * 16; axes += is_quick() ? 13 : 1 + 2 * i) {
            trial t = {program, .rank = 4, .broadcast = {0, axes % 16, axes / 16}};
            memcpy(t.shape, shapes[i], sizeof shapes[i]);
            try_floats(t, 1);
        }
    }
}

/* All the terms and masks are made before any is used, with rare blocks and calls among them. */
static void more_values_and_streams_than_registers(void **state) {
    (void)state;
    enum { TERMS = 36 };
    static const char *const terms[] = {"a * %d.5", "grad(a * b, a, c + %d.5)", "exp(a + %d.5)",
                                        "sin(a * %d.5)"};
    for (size_t kind = 0; kind < COUNT(terms); kind++) {
        char program[8192] = "";
        FILE *text = fmemopen(program, sizeof program, "w");
        assert_non_null(text);
        for (int i = 0; i < TERMS; i++) {
            char term[64];
            const char *form = terms[i % 4 == 3 ? kind : 0], *number = strstr(form, "%d");
            snprintf(term, sizeof term, "%.*s%d%s", (int)(number - form), form, i, number + 2);
            fprintf(text, "t%d = %s; m%d = t%d < d\n", i, term, i, i);
        }
        fputs("y = b\n", text);
        for (int i = 0; i < 2 * TERMS; i++) {
            int k = i < TERMS ? i : 2 * TERMS - 1 - i;
            fprintf(text, "y = where(m%d, y, y + t%d)\n", k, k);
        }
        fputs("return y", text);
        for (int i = 0; i < TERMS; i += 2) fprintf(text, ", t%d", i);
        assert_int_equal(fclose(text), 0);
        try_floats((trial){program, .rank = 2, .shape = {3, 211}, .broadcast = {0, 1, 0, 2},
                           .odd_per_mille = 30},
                   2);
    }
}

static void state_is_read_before_it_is_overwritten(void **state) {
    (void)state;
    static const char *const programs[] = {
        "next_a = b; next_b = a; return next_a, next_b",
        "next_a = a * c; next_b = a + b; return next_a, next_b, sum(a), max(b, axis=-1)",
        "next_a = a + c; y = a / sum(a * d, axis=-1, keepdims=True); return next_a, y",
        "next_a = a * c; return next_a, astype(a, 'int32') + 1, astype(a, 'float64') * 3.0",
    };
    for (size_t i = 0; i < COUNT(programs); i++)
        for (int64_t columns = 1; columns < 3000; columns = columns * 7 + 2)
            try_floats((trial){programs[i], .rank = 2, .shape = {columns > 1 ? 9 : 1, columns},
                               .broadcast = {0, 0, 1, 0}},
                       2);
}

/* Tensors that end at a page are misaligned at their start, unless their size is round. */
static void results_that_bypass_the_cache(void **state) {
    (void)state;
    if (is_quick()) return;
    const char *program =
        "y = a * b; return y, y + 1.0, y - 1.0, -y, y < 1.0, astype(y, 'float16')";
    for (int64_t columns = 1024; columns < 1030; columns += 5) {
        int64_t rows = (int64_t)sd_last_level_cache_bytes() / (23 * columns) | 1;
        for (unsigned broadcast = 0; broadcast < 2; broadcast++)
            try_floats((trial){program, .rank = 2, .shape = {rows, columns},
                               .broadcast = {0, broadcast, 3, 3}},
                       1);
    }
}

int main(void) {
    if (!has_jit()) return TEST_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_primitive_on_usual_and_rare_values),
        cmocka_unit_test(every_length_of_tail),
        cmocka_unit_test(sums_of_negative_zeros),
        cmocka_unit_test(rows_around_the_ends_of_leaves),
        cmocka_unit_test(every_broadcast_of_four_axes),
        cmocka_unit_test(more_values_and_streams_than_registers),
        cmocka_unit_test(state_is_read_before_it_is_overwritten),
        cmocka_unit_test(results_that_bypass_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
