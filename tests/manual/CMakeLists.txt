if(SURD_IO AND SURD_PYTHON AND NOT CMAKE_CROSSCOMPILING)
    surd_add_pytest(manual)
    set_tests_properties(manual PROPERTIES LABELS slow ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
endif()
