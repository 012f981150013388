// Moves each value towards one of two targets. A warp takes only odd or only even elements.
#pragma wb size n = 2097152
#pragma wb arg steps = 256
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch grid = cdiv(n, 256), block = 256
#pragma wb expect y = np.where(np.arange(n) % 2, np.maximum(x - 1, -1.5), np.minimum(x + 1, 1.5))
__global__ void approach(const float *x, float *y, int n, int steps) {
    int i = blockIdx.x * 256 + threadIdx.x % 128 * 2 + threadIdx.x / 128;
    if (i >= n) return;
    float value = x[i], step = 1.0f / steps;
    if (i % 2) {
        for (int k = 0; k < steps; k++) value = fmaxf(value - step, -1.5f);
    } else {
        for (int k = 0; k < steps; k++) value = fminf(value + step, 1.5f);
    }
    y[i] = value;
}
