surd_add_test(gemm SOURCES gemm.c EVERY_ISA)
