// Right: the least-squares line of each series, by running co-moments about its first value.
#pragma wb size series = 128, n = 200
#pragma wb require n >= 2
#pragma wb in y[series, n]
#pragma wb out slope[series], intercept[series]
#pragma wb launch global = series
#pragma wb expect slope = np.polyfit(np.arange(n), y.T, 1)[0]
#pragma wb expect intercept = y.mean(1) - slope * (n - 1) / 2

__kernel void fit(int n, __global const float *y, __global float *slope,
                  __global float *intercept) {
    const int s = get_global_id(0);
    const float origin = y[s * n];
    float mean_t = 0, mean_y = 0, tt = 0, ty = 0;
    for (int t = 0; t < n; t++) {
        const float v = y[s * n + t] - origin, dt = t - mean_t;
        mean_t += dt / (t + 1);
        mean_y += (v - mean_y) / (t + 1);
        tt += dt * (t - mean_t);
        ty += dt * (v - mean_y);
    }
    slope[s] = ty / tt;
    intercept[s] = origin + (mean_y - ty / tt * mean_t);
}
