surd_add_test(solve SOURCES solve.c pose.c ../api/harness.c)
surd_add_test(solve_allocation SOURCES allocation.c pose.c ../api/harness.c)
target_link_options(test_solve_allocation PRIVATE
                    LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
