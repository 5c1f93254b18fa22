/* The launches for loops too large to emulate. Nothing is run. */
#include "cuda/emit/emit.h"
#include "support/test.h"

#include <string.h>

typedef struct {
    int64_t rows, columns;
    sd_axes over; /* summed; none for a copy */
} matrix_loop;

/* A plan of `repeats` equal steps, each from one float32 buffer to another. */
static sd_cuda_module emit(matrix_loop m, size_t repeats) {
    sd_axes kept = 3 & ~m.over;
    sd_instr instrs[] = {{.kind = SD_INSTR_LOAD, .dtype = SURD_F32, .axes = 3},
                         {.kind = m.over ? SD_INSTR_SINK : SD_INSTR_STORE,
                          .primitive = SD_ADD,
                          .dtype = SURD_F32,
                          .axes = kept,
                          .over = m.over,
                          .operand_count = 1,
                          .access = 1}};
    int64_t row_stride = kept == 3 ? m.columns : kept == 1;
    sd_access accesses[] = {{.strides = {m.columns, 1}},
                            {.buffer = 1, .writes = true, .strides = {row_stride, kept >> 1}}};
    sd_step step = {.kind = SD_STEP_LOOP,
                    .loop = {{2, {m.rows, m.columns}}, 0, instrs, 2},
                    .accesses = accesses,
                    .access_count = 2};
    sd_step steps[] = {step, step, step};
    sd_buffer buffers[2] = {{.dtype = SURD_F32}, {.dtype = SURD_F32}};
    sd_plan plan = {.buffers = {buffers, 2, 2}, .steps = {steps, repeats, 3}, .bound_count = 2};
    sd_cuda_module module;
    assert_ok(sd_cuda_emit(&plan, NULL, &module));
    return module;
}

static void large_loops_fill_the_card_with_little_scratch(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{1 << 24, 3}, {3, 1 << 24},       {8192, 8192},
                                        {50001, 777}, {1 << 20, 1 << 20}, {INT64_C(1) << 44, 5}};
    for (size_t i = 0; i < SD_COUNT(shapes); i++) {
        for (sd_axes over = 0; over < 4; over++) {
            sd_cuda_module module = emit((matrix_loop){shapes[i][0], shapes[i][1], over}, 1);
            const sd_cuda_step *step = module.steps;
            assert_true((uint64_t)step->launches[0].grid * step->launches[0].block >= 1 << 17);
            assert_true(module.scratch_bytes <= (size_t)(shapes[i][0] * shapes[i][1] * 4 / 100));
            assert_in_range(step->launch_count, 1, over ? 4 : 1);
            for (int k = 0; k < step->launch_count; k++) {
                assert_in_range(step->launches[k].grid, 1, INT32_MAX);
                assert_in_range(step->launches[k].block, 32, 1024);
                assert_int_equal(step->launches[k].block % 32, 0);
            }
            sd_cuda_module_free(&module);
        }
    }
}

static void indices_are_as_wide_as_they_need_be(void **state) {
    (void)state;
    sd_cuda_module narrow = emit((matrix_loop){1 << 15, 1 << 15, 0}, 1);
    sd_cuda_module wide = emit((matrix_loop){1 << 16, (1 << 15) + 1, 1}, 1);
    assert_null(strstr(narrow.source, "typedef i64 integer"));
    assert_non_null(strstr(wide.source, "typedef i64 integer"));
    sd_cuda_module_free(&narrow);
    sd_cuda_module_free(&wide);
}

static void a_module_has_each_kernel_once_and_no_unused_table(void **state) {
    (void)state;
    sd_cuda_module module = emit((matrix_loop){1000, 1000, 0}, 3);
    assert_int_equal(module.kernels.count, 1);
    assert_int_equal(module.steps[2].launch_count, 1);
    assert_null(strstr(module.source, "table0"));
    sd_cuda_module_free(&module);
}

static void a_plan_without_steps_has_no_source(void **state) {
    (void)state;
    sd_cuda_module module = emit((matrix_loop){2, 2, 0}, 0);
    assert_null(module.source);
    sd_cuda_module_free(&module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_loops_fill_the_card_with_little_scratch),
        cmocka_unit_test(indices_are_as_wide_as_they_need_be),
        cmocka_unit_test(a_module_has_each_kernel_once_and_no_unused_table),
        cmocka_unit_test(a_plan_without_steps_has_no_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
