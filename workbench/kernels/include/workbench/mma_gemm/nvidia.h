// mma_gemm.cl's patch on NVIDIA: 16 by 16 sums, from two mma.sync of 16 by 8 side by side.
#ifndef WB_MMA_GEMM_NVIDIA_H
#define WB_MMA_GEMM_NVIDIA_H

#define STEP 16
#define PARTS 2
typedef wb_u32x4 fragment;
typedef struct { wb_f32x4 part[PARTS]; } patch;

// A fragment is 16 places by 16 steps: four quarters of 8 by 8, which one ldmatrix deals out just
// as mma.sync wants them. Each lane points at one row of one quarter. A's registers go through the
// places first. B's go through the steps first, so that each instruction gets a neighbouring pair.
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
WB_INLINE void store_patch(__global T *C, const patch *sums, const int m, const int n,
                           const uint top, const uint left) {
    EACH(lower, 2) EACH(part, PARTS) {
        const uint row = top + 8 * lower + ITEM % 32 / 4, column = left + 8 * part + ITEM % 4 * 2;
        const float pair[2] = {sums->part[part][2 * lower], sums->part[part][2 * lower + 1]};
        __global T *to = C + (ulong)row * n + column;
        if (row >= m || column >= n) continue;
        if (n % 2 == 0) wb_store(2, to, pair);
        else EACH(e, 2) if (column + e < n) wb_put(to + e, pair[e]);
    }
}

#endif
