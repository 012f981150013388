// The functions of CUDA and HIP that can be written in terms of those in hip.h.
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
WB_INLINE float fdividef(float a, float b) { return a / b; }
WB_INLINE float __exp10f(float a) { return exp10(a); }
WB_INLINE float __log10f(float a) { return log10(a); }
WB_INLINE float __tanf(float a) { return tan(a); }
WB_INLINE float __tanhf(float a) { return tanh(a); }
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

// Memory.
WB_INLINE void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }
WB_INLINE void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }
namespace std { using ::memcpy, ::memset; }
#define WB_HINTED(load, store)                                              \
    template <class T> WB_INLINE T load(const T *from) { return *from; }    \
    template <class T> WB_INLINE void store(T *to, typename wb_same<T>::type value) { *to = value; }
WB_HINTED(__ldca, __stwb) WB_HINTED(__ldcg, __stcg) WB_HINTED(__ldcs, __stcs) WB_HINTED(__ldlu, __stwt)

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
