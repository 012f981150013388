// y = alpha op(A) x + beta y for an m by n band with kl diagonals below the main one and ku above.
// Each row of the array holds the band's part of one row of A, or of one column if LAYOUT = col.
//
// Where the sums run along the stored rows, a team of work-items walks each row from one edge of
// the band to the other. Where they run across, a work-item walks down its column's stored part.
// A second launch writes y.
//
//   WG      work-items in a work-group
//   LANES   along: work-items that share a row. Across: columns in a work-group; the fewer, the
//           more work-items share each
//   UNROLL  loads in flight per work-item. Along, LANES * UNROLL should just cover a row
#pragma wb option T = float, double, half, complex64, complex128
#pragma wb option LAYOUT = row, col
#pragma wb option TRANS = no, yes, conjugate
#pragma wb size m = 65536, n = 65536, kl = 32, ku = 32
#pragma wb let STORAGE = "band"
#pragma wb let BELOW = kl if LAYOUT == row else ku, ABOVE = ku if LAYOUT == row else kl
#pragma wb in A[m, kl + ku + 1] if LAYOUT == row
#pragma wb in A[n, kl + ku + 1] if LAYOUT == col
#pragma wb expect y = reference.matrix_vector.gbmv(A, x, m, n, kl, LAYOUT, TRANS)

// The band is the matrix less a triangle in each far corner. Rows and columns that lie wholly
// outside it are cut off first.
#pragma wb let TALL = min(m, n + kl), WIDE = min(n, m + ku)
#pragma wb let LOW = max(0, TALL - kl - 1), HIGH = max(0, WIDE - ku - 1)
#pragma wb let STORED = TALL * WIDE - (LOW * (LOW + 1) + HIGH * (HIGH + 1)) // 2
#pragma wb flops MAD_FLOPS * STORED
#pragma wb bytes ELEMENT_BYTES * (STORED + m + n)

#include <workbench/matrix_vector/general.h>
#include <workbench/matrix_vector/rows.h>
#include <workbench/matrix_vector/band_columns.h>
#include <workbench/matrix_vector/finish.h>
