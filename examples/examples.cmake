# The examples see only the public headers.

add_executable(gradient examples/gradient.c)
target_link_libraries(gradient PRIVATE surd_static)

# The images become a list of string literals, so that the program needs no file.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS examples/digits/digits.txt)
file(STRINGS examples/digits/digits.txt images)
list(JOIN images "\",\n\"" images)
file(CONFIGURE OUTPUT embedded/digits.inc CONTENT "\"${images}\"\n")

add_executable(digits examples/digits/train.c)
target_include_directories(digits PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_link_libraries(digits PRIVATE surd_static)

add_executable(gpt examples/gpt/train.c examples/gpt/model.c)
target_link_libraries(gpt PRIVATE surd_static)

if(SURD_IO)
    add_executable(fashion examples/fashion/train.c)
    target_link_libraries(fashion PRIVATE surd_io_static)
    add_executable(finetune examples/finetune/finetune.c)
    target_link_libraries(finetune PRIVATE surd_io_static)
    add_executable(line examples/line.c)
    target_link_libraries(line PRIVATE surd_io_static)
endif()
