surd_add_test(solve SOURCES solve.c pose.c ../api/harness.c)
