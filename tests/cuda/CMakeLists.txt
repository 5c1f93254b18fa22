# The CUDA back end, through the emulator. Its kernels need GCC's instrumentation.
find_program(SURD_GXX g++)
if(CMAKE_CROSSCOMPILING OR NOT SURD_GXX)
    message(STATUS "The CUDA tests are left out: the emulator needs a native g++")
    return()
endif()

set(emulator_folder ${PROJECT_BINARY_DIR}/cuda-emulator)
add_subdirectory(emulator)

set(kept_folder ${PROJECT_BINARY_DIR}/cuda-sources)
file(MAKE_DIRECTORY ${kept_folder})
set(emulated LD_LIBRARY_PATH=${emulator_folder} SURD_CUDA_CACHE=off SURD_EMULATOR_KEEP=${kept_folder}
    SURD_TEST_DEVICE=cuda)

surd_add_test(cuda_emulator SOURCES test_emulator.c
              LIBRARIES emulated_cuda emulated_nvrtc emulated_cublas)

file(GLOB runtime_tests CONFIGURE_DEPENDS runtime_*.c emitter_*.c)
foreach(source ${runtime_tests})
    get_filename_component(name ${source} NAME_WE)
    set(libraries ${CMAKE_DL_LIBS})
    if(name MATCHES "dlpack|_io")
        if(NOT SURD_IO)
            continue()
        endif()
        list(APPEND libraries surd_io_static)
    endif()
    surd_add_test(cuda_${name} SOURCES ${source} ../api/harness.c LIBRARIES ${libraries})
    add_dependencies(test_cuda_${name} cuda-emulator)
    set_tests_properties(cuda_${name} PROPERTIES ENVIRONMENT "${emulated}")
endforeach()
