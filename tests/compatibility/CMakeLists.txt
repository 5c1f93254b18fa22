set(programs gradient)
set(library surd)
if(SURD_IO)
    list(APPEND programs training fit finetune)
    set(library surd_io)
    surd_add_pytest(compatibility_command PATH programs/test_command.py)
endif()

# Warnings are off, since these cannot be changed to please a later compiler.
foreach(name ${programs})
    add_executable(compatibility_${name} programs/${name}.c)
    target_compile_options(compatibility_${name} PRIVATE -w)
    target_link_libraries(compatibility_${name} PRIVATE ${library})
    add_test(NAME compatibility_${name} COMMAND compatibility_${name}
             ${CMAKE_CURRENT_SOURCE_DIR}/data ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

if(SURD_IO AND SURD_PYTHON)
    surd_add_pytest(compatibility_python PATH programs/test_python.py)
    surd_add_pytest(compatibility_surface PATH test_surface.py)
    set_tests_properties(compatibility_python compatibility_surface PROPERTIES
                         ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
