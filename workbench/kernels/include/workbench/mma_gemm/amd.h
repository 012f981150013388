// mma_gemm.cl's patch on AMD: PATCH by PATCH sums, from MFMA instructions of SIDE by SIDE blocks.
//
// An instruction with one block is the whole patch. One with 2 or 4 blocks takes 64 rows of A and
// 64 columns of B, but multiplies only block by block: the patch's diagonal. With `cbsz`, all
// blocks use block `abid` of A instead, which gives one strip of SIDE by 64. So 2 or 4 instructions
// on the same registers make the patch.
#ifndef WB_MMA_GEMM_AMD_H
#define WB_MMA_GEMM_AMD_H

#define STEP (4 * 64 / PATCH)
#define PARTS (PATCH / SIDE)
#define SUMS (SIDE * PATCH / 64)
typedef wb_u16x4 fragment;

#if SIDE == 32 && PARTS == 1
typedef wb_f32x16 strip;
#define MFMA_F16 wb_mfma_f32_32x32x8f16
#define MFMA_BF16 wb_mfma_f32_32x32x8bf16_1k
#define MFMA_BF16_SHALLOW wb_mfma_f32_32x32x4bf16
#elif SIDE == 16 && PARTS == 1
typedef wb_f32x4 strip;
#define MFMA_F16 wb_mfma_f32_16x16x16f16
#define MFMA_BF16 wb_mfma_f32_16x16x16bf16_1k
#define MFMA_BF16_SHALLOW wb_mfma_f32_16x16x8bf16
#elif SIDE == 32
typedef wb_f32x32 strip;
#define MFMA_F16 wb_mfma_f32_32x32x4f16
#define MFMA_BF16 wb_mfma_f32_32x32x4bf16_1k
#define MFMA_BF16_SHALLOW wb_mfma_f32_32x32x2bf16
#else
typedef wb_f32x16 strip;
#define MFMA_F16 wb_mfma_f32_16x16x4f16
#define MFMA_BF16 wb_mfma_f32_16x16x4bf16_1k
#define MFMA_BF16_SHALLOW wb_mfma_f32_16x16x2bf16
#endif
typedef struct { strip part[PARTS]; } patch;

// A lane holds four neighbouring steps of one place, in A and in B alike. Where rows run along k,
// they are one read of 8 bytes.
// It begins at place `first + further`, of which `further` is a constant, and at step `done`.
WB_INLINE fragment read_fragment(WB_LOCAL word *slab, const int tile, const bool along_k,
                                 const bool of_a, const uint first, const uint further,
                                 const uint done, wb_wave wave) {
    const uint lane = ITEM % 64, across = ACROSS(tile, along_k);
    const uint place = first + lane % PATCH, step = lane / PATCH * 4;
    if (along_k) {
        WB_LOCAL const word *from = word_at(slab, place, further, (done + step) / 8, across);
        return ((WB_LOCAL const fragment *)from)[(done + step) / 4 % 2];
    }
    fragment gathered = 0;
    EACH(e, 4) {
        WB_LOCAL const word *from = word_at(slab, step, done + e, (place + further) / 8, across);
        gathered[e] = ((WB_LOCAL const ushort *)from)[place % 8];
    }
    return gathered;
}

// `abid` must be a literal, so the strips are written out. gfx908 takes bfloat16s two at a time.
#define ISSUE(mfma, a, b, abid) \
    sums->part[abid] = mfma(a, b, sums->part[abid], PARTS / 2, abid, 0, wave);
#if !BRAIN
#define STRIP(abid) ISSUE(MFMA_F16, a, b, abid)
#elif WB_CDNA != 1
#define STRIP(abid) ISSUE(MFMA_BF16, a, b, abid)
#else
#define STRIP(abid) \
    ISSUE(MFMA_BF16_SHALLOW, a.lo, b.lo, abid) ISSUE(MFMA_BF16_SHALLOW, a.hi, b.hi, abid)
#endif

WB_INLINE void multiply(patch *sums, const fragment a, const fragment b, wb_wave wave) {
    STRIP(0)
#if PARTS > 1
    STRIP(1)
#endif
#if PARTS > 2
    STRIP(2) STRIP(3)
#endif
}

// A lane holds one column of each block. The blocks' rows, stacked, go to the lanes in fours.
WB_INLINE uint stacked_row(const uint r) {
    return 4 * (r / 4 * (64 / SIDE) + ITEM % 64 / SIDE) + r % 4;
}
WB_INLINE uint row_of(const uint part, const uint r) { return part * SIDE + stacked_row(r) % SIDE; }
WB_INLINE uint column_of(const uint part, const uint r) {
    return stacked_row(r) / SIDE * SIDE + ITEM % SIDE;
}

WB_INLINE void store_patch(WB_LOCAL word *sorted, const patch *sums, const uint left) {
    EACH(part, PARTS) EACH(r, SUMS) {
        const uint column = left + column_of(part, r);
        WB_LOCAL word *to = word_at(sorted, row_of(0, r), part * SIDE, column / 8, WAVE_N / 8);
        ((WB_LOCAL ushort *)to)[column % 8] = ROUNDED(sums->part[part][r]);
    }
}

#endif
