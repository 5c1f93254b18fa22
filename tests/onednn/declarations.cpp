// Holds src/cpu/onednn/api.h to oneDNN's headers, of version 2 or 3, by compiling or not. It is C++
// so that it can take a function's type apart.
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <type_traits>

#include "cpu/onednn/api.h"

// A type as api.h has to write it: an enumeration as an int, and a struct by its name there.
template <class T> struct plain {
    static constexpr auto pick() {
        if constexpr (std::is_enum_v<T>)
            return std::enable_if<sizeof(T) == sizeof(int), int>{};
        else
            return std::enable_if<true, T>{};
    }
    using type = typename decltype(pick())::type;
};
template <class T> struct plain<const T> {
    using type = const typename plain<T>::type;
};
template <class T> struct plain<T *> {
    using type = typename plain<T>::type *;
};
template <class R, class... P> struct plain<R(P...)> {
    using type = typename plain<R>::type(typename plain<P>::type...);
};
template <class R, class... P> struct plain<R(P...) noexcept> : plain<R(P...)> {};

#define SAME(theirs, ours)                                                                         \
    template <> struct plain<theirs> {                                                             \
        using type = ours;                                                                         \
    };
#define SAME_MEMBER(theirs, ours, member)                                                          \
    static_assert(offsetof(theirs, member) == offsetof(ours, member) &&                            \
                  std::is_same_v<decltype(theirs::member), decltype(ours::member)>);
#define FITS(theirs, ours, words)                                                                  \
    SAME(theirs, ours)                                                                             \
    static_assert(sizeof(theirs) <= sizeof(int64_t[words]) && alignof(theirs) <= alignof(int64_t));

SAME(dnnl_version_t, sd_dnnl_version)
SAME_MEMBER(dnnl_version_t, sd_dnnl_version, major)
SAME_MEMBER(dnnl_version_t, sd_dnnl_version, minor)
SAME_MEMBER(dnnl_version_t, sd_dnnl_version, patch)
SAME_MEMBER(dnnl_version_t, sd_dnnl_version, cpu_runtime)
SAME(dnnl_exec_arg_t, sd_dnnl_argument)
SAME_MEMBER(dnnl_exec_arg_t, sd_dnnl_argument, arg)
SAME_MEMBER(dnnl_exec_arg_t, sd_dnnl_argument, memory)
static_assert(sizeof(dnnl_exec_arg_t) == sizeof(sd_dnnl_argument));

#define CHECK_FUNCTION(result, name, parameters)                                                   \
    static_assert(std::is_same_v<plain<decltype(name)>::type, result parameters>,                  \
                  "the signature of " #name);
#define CHECK_CONSTANT(name, value) static_assert(name == (value), "the value of " #name);

#if DNNL_VERSION_MAJOR == 2
FITS(dnnl_memory_desc_t, sd_dnnl_memory_desc, SD_DNNL_MEMORY_DESC_WORDS)
FITS(dnnl_matmul_desc_t, sd_dnnl_op_desc, SD_DNNL_OP_DESC_WORDS)
FITS(dnnl_binary_desc_t, sd_dnnl_op_desc, SD_DNNL_OP_DESC_WORDS)
FITS(dnnl_eltwise_desc_t, sd_dnnl_op_desc, SD_DNNL_OP_DESC_WORDS)
SD_DNNL_2_FUNCTIONS(CHECK_FUNCTION)
SD_DNNL_2_CONSTANTS(CHECK_CONSTANT)
#else
static_assert(DNNL_VERSION_MAJOR == 3);
SD_DNNL_3_FUNCTIONS(CHECK_FUNCTION)
SD_DNNL_3_CONSTANTS(CHECK_CONSTANT)
#endif
SD_DNNL_FUNCTIONS(CHECK_FUNCTION)
SD_OPENMP_FUNCTIONS(CHECK_FUNCTION)
SD_DNNL_CONSTANTS(CHECK_CONSTANT)
