// How mx_flatmm decodes microscaling (MX) elements in registers, two at a time.
//
// An element is a sign, a few bits of exponent and a few of mantissa. So is a bfloat16, and moving
// those fields into one gives the element's value times a fixed power of two, subnormals included:
//
//   FP4        s       ee m          0       10 1          3
//   bfloat16   s 000000ee m000000    0 00000010 1000000    3 * 2^-126
//
// One multiplication undoes that power and another applies the block's scale. Both are exact
// wherever the result is a normal float. A "pair" is two bfloat16 in the halves of a uint, so every
// step serves two elements. A format is given as its `bits_` and `mantissa_`, which are constants
// once these functions are inlined: none of the tests below is made at run time.
#ifndef WB_MX_DECODE_H
#define WB_MX_DECODE_H

#include <workbench/portable.h>

// NVIDIA's bfloat16 instructions came with compute capability 8.0.
#if MMA && WB_NVIDIA && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800)
#define MX_TENSOR_CORES 1
#else
#define MX_TENSOR_CORES 0
#endif

#define MX_INLINE static inline __attribute__((always_inline))
#define MX_BOTH(half_) ((uint)(half_) * 0x10001u)
#define MX_ONES(count_) ((1u << (count_)) - 1)

MX_INLINE float mx_low(const uint pair_) { return as_float(pair_ << 16); }
MX_INLINE float mx_high(const uint pair_) { return as_float(pair_ & 0xFFFF0000u); }
MX_INLINE uint mx_shift(const uint word_, const int left_) {
    return left_ >= 0 ? word_ << left_ : word_ >> -left_;
}

// A scale byte is a bfloat16's exponent. At both ends a mantissa bit must be set: 0 is the
// subnormal 2^-127 and not zero, and 255 is NaN and not infinity.
MX_INLINE uint mx_scale(const uint byte_) {
    return MX_BOTH(byte_ << 7 | ((byte_ + 1) & 254 ? 0 : 0x40));
}

// The fields of the two codes that start at bit `at_` of each half, moved to a pair's.
MX_INLINE uint mx_fields(const uint word_, const int at_, const int bits_, const int mantissa_) {
    const int lowest_ = 7 - mantissa_;
    const uint signs_ = MX_BOTH(0x8000), rest_ = MX_BOTH(MX_ONES(bits_ - 1) << lowest_);
    if (bits_ == 4) {  // so short that one product makes both shifts, and they don't overlap
        const uint codes_ = word_ >> (at_ & 8) & MX_BOTH(15 << at_ % 8);
        return codes_ * (0x1040u >> at_ % 8) & (signs_ | rest_);
    }
    const uint magnitudes_ = mx_shift(word_, lowest_ - at_) & rest_;
    const uint pair_ = (mx_shift(word_, 16 - bits_ - at_) & signs_) | magnitudes_;
    if (bits_ < 8) return pair_;
    // The last code of E4M3 and the last four of E5M2 are not finite. Only they carry when that
    // count is added, and the carry fills the rest of the exponent with ones.
    const uint carried_ = magnitudes_ + MX_BOTH((mantissa_ == 3 ? 1 : 4) << lowest_);
    return pair_ + (carried_ & MX_BOTH(0x80 << lowest_)) * MX_ONES(mantissa_ + 1);
}

#if MX_TENSOR_CORES
MX_INLINE uint mx_times(const uint a_, const uint b_) {
    uint product_;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(product_) : "r"(a_), "r"(b_), "r"(0x80008000u));
    return product_;
}
MX_INLINE uint mx_scaled(const uint fields_, const int bias_, const uint scale_) {
    return mx_times(mx_times(fields_, MX_BOTH((254 - bias_) << 7)), scale_);
}
#else
// OpenCL lets a device read subnormals as zero, so here the exponent is put right by adding to it.
// That gives a subnormal element a leading one, which is then taken away.
MX_INLINE uint mx_scaled_one(const uint fields_, const int bias_, const uint scale_) {
    const uint magnitude_ = fields_ & 0x7FFF;
    const float normal_ = mx_low(magnitude_ + (magnitude_ < 0x7F80 ? (127 - bias_) << 7 : 0));
    const float value_ = magnitude_ < 0x80 ? 2 * normal_ - mx_low((128 - bias_) << 7) : normal_;
    return as_uint(value_ * mx_low(scale_)) >> 16 ^ (fields_ & 0x8000);
}
MX_INLINE uint mx_scaled(const uint fields_, const int bias_, const uint scale_) {
    const uint high_ = mx_scaled_one(fields_ >> 16, bias_, scale_);
    return high_ << 16 | mx_scaled_one(fields_, bias_, scale_);
}
#endif

MX_INLINE uint mx_decode(const uint word_, const int at_, const uint scale_, const int bits_,
                         const int mantissa_) {
    const int bias_ = MX_ONES(bits_ - 2 - mantissa_);
    return mx_scaled(mx_fields(word_, at_, bits_, mantissa_), bias_, scale_);
}

// Pair p of packed words. Of each four elements, one pair is the first and third and the next the
// second and fourth, because 8-bit codes lie in the right halves for that. Others are parted first.
MX_INLINE uint mx_packed_pair(const uint *words_, const int p_, const uint scale_, const int bits_,
                              const int mantissa_) {
    const int word_ = p_ / 2 * 4 * bits_ / 32, at_ = p_ / 2 * 4 * bits_ % 32;
    uint four_ = words_[word_] >> at_;
    if (at_ + 4 * bits_ > 32) four_ |= words_[word_ + 1] << (32 - at_);
    if (bits_ < 8) four_ = (four_ & 0xFFFF) | (four_ << (16 - 2 * bits_) & 0xFFFF0000u);
    return mx_decode(four_, p_ % 2 * bits_, scale_, bits_, mantissa_);
}

// The same pair of a pre-shuffled block, whose elements have been parted already.
MX_INLINE uint mx_shuffled_pair(const uint *words_, const int p_, const uint scale_,
                                const int bits_, const int mantissa_) {
    const int word_ = p_ * bits_ / 16, at_ = p_ * bits_ % 16;
    if (at_ + bits_ <= 16) return mx_decode(words_[word_], at_, scale_, bits_, mantissa_);
    const uint first_ = MX_BOTH(MX_ONES(16 - at_));  // a 6-bit code may go on in the next word
    const uint start_ = words_[word_] >> at_, end_ = words_[word_ + 1] << (16 - at_);
    return mx_decode((start_ & first_) | (end_ & ~first_), 0, scale_, bits_, mantissa_);
}

#endif
