# These use the oneDNN that surd would load and the headers that the compiler finds, so
# SURD_ONEDNN_LIBRARY and CPATH choose another version. tests/cli/ covers its absence.

find_path(SURD_ONEDNN_INCLUDE oneapi/dnnl/dnnl.h)
find_program(SURD_GXX g++)
if(CMAKE_CROSSCOMPILING OR NOT SURD_ONEDNN_INCLUDE OR NOT SURD_GXX)
    message(STATUS "The tests of oneDNN are left out: they need it and g++, and no emulator")
    return()
endif()

add_test(NAME onednn_declarations COMMAND ${SURD_GXX} -std=c++17 -fsyntax-only
         -I${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR}/declarations.cpp)
surd_add_test(onednn_runs SOURCES runs.c ../api/harness.c)
add_test(NAME onednn_property_values COMMAND test_property_values)
set_tests_properties(onednn_property_values PROPERTIES
                     ENVIRONMENT "SURD_TEST_ONEDNN=1;SURD_TEST_QUICK=1" LABELS slow)
if(SURD_IO)
    surd_add_pytest(onednn_command)
endif()
