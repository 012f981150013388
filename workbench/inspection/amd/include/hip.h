// The device side of HIP, as far as kernels commonly use it, over clang's own builtins.
// Every HIP source is compiled with this in front, as hipRTC does with its runtime header.
#pragma once

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define WB_BOUNDS(items, waves, ...) \
    __attribute__((amdgpu_flat_work_group_size(1, items), amdgpu_waves_per_eu(waves)))
#define __launch_bounds__(...) WB_BOUNDS(__VA_ARGS__, 1, 1)
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#ifdef __HIP__
#define __HIP_PLATFORM_AMD__ 1
#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 0
#define HIP_VERSION_PATCH 0
#define HIP_VERSION 70000000
#ifndef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE 64
#define __AMDGCN_WAVEFRONT_SIZE__ 64
#endif
#endif
#define WB_INLINE __device__ __forceinline__

#include "basics.h"
typedef __INT8_TYPE__ int8_t;
typedef __INT16_TYPE__ int16_t;
typedef __INT32_TYPE__ int32_t;
typedef __INT64_TYPE__ int64_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::size_t, ::ptrdiff_t, ::uintptr_t;
}
#define NULL nullptr
#define assert(test) ((test) ? (void)0 : __builtin_trap())
extern "C" __device__ int wb_printf(const char *, ...);
#define printf wb_printf

// Vectors.
#define WB_VECTORS(name, T)                                                       \
    struct name##1 { T x; };                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
    struct name##3 { T x, y, z; };                                                \
    struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };                      \
    WB_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
    WB_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
    WB_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; } \
    WB_ARITHMETIC(name, T, +) WB_ARITHMETIC(name, T, -)                           \
    WB_ARITHMETIC(name, T, *) WB_ARITHMETIC(name, T, /)
#define WB_ARITHMETIC(name, T, op) \
    WB_OPERATOR(name##2, T, 2, op) WB_OPERATOR(name##3, T, 3, op) WB_OPERATOR(name##4, T, 4, op)
// Templates, so that a source's own operators are preferred.
#define WB_OPERATOR(V, T, lanes, op)                                                        \
    template <int = 0> WB_INLINE V &operator op##=(V &a, const V b) {                       \
        for (int i = 0; i < lanes; ++i) ((T *)&a)[i] op##= ((const T *)&b)[i];              \
        return a;                                                                           \
    }                                                                                       \
    template <int = 0> WB_INLINE V operator op(V a, const V b) { return a op##= b; }        \
    template <int = 0> WB_INLINE V &operator op##=(V &a, const T b) {                       \
        for (int i = 0; i < lanes; ++i) ((T *)&a)[i] op##= b;                               \
        return a;                                                                           \
    }                                                                                       \
    template <int = 0> WB_INLINE V operator op(V a, const T b) { return a op##= b; }        \
    template <int = 0> WB_INLINE V operator op(const T a, V b) {                            \
        for (int i = 0; i < lanes; ++i) ((T *)&b)[i] = a op ((T *)&b)[i];                   \
        return b;                                                                           \
    }
WB_VECTORS(char, signed char) WB_VECTORS(uchar, uchar) WB_VECTORS(short, short)
WB_VECTORS(ushort, ushort) WB_VECTORS(int, int) WB_VECTORS(uint, uint) WB_VECTORS(long, long)
WB_VECTORS(ulong, ulong) WB_VECTORS(float, float) WB_VECTORS(double, double)
struct dim3 {
    uint x, y, z;
    __host__ __device__ constexpr dim3(uint x = 1, uint y = 1, uint z = 1) : x(x), y(y), z(z) {}
    __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }
};

// What is only declared here has the symbol of an OpenCL built-in, which library.h defines.
namespace wb_opencl {
__device__ size_t local_id(uint) __asm__("_Z12get_local_idj");
__device__ size_t group_id(uint) __asm__("_Z12get_group_idj");
__device__ size_t local_size(uint) __asm__("_Z14get_local_sizej");
__device__ size_t num_groups(uint) __asm__("_Z14get_num_groupsj");
__device__ uint lane() __asm__("_Z22get_sub_group_local_idv");
__device__ void barrier(uint) __asm__("_Z7barrierj");
}
#define WB_AXES(of) (dim3(wb_opencl::of(0), wb_opencl::of(1), wb_opencl::of(2)))
#define threadIdx WB_AXES(local_id)
#define blockIdx WB_AXES(group_id)
#define blockDim WB_AXES(local_size)
#define gridDim WB_AXES(num_groups)
#include "indices.h"

WB_INLINE void __syncthreads() { wb_opencl::barrier(1); }
WB_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
WB_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
WB_INLINE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

// Lanes of one wave. The _sync forms ignore their mask: a wave moves in step.
#ifndef WB_EMULATED  // the emulator has its own
constexpr int warpSize = 64;
typedef unsigned long long wb_mask;
WB_INLINE void __syncwarp(uint64_t = 0) { __builtin_amdgcn_wave_barrier(); }
WB_INLINE uint __lane_id() { return wb_opencl::lane(); }
template <class T> WB_INLINE T wb_from_lane(T value, int lane) {
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof value);
    for (int &word : words) word = __builtin_amdgcn_ds_bpermute(4 * lane, word);
    __builtin_memcpy(&value, words, sizeof value);
    return value;
}
#define WB_SHUFFLE(name, source)                                                                 \
    template <class T> WB_INLINE T name(T value, int step, int width = warpSize) {               \
        const int self = __lane_id(), first = self & -width, other = source;                     \
        return wb_from_lane(value, other < first || other >= first + width ? self : other);      \
    }                                                                                            \
    template <class T> WB_INLINE T name##_sync(uint64_t, T value, int step, int width = warpSize) { \
        return name(value, step, width);                                                         \
    }
WB_SHUFFLE(__shfl, first + (step & (width - 1))) WB_SHUFFLE(__shfl_xor, self ^ step)
WB_SHUFFLE(__shfl_up, self - step) WB_SHUFFLE(__shfl_down, self + step)
WB_INLINE uint64_t __ballot(int test) { return __builtin_amdgcn_uicmp(test, 0, 33 /* != */); }
WB_INLINE int __any(int test) { return __ballot(test) != 0; }
WB_INLINE int __all(int test) { return __ballot(!test) == 0; }
WB_INLINE uint64_t __ballot_sync(uint64_t mask, int test) { return mask & __ballot(test); }
WB_INLINE int __any_sync(uint64_t mask, int test) { return __ballot_sync(mask, test) != 0; }
WB_INLINE int __all_sync(uint64_t mask, int test) { return __ballot_sync(mask, !test) == 0; }
WB_INLINE uint64_t __activemask() { return __ballot(1); }
WB_INLINE int __syncthreads_count(int test) {
    __shared__ int count;
    __syncthreads(), count = 0, __syncthreads();
    __hip_atomic_fetch_add(&count, test != 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    return __syncthreads(), count;
}
WB_INLINE int __syncthreads_or(int test) { return __syncthreads_count(test) != 0; }
WB_INLINE int __syncthreads_and(int test) { return __syncthreads_count(!test) == 0; }
#endif

// Atomics: relaxed, and as far as the device.
template <class T> struct wb_same { typedef T type; };
#define WB_ATOMIC(name, operation, sign)                                                        \
    template <class T> WB_INLINE T name(T *to, typename wb_same<T>::type value) {               \
        return __hip_atomic_##operation(to, sign value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
    }
WB_ATOMIC(atomicAdd, fetch_add, ) WB_ATOMIC(atomicSub, fetch_add, -) WB_ATOMIC(atomicExch, exchange, )
WB_ATOMIC(atomicMin, fetch_min, ) WB_ATOMIC(atomicMax, fetch_max, ) WB_ATOMIC(atomicAnd, fetch_and, )
WB_ATOMIC(atomicOr, fetch_or, ) WB_ATOMIC(atomicXor, fetch_xor, )
template <class T>
WB_INLINE T atomicCAS(T *to, typename wb_same<T>::type old, typename wb_same<T>::type value) {
    __hip_atomic_compare_exchange_strong(to, &old, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_AGENT);
    return old;
}
WB_INLINE uint atomicInc(uint *to, uint most) {
    return __builtin_amdgcn_atomic_inc32(to, most, __ATOMIC_RELAXED, "agent");
}

// Math.
#define WB_MATH(name, parameters, arguments)                                 \
    __device__ float name parameters(float);                                 \
    __device__ double name parameters(double);                               \
    WB_INLINE float name##f parameters(float) { return name arguments; }     \
    namespace std { using ::name; }
#define WB_ONE(T) (T a)
#define WB_TWO(T) (T a, T b)
#define WB_THREE(T) (T a, T b, T c)
// As in C++, an integer or a mixture of types is worked on in double precision.
#define WB_1(name)                                                      \
    WB_MATH(name, WB_ONE, (a))                                          \
    template <class T, bool wb_is = __is_integral(T), char = 1 / wb_is> \
    WB_INLINE double name(T a) { return name(double(a)); }              \
    namespace std { using ::name; }
#define WB_2(name)                                                                     \
    WB_MATH(name, WB_TWO, (a, b))                                                      \
    template <class A, class B, char = 1 / (__is_arithmetic(A) && __is_arithmetic(B))> \
    WB_INLINE auto name(A a, B b) { return (decltype(a + b + 0.f))name(double(a), double(b)); } \
    namespace std { using ::name; }
WB_1(acos) WB_1(acosh) WB_1(asin) WB_1(asinh) WB_1(atan) WB_1(atanh) WB_1(cbrt) WB_1(ceil) WB_1(cos)
WB_1(cosh) WB_1(cospi) WB_1(erf) WB_1(erfc) WB_1(exp) WB_1(exp2) WB_1(exp10) WB_1(expm1) WB_1(fabs)
WB_1(floor) WB_1(lgamma) WB_1(log) WB_1(log2) WB_1(log10) WB_1(log1p) WB_1(rint) WB_1(round)
WB_1(rsqrt) WB_1(sin) WB_1(sinh) WB_1(sinpi) WB_1(sqrt) WB_1(tan) WB_1(tanh) WB_1(tgamma) WB_1(trunc)
WB_2(atan2) WB_2(copysign) WB_2(fdim) WB_2(fmax) WB_2(fmin) WB_2(fmod) WB_2(hypot) WB_2(nextafter)
WB_2(pow) WB_2(remainder) WB_MATH(fma, WB_THREE, (a, b, c))
__device__ float ldexpf(float, int) __asm__("_Z5ldexpfi");
__device__ float __expf(float) __asm__("_Z10native_expf");
__device__ float __logf(float) __asm__("_Z10native_logf");
__device__ float __log2f(float) __asm__("_Z11native_log2f");
__device__ float __sinf(float) __asm__("_Z10native_sinf");
__device__ float __cosf(float) __asm__("_Z10native_cosf");
__device__ float __powf(float, float) __asm__("_Z11native_powrff");
__device__ float __fdividef(float, float) __asm__("_Z13native_divideff");
WB_INLINE void sincosf(float a, float *sine, float *cosine) { *sine = sin(a), *cosine = cos(a); }
WB_INLINE float __fmaf_rn(float a, float b, float c) { return fma(a, b, c); }
WB_INLINE float __frcp_rn(float a) { return 1 / a; }
WB_INLINE float __saturatef(float a) { return fmin(fmax(a, 0.f), 1.f); }
template <class T> WB_INLINE bool isnan(T a) { return a != a; }
template <class T> WB_INLINE bool isinf(T a) { return __builtin_isinf(a); }
template <class T> WB_INLINE bool isfinite(T a) { return __builtin_isfinite(a); }
template <class T> WB_INLINE T abs(T a) { return a < 0 ? -a : a; }
namespace std { using ::isnan, ::isinf, ::isfinite, ::abs; }
template <class A, class B> WB_INLINE constexpr auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B> WB_INLINE constexpr auto max(A a, B b) { return b > a ? b : a; }
WB_INLINE float min(float a, float b) { return fmin(a, b); }
WB_INLINE float max(float a, float b) { return fmax(a, b); }

// Bits.
template <class T> WB_INLINE T __ldg(const T *from) { return *from; }
WB_INLINE int __popc(uint a) { return __builtin_popcount(a); }
WB_INLINE int __popcll(uint64_t a) { return __builtin_popcountl(a); }
WB_INLINE int __clz(int a) { return a ? __builtin_clz(a) : 32; }
WB_INLINE int __ffs(int a) { return __builtin_ffs(a); }
WB_INLINE uint __brev(uint a) { return __builtin_bitreverse32(a); }
WB_INLINE uint __umulhi(uint a, uint b) { return (uint64_t)a * b >> 32; }
WB_INLINE float __int_as_float(int a) { return __builtin_bit_cast(float, a); }
WB_INLINE float __uint_as_float(uint a) { return __builtin_bit_cast(float, a); }
WB_INLINE int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
WB_INLINE uint __float_as_uint(float a) { return __builtin_bit_cast(uint, a); }
WB_INLINE int __float2int_rn(float a) { return rint(a); }

#include "intrinsics.h"

// As under NVRTC, a function needs no __device__.
#ifndef WB_AS_WRITTEN
#pragma clang force_cuda_host_device begin
#endif
