// Right: the first sphere that each ray from the origin enters, and how far off; -1 for a miss.
#pragma wb size rays = 2048, n = 24
#pragma wb in direction[rays, 3], spheres[n]
#pragma wb out hit[rays], depth[rays]
#pragma wb init direction = (lambda d: d / np.linalg.norm(d, axis=1, keepdims=True))( \
    np.c_[rng.uniform(-0.5, 0.5, (rays, 2)), np.ones(rays)])
#pragma wb init spheres = dict(centre=rng.uniform([-5, -5, 8], [5, 5, 16], (n, 3)), \
    radius=rng.uniform(0.3, 1.5, n))
#pragma wb launch global = rays
#pragma wb expect hit = (lambda b, c: (lambda t: np.where(np.isinf(t.min(1)), -1, t.argmin(1)))( \
    np.where(b * b > c, b - np.sqrt(np.abs(b * b - c)), np.inf)))( \
    direction @ spheres["centre"].T, (spheres["centre"] ** 2).sum(1) - spheres["radius"] ** 2)
#pragma wb expect depth = (lambda s: (lambda b: np.where(hit < 0, -1, b - np.sqrt(np.abs( \
    b * b - (s["centre"] ** 2).sum(1) + s["radius"] ** 2))))((direction * s["centre"]).sum(1)))( \
    spheres[hit])

typedef struct {
    float centre[3];
    float radius;
} Sphere;

__kernel void trace(int n, __global const float *direction, __global const Sphere *spheres,
                    __global int *hit, __global float *depth) {
    const int r = get_global_id(0);
    const float3 d = vload3(r, direction);
    float nearest = INFINITY;
    int which = -1;
    for (int s = 0; s < n; s++) {
        const float3 centre = vload3(0, spheres[s].centre);
        const float along = dot(centre, d);
        const float3 aside = centre - along * d;
        const float inside = spheres[s].radius * spheres[s].radius - dot(aside, aside);
        if (inside <= 0) continue;
        const float t = along - sqrt(inside);
        if (t < nearest) nearest = t, which = s;
    }
    hit[r] = which;
    depth[r] = which < 0 ? -1 : nearest;
}
