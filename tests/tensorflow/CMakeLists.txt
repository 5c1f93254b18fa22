if(NOT SURD_IO)
    return()
endif()

add_executable(run_graph run_graph.c)
target_link_libraries(run_graph PRIVATE surd_io surd_internal)
surd_add_pytest(tensorflow)
