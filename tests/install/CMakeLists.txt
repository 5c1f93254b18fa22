# These install the build at hand. from_source.py changes it, and so is left to `make install-check`.
if(SURD_IO AND SURD_INSTALL AND NOT CMAKE_CROSSCOMPILING AND NOT SURD_SANITIZE)
    surd_add_pytest(install)
    set_tests_properties(install PROPERTIES ENVIRONMENT SURD_BUILD=${PROJECT_BINARY_DIR})
endif()
