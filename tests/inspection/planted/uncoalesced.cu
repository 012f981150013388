// Sums each row of a matrix. A thread takes a row, so a warp's loads lie a whole row apart.
#pragma wb size m = 262144, n = 128
#pragma wb in A[m, n]
#pragma wb out y[m]
#pragma wb launch grid = cdiv(m, 256), block = 256
#pragma wb expect y = A.sum(axis=1)
__global__ void row_sums(const float *A, float *y, int m, int n) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m) return;
    float sum = 0;
    for (int column = 0; column < n; column++)
        sum += A[row * n + column];  // the flaw
    y[row] = sum;
}
