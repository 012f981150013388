// Clang's builtins for AMD's cards. The matrix instructions are left to sites.py.
#ifndef __CUDACC__
#define WB_MFMA_NATIVE 0  // the native route of <workbench/mfma.h> is OpenCL C
template <class T> WB_INLINE T wb_from_first(T value) {
    return wb_from_lane(0, value, __ffsll(__activemask()) - 1);
}
WB_INLINE int wb_permute(int address, int value) {
    const wb_mask group = wb_exchange(0, 0, (uint64_t)(address >> 2 & 63) << 32 | (uint)value);
    int found = 0;
    for (int lane = 0; lane < 64; ++lane)
        if (group >> lane & 1 && wb_value_of(lane) >> 32 == __lane_id()) found = wb_value_of(lane);
    return found;
}
template <int how> WB_INLINE int wb_swizzle(int value) {
    static_assert(how < 0xC000, "is not emulated: a swizzle that rotates or reverses bits");
    const int self = __lane_id();
    const int in_half = (((self & how & 31) | (how >> 5 & 31)) ^ (how >> 10 & 31)) | (self & 32);
    return wb_from_lane(0, value, how >> 15 ? (self & ~3) | (how >> 2 * (self & 3) & 3) : in_half);
}
// The lane that a data-parallel primitive reads, or -1.
WB_INLINE int wb_dpp_source(int self, int how) {
    const int own = self & 15, row = self - own, step = how & 15;
    if (how < 0x100) return (self & ~3) | (how >> 2 * (self & 3) & 3);
    if (how < 0x110) return own + step < 16 ? self + step : -1;
    if (how < 0x120) return own >= step ? self - step : -1;
    if (how < 0x130) return row | ((own - step) & 15);
    switch (how) {
    case 0x130: return self < 63 ? self + 1 : -1;
    case 0x134: return (self + 1) & 63;
    case 0x138: return self - 1;
    case 0x13C: return (self - 1) & 63;
    case 0x140: return self ^ 15;
    case 0x141: return self ^ 7;
    case 0x142: return row - 1;
    case 0x143: return self >= 32 ? 31 : -1;
    default: return row | step;
    }
}
template <class T> WB_INLINE T wb_dpp(typename wb_same<T>::type old, T value, int how, int rows, int banks, bool zeroes) {
    const int self = __lane_id(), source = wb_dpp_source(self, how);
    const bool is_there = __activemask() >> (source & 63) & (source >= 0);
    value = wb_from_lane(0, value, source & 63);
    if (!(rows >> self / 16 & banks >> (self / 4 & 3) & 1)) return old;
    return is_there ? value : zeroes ? T(0) : old;
}
WB_INLINE uint wb_below(uint64_t mask, uint sum) { return sum + __popcll(mask & ((1ul << __lane_id()) - 1)); }
WB_INLINE float wb_median(float a, float b, float c) { return fmax(fmin(a, b), fmin(fmax(a, b), c)); }
template <class A, class B> WB_INLINE float wb_dot2(A a, B b, float sum, bool) {
    return sum + float(a.x) * float(b.x) + float(a.y) * float(b.y);
}
template <class T> WB_INLINE float wb_unpacked(uint word, int byte) { return __builtin_bit_cast(T, uchar(word >> 8 * byte)); }

#define __builtin_amdgcn_workitem_id_x() wb_index(0, 0)
#define __builtin_amdgcn_workitem_id_y() wb_index(0, 1)
#define __builtin_amdgcn_workitem_id_z() wb_index(0, 2)
#define __builtin_amdgcn_workgroup_id_x() wb_index(1, 0)
#define __builtin_amdgcn_workgroup_id_y() wb_index(1, 1)
#define __builtin_amdgcn_workgroup_id_z() wb_index(1, 2)
#define __builtin_amdgcn_wavefrontsize() 64u
#define __builtin_amdgcn_s_barrier __syncthreads
#define __builtin_amdgcn_wave_barrier __syncwarp
#define __builtin_amdgcn_ballot_w64 __ballot
#define __builtin_amdgcn_read_exec __activemask
#define __builtin_amdgcn_readfirstlane wb_from_first
#define __builtin_amdgcn_readlane(...) __shfl(__VA_ARGS__)
#define __builtin_amdgcn_ds_bpermute(address, ...) __shfl<int>(__VA_ARGS__, (address) >> 2)
#define __builtin_amdgcn_ds_permute wb_permute
#define __builtin_amdgcn_ds_swizzle(value, ...) wb_swizzle<(__VA_ARGS__)>(value)
#define __builtin_amdgcn_update_dpp wb_dpp
#define __builtin_amdgcn_mov_dpp(...) wb_dpp(0, __VA_ARGS__)
#define __builtin_amdgcn_mbcnt_lo(mask, sum) wb_below(uint(mask), sum)
#define __builtin_amdgcn_mbcnt_hi(mask, sum) wb_below(uint64_t(mask) << 32, sum)
#define __builtin_amdgcn_rcpf __frcp_rn
#define __builtin_amdgcn_rsqf rsqrtf
#define __builtin_amdgcn_sqrtf sqrtf
#define __builtin_amdgcn_exp2f exp2f
#define __builtin_amdgcn_logf log2f
#define __builtin_amdgcn_fmed3f wb_median
#define __builtin_amdgcn_fdot2 wb_dot2
#define __builtin_amdgcn_sdot4(a, b, sum, clamps) __dp4a(int(a), int(b), int(sum))
#ifdef __gfx942__
#define __builtin_amdgcn_cvt_f32_fp8 wb_unpacked<__hip_fp8_e4m3_fnuz>
#define __builtin_amdgcn_cvt_f32_bf8 wb_unpacked<__hip_fp8_e5m2_fnuz>
#endif
// These only steer the scheduling of instructions.
#define __builtin_amdgcn_sched_barrier(...) (void)0
#define __builtin_amdgcn_sched_group_barrier(...) (void)0
#define __builtin_amdgcn_iglp_opt(...) (void)0
#define __builtin_amdgcn_s_setprio(...) (void)0
#define __builtin_amdgcn_s_waitcnt(...) (void)0
#define __builtin_amdgcn_s_sleep(...) (void)0
#endif
