# Python loads libsurd.so, which an emulator or a sanitizer would not allow.
if(SURD_IO AND NOT CMAKE_CROSSCOMPILING AND NOT SURD_SANITIZE)
    surd_add_pytest(bench)
endif()
