cmake_minimum_required(VERSION 3.21)

file(STRINGS include/surd/core.h version_lines REGEX "#define SURD_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)
project(surd VERSION ${version} LANGUAGES C DESCRIPTION "A differentiable tensor engine")

set(SURD_IO AUTO CACHE STRING "Build libsurd-io and the command: ON, OFF, or AUTO where they can be")
set_property(CACHE SURD_IO PROPERTY STRINGS AUTO ON OFF)
option(SURD_JIT "Compile loops to machine code at run time, on x86-64" ON)
option(SURD_INSTALL "Add the rules for installing" ${PROJECT_IS_TOP_LEVEL})
option(SURD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SURD_PYTHON "Build the Python package (needs Python 3.11 or later, and its headers)" OFF)
option(SURD_TESTS "Build the tests" OFF)
option(SURD_WERROR "Treat warnings as errors" OFF)
option(SURD_COVERAGE "Count the lines that run, with Clang" OFF)
set(SURD_SANITIZE "" CACHE STRING "Sanitizers, as in address,undefined")

find_package(Threads REQUIRED)
include(cmake/flags.cmake)
include(cmake/libraries.cmake)
include(cmake/kernels.cmake)

add_library(surd_internal INTERFACE)
target_include_directories(surd_internal INTERFACE include src)

file(GLOB core_sources CONFIGURE_DEPENDS
     src/base/*.c src/system/*.c src/graph/*.c src/ops/*.c src/autodiff/*.c src/plan/*.c
     src/compile/*.c src/cpu/*.c src/cpu/*/*.c src/cuda/*.c src/cuda/emit/*.c src/runtime/*.c
     src/text/*.c src/nn/*.c src/solve/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/cpu/kernels/[^/]*$")
list(FILTER core_sources EXCLUDE REGEX "/src/system/(exit|process|replace)\\.c$")
add_library(surd_objects OBJECT ${core_sources})
target_link_libraries(surd_objects PRIVATE surd_internal)
target_compile_definitions(surd_objects PRIVATE SD_HAVE_JIT=$<BOOL:${SURD_JIT}>)
# These only describe work, once for each program, and they are many.
set(cold_sources ${core_sources})
list(FILTER cold_sources INCLUDE REGEX "/src/((ops|text|cuda/emit)/|cpu/jit/record_)[^/]*$")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS $<${SURD_OPTIMISED}:-Os>)
surd_add_kernels(kernel_objects)

surd_add_library(surd SHARED surd $<TARGET_OBJECTS:surd_objects> ${kernel_objects})
surd_add_library(surd_static STATIC surd $<TARGET_OBJECTS:surd_objects> ${kernel_objects})
foreach(library surd surd_static)
    target_link_libraries(${library} PUBLIC m Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
endforeach()

# From here on SURD_IO is true or false. If false, SURD_IO_ABSENCE says why, for users to read.
include(cmake/io_needs.cmake)
if(SURD_IO)
    include(cmake/io.cmake)
endif()
include(cmake/mpi.cmake)

if(SURD_INSTALL)
    include(cmake/install.cmake)
elseif(NOT PROJECT_IS_TOP_LEVEL)
    # The project around us builds only what it uses.
    get_directory_property(targets BUILDSYSTEM_TARGETS)
    set_target_properties(${targets} PROPERTIES EXCLUDE_FROM_ALL ON)
    if(TARGET surd_mpi)
        add_dependencies(surd surd_mpi)
    endif()
endif()
if(SURD_EXAMPLES OR SURD_TESTS)
    include(examples/examples.cmake)
endif()
if(SURD_PYTHON)
    add_subdirectory(python)
endif()
if(SURD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
