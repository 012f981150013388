// Counts the samples that are above a threshold and above both neighbours.
#pragma wb size n = 2048
#pragma wb arg threshold = 20
#pragma wb in x[n + 2]
#pragma wb out count[1]
#pragma wb init count = 0
#pragma wb launch global = n
#pragma wb expect count = ((x[1:-1] > threshold) & (x[1:-1] > x[:-2]) & (x[1:-1] > x[2:])).sum()

__kernel void peaks(int threshold, __global const short *x, __global int *count) {
    const int i = get_global_id(0) + 1;
    if (x[i] > threshold && x[i] > x[i - 1] && x[i] > x[i + 1]) atomic_add(&count[0], 1);
}
