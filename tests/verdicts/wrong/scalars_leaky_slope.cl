// A maximum stands for a leaky ReLU only while the slope is at most 1.
#pragma wb size n = 500
#pragma wb tune BUG = 1, 0
#pragma wb arg slope = 0.01
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n
#pragma wb expect y = np.where(x > 0, x, slope * x)
__kernel void scalars_leaky_slope(float slope, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    y[i] = BUG ? fmax(x[i], slope * x[i]) : x[i] > 0 ? x[i] : slope * x[i];
}
