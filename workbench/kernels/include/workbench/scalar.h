// One kernel for real and complex numbers of every precision. Declare the option T, with any of
// float, double, half, complex64 and complex128, and include this.
//
//   element                   what memory holds
//   number                    what arithmetic, alpha and beta use: float where T is half
//   real                      a number's real part
//   COMPLEX                   1 or 0
//   ELEMENT_BYTES, NUMBER_BYTES, MAD_FLOPS   for directives; MAD_FLOPS is 2, or 8 if complex
//
//   num_get(p), num_put(p, v) one element of global memory, converted
//   num_load(N, to, from)     N = 1, 2, 4 or 8 elements into a private array, by vector loads
//   num_store(N, to, from)    the reverse; the global address must be a multiple of N elements
//   num_of(r), num_real(a)    a number from a real, and a number less its imaginary part
//   num_add(a, b), num_mul(a, b), num_mad(a, b, c), num_conj(a), num_is_zero(a)
//   num_update(p, alpha, v, beta)  *p = alpha v + beta *p, without reading *p if beta is 0
//   num_sum(v, width, spare)  the sum of v over each `width` neighbouring work-items
//   num_swap(v, mask)         on NVIDIA only: v of the warp's lane whose index differs by `mask`
#ifndef WB_SCALAR_H
#define WB_SCALAR_H

#pragma wb let COMPLEX = T == "complex64" || T == "complex128"
#pragma wb let WB_DOUBLE = T == "double" || T == "complex128"
#pragma wb let NUMBER_BYTES = (8 if WB_DOUBLE else 4) * (2 if COMPLEX else 1)
#pragma wb let ELEMENT_BYTES = 2 if T == "half" else NUMBER_BYTES
#pragma wb let MAD_FLOPS = 8 if COMPLEX else 2
#pragma wb type element = complex64, number = complex64 if T == "complex64"
#pragma wb type element = complex128, number = complex128 if T == "complex128"

#include <workbench/portable.h>

#define WB_INLINE static inline __attribute__((always_inline))

#if WB_DOUBLE
typedef double real;
typedef double2 wb_pair;
#else
typedef float real;
typedef float2 wb_pair;
#endif

#if COMPLEX
typedef wb_pair element;
typedef wb_pair number;

WB_INLINE number num_make(const real re_, const real im_) {
    number made_;
    made_.x = re_;
    made_.y = im_;
    return made_;
}
WB_INLINE number num_get(__global const element *from_) { return *from_; }
WB_INLINE void num_put(__global element *to_, const number v_) { *to_ = v_; }
WB_INLINE number num_of(const real r_) { return num_make(r_, 0); }
WB_INLINE number num_real(const number a_) { return num_make(a_.x, 0); }
WB_INLINE number num_conj(const number a_) { return num_make(a_.x, -a_.y); }
WB_INLINE bool num_is_zero(const number a_) { return a_.x == 0 && a_.y == 0; }
WB_INLINE number num_add(const number a_, const number b_) {
    return num_make(a_.x + b_.x, a_.y + b_.y);
}
WB_INLINE number num_mul(const number a_, const number b_) {
    return num_make(a_.x * b_.x - a_.y * b_.y, a_.x * b_.y + a_.y * b_.x);
}
// Bracketed so that it contracts to four fused multiply-adds.
WB_INLINE number num_mad(const number a_, const number b_, const number c_) {
    return num_make(a_.x * b_.x + (c_.x - a_.y * b_.y), a_.x * b_.y + (c_.y + a_.y * b_.x));
}

// N complex numbers travel as 2 N reals. wb_load needs that count as one literal.
#define WB_PAIRS(N, REALS)                                                                        \
    WB_INLINE void num_load##N(number *to_, __global const element *from_) {                      \
        real parts_[REALS];                                                                       \
        wb_load(REALS, parts_, (__global const real *)from_);                                     \
        _Pragma("unroll")                                                                         \
        for (int i_ = 0; i_ < N; ++i_) to_[i_] = num_make(parts_[2 * i_], parts_[2 * i_ + 1]);    \
    }                                                                                             \
    WB_INLINE void num_store##N(__global element *to_, const number *from_) {                     \
        real parts_[REALS];                                                                       \
        _Pragma("unroll")                                                                         \
        for (int i_ = 0; i_ < REALS; ++i_) parts_[i_] = i_ % 2 ? from_[i_ / 2].y : from_[i_ / 2].x; \
        wb_store(REALS, (__global real *)to_, parts_);                                            \
    }
WB_PAIRS(1, 2) WB_PAIRS(2, 4) WB_PAIRS(4, 8) WB_PAIRS(8, 16)
#define WB_NUMBERED(name, N) name##N
#define num_load(N, to, from) WB_NUMBERED(num_load, N)(to, from)
#define num_store(N, to, from) WB_NUMBERED(num_store, N)(to, from)

#else
typedef T element;
typedef real number;

WB_INLINE number num_get(__global const element *from_) { return wb_get(from_); }
WB_INLINE void num_put(__global element *to_, const number v_) { wb_put(to_, v_); }
WB_INLINE number num_of(const real r_) { return r_; }
WB_INLINE number num_real(const number a_) { return a_; }
WB_INLINE number num_conj(const number a_) { return a_; }
WB_INLINE bool num_is_zero(const number a_) { return a_ == 0; }
WB_INLINE number num_add(const number a_, const number b_) { return a_ + b_; }
WB_INLINE number num_mul(const number a_, const number b_) { return a_ * b_; }
WB_INLINE number num_mad(const number a_, const number b_, const number c_) { return a_ * b_ + c_; }
#define num_load(N, to, from) wb_load(N, to, from)
#define num_store(N, to, from) wb_store(N, to, from)
#endif

// As in BLAS, beta = 0 means that the old value is not read: it may be NaN.
WB_INLINE void num_update(__global element *to_, const number alpha_, const number v_,
                          const number beta_) {
    const number scaled_ = num_mul(alpha_, v_);
    num_put(to_, num_is_zero(beta_) ? scaled_ : num_mad(beta_, num_get(to_), scaled_));
}

#if WB_NVIDIA
// A shuffle moves 32 bits. All 32 lanes of the warp must call it together.
WB_INLINE real wb_swap(const real v_, const int mask_) {
    real other_;
#if WB_DOUBLE
    asm volatile("{ .reg .b32 low, high; mov.b64 {low, high}, %1;"
                 " shfl.sync.bfly.b32 low, low, %2, 31, -1;"
                 " shfl.sync.bfly.b32 high, high, %2, 31, -1; mov.b64 %0, {low, high}; }"
                 : "=d"(other_) : "d"(v_), "r"(mask_));
#else
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other_) : "f"(v_), "r"(mask_));
#endif
    return other_;
}
WB_INLINE number num_swap(const number v_, const int mask_) {
#if COMPLEX
    return num_make(wb_swap(v_.x, mask_), wb_swap(v_.y, mask_));
#else
    return wb_swap(v_, mask_);
#endif
}
#endif

// Every work-item of the group must call this, and each gets its own team's sum. `width` is a
// power of two that divides the group's size, and `spare` has a number for each work-item.
WB_INLINE number num_sum(number v_, const int width_, WB_LOCAL number *spare_) {
    const int item_ = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)
                    + get_local_id(0);
    const int first_ = item_ & -width_;
#if WB_NVIDIA
    #pragma unroll
    for (int step_ = 16; step_ > 0; step_ /= 2)
        if (step_ < width_) v_ = num_add(v_, num_swap(v_, step_));
    if (width_ <= 32) return v_;
    barrier(CLK_LOCAL_MEM_FENCE);  // an earlier call may still be reading
    if (item_ % 32 == 0) spare_[item_ / 32] = v_;
    barrier(CLK_LOCAL_MEM_FENCE);
    v_ = spare_[first_ / 32];
    for (int warp_ = 1; warp_ < width_ / 32; ++warp_) v_ = num_add(v_, spare_[first_ / 32 + warp_]);
    return v_;
#else
    if (width_ == 1) return v_;
    barrier(CLK_LOCAL_MEM_FENCE);
    spare_[item_] = v_;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step_ = width_ / 2; step_ > 0; step_ /= 2) {
        if (item_ - first_ < step_) spare_[item_] = num_add(spare_[item_], spare_[item_ + step_]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return spare_[first_];
#endif
}

#endif
