// Right: a histogram of 50 equal bins; values beyond its ends count in the outermost.
#pragma wb size n = 60000
#pragma wb arg low = -3.0, high = 3.0
#pragma wb require high - low >= 0.001
#pragma wb in x[n]
#pragma wb out bins[50]
#pragma wb init bins = 0
#pragma wb launch global = n
#pragma wb expect bins = np.bincount(np.clip(np.floor((x - low) / (high - low) * 50), 0, 49) \
    .astype(int), minlength=50)

__kernel void histogram(float low, float high, __global const float *x, __global int *bins) {
    const float place = (x[get_global_id(0)] - low) * (50 / (high - low));
    atomic_inc(bins + clamp(convert_int_sat_rtn(place), 0, 49));
}
