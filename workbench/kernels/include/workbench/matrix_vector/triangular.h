// A triangular matrix, up to REACH diagonals from the main one. As in BLAS, the product replaces
// x. That is safe because only the last kernel writes x, and it reads no element but its own.
#pragma wb let HEIGHT = n, WIDTH = n, Y_LENGTH = n, IN_PLACE = 1
#pragma wb let LOWER = (UPLO == lower) == (LAYOUT == row)
#pragma wb let BELOW = REACH if LOWER else 0, ABOVE = 0 if LOWER else REACH
#pragma wb let ACROSS = (LAYOUT == row) != (TRANS == no)
#pragma wb let OWN_DIAGONAL = DIAG == unit, SYMMETRIC = 0
#pragma wb let CONJUGATE_ALONG = TRANS == conjugate, CONJUGATE_ACROSS = TRANS == conjugate
#pragma wb let STORED = (min(REACH, n - 1) + 1) * (2 * n - min(REACH, n - 1)) // 2
#pragma wb inout x[n]
#pragma wb inout x[x_offset + (n - 1) * abs(incx) + 1] if x_offset != 0 || abs(incx) != 1
#pragma wb flops MAD_FLOPS * STORED
#pragma wb bytes ELEMENT_BYTES * (STORED + (1 if OWN_DIAGONAL else 2) * n)

#include <workbench/matrix_vector/stored.h>
