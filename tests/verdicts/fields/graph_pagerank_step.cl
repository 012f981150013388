// Right: one PageRank step, pulled along the rows of a CSR graph of incoming edges.
#pragma wb size n = 2000, edges = 16000
#pragma wb arg damping = 0.85
#pragma wb require 0 <= damping <= 1
#pragma wb in starts[n + 1], source[edges], degree[n], rank[n]
#pragma wb out next[n]
#pragma wb scratch share[n]
#pragma wb init starts = np.r_[0, np.sort(rng.integers(0, edges + 1, n - 1)), edges]
#pragma wb init source = rng.integers(0, n, edges)
#pragma wb init degree = rng.integers(1, 20, n)
#pragma wb launch divide: global = n
#pragma wb launch pull: global = n
#pragma wb expect next = (1 - damping) / n + damping * np.bincount( \
    np.repeat(np.arange(n), np.diff(starts)), (rank / degree)[source], n)

__kernel void divide(__global const float *rank, __global const int *degree,
                     __global float *share) {
    const int v = get_global_id(0);
    share[v] = rank[v] / degree[v];
}

__kernel void pull(int n, float damping, __global const int *starts, __global const int *source,
                   __global const float *share, __global float *next) {
    const int v = get_global_id(0);
    float sum = 0;
    for (int e = starts[v]; e < starts[v + 1]; e++) sum += share[source[e]];
    next[v] = mix(1.0f / n, sum, damping);
}
