// Right: exposure, clipping and the sRGB curve, on pixels stored as halves.
#pragma wb size n = 16384
#pragma wb arg stops = 0.5
#pragma wb require -8 <= stops <= 8
#pragma wb in linear[n]: float16
#pragma wb out encoded[n]: float16
#pragma wb launch global = n
#pragma wb expect encoded = (lambda v: np.where(v <= 0.0031308, 12.92 * v, \
    1.055 * v ** (1 / 2.4) - 0.055))(np.clip(linear * 2.0 ** stops, 0, 1))

__kernel void encode(float stops, __global const half *linear, __global half *encoded) {
    const int i = get_global_id(0);
    const float v = clamp(vload_half(i, linear) * exp2(stops), 0.0f, 1.0f);
    vstore_half(v <= 0.0031308f ? 12.92f * v : 1.055f * powr(v, 1 / 2.4f) - 0.055f, i, encoded);
}
