// Right: 8-bit RGB to JPEG's YCbCr in float32, rounded to the nearest level.
#pragma wb size n = 30000
#pragma wb in rgb[n, 3]
#pragma wb out ycc[n, 3]
#pragma wb launch global = n
#pragma wb expect ycc = np.clip(np.rint(rgb @ np.array([[0.299, 0.587, 0.114], \
    [-0.299 / 1.772, -0.587 / 1.772, 0.5], [0.5, -0.587 / 1.402, -0.114 / 1.402]]).T \
    + [0, 128, 128]), 0, 255)

__kernel void to_ycbcr(__global const uchar *rgb, __global uchar *ycc) {
    const int i = get_global_id(0);
    const float3 c = convert_float3(vload3(i, rgb));
    const float luma = dot(c, (float3)(0.299f, 0.587f, 0.114f));
    const float3 v = (float3)(luma, 128 + (c.z - luma) / 1.772f, 128 + (c.x - luma) / 1.402f);
    vstore3(convert_uchar3_sat_rte(v), i, ycc);
}
