// mma_gemm.cl's patch on NVIDIA: 16 by 16 sums, from two mma.sync of 16 by 8 side by side.
#ifndef WB_MMA_GEMM_NVIDIA_H
#define WB_MMA_GEMM_NVIDIA_H

#define STEP 16
#define PARTS 2
#define SUMS 4
typedef wb_u32x4 fragment;
typedef struct { wb_f32x4 part[PARTS]; } patch;

// A fragment is 16 places by 16 steps: four quarters of 8 by 8, which one ldmatrix deals out just
// as mma.sync wants them. Each lane points at one row of one quarter. A's registers go through the
// places first. B's go through the steps first, so that each instruction gets a neighbouring pair.
// It begins at place `first + further`, of which `further` is a constant, and at step `done`.
WB_INLINE fragment read_fragment(WB_LOCAL word *slab, const int tile, const bool along_k,
                                 const bool of_a, const uint first, const uint further,
                                 const uint done, wb_wave wave) {
    const uint row = ITEM % 8, quarter = ITEM / 8 % 4, across = ACROSS(tile, along_k);
    const uint later_places = of_a ? quarter % 2 : quarter / 2;
    const uint later_steps = of_a ? quarter / 2 : quarter % 2;
    WB_LOCAL const word *from = along_k
        ? word_at(slab, first + 8 * later_places + row, further, done / 8 + later_steps, across)
        : word_at(slab, 8 * later_steps + row, done, (first + further) / 8 + later_places, across);
    return wb_ldmatrix(from, !along_k, wave);
}

WB_INLINE void multiply(patch *sums, const fragment a, const fragment b, wb_wave wave) {
    EACH(part, PARTS) {
        wb_u32x2 pair = b[2 * part];
        pair[1] = b[2 * part + 1];
        sums->part[part] = BRAIN ? wb_mma_m16n8k16_bf16(a, pair, sums->part[part], wave)
                                 : wb_mma_m16n8k16_f16(a, pair, sums->part[part], wave);
    }
}

// A lane holds two neighbours in each of two rows, 8 apart.
WB_INLINE uint row_of(const uint part, const uint r) { return ITEM % 32 / 4 + r / 2 * 8; }
WB_INLINE uint column_of(const uint part, const uint r) { return 8 * part + ITEM % 4 * 2 + r % 2; }

WB_INLINE void store_patch(WB_LOCAL word *sorted, const patch *sums, const uint left) {
    EACH(lower, 2) EACH(part, PARTS) {
        WB_LOCAL word *to = word_at(sorted, ITEM % 32 / 4, 8 * lower, left / 8 + part, WAVE_N / 8);
        ((WB_LOCAL uint *)to)[ITEM % 4] = ROUNDED(sums->part[part][2 * lower])
                                        | ROUNDED(sums->part[part][2 * lower + 1]) << 16;
    }
}

#endif
