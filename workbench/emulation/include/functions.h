// Mathematics and memory. A symbol that begins with "libc." is the host's own.
#define WB_LIBC(name, parameters, arguments)                                              \
    __device__ float wb_libc_##name parameters(float) __asm__("libc." #name "f") __attribute__((const)); \
    __device__ double wb_libc_##name parameters(double) __asm__("libc." #name) __attribute__((const));   \
    WB_INLINE float name parameters(float) { return wb_libc_##name arguments; }           \
    WB_INLINE double name parameters(double) { return wb_libc_##name arguments; }
// As in C++, an integer or a mixture of types is worked on in double precision.
#define WB_WHOLE(name) \
    template <class T, bool wb_is = __is_integral(T), char = 1 / wb_is> WB_INLINE double name(T a) { return name(double(a)); }
#define WB_LIBC1(name) WB_LIBC(name, WB_ONE, (a)) WB_WHOLE(name) namespace std { using ::name; }
#define WB_LIBC2(name)                                                                     \
    WB_LIBC(name, WB_TWO, (a, b))                                                          \
    template <class A, class B, char = 1 / (__is_arithmetic(A) && __is_arithmetic(B))>     \
    WB_INLINE auto name(A a, B b) { return (decltype(a + b + 0.f))name(double(a), double(b)); } \
    namespace std { using ::name; }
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
WB_DERIVED(rsqrt, 1 / sqrt(a)) WB_WHOLE(rsqrt) WB_DERIVED(sinpi, sin(M_PI * remainder(a, 2.)))
WB_DERIVED(cospi, cos(M_PI * remainder(a, 2.))) WB_FURTHER(nearbyint, rint(a))
WB_FURTHER(rcbrt, 1 / cbrt(a)) WB_FURTHER(normcdf, erfc(-a * M_SQRT1_2) / 2)
WB_INLINE float ldexpf(float a, int b) { return __builtin_ldexpf(a, b); }
WB_INLINE double ldexp(double a, int b) { return __builtin_ldexp(a, b); }
WB_INLINE float scalbnf(float a, int b) { return ldexpf(a, b); }
WB_INLINE float frexpf(float a, int *power) { return __builtin_frexpf(a, power); }
WB_INLINE double frexp(double a, int *power) { return __builtin_frexp(a, power); }
WB_INLINE float modff(float a, float *whole) { return *whole = trunc(a), copysign(isinf(a) ? 0 : a - *whole, a); }
template <class T> WB_INLINE void sincos(T a, T *sine, T *cosine) { *sine = sin(a), *cosine = cos(a); }
WB_INLINE void sincospif(float a, float *sine, float *cosine) { *sine = sinpi(a), *cosine = cospi(a); }
WB_INLINE void __sincosf(float a, float *sine, float *cosine) { sincosf(a, sine, cosine); }
WB_INLINE float norm3df(float a, float b, float c) { return hypot(hypot(a, b), c); }
#define HUGE_VALF INFINITY
#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN
#define CUDART_INF __builtin_inf()
#define CUDART_PI_F 3.141592654f
#define CUDART_PI M_PI

// The fast forms are as exact here as the plain ones.
#define WB_FAST(name) WB_INLINE float __##name##f(float a) { return name(a); }
WB_FAST(exp) WB_FAST(exp10) WB_FAST(log) WB_FAST(log2) WB_FAST(log10) WB_FAST(sin) WB_FAST(cos)
WB_FAST(tan) WB_FAST(tanh)
WB_INLINE float __powf(float a, float b) { return exp2(b * log2(a)); }
WB_INLINE float __fdividef(float a, float b) { return a / b; }
WB_INLINE float fdividef(float a, float b) { return a / b; }

// Memory. As in threads.h, shared memory has the second 16 MB of addresses.
WB_INLINE uint __isShared(const void *at) { return (uint64_t)at >> 24 == 1; }
WB_INLINE uint __isGlobal(const void *at) { return !__isShared(at); }
// A copy is complete at once, so a missing wait goes unnoticed.
WB_INLINE void __pipeline_memcpy_async(void *to, const void *from, size_t size, size_t zeros = 0) {
    memcpy(to, from, size - zeros), memset((char *)to + size - zeros, 0, zeros);
}
WB_INLINE void __pipeline_commit() {}
WB_INLINE void __pipeline_wait_prior(size_t) {}
