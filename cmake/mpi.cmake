# libsurd-mpi, which the core loads at run time. It links MPI, and nothing of surd's.

set(SURD_MPI AUTO CACHE STRING "Build libsurd-mpi: ON, OFF, or AUTO for where MPI is installed")
if(SURD_MPI STREQUAL "AUTO")
    if(CMAKE_CROSSCOMPILING OR SURD_SANITIZE MATCHES "thread")
        return()
    endif()
    find_package(MPI 3.0 QUIET COMPONENTS C)
elseif(SURD_MPI)
    find_package(MPI 3.0 REQUIRED COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
    return()
endif()

file(GLOB mpi_sources CONFIGURE_DEPENDS src/dist/*.c)
add_library(surd_mpi MODULE ${mpi_sources} src/system/exit.c)
target_link_libraries(surd_mpi PRIVATE surd_internal MPI::MPI_C)
set_target_properties(surd_mpi PROPERTIES OUTPUT_NAME surd-mpi
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(TARGET surd_command)
    add_dependencies(surd_command surd_mpi)
endif()
