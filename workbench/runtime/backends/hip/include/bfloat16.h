// HIP's bfloat16, under CUDA's names too. Arithmetic on it is done in float.
#pragma once

#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_  // unless hipRTC has it
struct __hip_bfloat16 {
    ushort wb_bits;
    __hip_bfloat16() = default;
    WB_INLINE __hip_bfloat16(float wb_a) {
        const uint wb_word = __float_as_uint(wb_a);  // ties go to even
        wb_bits = wb_a != wb_a ? 0x7FFF : (wb_word + 0x7FFF + (wb_word >> 16 & 1)) >> 16;
    }
    WB_INLINE operator float() const { return __uint_as_float((uint)wb_bits << 16); }
#define WB_UPDATE(op) \
    WB_INLINE __hip_bfloat16 &operator op##=(float wb_a) { return *this = *this op wb_a; }
    WB_UPDATE(+) WB_UPDATE(-) WB_UPDATE(*) WB_UPDATE(/)
};
struct alignas(4) __hip_bfloat162 { __hip_bfloat16 x, y; };

WB_INLINE float __bfloat162float(__hip_bfloat16 wb_a) { return wb_a; }
WB_INLINE __hip_bfloat16 __float2bfloat16(float wb_a) { return wb_a; }
WB_INLINE __hip_bfloat16 __float2bfloat16_rn(float wb_a) { return wb_a; }
WB_INLINE ushort __bfloat16_as_ushort(__hip_bfloat16 wb_a) { return wb_a.wb_bits; }
WB_INLINE __hip_bfloat16 __ushort_as_bfloat16(ushort wb_a) {
    return __builtin_bit_cast(__hip_bfloat16, wb_a);
}
WB_INLINE __hip_bfloat162 __float22bfloat162_rn(float2 wb_a) { return {wb_a.x, wb_a.y}; }
WB_INLINE float2 __bfloat1622float2(__hip_bfloat162 wb_a) { return {wb_a.x, wb_a.y}; }
#endif

#ifndef __HIPCC_RTC__  // which has an older type of this name
typedef __hip_bfloat16 hip_bfloat16;
#endif
typedef __hip_bfloat16 __nv_bfloat16, nv_bfloat16;
typedef __hip_bfloat162 __nv_bfloat162, nv_bfloat162;
