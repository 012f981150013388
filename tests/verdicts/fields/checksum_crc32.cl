// Right: zlib's CRC-32 of each packet, from a table that the work-group builds.
#pragma wb size packets = 300, length = 100
#pragma wb in data[packets, length]
#pragma wb out crc[packets]
#pragma wb launch global = cdiv(packets, 64) * 64, local = 64
#pragma wb expect crc = np.array([__import__("zlib").crc32(bytes(row.tolist())) for row in data])

__kernel void crc32(int packets, int length, __global const uchar *data, __global uint *crc) {
    __local uint table[256];
    for (uint i = get_local_id(0); i < 256; i += 64) {
        uint c = i;
        for (int bit = 0; bit < 8; bit++) c = c >> 1 ^ (c & 1 ? 0xEDB88320u : 0);
        table[i] = c;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int p = get_global_id(0);
    if (p >= packets) return;
    uint c = ~0u;
    for (int i = 0; i < length; i++) c = table[(c ^ data[p * length + i]) & 255] ^ c >> 8;
    crc[p] = ~c;
}
