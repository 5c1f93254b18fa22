/* Makes the CUDA C of src/cuda/emit/emit.h a program for the host. It includes nothing, because it
 * is compiled again with every module. The driver defines the emu_ names. */

/* The compiler's sanitizers supply the calls; the driver answers them in their libraries' place. */
asm(".set __tsan_init, emu_nothing\n"
    ".set __tsan_read1, emu_read1; .set __tsan_write1, emu_write1\n"
    ".set __tsan_read2, emu_read2; .set __tsan_write2, emu_write2\n"
    ".set __tsan_read4, emu_read4; .set __tsan_write4, emu_write4\n"
    ".set __tsan_read8, emu_read8; .set __tsan_write8, emu_write8\n"
    ".set __tsan_read16, emu_read16; .set __tsan_write16, emu_write16\n"
    ".set __tsan_read_range, emu_read_range; .set __tsan_write_range, emu_write_range\n"
    ".set __ubsan_handle_add_overflow, emu_overflow\n"
    ".set __ubsan_handle_sub_overflow, emu_overflow\n"
    ".set __ubsan_handle_mul_overflow, emu_overflow\n"
    ".set __ubsan_handle_negate_overflow, emu_overflow\n"
    ".set __ubsan_handle_divrem_overflow, emu_bad_division\n"
    ".set __ubsan_handle_shift_out_of_bounds, emu_bad_shift\n"
    ".set __ubsan_handle_float_cast_overflow, emu_bad_cast\n"
    ".set __ubsan_handle_out_of_bounds, emu_bad_index\n");

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ __attribute__((section("emu_shared"))) static

struct emu_index {
    unsigned x;
};

extern "C" {
extern const emu_index threadIdx asm("emu_thread"), blockIdx asm("emu_block"),
    gridDim asm("emu_grid");

void emu_barrier(int line);
unsigned long long emu_shuffle(int line, unsigned mask, unsigned long long value, int lanes);

float fmaf(float, float, float), sqrtf(float), floorf(float), fabsf(float);
double fma(double, double, double), sqrt(double), floor(double), fabs(double);
double sin(double), cos(double), fmod(double, double);

extern char __start_emu_shared[] __attribute__((weak, visibility("hidden")));
extern char __stop_emu_shared[] __attribute__((weak, visibility("hidden")));
}

#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))

/* Overloads, not a template, so that other types convert as they do in CUDA. */
#define EMU_SHUFFLE(type, bits)                                                                    \
    static inline type emu_shuffle_xor(int line, unsigned mask, type value, int lanes) {           \
        bits other = (bits)emu_shuffle(line, mask, __builtin_bit_cast(bits, value), lanes);        \
        return __builtin_bit_cast(type, other);                                                    \
    }
EMU_SHUFFLE(int, unsigned)
EMU_SHUFFLE(unsigned, unsigned)
EMU_SHUFFLE(float, unsigned)
EMU_SHUFFLE(long long, unsigned long long)
EMU_SHUFFLE(unsigned long long, unsigned long long)
EMU_SHUFFLE(double, unsigned long long)

#define __syncthreads() emu_barrier(__LINE__)
#define __shfl_xor_sync(...) emu_shuffle_xor(__LINE__, __VA_ARGS__)

/* As in image.h. */
struct emu_kernel {
    const char *name;
    void (*function)();
    void (*call)(void (*function)(), const void *parameter);
    unsigned long parameter_bytes, max_threads;
    char *shared_start, *shared_end;
};

template <class P> P emu_parameter(void (*)(P));

template <class P>
__attribute__((no_sanitize_thread)) static void emu_call(void (*function)(),
                                                         const void *parameter) {
    static_assert(sizeof(P) <= 4096, "a kernel's parameters take more than 4 KB");
    ((void (*)(P))function)(*(const P *)parameter);
}

#define EMU_KERNEL(name, max_threads)                                                              \
    {#name,                                                                                        \
     (void (*)())name,                                                                             \
     emu_call<decltype(emu_parameter(name))>,                                                      \
     sizeof(emu_parameter(name)),                                                                  \
     max_threads,                                                                                  \
     __start_emu_shared,                                                                           \
     __stop_emu_shared},
