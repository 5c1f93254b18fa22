# What surd's libraries have in common.

# No release breaks a program, so this does not follow the release's number.
set(SURD_SOVERSION 0)
configure_file(cmake/exports.map.in exports.map @ONLY)

# Also gives the name that the installed package has for it: surd_io_static is surd::io_static.
function(surd_add_library target kind file_name)
    add_library(${target} ${kind} ${ARGN})
    string(REGEX REPLACE "^surd_" "" public_name ${target})
    add_library(surd::${public_name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} EXPORT_NAME ${public_name})
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    if(kind STREQUAL "SHARED")
        set(exports ${PROJECT_BINARY_DIR}/exports.map)
        target_link_options(${target} PRIVATE LINKER:--version-script=${exports}
                            LINKER:-Bsymbolic-functions)
        set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                              SOVERSION ${SURD_SOVERSION} LINK_DEPENDS ${exports})
    endif()
endfunction()
