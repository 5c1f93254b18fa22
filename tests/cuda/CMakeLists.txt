# The CUDA back end's tests. CTest runs them through the emulator, and gpu_check.py on a GPU.

find_program(SURD_GXX g++)
if(CMAKE_CROSSCOMPILING OR NOT (SURD_GXX OR SURD_BARE_TESTS))
    message(STATUS "The CUDA tests are left out: the emulator needs a native g++")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS runtime_*.c emitter_*.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    if(NOT name MATCHES "_io$")
        surd_add_test(cuda_${name} SOURCES ${source} ../api/harness.c)
    elseif(SURD_IO)
        surd_add_test(cuda_${name} SOURCES ${source} ../api/harness.c LIBRARIES surd_io_static)
    endif()
endforeach()
if(SURD_BARE_TESTS)
    return()
endif()

if(NOT SURD_SANITIZE)
    # Only compiled, so that a test cannot come to need more of cmocka than a GPU's machine gets.
    list(FILTER sources EXCLUDE REGEX "_io\\.c$")
    file(GLOB property_sources CONFIGURE_DEPENDS ../property/*.c)
    add_library(bare_tests OBJECT bare/cmocka.c ../api/harness.c ${sources} ${property_sources})
    target_include_directories(bare_tests PRIVATE bare ..)
    target_compile_options(bare_tests PRIVATE -O0 -Werror=implicit-function-declaration)
    target_link_libraries(bare_tests PRIVATE surd_internal)
endif()

set(emulator_folder ${PROJECT_BINARY_DIR}/cuda-emulator)
add_subdirectory(emulator)
surd_add_test(cuda_emulator SOURCES test_emulator.c
              LIBRARIES emulated_cuda emulated_nvrtc emulated_cublas)

add_test(NAME cuda_property_values COMMAND test_property_values)
add_test(NAME cuda_property_gradients COMMAND test_property_gradients)
add_test(NAME cuda_solve COMMAND test_solve)
add_test(NAME cuda_demo COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/demo.py
         $<TARGET_FILE:digits> 2)
if(SURD_IO)
    surd_add_pytest(cuda_edge PATH ../edge)
    surd_add_pytest(cuda_operators PATH ../operators)
    surd_add_pytest(cuda_parity PATH ../parity)
    surd_add_pytest(cuda_command PATH runtime_command.py)
endif()

# The sources are kept for toolkit/check.py, so the disk cache must not stand in for a compilation.
set(kept_folder ${PROJECT_BINARY_DIR}/cuda-sources)
file(MAKE_DIRECTORY ${kept_folder})
set(environment LD_LIBRARY_PATH=${emulator_folder} SURD_TEST_DEVICE=cuda SURD_CUDA_CACHE=off
    SURD_EMULATOR_KEEP=${kept_folder})
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT "${environment}" LABELS cuda)
list(FILTER tests EXCLUDE REGEX runtime)
# Sanitizers have little to find in the rest, where the time goes to kernels that they cannot see.
set_tests_properties(${tests} PROPERTIES LABELS "cuda;slow")
set_tests_properties(cuda_property_values PROPERTIES LABELS cuda)
set_tests_properties(cuda_emulator PROPERTIES ENVIRONMENT "")
