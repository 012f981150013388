// Right: softened all-pairs gravity, with the bodies staged through local memory.
#pragma wb size n = 500
#pragma wb tune WG = 64, 32
#pragma wb arg soft = 0.01
#pragma wb require soft >= 0.0001
#pragma wb in at[n, 3], mass[n]
#pragma wb out pull[n, 3]
#pragma wb init mass = rng.uniform(0.1, 10, n)
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect pull = (lambda d: (d * (mass * ((d ** 2).sum(2) + soft) ** -1.5)[..., None]) \
    .sum(1))(at[None] - at[:, None])

__kernel void gravity(int n, float soft, __global const float *at, __global const float *mass,
                      __global float *pull) {
    __local float4 tile[WG];
    const int i = get_global_id(0), lane = get_local_id(0);
    const float3 own = vload3(min(i, n - 1), at);
    float3 sum = 0;
    for (int first = 0; first < n; first += WG) {
        if (first + lane < n) tile[lane] = (float4)(vload3(first + lane, at), mass[first + lane]);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < min(WG, n - first); j++) {
            const float3 d = tile[j].xyz - own;
            const float inverse = rsqrt(dot(d, d) + soft);
            sum += d * (tile[j].w * inverse * inverse * inverse);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < n) vstore3(sum, i, pull);
}
