// How mma_gemm.cl moves data between global and local memory, in words of 8 elements.
//
// A and B are treated alike. Each is `width` (m or n) by k, and its rows run either `along_k` or
// along the width. A slab holds BK steps of k for `tile` (BM or BN) places, and its rows run the
// same way as the matrix's: nothing is transposed until a fragment is read. The callers pass
// constants for `tile` and `along_k`, so each function shrinks to the one case that is needed.
#ifndef WB_MMA_GEMM_SLABS_H
#define WB_MMA_GEMM_SLABS_H

// Arrays stay in registers only if their loops are unrolled. An emulation would take long to build.
#if MMA ? WB_NVIDIA : WB_MFMA_NATIVE
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)
#else
#define EACH(index, count) _Pragma("unroll 1") for (int index = 0; index < (count); ++index)
#endif
#define ITEM ((uint)get_local_id(0))

typedef wb_u32x4 word;

// Words in a slab, in one of its rows, and in each work-item's share.
#define WORDS(tile) ((tile) * BK / 8)
#define ACROSS(tile, along_k) (((along_k) ? BK : (tile)) / 8)
#define SHARE(tile) ((WORDS(tile) + WG - 1) / WG)
#define EACH_SHARE(share, tile) EACH(share, SHARE(BM > BN ? BM : BN)) \
    if (share < SHARE(tile) && (WORDS(tile) >= WG || ITEM < WORDS(tile)))

// The word at `column` of row `row + further` of a slab. The banks of local memory span 8 words,
// and a fragment takes the same word of 8 rows, which would queue for the same banks. So each span
// has its words in another order: the XOR swizzle. Unlike padding, it costs no memory.
// The pattern repeats every 8 rows. Given those as the constant `further`, the compiler keeps one
// address for many words, and folds the rest into the instruction.
WB_INLINE WB_LOCAL word *word_at(WB_LOCAL word *slab, uint row, const uint further,
                                 const uint column, const uint across) {
    row += further % 8;
    const uint swizzle = across < 8 ? row * across / 8 % across : row % 8;
    const uint bytes = 16 * (row * across + column) ^ 16 * swizzle;
    return (WB_LOCAL word *)((WB_LOCAL char *)slab + bytes) + further / 8 * 8 * across;
}

// The same slabs and swizzle, as the panel's Layout tab reads them.
#if !WGMMA
// wb slab A: along = m if TURN_A else k, length = BM if TURN_A else BK
// wb slab A: chunk = 16, ways = min(length // 8, 8), every = cdiv(64, length)
// wb slab B: along = k if TURN_B else n, length = BK if TURN_B else BN
// wb slab B: chunk = 16, ways = min(length // 8, 8), every = cdiv(64, length)
#endif

// NVIDIA copies to local memory in the background, from sm_80 on. Elsewhere the words wait in
// registers while a slab is multiplied, and `land` stores them.
#define BACKGROUND (WB_SM >= 80)

// Send for the slab that begins at place `first` and at step `done` of k. Beyond the matrix's
// edges it holds zeros, so that nothing after this needs to test a bound. Rows are `pitch` words
// apart.
WB_INLINE void fetch(word *flying, WB_LOCAL word *slab, __global const word *from, const uint pitch,
                     const int tile, const bool along_k, const int width, const int k,
                     const int first, const uint done) {
    const uint across = ACROSS(tile, along_k), row = ITEM / across, column = ITEM % across;
    const uint rows = along_k ? width : k, length = ((uint)(along_k ? k : width) + 7) / 8;
    const uint top = (along_k ? first : done) + row, left = (along_k ? done : first) / 8 + column;
    const int rows_left = left < length ? rows - top : 0;
    from += (ulong)top * pitch + left;
    EACH_SHARE(share, tile) {
        const uint down = share * (WG / across);
        const bool inside = (int)down < rows_left;
#if WB_NVIDIA
        WB_LOCAL word *to = word_at(slab, row, down, column, across);
        if (BACKGROUND)
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                         :: "r"(WB_LOCAL_ADDRESS(to)), "l"(from), "r"(inside ? 16 : 0) : "memory");
#endif
        flying[share] = 0;
        if (!BACKGROUND && inside) flying[share] = *from;
        from += (ulong)pitch * (WG / across);
    }
}

WB_INLINE void land(const word *flying, WB_LOCAL word *slab, const int tile, const bool along_k) {
    if (BACKGROUND) return;
    const uint across = ACROSS(tile, along_k);
    EACH_SHARE(share, tile)
        *word_at(slab, ITEM / across, share * (WG / across), ITEM % across, across) = flying[share];
}

// Background copies are counted in batches, one for each slab.
WB_INLINE void end_batch(void) {
#if WB_NVIDIA
    if (BACKGROUND) asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Wait until every work-item's share of the oldest slab on its way is there.
WB_INLINE void await_oldest(void) {
#if WB_NVIDIA
    if (BACKGROUND) asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The last fetches were of slabs past the end. They too must arrive before their place is reused.
WB_INLINE void await_all(void) {
#if WB_NVIDIA
    if (BACKGROUND) asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

#define ROUNDED(sum) (uint)(BRAIN ? wb_to_bfloat16(sum) : wb_to_half(sum))

// A wave copies PATCH rows of WAVE_N elements to C: by words, if C's rows are whole words.
WB_INLINE void write_rows(__global T *C, WB_LOCAL word *sorted, const uint m, const uint n,
                          const uint ldc, const uint top, const uint left) {
    const uint lane = ITEM % LANES, across = WAVE_N / 8;
    C += (ulong)top * ldc + left;
    if ((n | ldc) % 8 == 0) {
        EACH(share, (PATCH * across + LANES - 1) / LANES) {
            const uint down = share * (LANES / across), row = lane / across, column = lane % across;
            if (row + down < PATCH && top + row + down < m && left + 8 * column < n)
                ((__global word *)C)[(ulong)(row + down) * (ldc / 8) + column]
                    = *word_at(sorted, row, down, column, across);
        }
        return;
    }
    for (uint index = lane; index < PATCH * WAVE_N; index += LANES) {
        const uint row = index / WAVE_N, column = index % WAVE_N;
        WB_LOCAL ushort *bits = (WB_LOCAL ushort *)word_at(sorted, row, 0, column / 8, across);
        if (top + row < m && left + column < n)
            ((__global ushort *)C)[(ulong)row * ldc + column] = bits[column % 8];
    }
}

#endif
