// Floats of 16 and 8 bits, under CUDA's names and HIP's. Each operation is rounded once.
typedef _Float16 __half;
struct __half_raw {
    ushort x;
    __half_raw() = default;
    WB_INLINE __half_raw(__half a) : x(__builtin_bit_cast(ushort, a)) {}
    WB_INLINE operator __half() const { return __builtin_bit_cast(__half, x); }
};

struct __nv_bfloat16 {
    ushort __x;
    __nv_bfloat16() = default;
    template <class T, char = 1 / (__is_arithmetic(T) || __is_enum(T))> WB_INLINE __nv_bfloat16(T a) {
        const uint word = __float_as_uint(a);  // ties go to even
        __x = a != a ? 0x7FFF : (word + 0x7FFF + (word >> 16 & 1)) >> 16;
    }
    WB_INLINE operator float() const { return __uint_as_float((uint)__x << 16); }
};
#define WB_BFLOAT(op)                                                                             \
    template <class T, char = 1 / __is_same(T, __nv_bfloat16)> WB_INLINE T operator op(T a, T b) { return float(a) op float(b); } \
    WB_INLINE __nv_bfloat16 &operator op##=(__nv_bfloat16 &a, float b) { return a = float(a) op b; }
WB_BFLOAT(+) WB_BFLOAT(-) WB_BFLOAT(*) WB_BFLOAT(/)
WB_INLINE __nv_bfloat16 operator-(__nv_bfloat16 a) { return -float(a); }
WB_INLINE __nv_bfloat16 atomicAdd(__nv_bfloat16 *to, __nv_bfloat16 a) {
    return __builtin_bit_cast(__nv_bfloat16, atomicAdd((__bf16 *)to, __builtin_bit_cast(__bf16, a)));
}
typedef __nv_bfloat16 __hip_bfloat16, hip_bfloat16;

#define WB_PAIRED(Two, op)                                                                  \
    template <int = 0> WB_INLINE Two operator op(Two a, Two b) { return {a.x op b.x, a.y op b.y}; } \
    template <int = 0> WB_INLINE Two &operator op##=(Two &a, Two b) { return a = a op b; }
#define WB_UNARY(T, Two, one, two, value)                           \
    WB_INLINE T one(T given) { const float a = given; return value; } \
    WB_INLINE Two two(Two a) { return {one(a.x), one(a.y)}; }
#define WB_ROUTINE(T, Two, name) WB_UNARY(T, Two, h##name, h2##name, name(a))
#define WB_BINARY(T, Two, name, value)                                           \
    WB_INLINE T __h##name(T p, T q) { const float a = p, b = q; return value; }  \
    WB_INLINE Two __h##name##2(Two a, Two b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }
#define WB_TEST(T, Two, name, op)                                                       \
    WB_INLINE bool __h##name(T a, T b) { return float(a) op float(b); }                 \
    WB_INLINE Two __h##name##2(Two a, Two b) { return {T(__h##name(a.x, b.x)), T(__h##name(a.y, b.y))}; } \
    WB_INLINE bool __hb##name##2(Two a, Two b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
// `name` is the type as the names of functions spell it.
#define WB_SMALL(T, Two, name)                                                              \
    struct alignas(4) Two {                                                                 \
        T x, y;                                                                             \
        Two() = default;                                                                    \
        WB_INLINE Two(T a, T b) : x(a), y(b) {}                                             \
    };                                                                                      \
    WB_PAIRED(Two, +) WB_PAIRED(Two, -) WB_PAIRED(Two, *) WB_PAIRED(Two, /)                 \
    WB_INLINE float __##name##2float(T a) { return a; }                                     \
    WB_INLINE T __float2##name(float a) { return a; }                                       \
    WB_INLINE T __float2##name##_rn(float a) { return a; }                                  \
    WB_INLINE T __double2##name(double a) { return a; }                                     \
    WB_INLINE T __int2##name##_rn(int a) { return a; }                                      \
    WB_INLINE T __uint2##name##_rn(uint a) { return a; }                                    \
    WB_INLINE T __short2##name##_rn(short a) { return a; }                                  \
    WB_INLINE T __ushort2##name##_rn(ushort a) { return a; }                                \
    WB_WHOLES(__##name##2int, T, int) WB_WHOLES(__##name##2uint, T, uint)                   \
    WB_INLINE ushort __##name##_as_ushort(T a) { return __builtin_bit_cast(ushort, a); }    \
    WB_INLINE short __##name##_as_short(T a) { return __builtin_bit_cast(short, a); }       \
    WB_INLINE T __ushort_as_##name(ushort a) { return __builtin_bit_cast(T, a); }           \
    WB_INLINE T __short_as_##name(short a) { return __builtin_bit_cast(T, a); }             \
    WB_INLINE T __float2##name##_rz(float a) {                                              \
        return __ushort_as_##name(__##name##_as_ushort(T(a)) - (fabs(float(T(a))) > fabs(a))); \
    }                                                                                       \
    WB_INLINE Two make_##name##2(T a, T b) { return {a, b}; }                               \
    WB_INLINE Two __halves2##name##2(T a, T b) { return {a, b}; }                           \
    WB_INLINE Two __##name##2##name##2(T a) { return {a, a}; }                              \
    WB_INLINE Two __floats2##name##2_rn(float a, float b) { return {T(a), T(b)}; }          \
    WB_INLINE Two __float2##name##2_rn(float a) { return {T(a), T(a)}; }                    \
    WB_INLINE Two __float22##name##2_rn(float2 a) { return {T(a.x), T(a.y)}; }              \
    WB_INLINE float2 __##name##22float2(Two a) { return {a.x, a.y}; }                       \
    WB_INLINE float __low2float(Two a) { return a.x; }                                      \
    WB_INLINE float __high2float(Two a) { return a.y; }                                     \
    WB_INLINE T __low2##name(Two a) { return a.x; }                                         \
    WB_INLINE T __high2##name(Two a) { return a.y; }                                        \
    WB_INLINE Two __low2##name##2(Two a) { return {a.x, a.x}; }                             \
    WB_INLINE Two __high2##name##2(Two a) { return {a.y, a.y}; }                            \
    WB_INLINE Two __lows2##name##2(Two a, Two b) { return {a.x, b.x}; }                     \
    WB_INLINE Two __highs2##name##2(Two a, Two b) { return {a.y, b.y}; }                    \
    WB_INLINE Two __lowhigh2highlow(Two a) { return {a.y, a.x}; }                           \
    WB_BINARY(T, Two, add, a + b) WB_BINARY(T, Two, sub, a - b) WB_BINARY(T, Two, mul, a * b) \
    WB_BINARY(T, Two, div, a / b) WB_BINARY(T, Two, max, fmax(a, b)) WB_BINARY(T, Two, min, fmin(a, b)) \
    WB_INLINE Two __h2div(Two a, Two b) { return a / b; }                                   \
    WB_INLINE T __hfma(T a, T b, T c) { return double(a) * double(b) + double(c); }         \
    WB_INLINE Two __hfma2(Two a, Two b, Two c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
    WB_TEST(T, Two, eq, ==) WB_TEST(T, Two, ne, !=) WB_TEST(T, Two, lt, <)                  \
    WB_TEST(T, Two, le, <=) WB_TEST(T, Two, gt, >) WB_TEST(T, Two, ge, >=)                  \
    WB_INLINE bool __hisnan(T a) { return isnan(float(a)); }                                \
    WB_INLINE int __hisinf(T a) { return isinf(float(a)) ? float(a) < 0 ? -1 : 1 : 0; }     \
    WB_UNARY(T, Two, __hneg, __hneg2, -a) WB_UNARY(T, Two, __habs, __habs2, fabs(a))        \
    template <int = 0> WB_INLINE Two operator-(Two a) { return __hneg2(a); }                \
    WB_UNARY(T, Two, hrcp, h2rcp, 1 / a) WB_ROUTINE(T, Two, exp) WB_ROUTINE(T, Two, exp2)   \
    WB_ROUTINE(T, Two, exp10) WB_ROUTINE(T, Two, log) WB_ROUTINE(T, Two, log2)              \
    WB_ROUTINE(T, Two, log10) WB_ROUTINE(T, Two, sqrt) WB_ROUTINE(T, Two, rsqrt)            \
    WB_ROUTINE(T, Two, sin) WB_ROUTINE(T, Two, cos) WB_ROUTINE(T, Two, tanh)                \
    WB_ROUTINE(T, Two, floor) WB_ROUTINE(T, Two, ceil) WB_ROUTINE(T, Two, rint)             \
    WB_ROUTINE(T, Two, trunc)                                                               \
    WB_INLINE Two atomicAdd(Two *to, Two a) { return {atomicAdd(&to->x, a.x), atomicAdd(&to->y, a.y)}; }
WB_SMALL(__half, __half2, half) WB_SMALL(__nv_bfloat16, __nv_bfloat162, bfloat16)
typedef __nv_bfloat162 __hip_bfloat162;

// A byte with `fraction` bits of fraction. The fnuz types have one zero, and their NaN is 0x80.
template <int fraction, int bias, int most> struct wb_byte_float {
    static constexpr bool is_fnuz = most == 0x7F;
    uchar __x;
    wb_byte_float() = default;
    template <class T> WB_INLINE explicit wb_byte_float(T given) {  // it saturates
        const float a = float(given), size = fmin(fabs(a), 1e6f);
        const int power = max((__float_as_int(size) >> 23) - 127, 1 - bias);
        const int bits = min(((power + bias - 1) << fraction) + (int)rint(ldexpf(size, fraction - power)), most);
        __x = a != a ? (is_fnuz ? 0x80 : 0x7F) : bits | (signbit(a) && (bits || !is_fnuz)) << 7;
    }
    WB_INLINE operator float() const {
        const int bits = __x & 0x7F, power = bits >> fraction;
        const float size = ldexpf((bits & ((1 << fraction) - 1)) | (power > 0) << fraction, max(power, 1) - bias - fraction);
        if (is_fnuz ? __x == 0x80 : bits > most && bits != 0x7C) return NAN;
        return (__x >> 7 ? -1 : 1) * (bits > most ? INFINITY : size);
    }
};
#define WB_BYTE_FLOAT(name, ...) \
    struct name : wb_byte_float<__VA_ARGS__> { using wb_byte_float::wb_byte_float; };
WB_BYTE_FLOAT(__nv_fp8_e4m3, 3, 7, 0x7E) WB_BYTE_FLOAT(__nv_fp8_e5m2, 2, 15, 0x7B)
WB_BYTE_FLOAT(__hip_fp8_e4m3_fnuz, 3, 8, 0x7F) WB_BYTE_FLOAT(__hip_fp8_e5m2_fnuz, 2, 16, 0x7F)
typedef __nv_fp8_e4m3 __hip_fp8_e4m3;
typedef __nv_fp8_e5m2 __hip_fp8_e5m2;
typedef uchar __hip_fp8_storage_t, __nv_fp8_storage_t;
