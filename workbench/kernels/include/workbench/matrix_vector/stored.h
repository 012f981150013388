// Where a matrix's elements lie, for all the matrix-vector routines.
//
// The kernels know only row-major storage. A column-major matrix is the row-major storage of its
// transpose, so the layout merely swaps rows for columns, and upper for lower. That leaves a
// stored matrix S of HEIGHT by WIDTH, whose row r holds the columns r - BELOW to r + ABOVE, and
// two ways to multiply by it:
//
//   along   y[r] = sum over c of S[r, c] x[c]
//   across  y[c] = sum over r of S[r, c] x[r]
//
// A symmetric matrix needs both. general.h, symmetric.h and triangular.h work out which applies.
#pragma wb let PACKED = STORAGE == "packed", BANDED = STORAGE == "band"
#pragma wb let LINE = 0 if PACKED else BELOW + ABOVE + 1 if BANDED else WIDTH
#pragma wb let SPAN = HEIGHT * (HEIGHT + 1) // 2 if PACKED else (HEIGHT - 1) * lda + LINE
#pragma wb let SKIP_FIRST = OWN_DIAGONAL && !LOWER, SKIP_LAST = OWN_DIAGONAL && LOWER
#pragma wb arg a_offset = 0, lda = LINE, x_offset = 0, incx = 1
#pragma wb require a_offset >= 0, lda >= LINE, x_offset >= 0, incx != 0
#pragma wb require lda == 0 if PACKED
#pragma wb require max(HEIGHT, WIDTH, BELOW, ABOVE) < 2**30
#pragma wb in A[HEIGHT, lda] if lda != LINE
#pragma wb in A[a_offset + SPAN] if a_offset != 0

#include <workbench/scalar.h>

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)
#define ROLLED _Pragma("unroll 1")

// Left to itself, NVIDIA's assembler saves registers by moving each load down to its first use,
// which undoes UNROLL. Asking for room for just one work-group lifts that pressure.
#if WB_CUDA
#undef WB_GROUP
#define WB_GROUP(size) __launch_bounds__(size, 1)
#endif

// S[r, c] is at A[a_offset + row_origin(r) + c], whether or not column 0 is stored.
WB_INLINE long row_origin(const int r, const int cols, const int below, const int lda) {
    if (PACKED) return LOWER ? (long)r * (r + 1) / 2 : (long)r * cols - (long)r * (r + 1) / 2;
    return (long)r * lda + (BANDED ? below - r : 0);
}

// The columns to visit in row r. A diagonal that is special (counted once, real, or all ones) is
// left to the last kernel, so that no inner loop has to look out for it.
WB_INLINE int row_first(const int r, const int below) {
    return max(0, r - below + SKIP_FIRST);
}
WB_INLINE int row_end(const int r, const int cols, const int above) {
    return min(cols, r + above + 1 - SKIP_LAST);
}

// Where a vector's element 0 lies. As in BLAS, a negative stride starts from the far end.
WB_INLINE long vector_origin(const long offset, const int length, const int stride) {
    return stride < 0 ? offset - (long)(length - 1) * stride : offset;
}

// What is not stored is never loaded: it may be NaN, or another's memory.
WB_INLINE number get_if(const bool stored, __global const element *from) {
    return stored ? num_get(from) : num_of(0);
}

WB_INLINE number mad_along(const number a, const number x, const number sum) {
    return num_mad(CONJUGATE_ALONG ? num_conj(a) : a, x, sum);
}
WB_INLINE number mad_across(const number a, const number x, const number sum) {
    return num_mad(CONJUGATE_ACROSS ? num_conj(a) : a, x, sum);
}

// The sum of one column of a table in local memory, which has a row for each team.
WB_INLINE number column_sum(WB_LOCAL const number *column, const int width, const int teams) {
    number sum = column[0];
    for (int team = 1; team < teams; ++team) sum = num_add(sum, column[team * width]);
    return sum;
}

// y = alpha sum + beta y. As in BLAS, a factor of 0 hides any NaN in what it multiplies.
WB_INLINE void deliver(__global element *y, const number alpha, const number sum,
                       const number beta) {
    num_update(y, alpha, num_is_zero(alpha) ? num_of(0) : sum, beta);
}
