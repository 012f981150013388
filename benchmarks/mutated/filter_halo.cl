// A filter of five taps, from a tile with a halo.
#pragma wb size n = 1024
#pragma wb in x[n], taps[5]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, 32) * 32, local = 32
#pragma wb expect y = np.correlate(np.pad(x, 2), taps)

__kernel void filter(int n, __global const float *x, __global const float *taps,
                     __global float *y) {
    __local float tile[36];
    const int i = get_global_id(0), lane = get_local_id(0), start = i - lane - 2;
    for (int j = lane; j < 36; j += 32)
        tile[j] = start + j >= 0 && start + j < n ? x[start + j] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int tap = 0; tap < 5; tap++) sum += tile[lane + tap] * taps[tap];
    if (i < n) y[i] = sum;
}
