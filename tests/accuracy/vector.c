/* The vector layer against scalar C. Compiled once per instruction set and float type. */
#include "accuracy/samples.h"
#include "cpu/simd/real.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>

static vr specials_from(int first) {
    real lanes[VR_LANES];
    for (int i = 0; i < VR_LANES; i++)
        lanes[i] = (real)special_value(SD_REAL_DTYPE, (first + i) % special_count());
    return vr_load(lanes);
}

static real lane(vr v, int i) {
    real lanes[VR_LANES];
    vr_store(lanes, v);
    return lanes[i];
}

static bool holds(vr_mask mask, int i) {
    return lane(vr_select(mask, vr_splat(1), vr_zero()), i) == 1;
}

static real larger(real a, real b) {
    if (isnan(a) || isnan(b)) return NAN;
    return a > b || (a == b && signbit(b)) ? a : b;
}

static void check_lane(vr a, vr b, int i) {
    real x = lane(a, i);
    real y = lane(b, i);
    const struct {
        vr got;
        real wanted;
    } numbers[] = {
        {vr_add(a, b), x + y},
        {vr_sub(a, b), x - y},
        {vr_mul(a, b), x * y},
        {vr_div(a, b), x / y},
        {vr_sqrt(a), (real)sqrt((double)x)},
        {vr_neg(a), -x},
        {vr_abs(a), signbit(x) ? -x : x},
        {vr_maximum(a, b), larger(x, y)},
        {vr_minimum(a, b), -larger(-x, -y)},
        {vr_fma(a, b, vr_splat(-1)), _Generic(x, float
                                              : fmaf, default
                                              : fma)(x, y, -1)},
    };
    for (size_t k = 0; k < sizeof numbers / sizeof *numbers; k++)
        if (!identical(lane(numbers[k].got, i), numbers[k].wanted))
            fail_msg("operation %zu of %a and %a", k, x, y);
    const struct {
        vr_mask got;
        bool wanted;
    } masks[] = {
        {vr_lt(a, b), x < y},
        {vr_le(a, b), x <= y},
        {vr_eq(a, b), x == y},
        {vr_ne(a, b), x != y},
        {vr_is_nan(a), isnan(x)},
        {vr_mask_not(vr_lt(a, b)), !(x < y)},
        {vr_mask_and(vr_le(a, b), vr_le(b, a)), x == y},
        {vr_mask_or(vr_lt(a, b), vr_eq(a, b)), x <= y},
    };
    for (size_t k = 0; k < sizeof masks / sizeof *masks; k++)
        if (holds(masks[k].got, i) != masks[k].wanted) fail_msg("mask %zu of %a and %a", k, x, y);
}

static void lanes_follow_ieee(void **state) {
    (void)state;
    for (int a = 0; a < special_count(); a++)
        for (int b = 0; b < special_count(); b++)
            for (int i = 0; i < VR_LANES; i++) check_lane(specials_from(a), specials_from(b), i);
}

static void partial_vectors_stop_at_their_length(void **state) {
    (void)state;
    assert_false(vr_mask_any(vr_first_lanes(0)));
    for (int n = 1; n <= VR_LANES; n++) {
        real from[VR_LANES];
        real to[VR_LANES] = {0};
        for (int i = 0; i < VR_LANES; i++) from[i] = (real)(i + 1);
        vr loaded = vr_load_partial(from, n);
        vr_store_partial(to, vr_load(from), n);
        for (int i = 0; i < VR_LANES; i++) {
            real wanted = i < n ? from[i] : 0;
            assert_true(lane(loaded, i) == wanted && to[i] == wanted);
            assert_true(holds(vr_first_lanes(n), i) == (i < n));
        }
        assert_true(2 * vr_sum(loaded) == (real)(n * (n + 1)));
        assert_true(vr_mask_any(vr_eq(loaded, vr_splat((real)n))));
    }
}

static float widen(bool brain, uint16_t bits) {
    return brain ? sd_bf16_to_float(bits) : sd_f16_to_float(bits);
}

static void check_widening(bool brain) {
    for (uint32_t first = 0; first <= UINT16_MAX; first += VF_LANES) {
        uint16_t halves[VF_LANES];
        float wide[VF_LANES];
        for (uint32_t i = 0; i < VF_LANES; i++) halves[i] = (uint16_t)(first + i);
        vf_store(wide, brain ? vf_load_bf16(halves) : vf_load_f16(halves));
        for (int i = 0; i < VF_LANES; i++) assert_true(identical(wide[i], widen(brain, halves[i])));
    }
}

/* At and beside every 16-bit float and every midpoint of two. */
static void check_narrowing(bool brain) {
    uint32_t half_place = brain ? 1U << 15 : 1U << 12;
    for (uint64_t first = 0; first <= UINT32_MAX; first += (uint64_t)half_place * VF_LANES)
        for (int nudge = -1; nudge <= 1; nudge++) {
            uint32_t bits[VF_LANES];
            float wide[VF_LANES];
            uint16_t halves[VF_LANES];
            for (uint32_t i = 0; i < VF_LANES; i++)
                bits[i] = (uint32_t)first + i * half_place + (uint32_t)nudge;
            memcpy(wide, bits, sizeof wide);
            if (brain)
                vf_store_bf16(halves, vf_load(wide));
            else
                vf_store_f16(halves, vf_load(wide));
            for (int i = 0; i < VF_LANES; i++) {
                uint16_t wanted =
                    brain ? sd_bf16_from_double(wide[i]) : sd_f16_from_double(wide[i]);
                if (!identical(widen(brain, halves[i]), widen(brain, wanted)))
                    fail_msg("%a becomes 0x%x", wide[i], halves[i]);
            }
        }
}

static void halves_round_to_nearest_even(void **state) {
    (void)state;
    for (int brain = 0; brain < 2; brain++) {
        check_widening(brain);
        if (brain || !getenv("SURD_TEST_NO_FLOAT16")) check_narrowing(brain);
    }
}

int SD_FOR_TYPE(test_vector_layer)(void);
int SD_FOR_TYPE(test_vector_layer)(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lanes_follow_ieee),
        cmocka_unit_test(partial_vectors_stop_at_their_length),
        cmocka_unit_test(halves_round_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
