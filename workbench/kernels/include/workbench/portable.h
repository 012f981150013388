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
//
// A template's knobs are macros. Names in here end in an underscore, so that none is hit by one.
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

template <class T_> inline T_ wb_get(const T_ *from_) { return *from_; }
inline float wb_get(const half *from_) { return __half2float(*from_); }
inline float wb_get(const bfloat16 *from_) { return __bfloat162float(*from_); }
template <class T_, class V_> inline void wb_put(T_ *to_, const V_ value_) { *to_ = T_(value_); }

// The widest load is 16 bytes. The bits travel as built-in words: copying an array of halves
// would call their constructors, one narrow load each.
template <int BYTES_> struct wb_word { typedef uint4 type_; };
template <> struct wb_word<8> { typedef uint2 type_; };
template <> struct wb_word<4> { typedef uint type_; };
template <> struct wb_word<2> { typedef ushort type_; };
template <> struct wb_word<1> { typedef uchar type_; };

template <int N_, class V_, class T_> __forceinline__ void wb_load_n(V_ *to_, const T_ *from_) {
    typedef typename wb_word<N_ * sizeof(T_)>::type_ word_;
    word_ words_[N_ * sizeof(T_) / sizeof(word_)];
    #pragma unroll
    for (int i_ = 0; i_ < sizeof words_ / sizeof(word_); ++i_)
        words_[i_] = ((const word_ *)from_)[i_];
    #pragma unroll
    for (int i_ = 0; i_ < N_; ++i_) to_[i_] = wb_get((const T_ *)words_ + i_);
}
template <int N_, class V_, class T_> __forceinline__ void wb_store_n(T_ *to_, const V_ *from_) {
    typedef typename wb_word<N_ * sizeof(T_)>::type_ word_;
    word_ words_[N_ * sizeof(T_) / sizeof(word_)];
    #pragma unroll
    for (int i_ = 0; i_ < N_; ++i_) wb_put((T_ *)words_ + i_, from_[i_]);
    #pragma unroll
    for (int i_ = 0; i_ < sizeof words_ / sizeof(word_); ++i_) ((word_ *)to_)[i_] = words_[i_];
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
typedef struct wb_bfloat16 { ushort bits_; } bfloat16;
#define WB_LOCAL __local
#define WB_GROUP(size) __attribute__((reqd_work_group_size(size, 1, 1)))
#define WB_OVERLOAD static inline __attribute__((overloadable, always_inline))

static inline float wb_from_half(const ushort bits_) { return vload_half(0, (const half *)&bits_); }
static inline ushort wb_to_half(const float value_) {
    ushort bits_;
    vstore_half_rte(value_, 0, (half *)&bits_);
    return bits_;
}
static inline float wb_from_bfloat16(const ushort bits_) { return as_float((uint)bits_ << 16); }
static inline ushort wb_to_bfloat16(const float value_) {
    const uint bits_ = as_uint(value_);
    return isnan(value_) ? 0x7FFF : (bits_ + 0x7FFF + (bits_ >> 16 & 1)) >> 16;  // ties to even
}

// T is stored as the bits of a RAW, and computed with as a V.
#define WB_VECTOR(N, T, RAW, V, DECODE, ENCODE)                                                    \
    WB_OVERLOAD void wb_load##N(V *to_, __global const T *from_) {                                 \
        const RAW##N raw_ = *(__global const RAW##N *)from_;                                       \
        _Pragma("unroll") for (int i_ = 0; i_ < N; ++i_) to_[i_] = DECODE(raw_[i_]);               \
    }                                                                                              \
    WB_OVERLOAD void wb_store##N(__global T *to_, const V *from_) {                                \
        RAW##N raw_ = 0;                                                                           \
        _Pragma("unroll") for (int i_ = 0; i_ < N; ++i_) raw_[i_] = ENCODE(from_[i_]);             \
        *(__global RAW##N *)to_ = raw_;                                                            \
    }
#define WB_TYPE(T, RAW, V, DECODE, ENCODE)                                                         \
    WB_OVERLOAD V wb_get(__global const T *from_) { return DECODE(*(__global const RAW *)from_); } \
    WB_OVERLOAD void wb_put(__global T *to_, const V v_) { *(__global RAW *)to_ = ENCODE(v_); }    \
    WB_OVERLOAD void wb_load1(V *to_, __global const T *from_) { *to_ = wb_get(from_); }           \
    WB_OVERLOAD void wb_store1(__global T *to_, const V *from_) { wb_put(to_, *from_); }           \
    WB_VECTOR(2, T, RAW, V, DECODE, ENCODE) WB_VECTOR(4, T, RAW, V, DECODE, ENCODE)                \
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
float wb_sum(float value_, const int width_, WB_LOCAL float *spare_) {
    const int item_ = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)
                    + get_local_id(0);
    const int first_ = item_ & -width_;
#if WB_NVIDIA
    #pragma unroll
    for (int step_ = 16; step_ > 0; step_ /= 2) {
        if (step_ >= width_) continue;
        float other_;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                     : "=f"(other_) : "f"(value_), "r"(step_));
        value_ += other_;
    }
    if (width_ <= 32) return value_;
    barrier(CLK_LOCAL_MEM_FENCE);  // an earlier call may still be reading
    if (item_ % 32 == 0) spare_[item_ / 32] = value_;
    barrier(CLK_LOCAL_MEM_FENCE);
    value_ = 0;
    for (int warp_ = 0; warp_ < width_ / 32; ++warp_) value_ += spare_[first_ / 32 + warp_];
    return value_;
#else
    if (width_ == 1) return value_;
    barrier(CLK_LOCAL_MEM_FENCE);
    spare_[item_] = value_;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step_ = width_ / 2; step_ > 0; step_ /= 2) {
        if (item_ - first_ < step_) spare_[item_] += spare_[item_ + step_];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return spare_[first_];
#endif
}

#endif
