// Mathematics and memory. A symbol that begins with "libc." is the host's own.
#define WB_LIBC(name, parameters, arguments)                                              \
    __device__ float wb_libc_##name parameters(float) __asm__("libc." #name "f") __attribute__((const)); \
    __device__ double wb_libc_##name parameters(double) __asm__("libc." #name) __attribute__((const));   \
    WB_INLINE float name parameters(float) { return wb_libc_##name arguments; }           \
    WB_INLINE double name parameters(double) { return wb_libc_##name arguments; }
#define WB_LIBC1(name) WB_LIBC(name, WB_ONE, (a))
#define WB_LIBC2(name) WB_LIBC(name, WB_TWO, (a, b))
WB_LIBC1(acos) WB_LIBC1(acosh) WB_LIBC1(asin) WB_LIBC1(asinh) WB_LIBC1(atan) WB_LIBC1(atanh)
WB_LIBC1(cbrt) WB_LIBC1(ceil) WB_LIBC1(cos) WB_LIBC1(cosh) WB_LIBC1(erf) WB_LIBC1(erfc) WB_LIBC1(exp)
WB_LIBC1(exp2) WB_LIBC1(exp10) WB_LIBC1(expm1) WB_LIBC1(fabs) WB_LIBC1(floor) WB_LIBC1(lgamma)
WB_LIBC1(log) WB_LIBC1(log2) WB_LIBC1(log10) WB_LIBC1(log1p) WB_LIBC1(rint) WB_LIBC1(round)
WB_LIBC1(sin) WB_LIBC1(sinh) WB_LIBC1(sqrt) WB_LIBC1(tan) WB_LIBC1(tanh) WB_LIBC1(tgamma)
WB_LIBC1(trunc) WB_LIBC2(atan2) WB_LIBC2(copysign) WB_LIBC2(fdim) WB_LIBC2(fmax) WB_LIBC2(fmin)
WB_LIBC2(fmod) WB_LIBC2(hypot) WB_LIBC2(nextafter) WB_LIBC2(pow) WB_LIBC2(remainder)
WB_LIBC(fma, WB_THREE, (a, b, c))

#define WB_DERIVED(name, value)                             \
    WB_INLINE double name(double a) { return value; }       \
    WB_INLINE float name(float a) { return name(double(a)); }
#define WB_FURTHER(name, value) WB_DERIVED(name, value) WB_INLINE float name##f(float a) { return name(a); }
WB_DERIVED(rsqrt, 1 / sqrt(a)) WB_DERIVED(sinpi, sin(M_PI * remainder(a, 2.)))
WB_DERIVED(cospi, cos(M_PI * remainder(a, 2.))) WB_FURTHER(nearbyint, rint(a))
WB_FURTHER(rcbrt, 1 / cbrt(a)) WB_FURTHER(normcdf, erfc(-a * M_SQRT1_2) / 2)
WB_INLINE float ldexpf(float a, int b) { return __builtin_ldexpf(a, b); }
WB_INLINE double ldexp(double a, int b) { return __builtin_ldexp(a, b); }
WB_INLINE float scalbnf(float a, int b) { return ldexpf(a, b); }
WB_INLINE float frexpf(float a, int *power) { return __builtin_frexpf(a, power); }
WB_INLINE double frexp(double a, int *power) { return __builtin_frexp(a, power); }
WB_INLINE float modff(float a, float *whole) { return *whole = trunc(a), copysign(isinf(a) ? 0 : a - *whole, a); }

// The fast forms are as exact here as the plain ones.
#define WB_FAST(name) WB_INLINE float __##name##f(float a) { return name(a); }
WB_FAST(exp) WB_FAST(log) WB_FAST(log2) WB_FAST(sin) WB_FAST(cos)
WB_INLINE float __powf(float a, float b) { return exp2(b * log2(a)); }
WB_INLINE float __fdividef(float a, float b) { return a / b; }

// Memory. As in threads.h, shared memory has the second 16 MB of addresses.
WB_INLINE uint __isShared(const void *at) { return (uint64_t)at >> 24 == 1; }
WB_INLINE uint __isGlobal(const void *at) { return !__isShared(at); }
// A copy is complete at once, so a missing wait goes unnoticed.
WB_INLINE void __pipeline_memcpy_async(void *to, const void *from, size_t size, size_t zeros = 0) {
    memcpy(to, from, size - zeros), memset((char *)to + size - zeros, 0, zeros);
}
WB_INLINE void __pipeline_commit() {}
WB_INLINE void __pipeline_wait_prior(size_t) {}
