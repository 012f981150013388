// Averages neighbours around a ring of 64 values, many times. The launch bounds leave a thread
// 128 registers, which hold its ring.
#pragma wb size n = 262144
#pragma wb arg rounds = 16
#pragma wb in x[64, n]
#pragma wb out y[64, n]
#pragma wb launch grid = cdiv(n, 256), block = 256
#pragma wb expect y = np.linalg.matrix_power((np.eye(64) + np.roll(np.eye(64), 1, 1)) / 2, 16) @ x
__global__ void __launch_bounds__(256, 2) smooth(const float *x, float *y, int n, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float ring[64];
#pragma unroll
    for (int k = 0; k < 64; k++) ring[k] = x[k * n + i];
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        float first = ring[0];
#pragma unroll
        for (int k = 0; k < 64; k++) ring[k] = (ring[k] + (k < 63 ? ring[k + 1] : first)) / 2;
    }
#pragma unroll
    for (int k = 0; k < 64; k++) y[k * n + i] = ring[k];
}
