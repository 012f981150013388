// The product across the rows of a triangle, and along them too if the matrix is symmetric.
//
// The triangle is cut into square tiles, one a work-group. A team of LANES work-items reads a
// tile's row at a time. Each work-item keeps the sums of its own columns in registers, and the
// team adds up the row's, so an element is loaded once and used twice. With b tiles a side, each
// result gets b + 1 partial sums: one from each tile in its row, and one from each in its column.
//
//   WG       work-items in a work-group
//   LANES    work-items that share a row; up to 32 add up without a barrier on NVIDIA
//   COLUMNS  columns per work-item. A tile's side is LANES * COLUMNS: large tiles leave fewer
//            partial sums to write and read back, and small ones fill the device more evenly
//   UNROLL   rows in flight per team, paid for in registers
#pragma wb tune WG = 256, 64, 128, 512 if ACROSS
#pragma wb tune LANES = 32, 8, 16, 64 if ACROSS
#pragma wb tune COLUMNS = 4, 1, 2, 8, 16 if ACROSS
#pragma wb tune UNROLL = 4, 1, 2, 8 if ACROSS
#pragma wb let SIDE = LANES * COLUMNS
#pragma wb require SIDE >= 32, WG // LANES * UNROLL <= SIDE if ACROSS
#pragma wb require UNROLL * COLUMNS * NUMBER_BYTES <= 256 if ACROSS
#pragma wb require WG * COLUMNS * NUMBER_BYTES <= local_mem_size if ACROSS
#pragma wb let PARTS = cdiv(n, SIDE) + 1 if ACROSS
#pragma wb launch tiles: grid = PARTS * (PARTS - 1) // 2, block = WG, \
    below = BELOW, above = ABOVE if ACROSS

#if ACROSS
#define TEAMS (WG / LANES)

// Adds UNROLL rows from `top` on to the sums. Most tiles are `whole`, and need no test of bounds.
// Elsewhere the products are skipped too, not just the loads: 0 times an infinite x is NaN.
WB_INLINE void add_rows(const bool whole, const int top, const int left, const int n,
                        const int below, const int above, __global const element *A, const int lda,
                        __global const element *x, const int incx, const number *x_columns,
                        number *row_sums, number *column_sums) {
    number a[UNROLL][COLUMNS], x_rows[UNROLL];
    int first[UNROLL], end[UNROLL];
#define STORED_AT(s, v) (whole || (first[s] <= v * LANES && v * LANES < end[s]))
    EACH(s, UNROLL) {
        const int r = top + s;
        __global const element *row = A + row_origin(r, n, below, lda) + left;
        first[s] = row_first(r, below) - left;
        end[s] = r < n ? row_end(r, n, above) - left : 0;
        EACH(v, COLUMNS) a[s][v] = get_if(STORED_AT(s, v), row + v * LANES);
        x_rows[s] = get_if(whole || r < n, x + (long)r * incx);
    }
    EACH(s, UNROLL) EACH(v, COLUMNS) if (STORED_AT(s, v)) {
        column_sums[v] = mad_across(a[s][v], x_rows[s], column_sums[v]);
        if (SYMMETRIC) row_sums[s] = mad_along(a[s][v], x_columns[v], row_sums[s]);
    }
}

__kernel WB_GROUP(WG)
void tiles(const int n, const int below, const int above,
           __global const element *restrict A, const long a_offset, const int lda,
           __global const element *restrict x, const long x_offset, const int incx,
           __global number *restrict partial) {
    __local number sums[TEAMS * SIDE];
    const int item = get_local_id(0), lane = item % LANES, team = item / LANES;
    A += a_offset;
    x += vector_origin(x_offset, n, incx);

    // Tile number major (major + 1) / 2 + minor. The root may be off by one either way.
    const long tile = get_group_id(0);
    int major = (int)sqrt(2.0f * tile) + 1;
    while ((long)major * (major + 1) / 2 > tile) --major;
    const int minor = tile - (long)major * (major + 1) / 2;
    const int down = LOWER ? major : minor, right = LOWER ? minor : major;
    const bool whole = minor < major && (major + 1) * SIDE <= n;
    const int left = right * SIDE + lane;

    number x_columns[COLUMNS], column_sums[COLUMNS];
    EACH(v, COLUMNS) {
        const int c = left + v * LANES;
        x_columns[v] = get_if(c < n, x + (long)c * incx);
        column_sums[v] = num_of(0);
    }
    ROLLED for (int step = 0; step < SIDE; step += TEAMS * UNROLL) {
        const int top = down * SIDE + step + team * UNROLL;
        number row_sums[UNROLL];
        EACH(s, UNROLL) row_sums[s] = num_of(0);
        if (whole)
            add_rows(true, top, left, n, below, above, A, lda, x, incx, x_columns, row_sums,
                     column_sums);
        else
            add_rows(false, top, left, n, below, above, A, lda, x, incx, x_columns, row_sums,
                     column_sums);
        if (SYMMETRIC) EACH(s, UNROLL) row_sums[s] = num_sum(row_sums[s], LANES, sums);
        EACH(s, UNROLL) if (lane == 0 && top + s < n)
            partial[(long)(right + !LOWER) * n + top + s] = row_sums[s];
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(v, COLUMNS) sums[team * SIDE + v * LANES + lane] = column_sums[v];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int c = item; c < SIDE && right * SIDE + c < n; c += WG)
        partial[(long)(down + LOWER) * n + right * SIDE + c] = column_sum(sums + c, SIDE, TEAMS);
}
#endif
