// What the lanes of a wave do together. A lane that takes no part reads as zero.
#ifdef __CUDACC__
constexpr int warpSize = 32;
typedef uint wb_mask, wb_stated_mask;
#define WB_AWAITED(mask) (mask)
#else
constexpr int warpSize = 64;
typedef unsigned long long wb_mask;
struct wb_stated_mask {
    wb_mask bits;
    template <class M> WB_INLINE wb_stated_mask(M given) : bits(given) {}
    wb_stated_mask(int) = delete;  // HIP takes a mask of 64 bits, such as ~0ull
    wb_stated_mask(uint) = delete;  // HIP takes a mask of 64 bits, such as ~0ull
    WB_INLINE operator wb_mask() const { return bits; }
};
#define WB_AWAITED(mask) 0  // a wave moves in step, whatever the mask
#endif

WB_INLINE uint __lane_id() { return wb_index(4, 0); }
WB_INLINE wb_mask __activemask() { return wb_exchange(0, 0, 0); }
WB_INLINE void __syncwarp(wb_stated_mask mask = wb_mask(-1)) { wb_exchange(0, WB_AWAITED(mask), 0); }

template <class T> WB_INLINE T wb_from_lane(wb_mask mask, T value, int lane) {
    for (size_t done = 0; done < sizeof value; done += 8) {
        uint64_t word = 0;
        __builtin_memcpy(&word, (char *)&value + done, min(sizeof value - done, 8ul));
        wb_exchange(0, WB_AWAITED(mask), word);
        word = wb_value_of(lane);
        __builtin_memcpy((char *)&value + done, &word, min(sizeof value - done, 8ul));
    }
    return value;
}
#define WB_SHUFFLE(name, source, is_outside)                                                     \
    template <class T> WB_INLINE T name##_sync(wb_stated_mask mask, T value, int step, int width = warpSize) { \
        step &= warpSize == 32 ? 31 : -1;                                                        \
        const int self = __lane_id(), first = self & -width, other = source;                     \
        return wb_from_lane(mask, value, is_outside ? self : other & (warpSize - 1));            \
    }                                                                                            \
    template <class T> WB_INLINE T name(T value, int step, int width = warpSize) {               \
        return name##_sync(wb_mask(0), value, step, width);                                      \
    }
WB_SHUFFLE(__shfl, first + (step & (width - 1)), false)
WB_SHUFFLE(__shfl_xor, self ^ step, other >= first + width)
WB_SHUFFLE(__shfl_up, self - step, other < first)
WB_SHUFFLE(__shfl_down, self + step, other >= first + width)

// Those of the mask whose value is the one sought.
WB_INLINE wb_mask wb_having(wb_mask mask, uint64_t value, uint64_t sought) {
    const wb_mask group = wb_exchange(0, WB_AWAITED(mask), value) & (mask ? mask : -1);
    wb_mask found = 0;
    for (int lane = 0; lane < warpSize; ++lane) found |= wb_mask(wb_value_of(lane) == sought) << lane;
    return found & group;
}
WB_INLINE wb_mask __ballot_sync(wb_stated_mask mask, int test) { return wb_having(mask, test != 0, 1); }
WB_INLINE int __any_sync(wb_stated_mask mask, int test) { return __ballot_sync(mask, test) != 0; }
WB_INLINE int __all_sync(wb_stated_mask mask, int test) { return __ballot_sync(mask, !test) == 0; }
WB_INLINE int __uni_sync(wb_stated_mask mask, int test) { return wb_having(mask, test != 0, !test) == 0; }
WB_INLINE wb_mask __ballot(int test) { return __ballot_sync(wb_mask(0), test); }
WB_INLINE int __any(int test) { return __any_sync(wb_mask(0), test); }
WB_INLINE int __all(int test) { return __all_sync(wb_mask(0), test); }
template <class T> WB_INLINE wb_mask __match_any_sync(wb_stated_mask mask, T value) {
    uint64_t word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    return wb_having(mask, word, word);
}
template <class T> WB_INLINE wb_mask __match_all_sync(wb_stated_mask mask, T value, int *is_same) {
    const wb_mask same = __match_any_sync(mask, value);
    return (*is_same = same == __ballot_sync(mask, 1)) ? wb_mask(mask) : 0;
}

#define WB_REDUCE(name, T, joined)                                                           \
    WB_INLINE T __reduce_##name##_sync(wb_stated_mask mask, T a) {                                  \
        const wb_mask others = wb_exchange(0, WB_AWAITED(mask), a) & mask & ~(1ul << __lane_id()); \
        for (int lane = 0; lane < warpSize; ++lane)                                          \
            if (const T b = wb_value_of(lane); others >> lane & 1) a = joined;               \
        return a;                                                                            \
    }
WB_REDUCE(add, int, a + b) WB_REDUCE(min, int, min(a, b)) WB_REDUCE(max, int, max(a, b))
WB_REDUCE(add, uint, a + b) WB_REDUCE(min, uint, min(a, b)) WB_REDUCE(max, uint, max(a, b))
WB_REDUCE(and, uint, a & b) WB_REDUCE(or, uint, a | b) WB_REDUCE(xor, uint, a ^ b)
