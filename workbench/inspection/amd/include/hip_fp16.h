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

#define WB_HALF_ROUTINE(one, two, value)                                            \
    WB_INLINE __half one(__half wb_b) { const float wb_a = wb_b; return value; }    \
    WB_INLINE __half2 two(__half2 wb_a) { return {one(wb_a[0]), one(wb_a[1])}; }
#define WB_HALF_NAMED(name) WB_HALF_ROUTINE(h##name, h2##name, name(wb_a))
WB_HALF_ROUTINE(__hneg, __hneg2, -wb_a) WB_HALF_ROUTINE(__habs, __habs2, fabs(wb_a))
WB_HALF_ROUTINE(hrcp, h2rcp, 1 / wb_a) WB_HALF_NAMED(exp) WB_HALF_NAMED(exp2) WB_HALF_NAMED(log)
WB_HALF_NAMED(log2) WB_HALF_NAMED(sqrt) WB_HALF_NAMED(rsqrt) WB_HALF_NAMED(sin) WB_HALF_NAMED(cos)
WB_HALF_NAMED(floor) WB_HALF_NAMED(ceil) WB_HALF_NAMED(rint) WB_HALF_NAMED(trunc)
WB_INLINE __half __hdiv(__half wb_a, __half wb_b) { return wb_a / wb_b; }
WB_INLINE __half __hmax(__half wb_a, __half wb_b) { return __builtin_fmaxf16(wb_a, wb_b); }
WB_INLINE __half __hmin(__half wb_a, __half wb_b) { return __builtin_fminf16(wb_a, wb_b); }
WB_INLINE __half2 __half2half2(__half wb_a) { return {wb_a, wb_a}; }
WB_INLINE __half2 __float22half2_rn(float2 wb_a) { return make_half2(wb_a.x, wb_a.y); }
WB_INLINE __half __low2half(__half2 wb_a) { return wb_a[0]; }
WB_INLINE __half __high2half(__half2 wb_a) { return wb_a[1]; }
