/* The vector layer at the width of the dtype being compiled, SD_TYPE_F32 or SD_TYPE_F64. */
#ifndef SD_CPU_SIMD_REAL_H
#define SD_CPU_SIMD_REAL_H

#include "cpu/simd/simd.h"

#if defined(SD_TYPE_F32)
typedef float real;
typedef vf vr;
typedef vf_mask vr_mask;
#define SD_REAL_DTYPE SURD_F32
#define VR_LANES VF_LANES
#define VR_NAME(name) vf_##name
#elif defined(SD_TYPE_F64)
typedef double real;
typedef vd vr;
typedef vd_mask vr_mask;
#define SD_REAL_DTYPE SURD_F64
#define VR_LANES VD_LANES
#define VR_NAME(name) vd_##name
#else
#error "real.h needs SD_TYPE_F32 or SD_TYPE_F64"
#endif

#define vr_load VR_NAME(load)
#define vr_store VR_NAME(store)
#define vr_load_partial VR_NAME(load_partial)
#define vr_store_partial VR_NAME(store_partial)
#define vr_stream VR_NAME(stream)
#define vr_splat VR_NAME(splat)
#define vr_zero VR_NAME(zero)
#define vr_add VR_NAME(add)
#define vr_sub VR_NAME(sub)
#define vr_mul VR_NAME(mul)
#define vr_div VR_NAME(div)
#define vr_sqrt VR_NAME(sqrt)
#define vr_neg VR_NAME(neg)
#define vr_abs VR_NAME(abs)
#define vr_fma VR_NAME(fma)
#define vr_mul_add VR_NAME(mul_add)
#define vr_maximum VR_NAME(maximum)
#define vr_minimum VR_NAME(minimum)
#define vr_sum VR_NAME(sum)
#define vr_lt VR_NAME(lt)
#define vr_le VR_NAME(le)
#define vr_eq VR_NAME(eq)
#define vr_ne VR_NAME(ne)
#define vr_is_nan VR_NAME(is_nan)
#define vr_mask_and VR_NAME(mask_and)
#define vr_mask_or VR_NAME(mask_or)
#define vr_mask_not VR_NAME(mask_not)
#define vr_mask_any VR_NAME(mask_any)
#define vr_first_lanes VR_NAME(first_lanes)
#define vr_select VR_NAME(select)

#endif
