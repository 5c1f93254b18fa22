/* Has the library's dispatch believe that a processor with AVX2 has AVX-512 too. */
#define __builtin_cpu_supports(feature)                                                            \
    (__builtin_strncmp(feature, "avx512", 6) == 0 ? __builtin_cpu_supports("avx2")                 \
                                                  : __builtin_cpu_supports(feature))
