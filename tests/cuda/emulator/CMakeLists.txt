# Stand-ins for the driver, NVRTC, cuBLAS and NCCL, under their sonames in cuda-emulator/.

# Fibers would confuse a sanitizer, and kernels have checks of their own.
add_compile_options(-fno-sanitize=all -O3)
add_link_options(-fno-sanitize=all)

function(surd_add_stand_in name version)
    add_library(emulated_${name} SHARED ${ARGN})
    target_include_directories(emulated_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    set_target_properties(emulated_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                          LIBRARY_OUTPUT_DIRECTORY ${emulator_folder})
endfunction()

surd_add_stand_in(cuda 1 access.c calls.c capture.c context.c grid.c memory.c module.c stream.c)
# Kernels find libm through the driver. A switch of fibers would leave a shadow stack behind.
# Clang restores the frame pointer after a switch, so that register must hold nothing else.
target_link_libraries(emulated_cuda PRIVATE -Wl,--no-as-needed m Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(emulated_cuda PRIVATE -fcf-protection=none -fno-omit-frame-pointer)
# At -O3, Clang 14 loses values across a switch even so.
set_source_files_properties(grid.c PROPERTIES COMPILE_OPTIONS $<$<C_COMPILER_ID:Clang>:-O1>)

surd_add_stand_in(cublas 13 cublas.c)
target_link_libraries(emulated_cublas PRIVATE emulated_cuda)

surd_add_stand_in(nccl 2 nccl.c)
target_link_libraries(emulated_nccl PRIVATE emulated_cuda rt)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude.cuh)
file(READ prelude.cuh prelude HEX)
string(REGEX REPLACE "(..)" "0x\\1," prelude "${prelude}")
file(CONFIGURE OUTPUT prelude.inc CONTENT "${prelude}\n")
surd_add_stand_in(nvrtc 13 nvrtc.c)
target_include_directories(emulated_nvrtc PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(emulated_nvrtc PRIVATE "EMU_COMPILER=\"${SURD_GXX}\"")
target_link_libraries(emulated_nvrtc PRIVATE emulated_cuda)

add_custom_target(cuda-emulator DEPENDS emulated_cuda emulated_nvrtc emulated_cublas emulated_nccl)
