if(CMAKE_CROSSCOMPILING_EMULATOR OR SURD_EMULATE_AVX512)
    return() # no path of failure depends on the processor
endif()

# The load tests use this too, to see what is held.
add_library(faults OBJECT inject.c heap.c system.c)
target_link_libraries(faults PRIVATE surd_internal INTERFACE ${CMAKE_DL_LIBS})
target_include_directories(faults PRIVATE ${PROJECT_SOURCE_DIR}/tests)
foreach(call mmap munmap mprotect pthread_create open memfd_create read pread write fsync ftruncate
        rename renameat2 link fileno fopen fdopen tmpfile
        sd_arena_alloc sd_arena_copy sd_arena_string sd_table_add)
    target_link_options(faults INTERFACE LINKER:--wrap=${call})
endforeach()

set(shared sweep.c ../api/harness.c)
surd_add_test(faults_programs SOURCES programs.c ${shared} LIBRARIES faults)
surd_add_test(faults_training SOURCES training.c ../nn/model.c ${shared} LIBRARIES faults)
if(NOT SURD_IO)
    return()
endif()

set(samples ${CMAKE_CURRENT_BINARY_DIR}/samples)
add_custom_command(OUTPUT ${samples}/graph.pb DEPENDS samples.py ../import/onnx_sample.py
                   COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/samples.py ${samples})
add_custom_target(faults_samples DEPENDS ${samples}/graph.pb)

surd_add_test(faults_files SOURCES files.c ../io/folder.c ${shared} LIBRARIES faults surd_io_static)
# The command's own code runs in children of this test.
surd_add_test(faults_command SOURCES command.c ../io/folder.c ${shared} $<TARGET_OBJECTS:surd_command>
              LIBRARIES faults surd_io_static ${io_libraries})
target_link_options(test_faults_command PRIVATE LINKER:--wrap=main)
foreach(test test_faults_files test_faults_command)
    add_dependencies(${test} faults_samples)
    target_compile_definitions(${test} PRIVATE SAMPLES="${samples}/")
endforeach()
surd_add_pytest(faults_kills)
