surd_add_test(collective_launchers SOURCES launchers.c ../../api/harness.c)
surd_add_test(collective SOURCES ranks.c operators.c plans.c ../../api/harness.c)
target_link_options(test_collective PRIVATE LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
if(NOT TARGET surd_mpi OR NOT MPIEXEC_EXECUTABLE)
    return()
endif()

add_executable(collective_own_mpi own_mpi.c ../../api/harness.c)
target_include_directories(collective_own_mpi PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(collective_own_mpi PRIVATE surd_static surd_internal PkgConfig::CMOCKA MPI::MPI_C)
add_dependencies(collective_own_mpi surd_mpi)
add_dependencies(test_collective surd_mpi)

# A rank whose test fails aborts, or the others would wait for it. MPI's own leaks are not ours.
set(environment SURD_MPI_MODULE=$<TARGET_FILE:surd_mpi> CMOCKA_TEST_ABORT=1
    ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_btl=^tcp,openib OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none)
set(on ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
set(own_mpi $<TARGET_FILE:collective_own_mpi>)

function(surd_add_collective_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

foreach(ranks 2 3 4)
    surd_add_collective_test(collective.${ranks} ${on} ${ranks} $<TARGET_FILE:test_collective> ${ranks})
endforeach()
surd_add_collective_test(collective_own_mpi ${on} 3 ${own_mpi})

set(exits_with sh -c [["$@" && exit 1 || test $? = $0]])
surd_add_collective_test(collective_exit ${exits_with} 5 ${on} 2 ${own_mpi} exit)
surd_add_collective_test(collective_abort ${exits_with} 7 ${on} 2 ${own_mpi} abort)
surd_add_collective_test(collective_singleton ${CMAKE_COMMAND} -E env PMI_SIZE=2 PMI_RANK=1 ${own_mpi} exit)
set_tests_properties(collective_singleton PROPERTIES PASS_REGULAR_EXPRESSION "finds this one alone")

if(TARGET emulated_nccl AND NOT SURD_SANITIZE)
    list(APPEND environment LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda-emulator SURD_TEST_DEVICE=cuda
         SURD_EMULATOR_DEVICES=2 SURD_CUDA_CACHE=off)
    surd_add_collective_test(cuda_collective ${on} 2 $<TARGET_FILE:test_collective> 2)
    set_tests_properties(cuda_collective PROPERTIES LABELS "cuda;slow")
endif()
