// The three things that mx_flatmm does with a tile of BK steps along k: fetch, stage and multiply.
//
// Weights come in chunks of 16 columns by 4 blocks. Lane 4 g + t of a wave holds block t of the
// columns g and g + 8, each with its one scale. That suits mma.sync m16n8k16 with the weights as
// its first operand: there the lane supplies four steps of the rows g and g + 8, and the same four
// steps of column g of the second. Which steps they are doesn't matter to a sum, as long as both
// operands agree. So the lane reads block t of the activations' row g, and no value changes lanes.
#ifndef WB_MX_TILES_H
#define WB_MX_TILES_H

#include <workbench/mx/decode.h>

// A GPU keeps an array in registers only if every index is a constant, so it needs EACH loop
// unrolled. A CPU would just take longer to build. ALL is for short loops, and is always unrolled.
#if UNROLLED
#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)
#else
#define EACH(index, count) _Pragma("nounroll") for (int index = 0; index < (count); ++index)
#endif
#define ALL(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

#if !WGMMA
#define CHUNKS (BK / 128)
// A is fetched in pieces of 16 elements, which fill 2, 3 or 4 words. A work-item has SHARE of them.
#define PIECES (BK / 16)
#define A_WORDS (A_BITS / 2)
#define SHARE ((BM * PIECES + WG - 1) / WG)
// A slab holds A's tile as bfloat16, a quarter of a block to each uint4. This order and the padding
// give each eight neighbouring lanes different banks, both as they write and as they read.
#define PITCH (BK / 8 + 4)
#define PLACE(row, chunk, block, quarter) \
    ((row) * PITCH + (chunk) * 16 + (quarter) % 2 * 8 + (quarter) / 2 * 4 + (block))
// A lane's sums for each strip and each 8 rows. The tensor cores add up a column's four lanes, and
// leave each with two rows. Without them, a lane has its own block's part of all eight.
#define ROWS (MX_TENSOR_CORES ? 2 : 8)
// So a lane reads every eighth row of A, from row g on, or every row.
#define ROW_STEP (MX_TENSOR_CORES ? 8 : 1)

// A work-item's part of one tile, still encoded.
typedef struct {
    uint a[SHARE][A_WORDS], a_scales[SHARE];
    uint b[TN][CHUNKS][2 * B_BITS], b_scales[TN][CHUNKS];
} tile;

// `A` and `scales` start at the tile's first row, and `rows` are left. Past them or k, A is zero.
MX_INLINE void fetch_a(tile *to, __global const uchar *A, __global const uchar *scales,
                       const int rows, const int k, const int chunk) {
    EACH(i, SHARE) {
        const uint index = (uint)get_local_id(0) + i * WG, pieces = (uint)k / 16;
        const uint row = index / PIECES, piece = chunk * 8 + index % PIECES;
        ALL(w, A_WORDS) to->a[i][w] = 0;
        to->a_scales[i] = 0;
        if (row < min(rows, BM) && piece < pieces) {
            const uint at = row * pieces + piece;
            ALL(w, A_WORDS / A_VECTOR)
                wb_load(A_VECTOR, to->a[i] + w, (__global const uint *)A + (ulong)at * A_WORDS + w);
            to->a_scales[i] = scales[at / 2];
        }
    }
}

// Each load takes 16 bytes a lane, and 512 in a row for the wave. `first` has, for each strip, the
// place of its first chunk. Past k, B is zero too: a NaN that was read again would spoil the sums.
MX_INLINE void fetch_b(tile *to, __global const uchar *B, __global const uchar *scales,
                       const long *first, const int chunks, const int chunk) {
    const uint lane = get_local_id(0) % 32;
    EACH(c, CHUNKS) EACH(s, TN) {
        ALL(w, 2 * B_BITS) to->b[s][c][w] = 0;
        to->b_scales[s][c] = 0;
        if (chunk + c >= chunks) continue;
        const long at = first[s] + chunk;
        __global const uint *words = (__global const uint *)B + at * (64 * B_BITS) + lane * 4;
        ALL(l, B_BITS / 2) wb_load(4, to->b[s][c] + 4 * l, words + c * 64 * B_BITS + l * 128);
        to->b_scales[s][c] = ((__global const ushort *)scales + at * 32 + lane)[c * 32];
    }
}

// Every wave needs all of A's tile, so the work-group decodes it once, into local memory.
MX_INLINE void stage(WB_LOCAL uint4 *slab, const tile *from) {
    EACH(i, SHARE) {
        const uint index = (uint)get_local_id(0) + i * WG, piece = index % PIECES;
        if ((i + 1) * WG > BM * PIECES && index >= BM * PIECES) break;
        WB_LOCAL uint4 *to = slab + PLACE(index / PIECES, piece / 8, piece / 2 % 4, piece % 2 * 2);
        const uint scale = mx_scale(from->a_scales[i]);
        EACH(q, 2) {
            uint x[4];
            EACH(p, 4) x[p] = mx_packed_pair(from->a[i], 4 * q + p, scale, A_BITS, A_MANTISSA);
            uint4 quarter;
            quarter.x = x[0], quarter.y = x[1], quarter.z = x[2], quarter.w = x[3];
            to[PLACE(0, 0, 0, q)] = quarter;
        }
    }
}

// Adds four steps of k: the pairs p and p + 1 of two columns' weights, times the pairs x and y.
#if MX_TENSOR_CORES
MX_INLINE void add_products(float sum[BM / 8][2][ROWS], const int r, uint w[2][4], const int p,
                            const uint x, const uint y) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[r][0][0]), "+f"(sum[r][0][1]), "+f"(sum[r][1][0]), "+f"(sum[r][1][1])
                 : "r"(w[0][p]), "r"(w[1][p]), "r"(w[0][p + 1]), "r"(w[1][p + 1]), "r"(x), "r"(y));
}
#else
MX_INLINE void add_products(float sum[BM / 8][2][ROWS], const int r, uint w[2][4], const int p,
                            const uint x, const uint y) {
    ALL(h, 2) {
        float total = sum[r / 8][h][r % 8];
        total += mx_low(w[h][p]) * mx_low(x);
        total += mx_high(w[h][p]) * mx_high(x);
        total += mx_low(w[h][p + 1]) * mx_low(y);
        total += mx_high(w[h][p + 1]) * mx_high(y);
#ifdef __AMDGCN__  // or clang puts the products off, and spills their factors
        __asm__ volatile("" : "+v"(total));
#endif
        sum[r / 8][h][r % 8] = total;
    }
}
#endif

// The weights are decoded a quarter of a block at a time, just before their use.
MX_INLINE void multiply(float sum[TN][BM / 8][2][ROWS], WB_LOCAL const uint4 *slab,
                        const tile *from) {
    const uint lane = get_local_id(0) % 32;
    slab += PLACE(lane / 4 % ROW_STEP, 0, lane % 4, 0);
    EACH(c, CHUNKS) EACH(q, 4) {
        uint w[TN][2][4];
        EACH(s, TN) EACH(h, 2) {
            const uint scale = mx_scale(from->b_scales[s][c] >> 8 * h & 255);
            EACH(p, 4) w[s][h][p] =
                mx_shuffled_pair(from->b[s][c] + h * B_BITS, 4 * q + p, scale, B_BITS, B_MANTISSA);
        }
        EACH(r, BM / ROW_STEP) {
            const uint4 x = slab[PLACE(r * ROW_STEP, c, 0, q)];
            EACH(s, TN) add_products(sum[s], r, w[s], 0, x.x, x.y);
            EACH(s, TN) add_products(sum[s], r, w[s], 2, x.z, x.w);
        }
    }
}
#endif

#endif
