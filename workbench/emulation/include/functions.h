// Mathematics, bits, loads and atomics. A symbol that begins with "libc." is the host's own.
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
WB_INLINE long lrintf(float a) { return rint(a); }
WB_INLINE long lroundf(float a) { return round(a); }
WB_INLINE long long llrintf(float a) { return rint(a); }
WB_INLINE long labs(long a) { return abs(a); }
WB_INLINE long long llabs(long long a) { return abs(a); }
WB_INLINE uint umin(uint a, uint b) { return min(a, b); }
WB_INLINE uint umax(uint a, uint b) { return max(a, b); }
WB_INLINE double min(double a, double b) { return fmin(a, b); }
WB_INLINE double max(double a, double b) { return fmax(a, b); }
template <class T> WB_INLINE bool signbit(T a) { return __builtin_signbit(a); }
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
#define WB_NEAREST(letter, T)                                       \
    WB_INLINE T __##letter##add_rn(T a, T b) { return a + b; }      \
    WB_INLINE T __##letter##sub_rn(T a, T b) { return a - b; }      \
    WB_INLINE T __##letter##mul_rn(T a, T b) { return a * b; }      \
    WB_INLINE T __##letter##div_rn(T a, T b) { return a / b; }      \
    WB_INLINE T __##letter##sqrt_rn(T a) { return sqrt(a); }
WB_NEAREST(f, float) WB_NEAREST(d, double)
WB_INLINE float __frsqrt_rn(float a) { return rsqrt(a); }
WB_INLINE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

// Conversions.
#define WB_TO_WHOLE(name, From, To)                                        \
    WB_INLINE To name##_rz(From a) { return double(a); }                   \
    WB_INLINE To name##_rd(From a) { return floor(double(a)); }            \
    WB_INLINE To name##_ru(From a) { return ceil(double(a)); }
#define WB_WHOLES(name, From, To) \
    WB_TO_WHOLE(name, From, To) WB_INLINE To name##_rn(From a) { return rint(double(a)); }
WB_TO_WHOLE(__float2int, float, int) WB_WHOLES(__float2uint, float, uint)
WB_WHOLES(__float2ll, float, long long) WB_WHOLES(__double2int, double, int)
WB_WHOLES(__double2ll, double, long long)
WB_INLINE float __int2float_rn(int a) { return a; }
WB_INLINE float __uint2float_rn(uint a) { return a; }
WB_INLINE float __ll2float_rn(long long a) { return a; }
WB_INLINE float __double2float_rn(double a) { return a; }
WB_INLINE double __int2double_rn(int a) { return a; }
WB_INLINE long long __double_as_longlong(double a) { return __builtin_bit_cast(long long, a); }
WB_INLINE double __longlong_as_double(long long a) { return __builtin_bit_cast(double, a); }
WB_INLINE int __double2hiint(double a) { return __double_as_longlong(a) >> 32; }
WB_INLINE int __double2loint(double a) { return __double_as_longlong(a); }
WB_INLINE double __hiloint2double(int high, int low) { return __longlong_as_double((uint64_t)high << 32 | (uint)low); }

// Integers.
WB_INLINE int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
WB_INLINE int __ffsll(long long a) { return __builtin_ffsll(a); }
WB_INLINE unsigned long long __brevll(unsigned long long a) { return __builtin_bitreverse64(a); }
WB_INLINE int __mulhi(int a, int b) { return (int64_t)a * b >> 32; }
WB_INLINE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
WB_INLINE int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
WB_INLINE uint __umul24(uint a, uint b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
WB_INLINE uint __sad(int a, int b, uint c) { return (a < b ? b - a : a - b) + c; }
WB_INLINE uint __usad(uint a, uint b, uint c) { return (a < b ? b - a : a - b) + c; }
WB_INLINE uint __funnelshift_l(uint low, uint high, uint by) { return ((uint64_t)high << 32 | low) << (by & 31) >> 32; }
WB_INLINE uint __funnelshift_r(uint low, uint high, uint by) { return ((uint64_t)high << 32 | low) >> (by & 31); }
WB_INLINE uint __byte_perm(uint low, uint high, uint choice) {
    uint found = 0;
    for (int i = 0; i < 4; ++i)
        found |= (((uint64_t)high << 32 | low) >> 8 * (choice >> 4 * i & 7) & 255) << 8 * i;
    return found;
}
#define WB_DOT(T, Byte, Four)                                                              \
    WB_INLINE T __dp4a(T a, T b, T sum) {                                                  \
        for (int i = 0; i < 32; i += 8) sum += (Byte)(a >> i) * (Byte)(b >> i);            \
        return sum;                                                                        \
    }                                                                                      \
    WB_INLINE T __dp4a(Four a, Four b, T sum) { return __dp4a(__builtin_bit_cast(T, a), __builtin_bit_cast(T, b), sum); }
WB_DOT(int, int8_t, char4) WB_DOT(uint, uint8_t, uchar4)

// Memory. As in threads.h, shared memory has the second 16 MB of addresses.
WB_INLINE uint __isShared(const void *at) { return (uint64_t)at >> 24 == 1; }
WB_INLINE uint __isGlobal(const void *at) { return !__isShared(at); }
WB_INLINE void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }
WB_INLINE void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }
namespace std { using ::memcpy, ::memset; }
#define WB_HINTED(load, store)                                              \
    template <class T> WB_INLINE T load(const T *from) { return *from; }    \
    template <class T> WB_INLINE void store(T *to, typename wb_same<T>::type value) { *to = value; }
WB_HINTED(__ldca, __stwb) WB_HINTED(__ldcg, __stcg) WB_HINTED(__ldcs, __stcs) WB_HINTED(__ldlu, __stwt)
// A copy is complete at once, so a missing wait goes unnoticed.
WB_INLINE void __pipeline_memcpy_async(void *to, const void *from, size_t size, size_t zeros = 0) {
    memcpy(to, from, size - zeros), memset((char *)to + size - zeros, 0, zeros);
}
WB_INLINE void __pipeline_commit() {}
WB_INLINE void __pipeline_wait_prior(size_t) {}

WB_INLINE uint atomicDec(uint *to, uint most) { return __builtin_amdgcn_atomic_dec32(to, most, __ATOMIC_RELAXED, ""); }
WB_INLINE float2 atomicAdd(float2 *to, float2 a) { return {atomicAdd(&to->x, a.x), atomicAdd(&to->y, a.y)}; }
WB_INLINE float4 atomicAdd(float4 *to, float4 a) {
    return {atomicAdd(&to->x, a.x), atomicAdd(&to->y, a.y), atomicAdd(&to->z, a.z), atomicAdd(&to->w, a.w)};
}
#define WB_ALSO(name, same) \
    template <class... T> WB_INLINE auto name(T... given) { return same(given...); }
#define WB_SCOPED(name) WB_ALSO(name##_block, name) WB_ALSO(name##_system, name)
WB_SCOPED(atomicAdd) WB_SCOPED(atomicSub) WB_SCOPED(atomicExch) WB_SCOPED(atomicMin) WB_SCOPED(atomicMax)
WB_SCOPED(atomicAnd) WB_SCOPED(atomicOr) WB_SCOPED(atomicXor) WB_SCOPED(atomicCAS) WB_SCOPED(atomicInc)
WB_ALSO(unsafeAtomicAdd, atomicAdd) WB_ALSO(atomicAddNoRet, atomicAdd)
