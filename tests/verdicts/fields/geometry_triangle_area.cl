// Right: each triangle's area from the cross product of two edges; the expect takes the other two.
#pragma wb size vertices = 1500, n = 3000
#pragma wb in at[vertices, 3], corner[n, 3]
#pragma wb out area[n]
#pragma wb init corner = rng.integers(0, vertices, (n, 3))
#pragma wb launch global = n
#pragma wb expect area = (lambda a, b, c: np.linalg.norm(np.cross(c - b, a - b), axis=1) / 2)( \
    *at[corner.T])

__kernel void areas(__global const float *at, __global const int *corner, __global float *area) {
    const int t = get_global_id(0);
    const int3 c = vload3(t, corner);
    const float3 a = vload3(c.x, at);
    area[t] = 0.5f * length(cross(vload3(c.y, at) - a, vload3(c.z, at) - a));
}
