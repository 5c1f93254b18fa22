option(SURD_BARE_TESTS "Build only the tests that run on a GPU, with no other package" OFF)
if(SURD_BARE_TESTS)
    add_library(PkgConfig::CMOCKA INTERFACE IMPORTED)
    target_include_directories(PkgConfig::CMOCKA INTERFACE cuda/bare)
    target_link_libraries(PkgConfig::CMOCKA INTERFACE bare_cmocka)
    add_library(bare_cmocka STATIC cuda/bare/cmocka.c)
else()
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
    # It needs NumPy and pytest. The Makefile finds one that has them.
    find_package(Python3 REQUIRED COMPONENTS Interpreter)
endif()

# With `every_isa` the test runs once per instruction set, and exits with 77 to skip one that the
# processor lacks. The remaining arguments are the command.
function(surd_register_test name every_isa)
    if(NOT every_isa)
        add_test(NAME ${name} COMMAND ${ARGN})
        return()
    endif()
    foreach(isa ${SURD_ISAS})
        add_test(NAME ${name}.${isa} COMMAND ${ARGN})
        set_tests_properties(${name}.${isa} PROPERTIES ENVIRONMENT SURD_ISA=${isa}
                             SKIP_RETURN_CODE 77 LABELS ${isa})
    endforeach()
endfunction()

# surd_add_test(name SOURCES ... [LIBRARIES ...] [EVERY_ISA])
function(surd_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "EVERY_ISA" "" "SOURCES;LIBRARIES")
    add_executable(test_${name} ${test_SOURCES})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(test_${name} PRIVATE ${test_LIBRARIES} surd_static surd_internal
                          PkgConfig::CMOCKA)
    surd_register_test(${name} ${test_EVERY_ISA} test_${name})
endfunction()

# surd_add_pytest(name [EVERY_ISA] [PATH path]) runs pytest, by default on the current folder.
# SURD_COMMAND holds the surd command, after its emulator if it needs one, quoted as for a shell.
function(surd_add_pytest name)
    cmake_parse_arguments(PARSE_ARGV 1 test "EVERY_ISA" "PATH" "")
    set(words ${CMAKE_CROSSCOMPILING_EMULATOR} ${PROJECT_BINARY_DIR}/surd)
    list(JOIN words "\" \"" command)
    surd_register_test(${name} ${test_EVERY_ISA} ${CMAKE_COMMAND} -E env "SURD_COMMAND=\"${command}\""
                       ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                       ${CMAKE_CURRENT_SOURCE_DIR}/${test_PATH})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
if(SURD_BARE_TESTS)
    list(FILTER suites INCLUDE REGEX "/(cuda|property)/CMakeLists.txt$")
endif()
foreach(suite ${suites})
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
