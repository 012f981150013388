// The product along the rows of a band or a triangle: one dot product a row.
//
// A team of LANES work-items walks from a row's first stored element to its last, with neighbours
// on neighbouring elements. Such rows start anywhere, so the loads are scalar, and what keeps the
// memory busy is the number of them in flight.
//
//   WG      work-items in a work-group
//   LANES   work-items that share a row: many for long rows, few so that short rows fill a team
//   UNROLL  loads in flight per work-item. In a band, LANES * UNROLL should just cover a row
#pragma wb tune WG = 256, 64, 128, 512 if !ACROSS
#pragma wb tune LANES = 128, 8, 32, 64, 256, 512 if !ACROSS && !BANDED
#pragma wb tune LANES = 16, 1, 2, 4, 8, 32, 64 if !ACROSS && BANDED
#pragma wb tune UNROLL = 8, 2, 4, 16 if !ACROSS && !BANDED
#pragma wb tune UNROLL = 5, 1, 2, 3, 4, 6, 8, 9, 12, 17 if !ACROSS && BANDED
#pragma wb require LANES <= WG
#pragma wb let PARTS = 1 if !ACROSS
#pragma wb launch along_rows: grid = cdiv(HEIGHT, WG // LANES), block = WG, \
    rows = HEIGHT, cols = WIDTH, below = BELOW, above = ABOVE if !ACROSS

#if !ACROSS
__kernel WB_GROUP(WG)
void along_rows(const int rows, const int cols, const int below, const int above,
                __global const element *restrict A, const long a_offset, const int lda,
                __global const element *restrict x, const long x_offset, const int incx,
                __global number *restrict partial) {
    __local number spare[WG];
    const int lane = get_local_id(0) % LANES, team = get_global_id(0) / LANES;
    // A triangle's long rows go first, so that the short ones fill the gaps at the end.
    const int r = LOWER ? rows - 1 - team : team;
    const int end = team < rows ? row_end(r, cols, above) : 0;
    A += a_offset + row_origin(r, cols, below, lda);
    x += vector_origin(x_offset, cols, incx);

    number sum = num_of(0);
    ROLLED for (int at = row_first(r, below) + lane; at < end; at += UNROLL * LANES) {
        number a[UNROLL], factor[UNROLL];
        EACH(s, UNROLL) {
            const int c = at + s * LANES;
            a[s] = get_if(c < end, A + at + s * LANES);
            factor[s] = get_if(c < end, x + (long)c * incx);
        }
        EACH(s, UNROLL) sum = mad_along(a[s], factor[s], sum);
    }
    sum = num_sum(sum, LANES, spare);
    if (lane == 0 && team < rows) partial[r] = sum;
}
#endif
