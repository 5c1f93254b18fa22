# The examples see only the public headers.

add_executable(gradient examples/gradient.c)
target_link_libraries(gradient PRIVATE surd_static)

# The images become a list of string literals, so that the program needs no file.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS examples/digits/digits.txt)
file(STRINGS examples/digits/digits.txt images)
list(JOIN images "\",\n\"" images)
file(CONFIGURE OUTPUT embedded/digits.inc CONTENT "\"${images}\"\n")

add_executable(digits examples/digits/train.c examples/digits/model.c)
target_include_directories(digits PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_link_libraries(digits PRIVATE surd_static)
