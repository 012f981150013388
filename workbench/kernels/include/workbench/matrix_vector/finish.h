// The last kernel of a matrix-vector routine. It adds up the PARTS partial sums that the first
// kernel left for each result, adds the diagonal's term if that was left out, and applies alpha,
// beta and the stride. Atomic additions would save this launch, but their order, and with it the
// rounding, would differ from run to run.
//
// Where there are many parts, `slices` work-items share each result.
#pragma wb let SLICES = 1 if PARTS <= 8 else 8 if PARTS <= 160 else 32
#pragma wb scratch partial[PARTS, Y_LENGTH] if PARTS > 0
#pragma wb launch finish: grid = cdiv(Y_LENGTH * SLICES, WG), block = WG, count = Y_LENGTH, \
    parts = PARTS, slices = SLICES, below = BELOW if PARTS > 0 && !IN_PLACE
#pragma wb launch finish: grid = cdiv(Y_LENGTH * SLICES, WG), block = WG, count = Y_LENGTH, \
    parts = PARTS, slices = SLICES, below = BELOW, \
    alpha = 1, beta = 0, y = x, y_offset = x_offset, incy = incx if IN_PLACE

__kernel WB_GROUP(WG)
void finish(const int count, const int parts, const int slices, const int below,
            __global const number *restrict partial, const number alpha, const number beta,
            __global const element *A, const long a_offset, const int lda,
            __global const element *x, const long x_offset, const int incx,
            __global element *y, const long y_offset, const int incy) {
    __local number sums[WG];
    const int item = get_local_id(0), width = WG / slices;
    const int i = get_group_id(0) * width + item % width;

    number sum = num_of(0);
    ROLLED for (int part = item / width; part < parts && i < count; part += 8 * slices) {
        number terms[8];
        EACH(s, 8) {
            const int at = part + s * slices;
            terms[s] = at < parts ? partial[(long)at * count + i] : num_of(0);
        }
        EACH(s, 8) sum = num_add(sum, terms[s]);
    }
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= width || i >= count) return;

    sum = column_sum(sums + item, width, slices);
    if (OWN_DIAGONAL) {
        const number own = num_get(x + vector_origin(x_offset, count, incx) + (long)i * incx);
        __global const element *diagonal = A + a_offset + row_origin(i, count, below, lda) + i;
        sum = SYMMETRIC ? num_mad(num_real(num_get(diagonal)), own, sum) : num_add(own, sum);
    }
    deliver(y + vector_origin(y_offset, count, incy) + (long)i * incy, alpha, sum, beta);
}
