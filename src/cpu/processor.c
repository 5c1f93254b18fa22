#include "cpu/processor.h"

#include <fenv.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#if defined(__x86_64__)

void sd_relax(void) { _mm_pause(); }
uint32_t sd_float_mode(void) { return _mm_getcsr() & ~(uint32_t)_MM_EXCEPT_MASK; }
void sd_set_float_mode(uint32_t mode) { _mm_setcsr(mode); }
const uint32_t sd_ieee_float_mode = _MM_MASK_MASK;

#elif defined(__aarch64__)

void sd_relax(void) { __asm__ volatile("isb"); }

uint32_t sd_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (uint32_t)mode;
}

void sd_set_float_mode(uint32_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode)); }
const uint32_t sd_ieee_float_mode = 0;

#else

void sd_relax(void) {}
uint32_t sd_float_mode(void) { return (uint32_t)fegetround(); }
void sd_set_float_mode(uint32_t mode) { fesetround((int)mode); }
const uint32_t sd_ieee_float_mode = FE_TONEAREST;

#endif
