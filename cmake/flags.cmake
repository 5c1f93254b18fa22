# How surd's own sources are compiled. Nothing here reaches a project around it.

if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    set(SURD_OPTIMISED $<NOT:$<CONFIG:Debug>>)
else()
    # Whoever debugs a program that uses surd still wants surd to be fast.
    set(SURD_OPTIMISED 1)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2")
add_compile_options($<$<AND:${SURD_OPTIMISED},$<NOT:$<CONFIG:Release>>>:-O2>)

if(NOT PROJECT_IS_TOP_LEVEL OR CMAKE_C_FLAGS MATCHES "fast|math")
    add_compile_options(-fno-fast-math)
    # Else loading the library would have the whole process flush denormals.
    add_link_options(-O2 -fno-fast-math -fno-unsafe-math-optimizations)
endif()
# No contraction into FMA: a fused expression must round as the separate operators would.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wformat=2)
if(SURD_WERROR)
    add_compile_options(-Werror)
endif()
if(SURD_SANITIZE)
    add_compile_options(-fsanitize=${SURD_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${SURD_SANITIZE})
endif()
if(SURD_COVERAGE)
    # Each binary's processes add to one file, whatever their environment and working directory.
    set(counting -fprofile-instr-generate=${PROJECT_BINARY_DIR}/counts/%m.profraw)
    add_link_options(${counting})
    # Atomic counters would slow the kernels many times over.
    set(kernel $<BOOL:$<TARGET_PROPERTY:SURD_ISA>>)
    add_compile_options(${counting} -fcoverage-mapping $<IF:${kernel},-O1,-fprofile-update=atomic>)
endif()
