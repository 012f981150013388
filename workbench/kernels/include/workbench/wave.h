// What <workbench/mfma.h> and <workbench/mma.h> share: operands, and the emulation's memory.
//
//   wb_f32x4, wb_f32x16, wb_f32x32   a lane's registers. `v[i]` is an element; `= 0` clears all
//   wb_u16x2, wb_u16x4               the bits of halves or bfloat16s
//   wb_u32x2, wb_u32x4               the same, two to a word, the first in the low bits
//   wb_to_half(x), wb_from_half(bits), wb_to_bfloat16(x), wb_from_bfloat16(bits)
//   WB_WAVE(wave, size);             at the top of a kernel whose work-group has `size` work-items
//   wb_wave                          the type of that `wave`, for passing it to a function
//
// A matrix instruction reads the registers of other lanes. To emulate it, each lane leaves its
// operands in local memory, 32 bytes a lane, and that is all that `wave` is. Where every call is
// native, the compiler drops it.
#ifndef WB_WAVE_H
#define WB_WAVE_H

#include <workbench/portable.h>

#define WB_INLINE static inline __attribute__((always_inline))

#if WB_CUDA
template <class E_, int N_> struct alignas(N_ * sizeof(E_) < 16 ? N_ * sizeof(E_) : 16) wb_vector {
    E_ at_[N_];
    wb_vector() = default;
    wb_vector(const E_ all_) { for (E_ &each_ : at_) each_ = all_; }
    E_ &operator[](const int index_) { return at_[index_]; }
    const E_ &operator[](const int index_) const { return at_[index_]; }
};
#define WB_REGISTERS(name, element, count) typedef wb_vector<element, count> name
#define WB_REQUIRE(condition, message) (void)[] { static_assert(condition, message); }

WB_INLINE ushort wb_to_half(const float x_) { return __half_as_ushort(__float2half(x_)); }
WB_INLINE float wb_from_half(const ushort bits_) { return __half2float(__ushort_as_half(bits_)); }
WB_INLINE ushort wb_to_bfloat16(const float x_) { return __bfloat16_as_ushort(bfloat16(x_)); }
WB_INLINE float wb_from_bfloat16(const ushort bits_) { return as_float((uint)bits_ << 16); }
#else
#define WB_REGISTERS(name, element, count) \
    typedef element name __attribute__((ext_vector_type(count)))
#define WB_REQUIRE(condition, message) \
    (void)sizeof(struct { _Static_assert(condition, message); int filler_; })
#ifdef __x86_64__
#pragma clang diagnostic ignored "-Wpsabi"  // wide vectors are passed only to inlined functions
#endif
#endif

WB_REGISTERS(wb_f32x4, float, 4);
WB_REGISTERS(wb_f32x16, float, 16);
WB_REGISTERS(wb_f32x32, float, 32);
WB_REGISTERS(wb_u16x2, ushort, 2);
WB_REGISTERS(wb_u16x4, ushort, 4);
WB_REGISTERS(wb_u32x2, uint, 2);
WB_REGISTERS(wb_u32x4, uint, 4);

typedef WB_LOCAL uint *wb_wave;
#define WB_WAVE(wave, size) __local uint wave[((size) + 63) / 64 * 64 * 8]

// Waves are runs of neighbouring work-items, counted along the first axis first.
WB_INLINE uint wb_item(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)
         + get_local_id(0);
}

// Each lane of a wave of `lanes` offers two sets of `count` <= 4 words. In the result, word e of
// lane l is at [e * lanes + l] for the first set, and at [(4 + e) * lanes + l] for the second.
WB_INLINE wb_wave wb_exchange(const wb_u32x4 first_, const wb_u32x4 second_, const int count_,
                              const uint lanes_, wb_wave wave_) {
    const uint lane_ = wb_item() % lanes_;
    wave_ += (wb_item() - lane_) * 8;
    barrier(CLK_LOCAL_MEM_FENCE);  // an earlier call may still be reading
    #pragma unroll
    for (int e_ = 0; e_ < 4; ++e_) {
        if (e_ >= count_) continue;
        wave_[e_ * lanes_ + lane_] = first_[e_];
        wave_[(4 + e_) * lanes_ + lane_] = second_[e_];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return wave_;
}

// The bits of the floats that four 16-bit numbers stand for.
WB_INLINE wb_u32x4 wb_widen(const wb_u16x4 bits_, const bool brain_) {
    wb_u32x4 wide_ = 0;
    #pragma unroll
    for (int e_ = 0; e_ < 4; ++e_)
        wide_[e_] = as_uint(brain_ ? wb_from_bfloat16(bits_[e_]) : wb_from_half(bits_[e_]));
    return wide_;
}

#endif
