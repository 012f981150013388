// The product across the rows of a band: one sum a column.
//
// A work-item owns a column and visits only its stored rows. Were each to start at its own first
// row, neighbours would read different rows, `lda` elements apart. So at step t all take the row
// that is t modulo the band's height. With three diagonals, the columns 3 to 8 read these rows:
//
//   column   3 4 5 6 7 8
//   step 0   3 3 6 6 6 9
//   step 1   4 4 4 7 7 7
//   step 2   2 5 5 5 8 8
//
//   WG      work-items in a work-group
//   LANES   columns in a work-group. WG / LANES teams share the steps, for short, wide bands
//   UNROLL  loads in flight per work-item
#pragma wb tune WG = 256, 64, 128, 512 if ACROSS
#pragma wb tune LANES = 128, 16, 32, 64, 256, 512 if ACROSS
#pragma wb tune UNROLL = 8, 1, 2, 3, 4, 6, 11, 16 if ACROSS
#pragma wb let PARTS = 1 if ACROSS
#pragma wb launch down_columns: grid = cdiv(WIDTH, LANES), block = WG, \
    rows = HEIGHT, cols = WIDTH, below = BELOW, above = ABOVE if ACROSS

#if ACROSS
#define TEAMS (WG / LANES)

__kernel WB_GROUP(WG)
void down_columns(const int rows, const int cols, const int below, const int above,
                  __global const element *restrict A, const long a_offset, const int lda,
                  __global const element *restrict x, const long x_offset, const int incx,
                  __global number *restrict partial) {
    __local number sums[WG];
    const int item = get_local_id(0), c = get_group_id(0) * LANES + item % LANES;
    // A column of S is a row of its transpose, whose triangle is the other one.
    const int first = max(0, c - above + SKIP_LAST);
    const int end = c < cols ? min(rows, c + below + 1 - SKIP_FIRST) : 0;
    const int steps = min(below + above + 1, rows), base = first - first % steps;
    A += a_offset + row_origin(base, cols, below, lda) + c;
    x += vector_origin(x_offset, rows, incx) + (long)base * incx;

    number sum = num_of(0);
    ROLLED for (int step = item / LANES; step < steps && first < end; step += UNROLL * TEAMS) {
        number a[UNROLL], factor[UNROLL];
        EACH(s, UNROLL) {
            const int t = step + s * TEAMS, down = t < first - base ? t + steps : t;
            const bool stored = t < steps && down < end - base;
            a[s] = get_if(stored, A + (long)down * (lda - 1));
            factor[s] = get_if(stored, x + (long)down * incx);
        }
        EACH(s, UNROLL) sum = mad_across(a[s], factor[s], sum);
    }
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < LANES && c < cols) partial[c] = column_sum(sums + item, LANES, TEAMS);
}
#endif
