// bgmv.cl's route for a batch in which many rows have the same adapter, with SHARE over 1.
//
// There the time goes into reading the same weights again for each row. So a work-group takes
// SHARE rows of one adapter, wherever they lie in the batch, and multiplies them all at once on the
// tensor cores. No launch sorts the rows first: each work-group reads the indices, and counts its
// way to its own rows. That costs less than a launch would.
//
// A team is one warp or several, which take turns along the weights' rows. It makes ROWS runs of
// RUN outputs each, of which a lane ends with RESULTS.
#pragma wb let RUN = 16 if feat_out <= 16 && SHARE > 1 else 32, RESULTS = RUN // 4
#pragma wb let PIECE = 4 if feat_in <= 16 else 8
#pragma wb let AHEAD = min(UNROLL, cdiv(feat_in, LANES // 8 * PIECE)) if SHARE > 1 else 1
#pragma wb require AHEAD * PIECE // 2 * (SHARE + ROWS * RUN) // 8 + ROWS * RUN * SHARE // 16 \
    <= min(160, 65536 // WG - 16) if SHARE > 1
#pragma wb let SUMS_BYTES = WG * ROWS * RUN * SHARE // 8 if LANES > 32 else 0
#pragma wb require 13312 + SUMS_BYTES + (0 if compute_capability else 32 * WG) \
    <= min(49152, local_mem_size) if SHARE > 1
// Each adapter may leave one work-group partly filled. Rows are sought 1024 at a time.
#pragma wb launch shared_bgmv: block = (WG, 1, 1), grid = (cdiv(min(batch, 1024), SHARE) \
    + adapters - 1, cdiv(feat_out, WG // LANES * ROWS * RUN), cdiv(batch, 1024)) if SHARE > 1

#if SHARE > 1
#include <workbench/mma.h>

#define WINDOW 1024
#define WORDS (WINDOW / 32)
#define HALVES (SHARE / 8)
#define PRODUCTS (RUN / 8)
#if WB_CUDA
#define popcount __popc
#endif

// Bit r of an adapter's `members` says that row r has it, and `before` counts the bits in earlier
// words. Their rows have a spare word, which puts different adapters in different banks.
typedef struct {
    uint members[MOST_ADAPTERS][WORDS + 1];
    ushort before[MOST_ADAPTERS][WORDS + 2];
    int rows[SHARE];
} census;

// Finds the rows of work-group `number`, in the order of their adapters and then of the batch.
// Returns how many there are, which is 0 for a work-group that is left over.
WB_INLINE int find_rows(WB_LOCAL census *all, int *adapter, __global const long *indices,
                        const int batch, const int adapters, int number) {
    const int item = get_local_id(0);
    long own[WINDOW / WG];
    EACH(i, WINDOW / WG) own[i] = item + i * WG < batch ? indices[item + i * WG] : -1;
    for (int i = item; i < adapters * WORDS; i += WG) all->members[i / WORDS][i % WORDS] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, WINDOW / WG) if (0 <= own[i] && own[i] < adapters)
        atomic_add(&all->members[own[i]][(item + i * WG) / 32], 1u << item % 32);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < adapters) {
        uint counts[WORDS], count = 0;
        EACH(w, WORDS) counts[w] = popcount(all->members[item][w]);
        EACH(w, WORDS) all->before[item][w] = count, count += counts[w];
        all->before[item][WORDS] = count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    int skipped = 0, left = 0;
    for (int a = 0; a < adapters; ++a) {
        const int count = all->before[a][WORDS];
        if (number >= 0) *adapter = a, skipped = number * SHARE, left = count - skipped;
        number -= (count + SHARE - 1) / SHARE;
    }
    EACH(i, WINDOW / WG) if (own[i] == *adapter) {
        const int row = item + i * WG;
        const uint earlier = all->members[*adapter][row / 32] & ((1u << row % 32) - 1);
        const int place = all->before[*adapter][row / 32] + (int)popcount(earlier) - skipped;
        if (0 <= place && place < SHARE) all->rows[place] = row;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return max(0, min(left, SHARE));
}

// PIECE elements of a row, two to a word. Past its end they are zeros.
#define LOADED (VECTOR < PIECE ? VECTOR : PIECE)
WB_INLINE void load_piece(uint *to, __global const T *row, const int at, const int width) {
    EACH(w, PIECE / 2) to[w] = 0;
    EACH(i, PIECE / LOADED) if (at + i * LOADED < width) {
        __global const uint *from = (__global const uint *)(row + at + i * LOADED);
        if (LOADED == 8) wb_load(4, to, from);
        else if (LOADED == 4) wb_load(2, to + 2 * i, from);
        else to[i] = *from;
    }
}

// The batch's rows are mma.sync's first operand, and outputs are the columns of its second. A sum
// doesn't care which steps a lane supplies, as long as both operands agree, so a lane simply loads
// neighbouring ones. The columns are dealt out so that it also ends with neighbouring outputs.
__kernel WB_GROUP(WG)
void shared_bgmv(const int batch, const int feat_in, const int feat_out, const int full_y_size,
                 const int adapters, const int layers, const int y_offset, const int layer_idx,
                 const float scale, __global T *restrict Y, __global const T *restrict X, weights W,
                 __global const long *restrict indices) {
    WB_WAVE(wave, WG);
    __local census all;
#if LANES > 32
    __local float parts[ROWS][PRODUCTS][2 * HALVES][WG];
#endif
    const int item = get_local_id(0), g = item % 32 / 4, t = item % 4, warp = item % LANES / 32;
    const int window = get_group_id(2) * WINDOW;
    const int first = (get_group_id(1) * TEAMS + item / LANES) * ROWS * RUN;
    int adapter = 0;
    const int count =
        find_rows(&all, &adapter, indices + window, batch - window, adapters, get_group_id(0));
    if (WB_NVIDIA && count == 0) return;  // PoCL miscompiles barriers that follow a return

    __global const T *matrix = ADAPTER((long)adapter) + (long)layer_idx * feat_out * WIDTH;
#if WB_CUDA
    __builtin_assume(__isGlobal(matrix));
#endif
    // Rows and outputs past the end repeat the last, and their sums are dropped.
    __global const T *x_row[HALVES];
    __global T *y[HALVES];
    float before[ROWS][HALVES][RESULTS];
    const bool aligned = (feat_out | full_y_size | y_offset) % RESULTS == 0;
    EACH(h, HALVES) {
        const long row = window + (count ? all.rows[min(g + 8 * h, count - 1)] : 0);
        x_row[h] = X + row * WIDTH;
        y[h] = Y + row * full_y_size + y_offset + first + t * RESULTS;
    }
#define EACH_RESULT(r, h) EACH(r, ROWS) EACH(h, HALVES) \
    if (warp == 0 && g + 8 * h < count && first + r * RUN + t * RESULTS < feat_out)
    if (aligned) EACH_RESULT(r, h) wb_load(RESULTS, before[r][h], y[h] + r * RUN);

    wb_f32x4 sums[ROWS][PRODUCTS];
    EACH(r, ROWS) EACH(j, PRODUCTS) sums[r][j] = 0;
    for (int start = 0; start < WIDTH; start += AHEAD * LANES / 8 * PIECE) {
        uint x[AHEAD][HALVES][PIECE / 2], w[AHEAD][ROWS][PRODUCTS][PIECE / 2];
        EACH(s, AHEAD) {
            const int at = start + (s * LANES / 8 + 4 * warp + t) * PIECE;
            EACH(h, HALVES) load_piece(x[s][h], x_row[h], at, WIDTH);
            EACH(r, ROWS) EACH(j, PRODUCTS) {
                const int out = first + r * RUN + g / 2 * RESULTS + 2 * j + g % 2;
                load_piece(w[s][r][j], matrix + (long)min(out, feat_out - 1) * WIDTH, at, WIDTH);
            }
        }
        EACH(s, AHEAD) EACH(q, PIECE / 4) EACH(r, ROWS) EACH(j, PRODUCTS) {
            wb_u32x4 a = 0;
            wb_u32x2 b = 0;
            EACH(i, 2) EACH(h, HALVES) a[2 * i + h] = x[s][h][2 * q + i];
            EACH(i, 2) b[i] = w[s][r][j][2 * q + i];
            sums[r][j] = BRAIN ? wb_mma_m16n8k16_bf16(a, b, sums[r][j], wave)
                               : wb_mma_m16n8k16_f16(a, b, sums[r][j], wave);
        }
    }

#if LANES > 32
    EACH(r, ROWS) EACH(j, PRODUCTS) EACH(i, 2 * HALVES) parts[r][j][i][item] = sums[r][j][i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (warp == 0) EACH(other, LANES / 32 - 1) EACH(r, ROWS) EACH(j, PRODUCTS) EACH(i, 2 * HALVES)
        sums[r][j][i] += parts[r][j][i][item + 32 * (other + 1)];
#endif
    EACH_RESULT(r, h) {
        __global T *to = y[h] + r * RUN;
        const int left = feat_out - (first + r * RUN + t * RESULTS);
        float after[RESULTS];
        EACH(e, RESULTS) after[e] = scale * sums[r][e / 2][2 * h + e % 2];
        if (aligned) {
            EACH(e, RESULTS) after[e] += before[r][h][e];
            wb_store(RESULTS, to, after);
        } else {
            EACH(e, RESULTS) if (e < left) wb_put(to + e, wb_get(to + e) + after[e]);
        }
    }
}
#endif
