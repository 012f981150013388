// A sum in two launches, through scratch memory.
#pragma wb size n = 16384
#pragma wb in x[n]
#pragma wb scratch part[16]
#pragma wb out total[1]
#pragma wb launch first: global = 16
#pragma wb launch second: global = 1
#pragma wb expect total = x.sum()

__kernel void first(int n, __global const float *x, __global float *part) {
    const int own = get_global_id(0), share = (n + 15) / 16;
    float sum = 0;
    for (int i = own * share; i < min(n, own * share + share); i++) sum += x[i];
    part[own] = sum;
}

__kernel void second(__global const float *part, __global float *total) {
    float sum = 0;
    for (int i = 0; i < 16; i++) sum += part[i];
    total[0] = sum;
}
