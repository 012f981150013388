// NVIDIA's tensor-core instructions on any device: inline PTX on NVIDIA, through CUDA or OpenCL,
// and elsewhere emulated lane for lane. The 32 lanes of a warp make each call together.
//
//   WB_WAVE(wave, 32);
//   wb_f32x4 d = wb_mma_m16n8k16_f16(a, b, c, wave);  D = A B + C; a is wb_u32x4, b wb_u32x2
//   wb_f32x4 d = wb_mma_m16n8k8_f16(a, b, c, wave);   a is wb_u32x2, b uint. Both also as _bf16
//   wb_u32x4 v = wb_ldmatrix(row, transposed, wave);  four 8 by 8 matrices from local memory
//
// With g = lane / 4 and t = lane % 4, each register holds two neighbours:
//
//   a[r]     A[g + 8 (r % 2)][8 (r / 2) + 2 t], and the next along k
//   b[r]     B[8 r + 2 t][g], and the next along k
//   d[r]     D[g + 8 (r / 2)][2 t + r % 2] alone
//   v[r]     row g, column 2 t of matrix r, and the next column; or of its transpose. Lane l passes
//            the address of row l % 8 of matrix l / 8, which must be a multiple of 16 bytes
//
// The emulation has barriers, so every work-item of the group must make every call. WB_SM is the
// compute capability, such as 80, or 0 off NVIDIA. Below 75 all is emulated, and below 80 bf16 is.
// Test it with `if`, not `#if`: in OpenCL, only the optimiser knows it.
#ifndef WB_MMA_H
#define WB_MMA_H

#include <workbench/wave.h>

#if WB_CUDA
#define WB_SM (__CUDA_ARCH__ / 10)
#elif WB_NVIDIA
#define WB_SM (__nvvm_reflect("__CUDA_ARCH") / 10)
#else
#define WB_SM 0
#endif

#if WB_CUDA
#define WB_LOCAL_ADDRESS(pointer) (uint)__cvta_generic_to_shared(pointer)
#else
#define WB_LOCAL_ADDRESS(pointer) (uint)(size_t)(pointer)
#endif

WB_INLINE wb_f32x4 wb_four(const float d0_, const float d1_, const float d2_, const float d3_) {
    wb_f32x4 d_ = d0_;
    d_[1] = d1_, d_[2] = d2_, d_[3] = d3_;
    return d_;
}
#define WB_MMA_K8(type) {                                                                          \
    float d0_ = d_[0], d1_ = d_[1], d2_ = d_[2], d3_ = d_[3];                                      \
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32." type "." type ".f32"                      \
                 " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"                            \
                 : "+f"(d0_), "+f"(d1_), "+f"(d2_), "+f"(d3_) : "r"(a_[0]), "r"(a_[1]), "r"(b_));  \
    return wb_four(d0_, d1_, d2_, d3_);                                                       \
}
#define WB_MMA_K16(type) {                                                                         \
    float d0_ = d_[0], d1_ = d_[1], d2_ = d_[2], d3_ = d_[3];                                      \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32"                     \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                \
                 : "+f"(d0_), "+f"(d1_), "+f"(d2_), "+f"(d3_)                                      \
                 : "r"(a_[0]), "r"(a_[1]), "r"(a_[2]), "r"(a_[3]), "r"(b_[0]), "r"(b_[1]));        \
    return wb_four(d0_, d1_, d2_, d3_);                                                       \
}

WB_INLINE wb_u32x4 wb_widen_words(const uint first_, const uint second_, const bool brain_) {
    wb_u16x4 bits_ = 0;
    bits_[0] = first_, bits_[1] = first_ >> 16, bits_[2] = second_, bits_[3] = second_ >> 16;
    return wb_widen(bits_, brain_);
}

WB_INLINE wb_f32x4 wb_mma_k8(const wb_u32x2 a_, const uint b_, wb_f32x4 d_, const bool brain_,
                             wb_wave wave_) {
#if WB_NVIDIA
    if (WB_SM >= 80 && brain_) WB_MMA_K8("bf16")
    if (WB_SM >= 75 && !brain_) WB_MMA_K8("f16")
#endif
    const wb_wave all_ = wb_exchange(wb_widen_words(a_[0], a_[1], brain_),
                                     wb_widen_words(b_, 0, brain_), 4, 32, wave_);
    const uint lane_ = wb_item() % 32;
    for (int k_ = 0; k_ < 8; ++k_) {
        #pragma unroll
        for (int r_ = 0; r_ < 4; ++r_) {
            const uint row_ = lane_ / 4, column_ = 2 * (lane_ % 4) + r_ % 2;
            d_[r_] += as_float(all_[(r_ / 2 * 2 + k_ % 2) * 32 + 4 * row_ + k_ / 2])
                    * as_float(all_[(4 + k_ % 2) * 32 + 4 * column_ + k_ / 2]);
        }
    }
    return d_;
}

// The registers of the deeper instruction are those of two shallow ones, side by side.
WB_INLINE wb_f32x4 wb_mma_k16(const wb_u32x4 a_, const wb_u32x2 b_, wb_f32x4 d_, const bool brain_,
                              wb_wave wave_) {
#if WB_NVIDIA
    if (WB_SM >= 80 && brain_) WB_MMA_K16("bf16")
    if (WB_SM >= 80 && !brain_) WB_MMA_K16("f16")
#endif
    wb_u32x2 early_ = a_[0], late_ = a_[2];
    early_[1] = a_[1], late_[1] = a_[3];
    return wb_mma_k8(late_, b_[1], wb_mma_k8(early_, b_[0], d_, brain_, wave_), brain_, wave_);
}

#define wb_mma_m16n8k8_f16(a, b, c, wave) wb_mma_k8(a, b, c, false, wave)
#define wb_mma_m16n8k8_bf16(a, b, c, wave) wb_mma_k8(a, b, c, true, wave)
#define wb_mma_m16n8k16_f16(a, b, c, wave) wb_mma_k16(a, b, c, false, wave)
#define wb_mma_m16n8k16_bf16(a, b, c, wave) wb_mma_k16(a, b, c, true, wave)

#define WB_LDMATRIX(form)                                                                          \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(v0_), "=r"(v1_), "=r"(v2_), "=r"(v3_) : "r"(WB_LOCAL_ADDRESS(row_))        \
                 : "memory")

WB_INLINE wb_u32x4 wb_ldmatrix(WB_LOCAL const void *row_, const bool transposed_, wb_wave wave_) {
    wb_u32x4 v_ = 0;
#if WB_NVIDIA
    if (WB_SM >= 75) {
        uint v0_, v1_, v2_, v3_;
        if (transposed_) WB_LDMATRIX(".trans");
        else WB_LDMATRIX("");
        v_[0] = v0_, v_[1] = v1_, v_[2] = v2_, v_[3] = v3_;
        return v_;
    }
#endif
    const wb_wave all_ = wb_exchange(*(WB_LOCAL const wb_u32x4 *)row_, v_, 4, 32, wave_);
    const uint g_ = wb_item() % 32 / 4, t_ = wb_item() % 4;
    #pragma unroll
    for (int r_ = 0; r_ < 4; ++r_) {
        const wb_wave pairs_ = all_ + g_ / 2 * 32 + 8 * r_ + 2 * t_;
        const uint shift_ = g_ % 2 * 16;
        v_[r_] = transposed_ ? (pairs_[0] >> shift_ & 0xFFFF) | pairs_[1] >> shift_ << 16
                             : all_[t_ * 32 + 8 * r_ + g_];
    }
    return v_;
}

#endif
