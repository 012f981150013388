// Right: great-circle distances by the haversine formula; the expect uses Vincenty's for a sphere.
#pragma wb size n = 8192
#pragma wb arg radius = 6371.0088
#pragma wb in lat[2, n], lon[2, n]
#pragma wb out km[n]
#pragma wb init lat = rng.uniform(35, 60, (2, n))
#pragma wb init lon = rng.uniform(-10, 30, (2, n))
#pragma wb launch global = n
#pragma wb expect km = (lambda p, q, d: radius * np.arctan2(np.hypot(np.cos(q) * np.sin(d), \
    np.cos(p) * np.sin(q) - np.sin(p) * np.cos(q) * np.cos(d)), \
    np.sin(p) * np.sin(q) + np.cos(p) * np.cos(q) * np.cos(d)))( \
    *np.radians(lat), np.radians(lon[1] - lon[0]))

__kernel void haversine(int n, float radius, __global const float *lat, __global const float *lon,
                        __global float *km) {
    const int i = get_global_id(0);
    const float north = sin(radians(lat[n + i] - lat[i]) / 2);
    const float east = sin(radians(lon[n + i] - lon[i]) / 2);
    const float a = north * north + cos(radians(lat[i])) * cos(radians(lat[n + i])) * east * east;
    km[i] = 2 * radius * asin(sqrt(fmin(a, 1.0f)));
}
