/* Chooses the instruction set, once. */
#include "base/memory.h"
#include "cpu/kernels.h"
#include "system/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void sd_enter_kernels_portable(sd_kernels *table);
void sd_enter_kernels_neon(sd_kernels *table);
void sd_enter_kernels_avx2(sd_kernels *table);
void sd_enter_kernels_avx512(sd_kernels *table);

static bool always(void) { return true; }

#if defined(SD_HAVE_AVX2) || defined(SD_HAVE_AVX512)
#include <cpuid.h>

/* __builtin_cpu_supports also checks that the system saves the registers. */
static bool has_avx2(void) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif

#ifdef SD_HAVE_AVX512
static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#endif

/* The best comes first. */
static const struct {
    const char *name;
    bool (*is_usable)(void);
    void (*enter)(sd_kernels *table);
} isas[] = {
#ifdef SD_HAVE_AVX512
    {"avx512", has_avx512, sd_enter_kernels_avx512},
#endif
#ifdef SD_HAVE_AVX2
    {"avx2", has_avx2, sd_enter_kernels_avx2},
#endif
#ifdef SD_HAVE_NEON
    {"neon", always, sd_enter_kernels_neon},
#endif
    {"portable", always, sd_enter_kernels_portable},
};

static sd_kernels chosen;
static char refusal[192];

static void choose(void) {
    const char *wanted = getenv("SURD_ISA");
    if (wanted && !*wanted) wanted = NULL;
    size_t used =
        (size_t)snprintf(refusal, sizeof refusal,
                         "SURD_ISA is '%.32s', but what can run here is:", wanted ? wanted : "");
    for (size_t i = 0; i < SD_COUNT(isas) && !chosen.isa; i++) {
        if (!isas[i].is_usable()) continue;
        used += (size_t)snprintf(refusal + used, sizeof refusal - used, " %s", isas[i].name);
        if (wanted && strcmp(wanted, isas[i].name) != 0) continue;
        isas[i].enter(&chosen);
        chosen.isa = isas[i].name;
    }
}

const sd_kernels *sd_cpu_kernels(void) {
    static sd_once once = SD_ONCE_INIT;
    sd_call_once(&once, choose);
    if (chosen.isa) return &chosen;
    surd_internal_set_error(SURD_E_DEVICE, "%s", refusal);
    return NULL;
}
