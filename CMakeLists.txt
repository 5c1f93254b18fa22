cmake_minimum_required(VERSION 3.21)

file(STRINGS include/surd/core.h version_lines REGEX "#define SURD_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)
project(surd VERSION ${version} LANGUAGES C)

option(SURD_IO "Build libsurd-io and the surd command (needs zlib, libzip, Jansson, protobuf-c)" ON)
option(SURD_JIT "Compile loops to machine code at run time, on x86-64" ON)
option(SURD_TESTS "Build the tests" OFF)
option(SURD_WERROR "Treat warnings as errors" OFF)
set(SURD_SANITIZE "" CACHE STRING "Sanitizers, as in address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")

# No contraction into FMA: a fused expression must round as the separate operators would.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wformat=2)
if(SURD_WERROR)
    add_compile_options(-Werror)
endif()
if(SURD_SANITIZE)
    add_compile_options(-fsanitize=${SURD_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${SURD_SANITIZE})
endif()

find_package(Threads REQUIRED)
include(cmake/kernels.cmake)

add_library(surd_internal INTERFACE)
target_include_directories(surd_internal INTERFACE include src)

file(GLOB core_sources CONFIGURE_DEPENDS
     src/base/*.c src/graph/*.c src/ops/*.c src/autodiff/*.c src/plan/*.c src/compile/*.c
     src/cpu/*.c src/cpu/*/*.c src/cuda/*.c src/cuda/emit/*.c src/runtime/*.c src/text/*.c
     src/nn/*.c src/solve/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/cpu/kernels/[^/]*$")
add_library(surd_objects OBJECT ${core_sources})
target_link_libraries(surd_objects PRIVATE surd_internal)
target_compile_definitions(surd_objects PRIVATE SD_HAVE_JIT=$<BOOL:${SURD_JIT}>)
surd_add_kernels(kernel_objects)

add_library(surd SHARED $<TARGET_OBJECTS:surd_objects> ${kernel_objects})
add_library(surd_static STATIC $<TARGET_OBJECTS:surd_objects> ${kernel_objects})
set_target_properties(surd PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(surd_static PROPERTIES OUTPUT_NAME surd)
foreach(library surd surd_static)
    target_include_directories(${library} PUBLIC include)
    target_link_libraries(${library} PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

if(SURD_IO)
    include(cmake/io.cmake OPTIONAL)
endif()
include(examples/examples.cmake OPTIONAL)
if(SURD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
