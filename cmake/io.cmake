# libsurd-io, shared and static, and the surd command.

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip>=1.6)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
set(io_libraries PkgConfig::LIBZIP PkgConfig::JANSSON PkgConfig::ZLIB)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

file(GLOB io_sources CONFIGURE_DEPENDS src/io/*.c src/io/csv/*.c)
add_library(surd_io_objects OBJECT ${io_sources})
target_include_directories(surd_io_objects SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(surd_io_objects PRIVATE surd_internal ${io_libraries})

# libsurd.so hides its base layer, so the shared library has its own copy of the parts that keep no
# state. Errors go through the core, so that there is one last error.
add_library(surd_io SHARED $<TARGET_OBJECTS:surd_io_objects>
            src/base/convert.c src/base/memory.c src/base/options.c
            src/base/shape.c src/base/string.c src/base/table.c)
target_link_libraries(surd_io PUBLIC surd PRIVATE surd_internal ${io_libraries})
set_target_properties(surd_io PROPERTIES OUTPUT_NAME surd-io VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(surd_io_static STATIC $<TARGET_OBJECTS:surd_io_objects>)
target_link_libraries(surd_io_static PUBLIC surd_static PRIVATE ${io_libraries})
set_target_properties(surd_io_static PROPERTIES OUTPUT_NAME surd-io)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(surd_command ${command_sources})
target_link_libraries(surd_command PRIVATE surd_io_static surd_internal ${io_libraries})
set_target_properties(surd_command PROPERTIES OUTPUT_NAME surd
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
