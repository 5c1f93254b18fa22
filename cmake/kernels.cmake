# Compiles the sources under src/cpu/kernels/ once per instruction set, and those in its
# subfolders once per dtype as well. src/cpu/kernels.h says what a source sees.

set(SURD_ISAS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    list(APPEND SURD_ISAS avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    list(APPEND SURD_ISAS neon)
endif()
set(SURD_WITHOUT_ISA "" CACHE STRING "Instruction sets to leave out, as in avx512")
list(REMOVE_ITEM SURD_ISAS "" ${SURD_WITHOUT_ISA})
set(SURD_FLAGS_avx2 -mavx2 -mfma -mf16c)
set(SURD_FLAGS_avx512 ${SURD_FLAGS_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl
    -mprefer-vector-width=512)

# What is set on one of these reaches all the code for its instruction set.
foreach(isa ${SURD_ISAS})
    add_library(surd_isa_${isa} INTERFACE)
endforeach()

# Gives a target what it needs to include cpu/simd/simd.h.
function(surd_target_isa target isa)
    string(TOUPPER ${isa} upper)
    set_target_properties(${target} PROPERTIES SURD_ISA ${isa})
    target_compile_definitions(${target} PRIVATE SD_ISA=${isa} SD_ISA_${upper})
    # Neither errno nor the exception flags are read, and neither option changes a value.
    target_compile_options(${target} PRIVATE ${SURD_FLAGS_${isa}} -fno-math-errno
                           -fno-trapping-math $<${SURD_OPTIMISED}:-O3>)
    target_link_libraries(${target} PRIVATE surd_internal surd_isa_${isa})
endfunction()

function(surd_add_kernels result)
    set(root ${PROJECT_SOURCE_DIR}/src/cpu/kernels)
    file(GLOB untyped CONFIGURE_DEPENDS ${root}/*.c)
    file(GLOB real CONFIGURE_DEPENDS ${root}/real/*.c)
    file(GLOB integer CONFIGURE_DEPENDS ${root}/integer/*.c)
    file(GLOB any CONFIGURE_DEPENDS ${root}/any/*.c)
    # These are unrolled and vectorised by hand, so -O3 only makes them larger.
    set_source_files_properties(${root}/real/conv.c ${root}/real/pooling.c PROPERTIES
                                COMPILE_OPTIONS $<${SURD_OPTIMISED}:-O2>)
    if(SURD_SANITIZE)
        set_source_files_properties(${root}/real/gemm.c PROPERTIES COMPILE_DEFINITIONS SD_FEW_UNROLLS)
    endif()
    set(objects)
    foreach(isa ${SURD_ISAS})
        string(TOUPPER ${isa} upper)
        target_compile_definitions(surd_objects PRIVATE SD_HAVE_${upper})
        foreach(type untyped f32 f64 i8 i16 i32 i64 u8 u16 u32 u64)
            set(target surd_kernels_${isa}_${type})
            if(type STREQUAL "untyped")
                add_library(${target} OBJECT ${untyped})
            else()
                if(type MATCHES "^f")
                    add_library(${target} OBJECT ${real} ${any})
                else()
                    add_library(${target} OBJECT ${integer} ${any})
                endif()
                string(TOUPPER ${type} upper)
                target_compile_definitions(${target} PRIVATE SD_TYPE=${type} SD_TYPE_${upper})
            endif()
            surd_target_isa(${target} ${isa})
            # Kernels call nobody back, so nothing unwinds through them. -g has tables of its own.
            target_compile_options(${target} PRIVATE
                $<${SURD_OPTIMISED}:-fno-asynchronous-unwind-tables -fno-unwind-tables>)
            list(APPEND objects $<TARGET_OBJECTS:${target}>)
        endforeach()
    endforeach()
    set(${result} ${objects} PARENT_SCOPE)
endfunction()
