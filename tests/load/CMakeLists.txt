surd_add_test(load_threads SOURCES threads.c ../api/harness.c)
surd_add_test(load_graphs SOURCES graphs.c ../api/harness.c)
if(NOT TARGET faults)
    return()
endif()

surd_add_test(load_shapes SOURCES shapes.c ../nn/model.c ../api/harness.c LIBRARIES faults)
if(SURD_SANITIZE)
    return()
endif()

if(SURD_IO)
    # `faults` spares it the wait for 6 GB to reach the disk.
    surd_add_test(load_tensors SOURCES tensors.c ../api/harness.c ../io/folder.c
                  LIBRARIES faults surd_io_static)
    set_tests_properties(load_tensors PROPERTIES LABELS slow)
endif()

# A copy of the core that counts its basic blocks. The kernels and the GPU's part come as they are.
get_target_property(counted_sources surd_objects SOURCES)
list(FILTER counted_sources EXCLUDE REGEX "/src/(cuda|cpu/(jit|onednn))/")
add_library(counted_core OBJECT ${counted_sources})
target_link_libraries(counted_core PRIVATE surd_internal)
target_compile_definitions(counted_core PRIVATE $<TARGET_PROPERTY:surd_objects,COMPILE_DEFINITIONS>)
target_compile_options(counted_core PRIVATE -O0 -fsanitize-coverage=trace-pc)
surd_add_test(load_scaling SOURCES scaling.c ../api/harness.c LIBRARIES faults counted_core)
set_tests_properties(load_scaling PROPERTIES LABELS slow)
