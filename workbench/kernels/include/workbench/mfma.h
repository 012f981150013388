// AMD's matrix instructions on any device: native on CDNA, and elsewhere emulated lane for lane.
//
//   WB_WAVE(wave, 64);
//   wb_f32x16 d = 0;
//   d = wb_mfma_f32_32x32x8f16(a, b, d, cbsz, abid, blgp, wave);
//
// Names and arguments are those of clang's __builtin_amdgcn_mfma_*, with `wave` added. The 64 lanes
// of a wave compute D = A B + C together, for one block or for several independent ones.
//
//   blocks        2         1         4         1          16       a and b
//   …f32          32x32x1   32x32x2   16x16x1   16x16x4    4x4x1    float
//   …f16          32x32x4   32x32x8   16x16x4   16x16x16   4x4x4    wb_u16x4
//   …bf16         32x32x2   32x32x4   16x16x2   16x16x8    4x4x2    wb_u16x2   gfx908 and gfx90a
//   …bf16_1k      32x32x4   32x32x8   16x16x4   16x16x16   4x4x4    wb_u16x4   from gfx90a on
//   c and d       wb_f32x32 wb_f32x16 wb_f32x16 wb_f32x4   wb_f32x4
//
//   cbsz, abid    in each run of 2^cbsz blocks, all use the A of block number abid
//   blgp          whose B a lane uses: 0 its own; 1, 2 that of lanes 0-31, or 32-63; 3 that of the
//                 lane 16 further on; 4 to 7 that of lanes 0-15, 16-31, 32-47 or 48-63
//
// The modifiers are literal constants. The emulation has barriers, so every work-item of the group
// must make every call. WB_MFMA_NATIVE is 1 or 0; define it as 0 first to emulate on CDNA too.
#ifndef WB_MFMA_H
#define WB_MFMA_H

#include <workbench/wave.h>

#if defined(__gfx908__)
#define WB_CDNA 1
#elif defined(__gfx90a__)
#define WB_CDNA 2
#elif defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
#define WB_CDNA 3
#elif defined(__gfx950__)
#define WB_CDNA 4
#else
#define WB_CDNA 0
#endif
#ifndef WB_MFMA_NATIVE
#define WB_MFMA_NATIVE (WB_CDNA > 0)
#endif

#if WB_MFMA_NATIVE
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
WB_REGISTERS(wb_native_f16x4, half, 4);
WB_REGISTERS(wb_native_i16x2, short, 2);
WB_REGISTERS(wb_native_i16x4, short, 4);
WB_INLINE float wb_operand_f32_(const float v_) { return v_; }
WB_INLINE wb_native_f16x4 wb_operand_f16_(const wb_u16x4 v_) {
    return __builtin_astype(v_, wb_native_f16x4);
}
WB_INLINE wb_native_i16x2 wb_operand_bf16_(const wb_u16x2 v_) {
    return __builtin_astype(v_, wb_native_i16x2);
}
WB_INLINE wb_native_i16x4 wb_operand_bf16_1k_(const wb_u16x4 v_) {
    return __builtin_astype(v_, wb_native_i16x4);
}
#define WB_MFMA_CALL(name, kind, side, sums, a, b, c, cbsz, abid, blgp, wave) \
    __builtin_amdgcn_mfma_f32_##name(wb_operand_##kind(a), wb_operand_##kind(b), c,   \
                                     cbsz, abid, blgp)

#else
// The emulation takes each lane's 1, 2 or 4 elements as the bits of floats.
WB_INLINE wb_u32x4 wb_operand_f32_(const float v_) { return as_uint(v_); }
WB_INLINE wb_u32x4 wb_operand_f16_(const wb_u16x4 v_) { return wb_widen(v_, false); }
WB_INLINE wb_u32x4 wb_operand_bf16_1k_(const wb_u16x4 v_) { return wb_widen(v_, true); }
WB_INLINE wb_u32x4 wb_operand_bf16_(const wb_u16x2 v_) {
    wb_u16x4 four_ = 0;
    four_[0] = v_[0];
    four_[1] = v_[1];
    return wb_widen(four_, true);
}

WB_INLINE uint wb_blgp_lane(const uint lane_, const int blgp_) {
    if (blgp_ >= 4) return lane_ % 16 + 16 * (blgp_ - 4);
    if (blgp_ == 3) return (lane_ + 16) % 64;
    return blgp_ ? lane_ % 32 + 32 * (blgp_ - 1) : lane_;
}

// Stack the blocks' rows, `span` in all. Lane l holds `count` steps of k for row l % span of A and
// for that column of B; the next `count` are in lane l + span. D's stacked rows are dealt out in
// fours: a set of `side` lanes takes four rows into four registers, then the next set does.
WB_INLINE void wb_mfma_sums(float *d_, const uint sums_, const uint side_, const int count_,
                            const int cbsz_, const int abid_, const int blgp_, const wb_wave all_) {
    const uint lane_ = wb_item() % 64, span_ = sums_ * 64 / side_;
    #pragma unroll 1
    for (uint four_ = 0; four_ < sums_ / 4; ++four_, d_ += 4) {
        const uint stacked_ = 4 * (four_ * (64 / side_) + lane_ / side_), block_ = stacked_ / side_;
        const uint row_ = ((block_ >> cbsz_ << cbsz_) + abid_) * side_ + stacked_ % side_;
        const uint column_ = block_ * side_ + lane_ % side_;
        #pragma unroll 1
        for (uint k_ = 0; k_ < 64 / span_ * count_; ++k_) {
            const uint e_ = k_ % count_, along_ = k_ / count_ * span_;
            const float b_ = as_float(all_[(4 + e_) * 64 + wb_blgp_lane(along_ + column_, blgp_)]);
            const wb_wave a_ = all_ + e_ * 64 + along_ + row_;
            for (int i_ = 0; i_ < 4; ++i_) d_[i_] += as_float(a_[i_]) * b_;
        }
    }
}
#define WB_MFMA_EMULATION(sums)                                                                    \
    WB_INLINE wb_f32x##sums wb_mfma_##sums(const wb_u32x4 a_, const wb_u32x4 b_,                   \
            const wb_f32x##sums c_, const uint side_, const int count_, const int cbsz_,           \
            const int abid_, const int blgp_, wb_wave wave_) {                                     \
        const wb_wave all_ = wb_exchange(a_, b_, count_, 64, wave_);                               \
        union { wb_f32x##sums whole_; float each_[sums]; } d_ = {c_};                              \
        wb_mfma_sums(d_.each_, sums, side_, count_, cbsz_, abid_, blgp_, all_);                    \
        return d_.whole_;                                                                          \
    }
WB_MFMA_EMULATION(4) WB_MFMA_EMULATION(16) WB_MFMA_EMULATION(32)
#define WB_MFMA_CALL(name, kind, side, sums, a, b, c, cbsz, abid, blgp, wave)                      \
    wb_mfma_##sums(wb_operand_##kind(a), wb_operand_##kind(b), c, side, WB_COUNT_##kind,           \
                   cbsz, abid, blgp, wave)
#endif

// Elements in a lane's a or b, and whether the target has the instructions of that kind.
#define WB_COUNT_f32_ 1
#define WB_COUNT_f16_ 4
#define WB_COUNT_bf16_ 2
#define WB_COUNT_bf16_1k_ 4
#define WB_HAS_f32_ (void)0
#define WB_HAS_f16_ (void)0
#define WB_HAS_bf16_ WB_REQUIRE(!WB_MFMA_NATIVE || WB_CDNA <= 2, \
    "only gfx908 and gfx90a have this bf16 instruction: use a bf16_1k one")
#define WB_HAS_bf16_1k_ WB_REQUIRE(!WB_MFMA_NATIVE || WB_CDNA >= 2, \
    "gfx908 has no bf16_1k instructions: use a bf16 one")

// The compiler would encode any modifier, also one to which the instruction gives no meaning.
#define WB_MFMA(name, kind, side, sums, a, b, c, cbsz, abid, blgp, wave) (                         \
    WB_HAS_##kind,                                                                                 \
    WB_REQUIRE((cbsz) >= 0 && (cbsz) <= 4 && side * side << (cbsz) <= sums * 64,                   \
               "2^cbsz must not exceed the number of blocks"),                                     \
    WB_REQUIRE((abid) >= 0 && (abid) >> (cbsz) == 0, "abid must be from 0 to 2^cbsz - 1"),         \
    WB_REQUIRE((blgp) >= 0 && (blgp) <= 7, "blgp must be from 0 to 7"),                            \
    WB_REQUIRE(!WB_MFMA_NATIVE || WB_CDNA <= 2 || (blgp) == 0 || WB_COUNT_##kind == 1              \
                   || side * side < sums * 64,                                                     \
               "from gfx942 on, 16-bit instructions with one block have no blgp"),                 \
    (void)(wave),                                                                                  \
    WB_MFMA_CALL(name, kind, side, sums, a, b, c, cbsz, abid, blgp, wave))

#define wb_mfma_f32_32x32x1f32(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x1f32, f32_, 32, 32, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_32x32x2f32(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x2f32, f32_, 32, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x1f32(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x1f32, f32_, 16, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x4f32(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x4f32, f32_, 16, 4, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_4x4x1f32(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(4x4x1f32, f32_, 4, 4, a, b, c, cbsz, abid, blgp, wave)

#define wb_mfma_f32_32x32x4f16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x4f16, f16_, 32, 32, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_32x32x8f16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x8f16, f16_, 32, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x4f16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x4f16, f16_, 16, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x16f16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x16f16, f16_, 16, 4, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_4x4x4f16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(4x4x4f16, f16_, 4, 4, a, b, c, cbsz, abid, blgp, wave)

#define wb_mfma_f32_32x32x2bf16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x2bf16, bf16_, 32, 32, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_32x32x4bf16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x4bf16, bf16_, 32, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x2bf16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x2bf16, bf16_, 16, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x8bf16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x8bf16, bf16_, 16, 4, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_4x4x2bf16(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(4x4x2bf16, bf16_, 4, 4, a, b, c, cbsz, abid, blgp, wave)

#define wb_mfma_f32_32x32x4bf16_1k(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x4bf16_1k, bf16_1k_, 32, 32, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_32x32x8bf16_1k(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(32x32x8bf16_1k, bf16_1k_, 32, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x4bf16_1k(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x4bf16_1k, bf16_1k_, 16, 16, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_16x16x16bf16_1k(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(16x16x16bf16_1k, bf16_1k_, 16, 4, a, b, c, cbsz, abid, blgp, wave)
#define wb_mfma_f32_4x4x4bf16_1k(a, b, c, cbsz, abid, blgp, wave) \
    WB_MFMA(4x4x4bf16_1k, bf16_1k_, 4, 4, a, b, c, cbsz, abid, blgp, wave)

#endif
