if(SURD_IO)
    surd_add_pytest(tuning)
    surd_add_test(tuning_api SOURCES api.c ../io/folder.c LIBRARIES surd_io_static)
    target_link_options(test_tuning_api PRIVATE
                        LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
endif()
