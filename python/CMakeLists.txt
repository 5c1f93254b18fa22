# The Python package. It is put together in this folder of the build tree, which is the one to name
# in PYTHONPATH.

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(package ${CMAKE_CURRENT_BINARY_DIR}/surd)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(surd_python MODULE ${native_sources})
target_compile_definitions(surd_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(surd_python PRIVATE surd Python3::Module)
set_target_properties(surd_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package})

# Links, so that an edit needs no build. Those to files that have gone are removed.
file(GLOB linked ${package}/*.py)
file(REMOVE ${package}/py.typed ${linked})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS surd/*.py surd/*.pyi surd/py.typed)
foreach(module ${modules})
    get_filename_component(name ${module} NAME)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC COPY_ON_ERROR)
endforeach()

# The operators are made from the library's table on import, so editors need them written out.
add_custom_command(OUTPUT ${package}/_operators.pyi
                   COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_stub.py
                           $<TARGET_FILE:surd> ${package}/_operators.pyi
                   DEPENDS surd write_stub.py surd/_table.py VERBATIM)
add_custom_target(surd_python_package ALL DEPENDS surd_python ${package}/_operators.pyi)

# surd._files finds the file library and the command in the package, or else why they are absent.
file(REMOVE ${package}/io_absence.txt)
if(NOT SURD_IO)
    file(WRITE ${package}/io_absence.txt "${SURD_IO_ABSENCE}")
elseif(NOT SKBUILD)
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/libsurd-io.so ${package}/libsurd-io.so SYMBOLIC)
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/surd ${package}/surd-command SYMBOLIC)
    add_dependencies(surd_python_package surd_io)
endif()
if(SKBUILD)
    include(wheel.cmake)
endif()
