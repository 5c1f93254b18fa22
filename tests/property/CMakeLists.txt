add_library(property OBJECT
            array.c buffer.c build.c coverage.c data.c draft.c draft_views.c evaluate.c generate.c
            number.c operators.c program.c report.c runner.c scalar.c text.c)
# Only the public headers, so that the evaluator cannot come to share code with the library.
target_include_directories(property PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(property PRIVATE PkgConfig::CMOCKA)

surd_add_test(property_values SOURCES test_values.c LIBRARIES property EVERY_ISA)
surd_add_test(property_gradients SOURCES test_gradients.c LIBRARIES property EVERY_ISA)
