foreach(name store optimizers trainer blame allocation)
    surd_add_test(nn_${name} SOURCES ${name}.c model.c ../api/harness.c)
endforeach()
target_compile_definitions(test_nn_optimizers PRIVATE
                           RECORDED_LOSSES="${CMAKE_CURRENT_SOURCE_DIR}/pytorch_losses.txt")
target_link_options(test_nn_allocation PRIVATE
                    LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
