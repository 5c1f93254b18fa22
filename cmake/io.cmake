# libsurd-io, shared and static, and the surd command.

# The schemas become C as the build is configured, so that the linter finds their headers.
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS src/import/*.proto)
set(generated ${PROJECT_BINARY_DIR}/schemas)
file(MAKE_DIRECTORY ${generated})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schemas})
foreach(schema ${schemas})
    get_filename_component(folder ${schema} DIRECTORY)
    get_filename_component(stem ${schema} NAME_WE)
    if(${schema} IS_NEWER_THAN ${generated}/${stem}.pb-c.c)
        execute_process(COMMAND ${SURD_PROTOC_C} --c_out=${generated} -I ${folder} ${schema}
                        COMMAND_ERROR_IS_FATAL ANY)
    endif()
    list(APPEND schema_sources ${generated}/${stem}.pb-c.c)
endforeach()
set_source_files_properties(${schema_sources} PROPERTIES COMPILE_OPTIONS -w)

file(GLOB_RECURSE io_sources CONFIGURE_DEPENDS src/io/*.c src/import/*.c)
add_library(surd_io_objects OBJECT ${io_sources} src/system/replace.c ${schema_sources})
target_include_directories(surd_io_objects SYSTEM PRIVATE ${generated})
target_link_libraries(surd_io_objects PRIVATE surd_internal ${io_libraries})

# libsurd.so hides its lowest layers, so the shared library has its own copy of the parts that keep
# no state. Errors go through the core, so that there is one last error.
surd_add_library(surd_io SHARED surd-io $<TARGET_OBJECTS:surd_io_objects>
                 src/base/convert.c src/base/heading.c src/base/memory.c src/base/options.c
                 src/base/shape.c src/base/string.c src/base/table.c
                 src/system/files.c src/system/pages.c src/system/text.c)
target_link_libraries(surd_io PUBLIC surd PRIVATE $<BUILD_INTERFACE:surd_internal> ${io_libraries})

surd_add_library(surd_io_static STATIC surd-io $<TARGET_OBJECTS:surd_io_objects>)
target_link_libraries(surd_io_static PUBLIC surd_static PRIVATE ${io_libraries})

include(cmake/manual.cmake)
surd_embed_help(embedded/help.inc)
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(surd_command ${command_sources} src/system/process.c)
add_executable(surd::command ALIAS surd_command)
target_include_directories(surd_command PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_link_libraries(surd_command PRIVATE surd_io_static surd_internal ${io_libraries})
set_target_properties(surd_command PROPERTIES OUTPUT_NAME surd EXPORT_NAME command
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
