if(NOT SURD_IO)
    return()
endif()

surd_add_pytest(import_onnx)

set(sample ${CMAKE_CURRENT_BINARY_DIR}/sample.onnx)
add_custom_command(OUTPUT ${sample} DEPENDS onnx_writer.py onnx_sample.py
                   COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/onnx_sample.py ${sample})
surd_add_test(import_api SOURCES api.c ../api/harness.c ../io/folder.c ${sample}
              LIBRARIES surd_io_static)
target_compile_definitions(test_import_api PRIVATE SAMPLE="${sample}")
