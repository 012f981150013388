// Right: Kepler's equation by Newton's method in doubles; the expect iterates to its fixed point.
#pragma wb size n = 1024
#pragma wb in mean[n], eccentricity[n]
#pragma wb out anomaly[n]
#pragma wb init eccentricity = rng.uniform(0, 0.8, n)
#pragma wb launch global = n
#pragma wb expect anomaly = __import__("functools").reduce( \
    lambda E, _: mean + eccentricity * np.sin(E), range(200), mean)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__kernel void kepler(__global const double *mean, __global const double *eccentricity,
                     __global double *anomaly) {
    const int i = get_global_id(0);
    const double m = mean[i], e = eccentricity[i];
    double a = m + e * sin(m);
    for (int step = 0; step < 12; step++) a -= (a - e * sin(a) - m) / (1 - e * cos(a));
    anomaly[i] = a;
}
