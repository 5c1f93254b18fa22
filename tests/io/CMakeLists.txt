if(SURD_IO)
    # The shared library, since the command's tests cover the static one.
    surd_add_test(io_files SOURCES test_files.c LIBRARIES surd_io)
    surd_add_test(io_dlpack SOURCES test_dlpack.c LIBRARIES surd_io)
    target_include_directories(test_io_dlpack SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
endif()
