// A histogram of bytes, gathered in local memory first.
#pragma wb size n = 8192
#pragma wb in x[n]
#pragma wb out counts[256]
#pragma wb init counts = 0
#pragma wb launch global = 4 * 32, local = 32
#pragma wb expect counts = np.bincount(x, minlength=256)

__kernel void histogram(int n, __global const uchar *x, __global int *counts) {
    __local int own[256];
    const int lane = get_local_id(0);
    for (int bin = lane; bin < 256; bin += 32) own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += 128) atomic_add(&own[x[i]], 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = lane; bin < 256; bin += 32) atomic_add(&counts[bin], own[bin]);
}
