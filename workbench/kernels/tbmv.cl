// x = op(A) x for a triangular band. Each row of the array holds a diagonal element and its k
// neighbours in the triangle UPLO.
// With DIAG = unit, the diagonal is taken to be ones and is not read.
//
// Where the sums run along the stored rows, a team of work-items walks each row from one edge of
// the band to the other. Where they run across, a work-item walks down its column's stored part.
// A second launch writes x.
//
//   WG      work-items in a work-group
//   LANES   along: work-items that share a row. Across: columns in a work-group; the fewer, the
//           more work-items share each
//   UNROLL  loads in flight per work-item. Along, LANES * UNROLL should just cover a row
#pragma wb option T = float, double, half, complex64, complex128
#pragma wb option LAYOUT = row, col
#pragma wb option UPLO = upper, lower
#pragma wb option TRANS = no, yes, conjugate
#pragma wb option DIAG = stored, unit
#pragma wb size n = 65536, k = 32
#pragma wb let STORAGE = "band", REACH = k
#pragma wb in A[n, k + 1]
#pragma wb expect x = reference.matrix_vector.tbmv(A, x, LAYOUT, UPLO, TRANS, DIAG)

#include <workbench/matrix_vector/triangular.h>
#include <workbench/matrix_vector/rows.h>
#include <workbench/matrix_vector/band_columns.h>
#include <workbench/matrix_vector/finish.h>
