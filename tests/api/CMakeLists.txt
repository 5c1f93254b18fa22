foreach(name operators graph run compile convolution indexing layers binding)
    surd_add_test(api_${name} SOURCES ${name}.c harness.c)
endforeach()
target_compile_definitions(test_api_graph PRIVATE
                           OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")
surd_add_test(api_values SOURCES values.c harness.c EVERY_ISA)
surd_add_test(api_allocation SOURCES allocation.c harness.c)
target_link_options(test_api_allocation PRIVATE
                    LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)

add_test(NAME example_gradient COMMAND gradient)
set_tests_properties(example_gradient PROPERTIES PASS_REGULAR_EXPRESSION "^2.7726 4.7167 7.0232")
add_test(NAME example_digits COMMAND digits)
set_tests_properties(example_digits PROPERTIES LABELS slow
                     PASS_REGULAR_EXPRESSION "test accuracy (0\\.9[5-9]|1\\.0)[0-9]*\n$")
