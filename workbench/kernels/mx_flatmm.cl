// C = A B in microscaling (MX) formats, for few rows of activations and a large matrix of weights.
// A is m by k, row-major and packed. B is k by n, column-major and pre-shuffled. Each 32 elements
// along k share a scale. workbench.matrix.microscaling makes the operands. Values are decoded to
// bfloat16, which holds them exactly over float's normal range, and sums are in float.
//
// With few rows, the time is that of reading the weights, so they stay narrow until they are in
// registers. A wave of 32 work-items takes TN strips of 16 columns and walks along k. Its weights
// go straight from global memory to the lanes that multiply them, which the pre-shuffle is for.
// Only A, which all waves of the work-group need, passes through local memory. While one tile of BK
// steps is being multiplied, the next is on its way into a second set of registers.
//
//   BM          rows of a work-group: more decode each weight less often, but need more registers
//   WAVES       waves in a work-group: more decode A less often, but give fewer work-groups
//   TN          strips of a wave: more read local memory less often, but need more registers
//   BK          deeper tiles keep more loads in flight, paid for in registers and local memory
//   SPLIT_K     cut k into SLICES for separate work-groups, whose sums a second launch adds up.
//               It fills the device where n alone can't
//   PERSISTENT  launch only RESIDENT work-groups a compute unit, each taking one job after another
//   MMA         multiply on NVIDIA's tensor cores, from Ampere on, and not by plain arithmetic
//   WGMMA       take the route for Hopper, in mx/hopper.h, which also suits many rows
#pragma wb option A_DATA_TYPE = FP8, FP6, FP4, BF8, BF6
#pragma wb option B_DATA_TYPE = FP4, FP6, FP8, BF8, BF6
#pragma wb option C_DATA_TYPE = FP16, BF16
#pragma wb size m = 16, n = 4096, k = 4096
#pragma wb require k % 32 == 0
#pragma wb let A_LAYOUT = "ROW", B_LAYOUT = "COL", C_LAYOUT = "ROW"
#pragma wb let A_BITS = 4 if A_DATA_TYPE == FP4 else 8, B_BITS = 4 if B_DATA_TYPE == FP4 else 8
#pragma wb let A_BITS = 6 if A_DATA_TYPE == FP6 || A_DATA_TYPE == BF6
#pragma wb let B_BITS = 6 if B_DATA_TYPE == FP6 || B_DATA_TYPE == BF6
#pragma wb let A_MANTISSA = 1 if A_BITS == 4 else 3, B_MANTISSA = 1 if B_BITS == 4 else 3
#pragma wb let A_MANTISSA = 2 if A_DATA_TYPE == BF6 || A_DATA_TYPE == BF8
#pragma wb let B_MANTISSA = 2 if B_DATA_TYPE == BF6 || B_DATA_TYPE == BF8
#pragma wb let A_VECTOR = 1 if A_BITS == 6 else A_BITS // 2, UNROLLED = is_gpu
#pragma wb let STRIPS = cdiv(n, 16), DEPTH = cdiv(k, 128)

// The last line that holds counts, and its first value is the default. So the defaults follow the
// problem, and a winner for few rows isn't lent to many.
#pragma wb let ROOMY = compute_capability > 0 && local_mem_size >= 49152
#pragma wb tune MMA = 0
#pragma wb tune MMA = 1, 0 if ROOMY && compute_capability >= 80
#pragma wb tune WGMMA = 0
#pragma wb tune WGMMA = 1, 0 if MMA && compute_capability == 90 && local_mem_size > 65536
#pragma wb tune BM = 16, 8, 32, 64
#pragma wb tune BM = 8, 16 if m <= 8
#pragma wb tune BM = 32, 8, 16 if ROOMY && m > 16
#pragma wb tune BM = 64, 32 if ROOMY && m > 32
#pragma wb tune BM = 16 if WGMMA
#pragma wb tune BM = 32, 16 if WGMMA && m > 16
#pragma wb tune BM = 64, 32 if WGMMA && m > 32
#pragma wb tune BM = 128, 64, 96, 160, 192, 256 if WGMMA && m > 64
#pragma wb tune WAVES = 4, 1, 2, 7, 8, 14, 16
#pragma wb tune WAVES = 8, 1, 2, 4, 7, 14, 16 if ROOMY && m > 8
#pragma wb tune WAVES = 8, 4, 12, 16 if WGMMA
#pragma wb tune WAVES = 16, 4, 8, 12 if WGMMA && m <= 64 && n > 128 * max_compute_units
#pragma wb tune TN = 1, 2, 4 if !WGMMA
#pragma wb tune BK = 128, 256, 512
#pragma wb tune BK = 256, 128, 512 if ROOMY && m <= 32
#pragma wb tune BK = 128 if WGMMA
// How many work-groups of about the default size each compute unit gets, if k is not split.
#pragma wb let LOAD = cdiv(m, 64) * cdiv(n, 128) / max_compute_units
#pragma wb tune SPLIT_K = 0, 1
#pragma wb tune SPLIT_K = 1, 0 if is_gpu && LOAD < (0.5 if WGMMA else 1) && k >= 2048
#pragma wb tune SLICES = 4, 2, 3, 8, 16 if SPLIT_K
#pragma wb tune PERSISTENT = 0, 1 if !WGMMA
#pragma wb tune RESIDENT = 2, 1, 3, 4, 8 if PERSISTENT

#pragma wb let WG = 32 * WAVES, PARTS = SLICES if SPLIT_K else 1
#pragma wb let JOBS = cdiv(m, BM) * cdiv(STRIPS, WAVES * TN) * PARTS
// Every slice has as many tiles, so one form of the loop serves all. Those past k count as zeros.
#pragma wb let K_TILES = cdiv(k, BK * PARTS)
#pragma wb let HAS_HOT_LOOP = K_TILES > 2, TAIL_NUMBER = "ODD" if K_TILES % 2 else "EVEN"
#pragma wb require WG <= max_work_group_size
#pragma wb require 4 * BM * (BK + 32) + 4 * WG <= min(49152, local_mem_size) if !WGMMA
// The sums and two tiles must leave some of a work-item's registers for the rest.
#pragma wb let HELD = TN * BK // 128 * (2 * B_BITS + 1) + cdiv(BM * BK, 16 * WG) * (A_BITS // 2 + 1)
#pragma wb require TN * BM * (1 if MMA else 4) // 2 + 2 * HELD <= min(216, 65536 // WG - 32) \
    if !WGMMA
#pragma wb require BM // 2 + 32 <= 65536 // (WG + 128) - 24 if WGMMA

#pragma wb in A[m, k * A_BITS // 8], A_scales[m, cdiv(k, 32)]
#pragma wb in B[STRIPS, DEPTH, B_BITS // 2, 32, 16], B_scales[STRIPS, DEPTH, 32, 2]
#pragma wb out C[m, n]
#pragma wb scratch partial[SLICES, m, n] if SPLIT_K
#pragma wb arg tiles = K_TILES, jobs = JOBS
#pragma wb launch mx_flatmm: block = WG, \
    grid = min(JOBS, RESIDENT * max_compute_units) if PERSISTENT else JOBS if !WGMMA
#pragma wb init A = reference.mx_flatmm.elements(rng, (m, k * A_BITS // 8), A_DATA_TYPE)
#pragma wb init B = reference.mx_flatmm.elements( \
    rng, (STRIPS, DEPTH, B_BITS // 2, 32, 16), B_DATA_TYPE)
#pragma wb init A_scales = reference.mx_flatmm.scales(rng, (m, k // 32), A_DATA_TYPE)
#pragma wb init B_scales = reference.mx_flatmm.scales(rng, (STRIPS, DEPTH, 32, 2), B_DATA_TYPE)
#pragma wb expect C = reference.mx_flatmm.mx_flatmm( \
    A, A_scales, B, B_scales, A_DATA_TYPE, B_DATA_TYPE, n)
#pragma wb flops 2 * m * n * k

#include <workbench/mx/tiles.h>

typedef half FP16;
typedef bfloat16 BF16;

#include <workbench/mx/hopper.h>
#pragma wb launch add_slices: grid = cdiv(m * n, 128), block = 128 if SPLIT_K

#if !WGMMA
#define EVEN 0
#define ODD 1

// A tile's turn. Registers can't be chosen at run time, so `set` is a literal 0 or 1, and the loop
// takes two turns at once. With two slabs, one barrier a turn is enough.
//
// The next fetch has just one good place. It comes after `stage`, because an NVIDIA wave that waits
// for one load may wait for all that it has issued. It comes before the barrier, or the compiler
// would move it down to its first use. For the same reason the operands are not `restrict`, which
// would let their loads cross the barrier.
#define FETCH(set, at) {                                                                     \
    fetch_a(&held[set], A + (long)top * (k / 8) * A_BITS, A_scales + (long)top * (k / 32),   \
            m - top, k, at);                                                                 \
    fetch_b(&held[set], B, B_scales, first, chunks, at);                                     \
}
#define TURN(set, more) {                                                                    \
    stage(slabs[set], &held[set]);                                                           \
    if (more) FETCH(1 - set, chunk + CHUNKS)                                                 \
    barrier(CLK_LOCAL_MEM_FENCE);                                                            \
    multiply(sum, slabs[set], &held[set]);                                                   \
    chunk += CHUNKS;                                                                         \
}

__kernel WB_GROUP(WG)
void mx_flatmm(const int m, const int n, const int k, const int tiles, const int jobs,
               __global const uchar *A, __global const uchar *A_scales,
               __global const uchar *B, __global const uchar *B_scales,
               __global C_DATA_TYPE *restrict C, __global float *restrict partial) {
    __local uint4 slabs[2][BM * PITCH];
#if !MX_TENSOR_CORES
    __local float spare[WG];
#endif
    const int lane = get_local_id(0) % 32, wave = get_local_id(0) / 32;
    const int strips = (n + 15) / 16, chunks = (k + 127) / 128, bands = (m + BM - 1) / BM;

#if PERSISTENT
    for (int job = get_group_id(0); job < jobs; job += get_num_groups(0)) {
        barrier(CLK_LOCAL_MEM_FENCE);  // a slower wave may still be reading the last job's slab
#else
    {
        const int job = get_group_id(0);
#endif
        // Neighbouring jobs take different rows, so that they find their weights in the cache.
        const int top = job % bands * BM, slice = job / bands % PARTS;
        const int strip = (job / bands / PARTS * WAVES + wave) * TN;
        int chunk = slice * tiles * CHUNKS;
        long first[TN];  // a strip past the end repeats the last, since all must reach the barriers
        EACH(s, TN) first[s] = (long)min(strip + s, strips - 1) * chunks;
        float sum[TN][BM / 8][2][ROWS];
        EACH(s, TN) EACH(r, BM / 8) EACH(h, 2) EACH(i, ROWS) sum[s][r][h][i] = 0;

        // The hot loop leaves one tile or two, and the last one fetches nothing.
        tile held[2];
        FETCH(0, chunk)
#if HAS_HOT_LOOP
        int left = tiles;
        do {
            TURN(0, true)
            TURN(1, true)
        } while ((left -= 2) > 2);
#endif
#if TAIL_NUMBER == ODD
        TURN(0, false)
#else
        TURN(0, true)
        TURN(1, false)
#endif

        EACH(s, TN) EACH(r, BM / 8) EACH(h, 2) EACH(i, ROWS) {
#if MX_TENSOR_CORES
            const float total = sum[s][r][h][i];
            const int within = lane % 4 * 2 + i;
#else
            const float total = wb_sum(sum[s][r][h][i], 4, spare);
            const int within = i;
#endif
            const int row = top + 8 * r + within, column = (strip + s) * 16 + 8 * h + lane / 4;
            if (within / 2 == lane % 4 && row < m && column < n) {
#if SPLIT_K
                partial[((long)slice * m + row) * n + column] = total;
#else
                wb_put(C + (long)row * n + column, total);
#endif
            }
        }
    }
}
#endif

#if SPLIT_K
// The slices are added in a fixed order and rounded once, so a result is the same at every run.
__kernel void add_slices(const int m, const int n, __global const float *restrict partial,
                         __global C_DATA_TYPE *restrict C) {
    const long at = get_global_id(0), count = (long)m * n;
    if (at >= count) return;
    float total = 0;
    ALL(slice, SLICES) total += partial[slice * count + at];
    wb_put(C + at, total);
}
#endif
