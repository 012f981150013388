// The distances between the rows of a product's three matrices. With others than their lengths, a
// matrix is the left part of a wider one, whose rest is neither read nor written.
#pragma wb arg lda = A_COLUMNS, ldb = B_COLUMNS, ldc = n
#pragma wb require lda >= A_COLUMNS, ldb >= B_COLUMNS, ldc >= n
#pragma wb let SPACED = lda != A_COLUMNS || ldb != B_COLUMNS || ldc != n
#pragma wb in A[A_ROWS, lda] if lda != A_COLUMNS
#pragma wb in B[B_ROWS, ldb] if ldb != B_COLUMNS
#pragma wb inout C[m, ldc] if ldc != n
#pragma wb allow slices
