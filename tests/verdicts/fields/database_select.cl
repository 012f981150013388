// Right: the numbers of the rows within a range, in order and padded with -1: count, scan, write.
#pragma wb size n = 10000
#pragma wb arg low = -0.25, high = 0.75
#pragma wb in price[n]
#pragma wb out rows[n], total[1]
#pragma wb scratch offset[cdiv(n, 64)], place[n]
#pragma wb launch count: global = cdiv(n, 64) * 64, local = 64
#pragma wb launch offsets: global = 1
#pragma wb launch emit: global = n
#pragma wb expect total = [((price >= low) & (price < high)).sum()]
#pragma wb expect rows = (lambda kept: np.r_[kept, np.full(n - len(kept), -1)])( \
    np.flatnonzero((price >= low) & (price < high)))

__kernel void count(int n, float low, float high, __global const float *price,
                    __global int *place, __global int *offset) {
    __local int sum[64];
    const int i = get_global_id(0), lane = get_local_id(0);
    const int kept = i < n && price[i] >= low && price[i] < high;
    sum[lane] = kept;
    for (int step = 1; step < 64; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const int before = lane >= step ? sum[lane - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sum[lane] += before;
    }
    if (i < n) place[i] = kept ? sum[lane] - 1 : -1;
    if (lane == 63) offset[get_group_id(0)] = sum[63];
}

__kernel void offsets(int n, __global int *offset, __global int *total) {
    int sum = 0;
    for (int g = 0; g * 64 < n; g++) {
        const int own = offset[g];
        offset[g] = sum;
        sum += own;
    }
    *total = sum;
}

__kernel void emit(__global const int *place, __global const int *offset,
                   __global const int *total, __global int *rows) {
    const int i = get_global_id(0);
    if (place[i] >= 0) rows[offset[i / 64] + place[i]] = i;
    if (i >= *total) rows[i] = -1;
}
