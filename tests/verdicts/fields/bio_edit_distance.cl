// Right: the edit distance of each read from a pattern, by Myers' bit-parallel method.
#pragma wb size reads = 128, length = 40, m = 24
#pragma wb require m <= 64
#pragma wb in bases[reads, length], pattern[m]
#pragma wb out edits[reads]
#pragma wb init bases = rng.integers(0, 4, (reads, length))
#pragma wb init pattern = rng.integers(0, 4, m)
#pragma wb launch global = reads
#pragma wb expect edits = (lambda j: __import__("functools").reduce(lambda row, c: \
    j + np.minimum.accumulate(np.hstack([row[:, :1] + 1, np.minimum(row[:, 1:] + 1, \
    row[:, :-1] + (bases != c))]) - j, axis=1), pattern, np.tile(j, (reads, 1)))[:, -1])( \
    np.arange(length + 1))

__kernel void myers(int length, int m, __global const uchar *bases, __constant uchar *pattern,
                    __global int *edits) {
    const int r = get_global_id(0);
    ulong matches[4] = {0, 0, 0, 0}, up = ~0ul, down = 0;
    for (int i = 0; i < m; i++) matches[pattern[i]] |= 1ul << i;
    int score = m;
    for (int j = 0; j < length; j++) {
        const ulong equal = matches[bases[r * length + j]];
        const ulong level = (((equal & up) + up) ^ up) | equal | down;
        ulong plus = down | ~(level | up), minus = up & level;
        score += (int)(plus >> (m - 1) & 1) - (int)(minus >> (m - 1) & 1);
        plus = plus << 1 | 1;
        minus <<= 1;
        up = minus | ~(level | plus);
        down = plus & level;
    }
    edits[r] = score;
}
