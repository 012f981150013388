// Right: counts of the 4-mers of an ASCII sequence, by local and then global atomics.
#pragma wb size n = 20000
#pragma wb require n >= 4
#pragma wb in dna[n]
#pragma wb out counts[256]
#pragma wb init dna = rng.choice(list(b"ACGTN"), n, p=[0.29, 0.2, 0.2, 0.29, 0.02])
#pragma wb init counts = 0
#pragma wb launch global = 8 * 64, local = 64
#pragma wb expect counts = (lambda w: np.bincount(np.searchsorted(list(b"ACGT"), \
    w[(w != ord("N")).all(1)]) @ [64, 16, 4, 1], minlength=256))( \
    np.lib.stride_tricks.sliding_window_view(dna, 4))

__kernel void count_kmers(int n, __global const uchar *dna, __global uint *counts) {
    __local uint own[256];
    for (int k = get_local_id(0); k < 256; k += 64) own[k] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i + 4 <= n; i += get_global_size(0)) {
        int code = 0, known = 1;
        for (int j = 0; j < 4; j++) {
            const uchar c = dna[i + j];
            known &= c != 'N';
            code = code << 2 | ((c >> 1 ^ c >> 2) & 3);
        }
        if (known) atomic_inc(own + code);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = get_local_id(0); k < 256; k += 64)
        if (own[k]) atomic_add(counts + k, own[k]);
}
