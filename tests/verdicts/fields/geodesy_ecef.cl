// Right: WGS 84 latitude, longitude and height to earth-centred coordinates, for any angle.
#pragma wb size n = 4096
#pragma wb in lat[n], lon[n], height[n]
#pragma wb out xyz[n, 3]
#pragma wb launch global = n
#pragma wb expect xyz = (lambda a, b, p, l: (lambda N: np.stack([ \
    (N + height) * np.cos(p) * np.cos(l), (N + height) * np.cos(p) * np.sin(l), \
    (b * b / (a * a) * N + height) * np.sin(p)], 1))( \
    a * a / np.hypot(a * np.cos(p), b * np.sin(p))))( \
    6378137.0, 6378137.0 * (1 - 1 / 298.257223563), np.radians(lat), np.radians(lon))
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__kernel void to_ecef(__global const double *lat, __global const double *lon,
                      __global const double *height, __global double *xyz) {
    const int i = get_global_id(0);
    const double flattening = 1 / 298.257223563, e2 = flattening * (2 - flattening);
    const double sine = sinpi(lat[i] / 180), normal = 6378137.0 / sqrt(1 - e2 * sine * sine);
    const double ring = (normal + height[i]) * cospi(lat[i] / 180);
    vstore3((double3)(ring * cospi(lon[i] / 180), ring * sinpi(lon[i] / 180),
                      (normal * (1 - e2) + height[i]) * sine), i, xyz);
}
