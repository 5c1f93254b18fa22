if(NOT SURD_IO)
    return()
endif()

# These use the shared libraries, since the command's tests cover the static ones.
foreach(name files dlpack)
    add_executable(test_io_${name} test_${name}.c)
    target_include_directories(test_io_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_include_directories(test_io_${name} SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
    target_link_libraries(test_io_${name} PRIVATE surd_io PkgConfig::CMOCKA)
    surd_register_test(io_${name} FALSE test_io_${name})
endforeach()
