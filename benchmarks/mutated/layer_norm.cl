// Layer normalisation in two passes.
#pragma wb size m = 32, n = 256
#pragma wb arg epsilon = 1e-5
#pragma wb require epsilon > 0
#pragma wb in x[m, n], gain[n], shift[n]
#pragma wb out y[m, n]
#pragma wb launch global = m
#pragma wb expect y = (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + epsilon) * gain + shift

__kernel void layer_norm(int n, float epsilon, __global const float *x, __global const float *gain,
                         __global const float *shift, __global float *y) {
    const int row = get_global_id(0);
    float mean = 0, squares = 0;
    for (int j = 0; j < n; j++) mean += x[row * n + j];
    mean /= n;
    for (int j = 0; j < n; j++) squares += pown(x[row * n + j] - mean, 2);
    const float scale = rsqrt(squares / n + epsilon);
    for (int j = 0; j < n; j++)
        y[row * n + j] = (x[row * n + j] - mean) * scale * gain[j] + shift[j];
}
