// Doubles x, at a cost that is known in advance: K = n / 64 is the best, its two neighbours take 8
// times as long, and all others 64 times. K shapes only the launch, so there is a single build.
#pragma wb option P = 1, 2
#pragma wb size n = 64
#pragma wb tune K = 1..6
#pragma wb require n != 13
#pragma wb let GAP = max(K - n // 64, n // 64 - K)
// A simulator, which has 1 GiB, is spared the wait.
#pragma wb arg rounds = 100000 * (global_mem_size > 1 << 30) * (1 + 7 * (GAP > 0) + 56 * (GAP > 1))
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = 1, local = 1
#pragma wb expect y = 2 * x
__kernel void ladder(int n, int rounds, __global volatile float *x, __global float *y) {
    float value = 0;
    for (int round = 0; round < rounds; ++round) value = x[0];
    for (int i = 0; i < n; ++i) y[i] = 2 * x[i];
}
