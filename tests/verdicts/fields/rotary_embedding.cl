// Right: rotary position embedding of half pairs in place, with float32 angles.
#pragma wb size tokens = 256, pairs = 32
#pragma wb arg theta = 10000.0
#pragma wb require theta >= 100
#pragma wb in position[tokens]
#pragma wb inout q[tokens, pairs, 2]: float16
#pragma wb init position = rng.integers(0, 2048, tokens)
#pragma wb launch global = (pairs, tokens)
#pragma wb expect q = (lambda z: np.stack([z.real, z.imag], 2))((q[..., 0] + 1j * q[..., 1]) \
    * np.exp(1j * np.outer(position, theta ** (-np.arange(pairs) / pairs))))

__kernel void rotate_pairs(int pairs, float theta, __global const int *position,
                           __global half *q) {
    const int p = get_global_id(0), t = get_global_id(1);
    float c;
    const float s = sincos(position[t] * pow(theta, -(float)p / pairs), &c);
    const float2 v = vload_half2(t * pairs + p, q);
    vstore_half2((float2)(v.x * c - v.y * s, v.x * s + v.y * c), t * pairs + p, q);
}
