// Two ways whose costs are far apart on any device: `flat` always spins 256 rounds, `rising` n.
#pragma wb size n = 64, width = 32
#pragma wb option FAULT = none, wrong, limited
#pragma wb tune WAY = flat, rising
#pragma wb tune WG = 32, 16
#pragma wb let FLAT = WAY == flat, SPOILT = FAULT == wrong && WAY == rising
#pragma wb require n <= 64 if FAULT == limited && WAY == rising
// A simulator, which has 1 GiB, is spared the wait.
#pragma wb let ROUNDS = 32 * (global_mem_size > 1 << 30)
#pragma wb out y[width]
#pragma wb launch global = cdiv(width, WG) * WG, local = WG
#pragma wb expect y = np.arange(width)
#include <workbench/portable.h>

__kernel void ways(const int n, const int width, __global int *y) {
    const int i = get_global_id(0);
    if (i >= width) return;
    uint state = 1 + i;  // xorshift never reaches 0, which no compiler knows
    for (int round = 0; round < ROUNDS * (FLAT ? 256 : n); ++round) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    y[i] = i + (state == 0) + SPOILT;
}
