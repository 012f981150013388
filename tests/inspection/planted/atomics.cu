// Sums a vector. Every thread adds its element to the one total.
#pragma wb size n = 4194304
#pragma wb in x[n]
#pragma wb inout total[1]
#pragma wb init x = np.arange(n) % 3
#pragma wb init total = np.zeros(1)
#pragma wb launch grid = cdiv(n, 256), block = 256
#pragma wb expect total = total + x.sum()
__global__ void add_up(const float *x, float *total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float value = x[i];
    atomicAdd(total, value);  // the flaw
}
