// C = op(A) op(B) on matrix cores, for row-major half or bfloat16 matrices of any size, with sums
// in float. op(A) is m by k and op(B) is k by n. The kernel in this file uses MFMA on AMD's CDNA,
// mma.sync on NVIDIA, and an emulation of either on any other device. Hopper's wgmma needs a kernel
// of its own, which is in mma_gemm/hopper.h.
//
// A matrix instruction multiplies so fast that the whole task is to feed it. There are three tiles:
//
//   a work-group makes BM by BN of C, and stages slabs of BK steps of A and B in local memory
//   each of its waves makes WAVE_M by WAVE_N of that, and keeps the sums in registers
//   those are square patches, each made from a fragment of A and one of B, spread over the lanes
//
//   INSTRUCTION       the patch: 16, 32 or 64 wide. A wider one reads less for each product
//   WAVE_M, WAVE_N    a larger wave tile uses each fragment more often, but needs more registers
//   WAVES_M, WAVES_N  more waves use each slab more often, but leave fewer work-groups
//   BK                deeper slabs need fewer barriers, but more local memory
//   STAGES            slabs in local memory. All but one are on their way, which hides their delay
//   FILL              work-groups wanted for each compute unit. If there are fewer tiles, k is cut
//                     into slices, whose sums pass through memory to a second kernel. 0 never cuts
#pragma wb option T = half, bfloat16
#pragma wb option TRANS_A = no, yes
#pragma wb option TRANS_B = no, yes
#pragma wb size m = 1024, n = 1024, k = 1024

// The last line that holds counts, and its first value is the default. A wave of 64 is taken for
// CDNA's. Only CUDA gives an NVIDIA card over 64 KiB of local memory.
#pragma wb let NVIDIA = compute_capability > 0, ROOMY = NVIDIA && local_mem_size > 65536
#pragma wb let LARGE = (NVIDIA || warp_size == 64) && min(m, n) >= 128 && m * n >= 1280 * 1280
#pragma wb tune INSTRUCTION = mfma_32x32x8, mfma_16x16x16, mfma_32x32x4, mfma_16x16x4, mma_16x8x16
#pragma wb tune INSTRUCTION = mfma_32x32x8, mfma_16x16x16, mfma_32x32x4, mfma_16x16x4 \
    if warp_size > 1
#pragma wb tune INSTRUCTION = mma_16x8x16 if NVIDIA
#pragma wb tune INSTRUCTION = wgmma, mma_16x8x16 if ROOMY && compute_capability == 90
#pragma wb let WGMMA = INSTRUCTION == wgmma, MMA = INSTRUCTION == mma_16x8x16 || WGMMA
#pragma wb let SIDE = 32 if INSTRUCTION == mfma_32x32x8 || INSTRUCTION == mfma_32x32x4 else 16
#pragma wb let PATCH = 64 if INSTRUCTION == mfma_32x32x4 || INSTRUCTION == mfma_16x16x4 else SIDE
#pragma wb tune WAVE_M = 32, 16, 64, 128
#pragma wb tune WAVE_N = 32, 16, 64, 128
#pragma wb tune WAVE_M = 64, 32, 128 if LARGE || PATCH == 64
#pragma wb tune WAVE_N = 64, 32, 128 if LARGE || PATCH == 64
#pragma wb tune WAVE_M = 64, 128 if WGMMA
#pragma wb tune WAVE_N = 64, 32, 96, 128, 160, 192, 224, 256 if WGMMA
#pragma wb tune WAVE_N = 128, 32, 64, 96, 160, 192, 224, 256 if WGMMA && max(m, 128) * n >= 1280**2
#pragma wb tune WAVE_N = 256, 32, 64, 96, 128, 160, 192, 224 if WGMMA && max(m, 128) * n >= 1792**2
#pragma wb tune WAVES_M = 2, 1, 4
#pragma wb tune WAVES_M = 2, 1, 3 if WGMMA
#pragma wb tune WAVES_M = 1 if WGMMA && m <= 64
#pragma wb tune WAVES_N = 2, 1, 4
#pragma wb tune WAVES_N = 1 if WGMMA
#pragma wb tune BK = 32, 16, 64
#pragma wb tune BK = 64, 32, 128 if ROOMY
#pragma wb tune BK = 64 if WGMMA
#pragma wb tune STAGES = 2, 3, 4, 5 if MMA
#pragma wb tune STAGES = 3, 2, 4, 5 if ROOMY
#pragma wb tune STAGES = 2 if WGMMA  // that route has as many as fit
#pragma wb tune FILL = 0, 1, 2, 4, 8
#pragma wb tune FILL = 2, 0, 1, 4, 8 if NVIDIA || warp_size == 64
#pragma wb tune FILL = 1, 0, 2, 3 if WGMMA

#pragma wb let LANES = 128 if WGMMA else 32 if MMA else 64, WG = WAVES_M * WAVES_N * LANES
#pragma wb let BM = WAVES_M * WAVE_M, BN = WAVES_N * WAVE_N
#pragma wb let LOCAL_BYTES = 2 * max(STAGES * (BM + BN) * BK, WAVES_M * PATCH * BN)
#pragma wb require min(WAVE_M, WAVE_N) >= PATCH && max(BM, BN) <= 256
#pragma wb require WG <= min(512, max_work_group_size)
// The sums must leave registers for the rest, and the slabs local memory for an emulation.
#pragma wb require WAVE_M * WAVE_N // LANES <= (96 if WAVES_M == 3 else 128) && BM * BN <= 36864
#pragma wb require LOCAL_BYTES + (0 if ROOMY || warp_size == 64 else 32 * max(WG, 64)) \
    <= (49152 if NVIDIA && !ROOMY else local_mem_size)

// For the panel, which draws this instruction's layout. It finds wgmma's by itself.
#pragma wb let BRAIN = T == bfloat16, SUFFIX = "bf16_1k" if BRAIN else "f16"
#pragma wb let MATRIX_INSTRUCTION = "mma_m16n8k16_bf16" if BRAIN else "mma_m16n8k16_f16" if !WGMMA
#pragma wb let MATRIX_INSTRUCTION = "mfma_f32_32x32x8" + SUFFIX if INSTRUCTION == mfma_32x32x8
#pragma wb let MATRIX_INSTRUCTION = "mfma_f32_16x16x16" + SUFFIX if INSTRUCTION == mfma_16x16x16
#pragma wb let MATRIX_INSTRUCTION = "mfma_f32_32x32x4" + SUFFIX if INSTRUCTION == mfma_32x32x4
#pragma wb let MATRIX_INSTRUCTION = "mfma_f32_16x16x4" + SUFFIX if INSTRUCTION == mfma_16x16x4

#pragma wb let TURN_A = TRANS_A == yes, TURN_B = TRANS_B == yes
#pragma wb let A_ROWS = k if TURN_A else m, A_COLUMNS = m if TURN_A else k
#pragma wb let B_ROWS = n if TURN_B else k, B_COLUMNS = k if TURN_B else n
#pragma wb in A[m, k] if !TURN_A
#pragma wb in A[k, m] if TURN_A
#pragma wb in B[k, n] if !TURN_B
#pragma wb in B[n, k] if TURN_B
#pragma wb out C[m, n]
#pragma wb expect C = reference.mma_gemm.mma_gemm(A, B, TRANS_A, TRANS_B)
#pragma wb baseline cuBLAS = torch.mm(A.T if TURN_A else A, B.T if TURN_B else B) \
    if compute_capability
#pragma wb flops 2 * m * n * k

#include <workbench/leading_dimensions.h>
#pragma wb expect C = reference.mma_gemm.mma_gemm( \
    A[:, :A_COLUMNS], B[:, :B_COLUMNS], TRANS_A, TRANS_B) if SPACED
#pragma wb expect C = np.hstack([reference.mma_gemm.mma_gemm( \
    A[:, :A_COLUMNS], B[:, :B_COLUMNS], TRANS_A, TRANS_B), C[:, n:]]) if ldc != n

// Data moves in words of 8 elements. A matrix whose rows are no whole words is padded first.
#pragma wb let PAD_A = (A_COLUMNS | lda) % 8 > 0, PAD_B = (B_COLUMNS | ldb) % 8 > 0
#pragma wb scratch padded_a[A_ROWS, cdiv(A_COLUMNS, 8) * 8] if PAD_A
#pragma wb scratch padded_b[B_ROWS, cdiv(B_COLUMNS, 8) * 8] if PAD_B
#pragma wb launch pad: grid = cdiv(A_ROWS * cdiv(A_COLUMNS, 8), 128), block = 128, \
    from = A, to = padded_a, rows = A_ROWS, columns = A_COLUMNS, stride = lda if PAD_A
#pragma wb launch pad: grid = cdiv(B_ROWS * cdiv(B_COLUMNS, 8), 128), block = 128, \
    from = B, to = padded_b, rows = B_ROWS, columns = B_COLUMNS, stride = ldb if PAD_B

// Tiles go straight to C, unless slices must be added or the copy engine can't write C's rows.
#pragma wb let TILES = cdiv(m, BM * CLUSTER_M) * cdiv(n, BN * CLUSTER_N) * CLUSTER
#pragma wb let SLICES = max(1, min(FILL * max_compute_units // TILES, k // 256))
#pragma wb let DIRECT = SLICES == 1 && !(WGMMA && (n | ldc) % 8)
#pragma wb scratch partial[SLICES, m, cdiv(n, 4) * 4] if !DIRECT
#pragma wb launch mma_gemm: grid = (TILES, SLICES), block = (WG, 1), \
    shared = LOCAL_BYTES * ROOMY if !WGMMA

#include <workbench/mfma.h>
#include <workbench/mma.h>
#include <workbench/mma_gemm/slabs.h>
#include <workbench/mma_gemm/passes.h>
#include <workbench/mma_gemm/hopper.h>
#pragma wb launch add_slices: grid = cdiv(m * cdiv(n, 4), 128), block = 128, slices = SLICES \
    if !DIRECT

#if !WGMMA
// Each of these defines `fragment`, `patch`, STEP, and how to read, multiply and store them.
#if MMA
#include <workbench/mma_gemm/nvidia.h>
#else
#include <workbench/mma_gemm/amd.h>
#endif

#define PATCHES_M (WAVE_M / PATCH)
#define PATCHES_N (WAVE_N / PATCH)
// Work-groups run down bands of this many tiles, so that those at work share much in the cache.
#define BAND 8

// Slab number `slab` of both factors goes to place `stage`: FETCH sends for it, and LAND ends that.
#define FETCH(slab, stage) {                                                                \
    fetch(flying_a, slabs_a + (stage) * WORDS(BM), a, pitch_a, BM, !TURN_A, m, k, top,      \
          (slab) * BK);                                                                     \
    fetch(flying_b, slabs_b + (stage) * WORDS(BN), b, pitch_b, BN, TURN_B, n, k, left,      \
          (slab) * BK);                                                                     \
    end_batch();                                                                            \
}
#define LAND(stage) {                                                                       \
    land(flying_a, slabs_a + (stage) * WORDS(BM), BM, !TURN_A);                             \
    land(flying_b, slabs_b + (stage) * WORDS(BN), BN, TURN_B);                              \
}
#define READ(stage, step) {                                                                 \
    EACH(i, PATCHES_M) next.a[i] = read_fragment(slabs_a + (stage) * WORDS(BM), BM,         \
        !TURN_A, true, y, i * PATCH, (step) * STEP, wave);                                  \
    EACH(j, PATCHES_N) next.b[j] = read_fragment(slabs_b + (stage) * WORDS(BN), BN,         \
        TURN_B, false, x, j * PATCH, (step) * STEP, wave);                                  \
}
typedef struct { fragment a[PATCHES_M], b[PATCHES_N]; } fragments;

__kernel WB_GROUP(WG)
void mma_gemm(const int m, const int n, const int k, const int lda, const int ldb, const int ldc,
              __global const T *A, __global const T *B, __global const T *padded_a,
              __global const T *padded_b, __global T *restrict C, __global float *partial) {
    WB_WAVE(wave, WG);
#if WB_CUDA && ROOMY
    extern __shared__ word slabs[];
#else
    __local word slabs[LOCAL_BYTES / 16];
#endif
    WB_LOCAL word *slabs_a = slabs, *slabs_b = slabs + STAGES * WORDS(BM);
    __global const word *a = (__global const word *)(padded_a ? padded_a : A);
    __global const word *b = (__global const word *)(padded_b ? padded_b : B);
    const uint pitch_a = (padded_a ? (TURN_A ? m : k) + 7u : lda) / 8;
    const uint pitch_b = (padded_b ? (TURN_B ? k : n) + 7u : ldb) / 8;

    const uint group = get_group_id(0), in_band = BAND * ((n + BN - 1) / BN);
    const uint first = group / in_band * BAND, height = min((m + BM - 1) / BM - first, (uint)BAND);
    const int top = (first + group % in_band % height) * BM, left = group % in_band / height * BN;
    const uint y = ITEM / LANES / WAVES_N * WAVE_M, x = ITEM / LANES % WAVES_N * WAVE_N;
    const ulong slice = get_group_id(1), slices = get_num_groups(1), slabs_in_k = (k - 1) / BK + 1;
    const int begin = slabs_in_k * slice / slices, end = slabs_in_k * (slice + 1) / slices;

    patch sums[PATCHES_M][PATCHES_N];
    EACH(i, PATCHES_M) EACH(j, PATCHES_N) EACH(part, PARTS) sums[i][j].part[part] = 0;
    word flying_a[SHARE(BM)], flying_b[SHARE(BN)];
    fragments next;

    EACH(slab, STAGES - 1) {
        FETCH(begin + slab, slab)
        LAND(slab)
    }
    await_oldest();
    READ(0, 0)

    // Everything is asked for early: slabs STAGES - 1 turns ahead, and fragments one step ahead.
    // So a turn's one barrier stands before its last step. It says both that the next slab has
    // arrived and that this one has been read, which frees its place for the next turn's fetch.
    for (int slab = begin, stage = 0, vacant = STAGES - 1; slab < end; ++slab) {
        EACH(step, BK / STEP) {
            const fragments now = next;
            const bool last = step == BK / STEP - 1;
            if (!last) READ(stage, step + 1)
            if (step == 0) FETCH(slab + STAGES - 1, vacant)
            if (last) {
                LAND(vacant)
                await_oldest();
                vacant = stage;
                stage = stage == STAGES - 1 ? 0 : stage + 1;
                READ(stage, 0)
            }
            EACH(i, PATCHES_M) EACH(j, PATCHES_N) multiply(&sums[i][j], now.a[i], now.b[j], wave);
        }
    }

    await_all();
    if (partial) {
        const uint pitch = ((uint)n + 3) / 4 * 4;
        EACH(i, PATCHES_M) EACH(j, PATCHES_N) EACH(part, PARTS) EACH(r, SUMS) {
            const uint row = top + y + i * PATCH + row_of(part, r);
            const uint column = left + x + j * PATCH + column_of(part, r);
            if (row < m && column < pitch)
                partial[(slice * m + row) * pitch + column] = sums[i][j].part[part][r];
        }
    }

    // A lane's sums are scattered over C. Each wave sorts them in local memory, where the slabs
    // were, a row of patches at a time.
    WB_LOCAL word *sorted = slabs + ITEM / LANES * (PATCH * WAVE_N / 8);
    EACH(i, PATCHES_M) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(j, PATCHES_N) store_patch(sorted, &sums[i][j], j * PATCH);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (!partial) write_rows(C, sorted, m, n, ldc, top + y + i * PATCH, left + x);
    }
}
#endif
