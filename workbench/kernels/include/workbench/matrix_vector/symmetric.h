// A symmetric matrix, or a Hermitian one if T is complex, of which one triangle is stored, up to
// REACH diagonals from the main one. Each stored element also stands for its mirror image.
#pragma wb let HEIGHT = n, WIDTH = n, X_LENGTH = n, Y_LENGTH = n
#pragma wb let LOWER = (UPLO == lower) == (LAYOUT == row)
#pragma wb let BELOW = REACH if LOWER else 0, ABOVE = 0 if LOWER else REACH
#pragma wb let ACROSS = 1, OWN_DIAGONAL = 1, SYMMETRIC = 1
#pragma wb let CONJUGATE_ALONG = LAYOUT == col, CONJUGATE_ACROSS = LAYOUT == row
#pragma wb let STORED = (min(REACH, n - 1) + 1) * (2 * n - min(REACH, n - 1)) // 2
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb flops MAD_FLOPS * (2 * STORED - n)
#pragma wb bytes ELEMENT_BYTES * (STORED + 2 * n)

#include <workbench/matrix_vector/stored.h>
#include <workbench/matrix_vector/update.h>
