if(NOT SURD_PYTHON)
    return()
endif()

set(path PYTHONPATH=${PROJECT_BINARY_DIR}/python)
surd_add_pytest(python)
set_tests_properties(python PROPERTIES ENVIRONMENT ${path})

if(TARGET surd_mpi)
    add_test(NAME python_ranks COMMAND ${MPIEXEC_EXECUTABLE} -n 2 ${Python3_EXECUTABLE} -B
             ${CMAKE_CURRENT_SOURCE_DIR}/on_ranks.py 2)
    set(open_mpi OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1)
    add_test(NAME python_ranks_training COMMAND ${MPIEXEC_EXECUTABLE} -n 2 ${Python3_EXECUTABLE} -B
             ${CMAKE_CURRENT_SOURCE_DIR}/train_on_ranks.py ${CMAKE_CURRENT_BINARY_DIR}/ranks.safetensors)
    set_tests_properties(python_ranks python_ranks_training PROPERTIES ENVIRONMENT "${path};${open_mpi}")
endif()

if(TARGET cuda-emulator)
    surd_add_pytest(python_cuda PATH on_gpu.py)
    set_tests_properties(python_cuda PROPERTIES LABELS cuda ENVIRONMENT
                         "${path};LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda-emulator;SURD_CUDA_CACHE=off")
endif()
