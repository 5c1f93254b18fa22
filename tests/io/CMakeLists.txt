surd_add_test(io_batches SOURCES test_batches.c)
if(NOT SURD_IO)
    return()
endif()

find_path(SURD_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# These use the shared libraries, since the command's tests cover the static ones.
foreach(name files tables checkpoints dlpack)
    add_executable(test_io_${name} test_${name}.c folder.c)
    target_include_directories(test_io_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_include_directories(test_io_${name} SYSTEM PRIVATE ${SURD_DLPACK_INCLUDE_DIR})
    target_link_libraries(test_io_${name} PRIVATE surd_io PkgConfig::CMOCKA)
    surd_register_test(io_${name} FALSE test_io_${name})
endforeach()
target_compile_definitions(test_io_checkpoints PRIVATE
                           VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/version-1.safetensors")

surd_add_test(io_allocation SOURCES test_allocation.c folder.c LIBRARIES surd_io_static)
target_link_options(test_io_allocation PRIVATE
                    LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
