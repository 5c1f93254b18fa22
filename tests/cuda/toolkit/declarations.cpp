// Holds src/cuda/api.h and the emulator's constants to the toolkit's headers, by compiling or not.
// It is C++ so that it can take a function's type apart.
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <type_traits>

// The headers as C sees them, without the overloads that they add for C++.
#pragma push_macro("__cplusplus")
#undef __cplusplus
#include <cublas_v2.h>
#include <cuda.h>
#include <nccl.h>
#include <nvrtc.h>
#pragma pop_macro("__cplusplus")

// Drivers before 12.8 have only the first version, which later ones still export.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif

#include "cuda/api.h"
#include "cuda/emulator/constants.h"

// A type as api.h has to write it: an enumeration as an int, if that is its size.
template <class T> struct plain {
    using type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;
};
template <class T> struct plain<T *> {
    using type =
        typename std::conditional_t<std::is_enum_v<T>, plain<T>, std::enable_if<true, T>>::type *;
};
// The one struct has no tag that api.h could use.
static_assert(sizeof(ncclUniqueId) == sizeof(sd_nccl_id) && alignof(ncclUniqueId) == 1, "NCCL's id");
template <> struct plain<ncclUniqueId> {
    using type = sd_nccl_id;
};
template <> struct plain<ncclUniqueId *> {
    using type = sd_nccl_id *;
};
template <class R, class... P> struct plain<R(P...)> {
    using type = typename plain<R>::type(typename plain<P>::type...);
};

// The argument has been through the headers' macros by the time it gets here.
#define TEXT(name) #name
#define CHECK_FUNCTION(result, name, symbol, parameters)                                           \
    static_assert(std::string_view(TEXT(name)) == #symbol, "the symbol of " #name);                \
    static_assert(std::is_same_v<plain<decltype(name)>::type, result parameters>,                  \
                  "the signature of " #name);
SD_CUDA_DRIVER_FUNCTIONS(CHECK_FUNCTION)
SD_NVRTC_FUNCTIONS(CHECK_FUNCTION)
SD_CUBLAS_FUNCTIONS(CHECK_FUNCTION)
SD_NCCL_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, value) static_assert(name == (value), "the value of " #name);
SD_CUDA_CONSTANTS(CHECK_CONSTANT)
EMU_CONSTANTS(CHECK_CONSTANT)

static_assert(CUDA_VERSION / 1000 >= SD_CUDA_OLDEST && CUDA_VERSION / 1000 <= SD_CUDA_NEWEST);
static_assert(NCCL_MAJOR == 2, "NCCL's soname");
static_assert(CUBLAS_VER_MAJOR == CUDA_VERSION / 1000, "cuBLAS's soname follows the toolkit's");
