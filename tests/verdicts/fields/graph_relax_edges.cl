// Right: one Bellman-Ford round with atomic minima; a sum saturates at the mark for unreached.
#pragma wb size n = 1000, edges = 8000
#pragma wb in tail[edges], head[edges], cost[edges], known[n]
#pragma wb inout best[n]
#pragma wb init tail = rng.integers(0, n, edges)
#pragma wb init head = rng.integers(0, n, edges)
#pragma wb launch global = edges
#pragma wb expect best = (lambda b: (np.minimum.at(b, head, known[tail].astype(np.int64) + cost), \
    b)[1])(best.astype(np.int64))

__kernel void relax(__global const int *tail, __global const int *head, __global const uint *cost,
                    __global const uint *known, __global uint *best) {
    const int e = get_global_id(0);
    atomic_min(best + head[e], add_sat(known[tail[e]], cost[e]));
}
