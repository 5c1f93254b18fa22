/* Runs the build of vector.c for the instruction set in use. This file is compiled without that
 * set's flags, so that it can find out first whether the processor has it. */
#include "cpu/kernels.h"
#include "support/test.h"

int SD_FOR_ISA(test_vector_layer_f32)(void);
int SD_FOR_ISA(test_vector_layer_f64)(void);

int main(void) {
    if (!sd_cpu_kernels()) return TEST_SKIPPED;
    return SD_FOR_ISA(test_vector_layer_f32)() + SD_FOR_ISA(test_vector_layer_f64)();
}
