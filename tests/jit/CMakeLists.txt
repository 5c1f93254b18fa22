if(NOT SURD_JIT OR NOT "avx2" IN_LIST SURD_ISAS)
    return()
endif()

# Capstone 4 knows only a part of AVX-512. `make jit-encodings` puts version 5 in this folder.
set(newer ${PROJECT_BINARY_DIR}/capstone/packages/capstone)
if(EXISTS ${newer}/lib/libcapstone.so.5)
    surd_add_test(jit_encoding SOURCES encoding.c LIBRARIES ${newer}/lib/libcapstone.so.5)
    target_include_directories(test_jit_encoding SYSTEM PRIVATE ${newer}/include/capstone)
else()
    pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
    surd_add_test(jit_encoding SOURCES encoding.c LIBRARIES PkgConfig::CAPSTONE)
endif()

surd_add_test(jit_agreement SOURCES agreement.c trial.c EVERY_ISA)
surd_add_test(jit_memory SOURCES memory.c trial.c)
foreach(test test_jit_agreement test_jit_memory)
    target_link_options(${test} PRIVATE LINKER:--wrap=mmap,--wrap=mprotect,--wrap=munmap)
endforeach()
# The tables leave out the fields that do not apply.
target_compile_options(test_jit_encoding PRIVATE -Wno-missing-field-initializers)
