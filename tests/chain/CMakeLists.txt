surd_add_test(chain SOURCES chain.c sample.c random_sample.c ../api/harness.c EVERY_ISA)
