// Sums a vector. A block sums its share first, and adds to the total once.
#pragma wb size n = 4194304
#pragma wb in x[n]
#pragma wb inout total[1]
#pragma wb init x = np.arange(n) % 3
#pragma wb init total = np.zeros(1)
#pragma wb launch grid = cdiv(n, 8192), block = 512
#pragma wb expect total = total + x.sum()
__global__ void add_up(const float *x, float *total, int n) {
    __shared__ float sums[16];
    float sum = 0;
    for (int k = 0; k < 16; k++) {
        int i = (blockIdx.x * 16 + k) * 512 + threadIdx.x;
        sum += i < n ? x[i] : 0;
    }
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < 16; warp++) sum += sums[warp];
        atomicAdd(total, sum);
    }
}
