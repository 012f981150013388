// Sums each row of a matrix. A warp takes a row, so its loads lie side by side.
#pragma wb size m = 262144, n = 128
#pragma wb in A[m, n]
#pragma wb out y[m]
#pragma wb launch grid = cdiv(m, 8), block = 256
#pragma wb expect y = A.sum(axis=1)
__global__ void row_sums(const float *A, float *y, int m, int n) {
    int row = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (row >= m) return;
    float sum = 0;
    for (int column = lane; column < n; column += 32)
        sum += A[row * n + column];
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (lane == 0) y[row] = sum;
}
