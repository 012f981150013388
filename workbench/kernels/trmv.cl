// x = op(A) x for a triangular matrix, of which only the triangle UPLO is read.
// With DIAG = unit, the diagonal is taken to be ones and is not read.
//
// Where the sums run along the stored rows, a team of work-items walks each row's stored part.
// Where they run across, the triangle is cut into square tiles, one a work-group. A second launch
// adds up the sums and writes x.
//
//   WG       work-items in a work-group
//   LANES    work-items that share a row: many for long rows, few so that short rows fill a team
//   UNROLL   loads (across: rows) in flight per work-item, paid for in registers
//   COLUMNS  across only: columns per work-item. A tile's side is LANES * COLUMNS: large tiles
//            leave fewer sums to add up, and small ones fill the device more evenly
#pragma wb option T = float, double, half, complex64, complex128
#pragma wb option LAYOUT = row, col
#pragma wb option UPLO = upper, lower
#pragma wb option TRANS = no, yes, conjugate
#pragma wb option DIAG = stored, unit
#pragma wb size n = 4096
#pragma wb let STORAGE = "full", REACH = n
#pragma wb in A[n, n]
#pragma wb expect x = reference.matrix_vector.trmv(A, x, LAYOUT, UPLO, TRANS, DIAG)

#include <workbench/matrix_vector/triangular.h>
#include <workbench/matrix_vector/rows.h>
#include <workbench/matrix_vector/tiles.h>
#include <workbench/matrix_vector/finish.h>
