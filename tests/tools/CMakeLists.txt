if(NOT CMAKE_CROSSCOMPILING AND NOT SURD_SANITIZE)
    surd_add_pytest(tools)
endif()
