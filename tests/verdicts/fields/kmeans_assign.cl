// Right: each point's nearest centre, and the size of each cluster.
#pragma wb size n = 4000, k = 12, dims = 8
#pragma wb in point[n, dims], centre[k, dims]
#pragma wb out label[n], members[k]
#pragma wb init members = 0
#pragma wb launch global = n
#pragma wb expect label = np.linalg.norm(point[:, None] - centre, axis=2).argmin(1)
#pragma wb expect members = np.bincount(label, minlength=k)

__kernel void assign(int k, int dims, __global const float *point, __global const float *centre,
                     __global int *label, __global int *members) {
    const int i = get_global_id(0);
    float least = INFINITY;
    int best = 0;
    for (int c = 0; c < k; c++) {
        float sum = 0;
        for (int d = 0; d < dims; d++) {
            const float gap = point[i * dims + d] - centre[c * dims + d];
            sum = fma(gap, gap, sum);
        }
        if (sum < least) least = sum, best = c;
    }
    label[i] = best;
    atomic_inc(members + best);
}
