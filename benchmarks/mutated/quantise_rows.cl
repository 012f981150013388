// Each row in eight bits, with a scale of its own.
#pragma wb size m = 32, n = 128
#pragma wb in x[m, n]
#pragma wb out scale[m], q[m, n]
#pragma wb launch global = m
#pragma wb expect scale = np.maximum(np.abs(x).max(axis=1), 1e-6) / 127
#pragma wb expect q = np.rint(x / scale[:, None])

__kernel void quantise(int n, __global const float *x, __global float *scale, __global char *q) {
    const int row = get_global_id(0);
    float top = 1e-6f;
    for (int j = 0; j < n; j++) top = fmax(top, fabs(x[row * n + j]));
    scale[row] = top / 127;
    for (int j = 0; j < n; j++) q[row * n + j] = convert_char_sat_rte(x[row * n + j] * (127 / top));
}
