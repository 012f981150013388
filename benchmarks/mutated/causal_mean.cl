// The mean of each element and those before it in its row.
#pragma wb size m = 16, n = 64
#pragma wb in x[m, n]
#pragma wb out y[m, n]
#pragma wb launch global = (n, m)
#pragma wb expect y = x.cumsum(axis=1) / np.arange(1, n + 1)

__kernel void causal_mean(int n, __global const float *x, __global float *y) {
    const int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int j = 0; j <= col; j++) sum += x[row * n + j];
    y[row * n + col] = sum / (col + 1);
}
