# What is installed. Every file finds the others by a relative path, so a prefix can be moved.
# The component surd_runtime is what programs need to run, and surd_development is the rest.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/surd)
add_custom_target(surd_installed)

# Each `part` is a component of the CMake package.
function(surd_install_targets part)
    add_dependencies(surd_installed ${ARGN})
    install(TARGETS ${ARGN} EXPORT surd-${part}
            RUNTIME COMPONENT surd_runtime
            LIBRARY COMPONENT surd_runtime NAMELINK_COMPONENT surd_development
            ARCHIVE COMPONENT surd_development
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT surd-${part} NAMESPACE surd:: DESTINATION ${package_folder}
            COMPONENT surd_development)
endfunction()

function(surd_install_pkg_config name)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
               BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE up)
    string(REGEX REPLACE "/\\.?$" "" prefix "\${pcfiledir}/${up}")
    cmake_path(APPEND libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
    cmake_path(APPEND includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
    set(rpath " -Wl,-rpath,\${libdir}")
    if(CMAKE_INSTALL_PREFIX MATCHES "^/(usr)?$")
        # pkg-config leaves out the system's own folders only if they are spelled plainly.
        set(prefix /usr)
        set(rpath)
    elseif(CMAKE_SKIP_INSTALL_RPATH OR CMAKE_SKIP_RPATH)
        set(rpath)
    endif()
    list(TRANSFORM SURD_IO_MODULES REPLACE ">=" " >= " OUTPUT_VARIABLE io_modules)
    list(JOIN io_modules ", " io_modules)
    configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
            COMPONENT surd_development)
endfunction()

function(surd_install_manual)
    set(folder ${PROJECT_BINARY_DIR}/manual)
    set(share ${CMAKE_INSTALL_DATAROOTDIR})
    surd_write_manual(${folder})
    install(FILES ${folder}/surd.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT surd_runtime)
    install(FILES ${folder}/surd.bash DESTINATION ${share}/bash-completion/completions RENAME surd
            COMPONENT surd_runtime)
    install(FILES ${folder}/_surd DESTINATION ${share}/zsh/site-functions COMPONENT surd_runtime)
    install(FILES ${folder}/surd.fish DESTINATION ${share}/fish/vendor_completions.d
            COMPONENT surd_runtime)
endfunction()

file(GLOB headers CONFIGURE_DEPENDS include/surd/*.h)
surd_install_targets(core surd surd_static)
surd_install_pkg_config(surd)
if(SURD_IO)
    set_property(TARGET surd_io APPEND PROPERTY INSTALL_RPATH $ORIGIN)
    set_target_properties(surd_io surd_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    surd_install_targets(io surd_io)
    surd_install_targets(io_static surd_io_static)
    surd_install_targets(command surd_command)
    surd_install_pkg_config(surd-io)
    surd_install_manual()
else()
    list(FILTER headers EXCLUDE REGEX "/(io|import|tune)\\.h$")
endif()
if(TARGET surd_mpi)
    add_dependencies(surd_installed surd_mpi)
    set_target_properties(surd_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS surd_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT surd_runtime)
    # The command looks in ../lib and ../lib64 by itself.
    if(SURD_IO AND NOT CMAKE_INSTALL_LIBDIR MATCHES "^lib(64)?$")
        cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR
                   BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE to_libraries)
        set_property(TARGET surd_command APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
    endif()
endif()
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/surd COMPONENT surd_development)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/surd COMPONENT surd_runtime)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/surd COMPONENT surd_development)

configure_file(cmake/surd-config.cmake.in package/surd-config.cmake @ONLY)
write_basic_package_version_file(package/surd-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/surd-config.cmake
        ${PROJECT_BINARY_DIR}/package/surd-config-version.cmake
        DESTINATION ${package_folder} COMPONENT surd_development)
