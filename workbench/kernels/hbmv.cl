// y = alpha A x + beta y for a Hermitian band. Each row of the array holds a diagonal element
// and its k neighbours in the triangle UPLO.
// The diagonal's imaginary parts are taken to be 0.
//
// A work-group owns WG rows and passes their diagonals through local memory, where each element
// serves its row's sum and its column's. A second launch adds up the sums that cross work-groups.
//
//   WG     rows in a work-group: more leave fewer sums to add up, fewer make more work-groups
//   DEPTH  diagonals at a time: the length of a contiguous read, paid for in local memory
#pragma wb option T = complex64, complex128
#pragma wb option LAYOUT = row, col
#pragma wb option UPLO = upper, lower
#pragma wb size n = 65536, k = 32
#pragma wb let STORAGE = "band", REACH = k
#pragma wb in A[n, k + 1]
#pragma wb expect y = reference.matrix_vector.hbmv(A, x, LAYOUT, UPLO)

#include <workbench/matrix_vector/symmetric.h>
#include <workbench/matrix_vector/band_tiles.h>
#include <workbench/matrix_vector/finish.h>
