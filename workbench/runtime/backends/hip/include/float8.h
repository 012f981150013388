// HIP's 8-bit floats. They convert by the chip's own instructions, so each chip has one family:
// gfx942 the fnuz types, and gfx950 those of the OCP standard, which CUDA has too.
#pragma once

#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_FP8_H_  // unless hipRTC has them
#define WB_FP8(name, kind, most)                                                                \
    struct name {                                                                               \
        uchar __x;                                                                              \
        name() = default;                                                                       \
        WB_INLINE name(float wb_a) {  /* a finite value saturates, as HIP's does by default */  \
            const float wb_b = isfinite(wb_a) ? __builtin_amdgcn_fmed3f(wb_a, most, -most) : wb_a; \
            __x = __builtin_amdgcn_cvt_pk_##kind##_f32(wb_b, wb_b, 0, false);                   \
        }                                                                                       \
        WB_INLINE operator float() const { return __builtin_amdgcn_cvt_f32_##kind(__x, 0); }    \
    };
// A type that the chip lacks can still be stored, and only a conversion is an error.
#define WB_NO_FP8(name, chip)                                                                   \
    struct name {                                                                               \
        uchar __x;                                                                              \
        name() = default;                                                                       \
        __device__ name(float) __attribute__((unavailable("only " chip " converts this type"))); \
        __device__ operator float() const                                                       \
            __attribute__((unavailable("only " chip " converts this type")));                   \
    };

#ifdef __gfx942__
WB_FP8(__hip_fp8_e4m3_fnuz, fp8, 240.f) WB_FP8(__hip_fp8_e5m2_fnuz, bf8, 57344.f)
#else
WB_NO_FP8(__hip_fp8_e4m3_fnuz, "gfx942") WB_NO_FP8(__hip_fp8_e5m2_fnuz, "gfx942")
#endif
#ifdef __gfx950__
WB_FP8(__hip_fp8_e4m3, fp8, 448.f) WB_FP8(__hip_fp8_e5m2, bf8, 57344.f)
#else
WB_NO_FP8(__hip_fp8_e4m3, "gfx950") WB_NO_FP8(__hip_fp8_e5m2, "gfx950")
#endif
#endif
typedef uchar __hip_fp8_storage_t, __nv_fp8_storage_t;
typedef __hip_fp8_e4m3 __nv_fp8_e4m3;
typedef __hip_fp8_e5m2 __nv_fp8_e5m2;
