find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# surd_add_test(name SOURCES ... [LIBRARIES ...] [EVERY_ISA])
# With EVERY_ISA the test runs once per instruction set, and exits with 77 to skip one that the
# processor lacks.
function(surd_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "EVERY_ISA" "" "SOURCES;LIBRARIES")
    add_executable(test_${name} ${test_SOURCES})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(test_${name} PRIVATE ${test_LIBRARIES} surd_static surd_internal
                          PkgConfig::CMOCKA)
    if(NOT test_EVERY_ISA)
        add_test(NAME ${name} COMMAND test_${name})
        return()
    endif()
    foreach(isa ${SURD_ISAS})
        add_test(NAME ${name}.${isa} COMMAND test_${name})
        set_tests_properties(${name}.${isa} PROPERTIES ENVIRONMENT SURD_ISA=${isa}
                             SKIP_RETURN_CODE 77 LABELS ${isa})
    endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
