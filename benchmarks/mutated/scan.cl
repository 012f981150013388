// An inclusive prefix sum of each row of 32 integers.
#pragma wb size m = 16
#pragma wb in x[m, 32]
#pragma wb out y[m, 32]
#pragma wb launch global = m * 32, local = 32
#pragma wb expect y = x.cumsum(axis=1)

__kernel void scan(__global const int *x, __global int *y) {
    __local int sums[32];
    const int i = get_global_id(0), lane = get_local_id(0);
    sums[lane] = x[i];
    for (int step = 1; step < 32; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const int before = lane >= step ? sums[lane - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lane] += before;
    }
    y[i] = sums[lane];
}
