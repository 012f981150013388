// With this header, one source builds as OpenCL C and as CUDA.
//
// Write OpenCL C with scalar types, and spell qualifiers with their underscores. Under CUDA,
// the header supplies OpenCL's words. On both it adds:
//
//   half, bfloat16          storage types; arithmetic on them is done in float
//   wb_get(p), wb_put(p, v) one element of global memory, converted
//   wb_load(N, to, from)    N = 1, 2, 4, 8 or 16 elements into a private array, by vector loads
//   wb_store(N, to, from)   the reverse; the global address must be a multiple of N elements
//   wb_sum(v, width, spare) the sum of v over each `width` neighbouring work-items
//   WB_GROUP(size)          after __kernel: the work-group's size, for the compiler to rely on
//   WB_LOCAL                in place of __local, on a pointer
//   WB_CUDA, WB_NVIDIA      1 or 0: the language, and whether inline PTX compiles
#ifndef WB_PORTABLE_H
#define WB_PORTABLE_H

#ifdef __CUDACC__
#define WB_CUDA 1
#define WB_NVIDIA 1
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __nv_bfloat16 bfloat16;
#define __kernel extern "C" __global__
#define __global
#define __private
#define __constant const
#define __local __shared__
#define restrict __restrict__
#define WB_LOCAL
#define WB_GROUP(size) __launch_bounds__(size)

#define WB_AXIS(vector, axis) (size_t)((axis) == 0 ? vector.x : (axis) == 1 ? vector.y : vector.z)
#define get_local_id(axis) WB_AXIS(threadIdx, axis)
#define get_local_size(axis) WB_AXIS(blockDim, axis)
#define get_group_id(axis) WB_AXIS(blockIdx, axis)
#define get_num_groups(axis) WB_AXIS(gridDim, axis)
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define get_global_size(axis) (get_num_groups(axis) * get_local_size(axis))
#define barrier(fence) __syncthreads()
#define atomic_add atomicAdd
#define atomic_max atomicMax
#define atomic_min atomicMin
#define atomic_inc(pointer) atomicAdd(pointer, 1)
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define as_int __float_as_int

template <class T> inline T wb_get(const T *from) { return *from; }
inline float wb_get(const half *from) { return __half2float(*from); }
inline float wb_get(const bfloat16 *from) { return __bfloat162float(*from); }
template <class T, class V> inline void wb_put(T *to, const V value) { *to = T(value); }

// The widest load is 16 bytes. The bits travel as built-in words: copying an array of halves
// would call their constructors, one narrow load each.
template <int BYTES> struct wb_word { typedef uint4 type; };
template <> struct wb_word<8> { typedef uint2 type; };
template <> struct wb_word<4> { typedef uint type; };
template <> struct wb_word<2> { typedef ushort type; };
template <> struct wb_word<1> { typedef uchar type; };

template <int N, class V, class T> __forceinline__ void wb_load_n(V *to, const T *from) {
    typedef typename wb_word<N * sizeof(T)>::type word;
    word words[N * sizeof(T) / sizeof(word)];
    #pragma unroll
    for (int i = 0; i < sizeof words / sizeof(word); ++i) words[i] = ((const word *)from)[i];
    #pragma unroll
    for (int i = 0; i < N; ++i) to[i] = wb_get((const T *)words + i);
}
template <int N, class V, class T> __forceinline__ void wb_store_n(T *to, const V *from) {
    typedef typename wb_word<N * sizeof(T)>::type word;
    word words[N * sizeof(T) / sizeof(word)];
    #pragma unroll
    for (int i = 0; i < N; ++i) wb_put((T *)words + i, from[i]);
    #pragma unroll
    for (int i = 0; i < sizeof words / sizeof(word); ++i) ((word *)to)[i] = words[i];
}
#define wb_load(N, to, from) wb_load_n<N>(to, from)
#define wb_store(N, to, from) wb_store_n<N>(to, from)

#else
#define WB_CUDA 0
#ifdef __NV_CL_C_VERSION
#define WB_NVIDIA 1
#else
#define WB_NVIDIA 0
#endif
typedef struct wb_bfloat16 { ushort bits; } bfloat16;
#define WB_LOCAL __local
#define WB_GROUP(size) __attribute__((reqd_work_group_size(size, 1, 1)))
#define WB_OVERLOAD static inline __attribute__((overloadable, always_inline))

static inline float wb_from_half(const ushort bits) { return vload_half(0, (const half *)&bits); }
static inline ushort wb_to_half(const float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}
static inline float wb_from_bfloat16(const ushort bits) { return as_float((uint)bits << 16); }
static inline ushort wb_to_bfloat16(const float value) {
    const uint bits = as_uint(value);
    return isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;  // ties to even
}

// T is stored as the bits of a RAW, and computed with as a V.
#define WB_VECTOR(N, T, RAW, V, DECODE, ENCODE)                          \
    WB_OVERLOAD void wb_load##N(V *to, __global const T *from) {         \
        const RAW##N raw = *(__global const RAW##N *)from;               \
        _Pragma("unroll") for (int i = 0; i < N; ++i) to[i] = DECODE(raw[i]); \
    }                                                                    \
    WB_OVERLOAD void wb_store##N(__global T *to, const V *from) {        \
        RAW##N raw = 0;                                                  \
        _Pragma("unroll") for (int i = 0; i < N; ++i) raw[i] = ENCODE(from[i]); \
        *(__global RAW##N *)to = raw;                                    \
    }
#define WB_TYPE(T, RAW, V, DECODE, ENCODE)                                                      \
    WB_OVERLOAD V wb_get(__global const T *from) { return DECODE(*(__global const RAW *)from); } \
    WB_OVERLOAD void wb_put(__global T *to, const V value) { *(__global RAW *)to = ENCODE(value); } \
    WB_OVERLOAD void wb_load1(V *to, __global const T *from) { *to = wb_get(from); }            \
    WB_OVERLOAD void wb_store1(__global T *to, const V *from) { wb_put(to, *from); }            \
    WB_VECTOR(2, T, RAW, V, DECODE, ENCODE) WB_VECTOR(4, T, RAW, V, DECODE, ENCODE)             \
    WB_VECTOR(8, T, RAW, V, DECODE, ENCODE) WB_VECTOR(16, T, RAW, V, DECODE, ENCODE)
#define WB_PLAIN(T) WB_TYPE(T, T, T, , )
WB_PLAIN(float) WB_PLAIN(int) WB_PLAIN(uint) WB_PLAIN(ushort) WB_PLAIN(uchar)
#ifdef cl_khr_fp64
WB_PLAIN(double)
#endif
WB_TYPE(half, ushort, float, wb_from_half, wb_to_half)
WB_TYPE(bfloat16, ushort, float, wb_from_bfloat16, wb_to_bfloat16)
#define WB_JOIN(a, b) a##b
#define wb_load(N, to, from) WB_JOIN(wb_load, N)(to, from)
#define wb_store(N, to, from) WB_JOIN(wb_store, N)(to, from)
#endif

// Every work-item of the group must call this, and each gets its own team's sum. `width` is a
// power of two that divides the group's size, and `spare` has a float for each work-item.
// NVIDIA's shuffles need no barrier and no memory within a warp of 32.
static inline __attribute__((always_inline))
float wb_sum(float value, const int width, WB_LOCAL float *spare) {
    const int item = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)
                   + get_local_id(0);
    const int first = item & -width;
#if WB_NVIDIA
    #pragma unroll
    for (int step = 16; step > 0; step /= 2) {
        if (step >= width) continue;
        float other;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                     : "=f"(other) : "f"(value), "r"(step));
        value += other;
    }
    if (width <= 32) return value;
    barrier(CLK_LOCAL_MEM_FENCE);  // an earlier call may still be reading
    if (item % 32 == 0) spare[item / 32] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = 0;
    for (int warp = 0; warp < width / 32; ++warp) value += spare[first / 32 + warp];
    return value;
#else
    if (width == 1) return value;
    barrier(CLK_LOCAL_MEM_FENCE);
    spare[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = width / 2; step > 0; step /= 2) {
        if (item - first < step) spare[item] += spare[item + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return spare[first];
#endif
}

#endif
