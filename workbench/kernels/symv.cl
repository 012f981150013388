// y = alpha A x + beta y for a symmetric matrix, of which only the triangle UPLO is read.
//
// The triangle is cut into square tiles, one a work-group. Each element is loaded once and used
// twice, for its row's sum and its column's, and a second launch adds up the tiles' sums.
//
//   WG       work-items in a work-group
//   LANES    work-items that share a row of a tile
//   COLUMNS  columns per work-item. A tile's side is LANES * COLUMNS: large tiles leave fewer
//            sums to add up, and small ones fill the device more evenly
//   UNROLL   rows in flight per work-item, paid for in registers
#pragma wb option T = float, double, half
#pragma wb option LAYOUT = row, col
#pragma wb option UPLO = upper, lower
#pragma wb size n = 4096
#pragma wb let STORAGE = "full", REACH = n
#pragma wb in A[n, n]
#pragma wb expect y = reference.matrix_vector.symv(A, x, LAYOUT, UPLO)

#include <workbench/matrix_vector/symmetric.h>
#include <workbench/matrix_vector/tiles.h>
#include <workbench/matrix_vector/finish.h>
