if(SURD_IO)
    surd_add_pytest(tuning)
    surd_add_test(tuning_api SOURCES api.c ../io/folder.c LIBRARIES surd_io_static)
endif()
