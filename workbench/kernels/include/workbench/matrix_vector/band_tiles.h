// Both products of a symmetric band, from one reading of it.
//
// A work-group owns WG rows, and copies DEPTH of their diagonals at a time to local memory. On
// diagonal d, work-item i uses row i for its row's sum, and row (i - d) mod WG for its column's.
// That column stays the same until the row wraps round, and then moves on by WG. So every
// work-item has work on every diagonal, and writes out a column's sum once in WG diagonals.
//
// This describes the upper triangle. The lower one is the same with all indices reversed.
//
//   WG     rows in a work-group: more leave fewer partial sums, fewer make more work-groups
//   DEPTH  diagonals copied at a time: the length of a contiguous read, paid for in local memory
#pragma wb tune WG = 128, 32, 64, 256
#pragma wb tune DEPTH = 16, 1, 2, 4, 8, 32, 64
#pragma wb tune DEPTH = 8, 1, 2, 4, 16, 32 if NUMBER_BYTES == 16
#pragma wb require DEPTH <= WG, WG * (DEPTH + 4) * NUMBER_BYTES <= local_mem_size
#pragma wb let PARTS = cdiv(min(k, n - 1), WG) + 2
#pragma wb launch band_tiles: grid = cdiv(n, WG), block = WG, reach = min(k, n - 1), \
    below = BELOW, parts = PARTS

#define INDEX(i) (LOWER ? n - 1 - (i) : (i))

// The first rows have no work-group before them to fill their later parts. Columns past the last
// work-group's wrap round, and fill them with 0.
WB_INLINE void leave(__global number *partial, const int n, const int part, const int c,
                     const number sum) {
    const int padded = get_global_size(0), wrapped = c < padded ? c : c - padded;
    if (wrapped < n) partial[(long)part * n + INDEX(wrapped)] = c < n ? sum : num_of(0);
}

__kernel WB_GROUP(WG)
void band_tiles(const int n, const int reach, const int below, const int parts,
                __global const element *restrict A, const long a_offset, const int lda,
                __global const element *restrict x, const long x_offset, const int incx,
                __global number *restrict partial) {
    __local number tile[WG][DEPTH + 1];  // the odd width avoids bank conflicts
    __local number x_rows[WG], x_columns[WG + DEPTH];
    const int item = get_local_id(0), top = get_group_id(0) * WG, own = top + item;
    A += a_offset;
    x += vector_origin(x_offset, n, incx);
    x_rows[item] = get_if(own < n, x + (long)INDEX(own) * incx);

    number row_sum = num_of(0), col_sum = num_of(0);
    int part = 0;
    ROLLED for (int nearest = 1; nearest <= reach; nearest += DEPTH) {
        // DEPTH neighbours read a piece of one row.
        const int first = item / DEPTH, diagonal = nearest + item % DEPTH, c = own + nearest;
        __global const element *from = A + (LOWER ? below - diagonal : diagonal);
        number a[DEPTH];
        EACH(s, DEPTH) {
            const int r = top + first + s * (WG / DEPTH);
            a[s] = get_if(diagonal <= reach && r + diagonal < n, from + (long)INDEX(r) * lda);
        }
        const number x_near = get_if(c < n, x + (long)INDEX(c) * incx);
        const number x_far = get_if(item < DEPTH && c + WG < n, x + (long)INDEX(c + WG) * incx);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(s, DEPTH) tile[first + s * (WG / DEPTH)][item % DEPTH] = a[s];
        x_columns[item] = x_near;
        if (item < DEPTH) x_columns[WG + item] = x_far;
        barrier(CLK_LOCAL_MEM_FENCE);

        ROLLED for (int j = 0; j < min(DEPTH, reach + 1 - nearest); ++j) {
            const int other = (item - nearest - j) & (WG - 1);
            row_sum = mad_along(tile[item][j], x_columns[item + j], row_sum);
            if (other == WG - 1) {
                leave(partial, n, part, own + part * WG, col_sum);
                col_sum = num_of(0);
                ++part;
            }
            col_sum = mad_across(tile[other][j], x_rows[other], col_sum);
        }
    }
    ROLLED for (; part < parts - 1; ++part) {
        leave(partial, n, part, own + part * WG, col_sum);
        col_sum = num_of(0);
    }
    leave(partial, n, parts - 1, own, row_sum);
}
