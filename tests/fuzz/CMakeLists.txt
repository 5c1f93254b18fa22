if(NOT SURD_IO)
    return()
endif()

surd_add_pytest(fuzz_findings PATH test_findings.py)

# Every build compiles the targets, so that none of them goes stale.
set(parsers text npy npz safetensors idx csv onnx graphdef)
add_library(fuzz_support OBJECT harness.c surroundings.c arrays.c programs.c wire.c)
target_link_libraries(fuzz_support PUBLIC surd_internal)
foreach(parser ${parsers})
    add_library(fuzz_${parser}_object OBJECT targets/${parser}.c)
    target_include_directories(fuzz_${parser}_object PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(fuzz_${parser}_object PUBLIC surd_internal ${io_libraries})
endforeach()
target_include_directories(fuzz_support PRIVATE ${PROJECT_SOURCE_DIR}/tests)

if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang" OR NOT SURD_SANITIZE MATCHES "address")
    return()
endif()

# The fuzzers are guided by the parsers, and by the rules that check what those hand on. The other
# tests share these objects, since the sanitizer's runtime has hooks that do nothing.
set(guiding)
foreach(folder text io import graph ops)
    file(GLOB_RECURSE sources ${PROJECT_SOURCE_DIR}/src/${folder}/*.c)
    list(APPEND guiding ${sources})
endforeach()
set_property(SOURCE ${guiding} DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY COMPILE_OPTIONS
             -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)

set(wrapped calloc realloc aligned_alloc sd_arena_alloc sd_arena_copy sd_arena_string sd_map_file
            sd_unmap fsync)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
add_custom_target(fuzzers)
foreach(parser ${parsers})
    add_executable(fuzz_${parser})
    target_link_libraries(fuzz_${parser} PRIVATE fuzz_${parser}_object fuzz_support surd_io_static)
    target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer ${wrapped})
    add_dependencies(fuzzers fuzz_${parser})
    add_test(NAME fuzz_${parser} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py
             --brief ${CMAKE_CURRENT_BINARY_DIR} ${parser})
endforeach()
