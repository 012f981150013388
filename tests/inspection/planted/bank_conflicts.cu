// Transposes a matrix through shared tiles. A column of a tile lies in a single bank.
#pragma wb size n = 4096
#pragma wb require n % 32 == 0
#pragma wb in A[n, n]
#pragma wb out B[n, n]
#pragma wb launch grid = (n // 32, n // 32), block = (32, 8)
#pragma wb expect B = A.T
__global__ void transpose(const float *A, float *B, int n) {
    __shared__ float tile[32][32];
    int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int i = 0; i < 4; i++) {
        int y = threadIdx.y + 8 * i;
        tile[y][x] = A[(top + y) * n + left + x];
    }
    __syncthreads();
    for (int i = 0; i < 4; i++) {
        int y = threadIdx.y + 8 * i;
        B[(left + y) * n + top + x] = tile[x][y];  // the flaw
    }
}
