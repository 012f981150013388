// HIP's half types, as clang's own _Float16.
#pragma once

typedef _Float16 __half, half;
typedef _Float16 __half2 __attribute__((ext_vector_type(2)));
typedef __half2 half2;

WB_INLINE float __half2float(__half wb_a) { return wb_a; }
WB_INLINE __half __float2half(float wb_a) { return wb_a; }
WB_INLINE __half __float2half_rn(float wb_a) { return wb_a; }
WB_INLINE ushort __half_as_ushort(__half wb_a) { return __builtin_bit_cast(ushort, wb_a); }
WB_INLINE __half __ushort_as_half(ushort wb_a) { return __builtin_bit_cast(__half, wb_a); }
WB_INLINE __half2 __halves2half2(__half wb_a, __half wb_b) { return {wb_a, wb_b}; }
WB_INLINE __half2 make_half2(__half wb_a, __half wb_b) { return {wb_a, wb_b}; }
WB_INLINE __half2 __floats2half2_rn(float wb_a, float wb_b) { return make_half2(wb_a, wb_b); }
WB_INLINE __half2 __float2half2_rn(float wb_a) { return make_half2(wb_a, wb_a); }
WB_INLINE float2 __half22float2(__half2 wb_a) { return {wb_a[0], wb_a[1]}; }
WB_INLINE float __low2float(__half2 wb_a) { return wb_a[0]; }
WB_INLINE float __high2float(__half2 wb_a) { return wb_a[1]; }

#define WB_HALF_MATH(T, two)                                             \
    WB_INLINE T __hadd##two(T wb_a, T wb_b) { return wb_a + wb_b; }      \
    WB_INLINE T __hsub##two(T wb_a, T wb_b) { return wb_a - wb_b; }      \
    WB_INLINE T __hmul##two(T wb_a, T wb_b) { return wb_a * wb_b; }      \
    WB_INLINE T __hfma##two(T wb_a, T wb_b, T wb_c) { return wb_a * wb_b + wb_c; }
WB_HALF_MATH(__half, ) WB_HALF_MATH(__half2, 2)
