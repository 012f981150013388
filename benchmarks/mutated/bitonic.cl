// A bitonic sort of each row of 32 integers.
#pragma wb size m = 16
#pragma wb inout keys[m, 32]
#pragma wb launch global = m * 32, local = 32
#pragma wb expect keys = np.sort(keys, axis=1)

__kernel void sort(__global int *keys) {
    __local int row[32];
    const int i = get_global_id(0), lane = get_local_id(0);
    row[lane] = keys[i];
    for (int run = 2; run <= 32; run *= 2)
        for (int gap = run / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            const int own = row[lane], other = row[lane ^ gap];
            const bool low = ((lane & run) == 0) == ((lane & gap) == 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            row[lane] = low ? min(own, other) : max(own, other);
        }
    keys[i] = row[lane];
}
