// Right: causal attention in one pass, rescaling as the running maximum grows.
#pragma wb size n = 96
#pragma wb option D = 16
#pragma wb in q[n, D], k[n, D], v[n, D]
#pragma wb out o[n, D]
#pragma wb launch global = n
#pragma wb expect o = (lambda s: (lambda p: p / p.sum(1, keepdims=True) @ v)( \
    np.exp(s - s.max(1, keepdims=True))))(np.where(np.tri(n) > 0, q @ k.T / D ** 0.5, -np.inf))

__kernel void attend(__global const float *q, __global const float *k, __global const float *v,
                     __global float *o) {
    const int i = get_global_id(0);
    float top = -INFINITY, total = 0, sum[D] = {0};
    for (int j = 0; j <= i; j++) {
        float score = 0;
        for (int d = 0; d < D; d++) score += q[i * D + d] * k[j * D + d];
        score *= rsqrt((float)D);
        const float higher = fmax(top, score), fade = exp(top - higher), p = exp(score - higher);
        total = total * fade + p;
        for (int d = 0; d < D; d++) sum[d] = sum[d] * fade + p * v[j * D + d];
        top = higher;
    }
    for (int d = 0; d < D; d++) o[i * D + d] = sum[d] / total;
}
