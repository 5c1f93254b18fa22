if(SURD_IO AND NOT CMAKE_CROSSCOMPILING)
    surd_add_pytest(examples)
    set_tests_properties(examples PROPERTIES LABELS slow)
endif()
