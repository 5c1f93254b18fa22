# A rank whose test fails aborts, or the others would wait for it. MPI's own leaks are not ours.
set(environment CMOCKA_TEST_ABORT=1 ASAN_OPTIONS=detect_leaks=0
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)

foreach(name models failures)
    surd_add_test(shard_${name} SOURCES ${name}.c twins.c ../../nn/model.c ../../api/harness.c)
    if(NOT TARGET surd_mpi OR NOT MPIEXEC_EXECUTABLE)
        continue()
    endif()
    add_dependencies(test_shard_${name} surd_mpi)
    foreach(ranks 1 2 3 4)
        add_test(NAME shard_${name}.${ranks}
                 COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                         $<TARGET_FILE:test_shard_${name}>)
        set_tests_properties(shard_${name}.${ranks} PROPERTIES TIMEOUT 600 ENVIRONMENT
                             "${environment};SURD_MPI_MODULE=$<TARGET_FILE:surd_mpi>")
    endforeach()
endforeach()
target_link_options(test_shard_failures PRIVATE
                    LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
