# What a wheel holds beside the Python modules. It has one library, into which go libsurd-io and the
# command's code too, and copies of the libraries that those need.

# Under its usual name, LD_LIBRARY_PATH could put an installed libsurd in its place.
set_target_properties(surd PROPERTIES OUTPUT_NAME surd-python)
set_property(TARGET surd PROPERTY VERSION)
set_property(TARGET surd PROPERTY SOVERSION)
set(binaries surd surd_python)

if(SURD_IO)
    get_target_property(command_sources surd_command SOURCES)
    list(TRANSFORM command_sources PREPEND ${PROJECT_SOURCE_DIR}/ REGEX "^[^/$]")
    add_library(surd_command_objects OBJECT ${command_sources})
    target_include_directories(surd_command_objects PRIVATE
                               $<TARGET_PROPERTY:surd_command,INCLUDE_DIRECTORIES>)
    target_link_libraries(surd_command_objects PRIVATE surd_internal ${io_libraries})
    set_source_files_properties(
        ${PROJECT_SOURCE_DIR}/cli/main.c PROPERTIES
        COMPILE_OPTIONS "-Dmain=surd_internal_main;-fvisibility=default;-Wno-missing-prototypes")
    target_link_libraries(surd PRIVATE surd_io_objects surd_command_objects ${io_libraries})

    add_executable(surd_launcher command.c)
    target_link_libraries(surd_launcher PRIVATE surd)
    set_target_properties(surd_launcher PROPERTIES OUTPUT_NAME surd-command)
    list(APPEND binaries surd_launcher)
else()
    install(FILES ${package}/io_absence.txt DESTINATION surd COMPONENT surd_wheel)
endif()

# It is loaded only under a launcher, and needs that launcher's own MPI, so none is bundled.
if(TARGET surd_mpi)
    list(APPEND binaries surd_mpi)
endif()

add_custom_target(surd_wheel DEPENDS ${binaries} surd_python_package)
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${binaries} DESTINATION surd COMPONENT surd_wheel)
install(FILES ${package}/_operators.pyi DESTINATION surd COMPONENT surd_wheel)

find_program(patchelf patchelf NO_CACHE)
if(SURD_IO AND NOT patchelf)
    message(WARNING "Without patchelf, the wheel will need this system's file libraries.")
elseif(SURD_IO)
    install(CODE "execute_process(
                      COMMAND [[${Python3_EXECUTABLE}]] -B
                              [[${CMAKE_CURRENT_SOURCE_DIR}/bundle_libraries.py]] [[${patchelf}]]
                              \"\${CMAKE_INSTALL_PREFIX}/surd/$<TARGET_FILE_NAME:surd>\"
                              [[${SKBUILD_METADATA_DIR}/licenses]]
                      COMMAND_ERROR_IS_FATAL ANY)"
            COMPONENT surd_wheel)
endif()
