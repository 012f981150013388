// Right: each atom's Lennard-Jones energy in a periodic box, by minimum image, with a cut-off.
#pragma wb size side = 7
#pragma wb let N = side * side * side
#pragma wb let BOX = 1.125 * side
#pragma wb arg cutoff = 2.5, box = BOX, n = N
#pragma wb require cutoff > 0 and box >= BOX
#pragma wb in at[N, 3]
#pragma wb out energy[N]
#pragma wb init at = 1.125 * np.indices((side,) * 3).reshape(3, -1).T \
    + rng.uniform(-0.1, 0.1, (N, 3))
#pragma wb launch global = N
#pragma wb expect energy = (lambda r: np.where(r < cutoff, 2 * (r ** -12 - r ** -6), 0).sum(1))( \
    np.linalg.norm((at[None] - at[:, None] + box / 2) % box - box / 2, axis=2) \
    + np.diag(np.full(N, np.inf)))

__kernel void pair_energy(int n, float box, float cutoff, __global const float *at,
                          __global float *energy) {
    const int i = get_global_id(0);
    const float3 own = vload3(i, at);
    float sum = 0;
    for (int j = 0; j < n; j++) {
        float3 d = vload3(j, at) - own;
        d -= box * rint(d / box);
        const float r2 = dot(d, d);
        if (j == i || r2 >= cutoff * cutoff) continue;
        const float s6 = 1 / (r2 * r2 * r2);
        sum += 4 * s6 * (s6 - 1);
    }
    energy[i] = 0.5f * sum;
}
