// Right for every temperature but 0, by which `expect` divides too.
#pragma wb size m = 32, n = 50
#pragma wb arg T = 0.7
#pragma wb in x[m, n]
#pragma wb out y[m, n]
#pragma wb launch global = m
#pragma wb expect y = np.exp(x / T - np.logaddexp.reduce(x / T, axis=1, keepdims=True))
__kernel void scalar_temperature(int n, float T, __global const float *x, __global float *y) {
    const int row = get_global_id(0) * n;
    float most = -INFINITY, sum = 0;
    for (int j = 0; j < n; j++) most = fmax(most, x[row + j] / T);
    for (int j = 0; j < n; j++) sum += exp(x[row + j] / T - most);
    for (int j = 0; j < n; j++) y[row + j] = exp(x[row + j] / T - most) / sum;
}
