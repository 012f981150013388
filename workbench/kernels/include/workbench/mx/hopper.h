// mx_flatmm.cl's route for Hopper, with WGMMA = 1. Read <workbench/hopper.h> first.
//
// wgmma takes only its first operand from registers, and that is where weights can be decoded. So
// this computes C's transpose: a consumer's 64 "rows" are four strips of weights, one for each
// warp, and its "columns" are BM rows of A. Each weight is decoded once for all of those.
//
// The second operand must lie in shared memory, ready to use. A is small, so a first kernel decodes
// all of it. A slab is then a chunk of 128 steps: two boxes of A, the weights, and their scales.
#pragma wb let CLUSTER = 1, SLAB_BYTES = 256 * BM + WAVES * 256 * B_BITS + 1024
#pragma wb let RING = min((local_mem_size - 2048) // SLAB_BYTES, 16) if WGMMA else 0
#pragma wb scratch decoded[m, DEPTH * 128]: bfloat16 if WGMMA
#pragma wb arg map_a = tensor_map(decoded, box=(BM, 64), swizzle=128) if WGMMA
#pragma wb arg map_b = tensor_map(B.reshape(STRIPS, -1, 256), box=(WAVES, B_BITS, 256)) if WGMMA
#pragma wb arg map_scales = tensor_map(B_scales.reshape(STRIPS, -1), box=(16, 64)) if WGMMA
#pragma wb launch decode_rows: grid = cdiv(m * DEPTH * 8, 128), block = 128 if WGMMA
#pragma wb launch hopper_flatmm: grid = min(JOBS, max_compute_units), block = WG + 32, \
    shared = RING * SLAB_BYTES + 2048 if WGMMA

#if WGMMA
#include <workbench/hopper.h>

#define WEIGHTS (256 * BM)
#define SCALES (SLAB_BYTES - 1024)

// A lane holds one block of its columns' weights, and wgmma takes each 8 steps from four lanes,
// two from each. So A's steps are put in that order: a pair of each of the chunk's four blocks,
// then the next pair of each. A thread makes two such words, from four elements of each block.
__kernel WB_GROUP(128)
void decode_rows(const int m, const int k, const uchar *A, const uchar *A_scales,
                 bfloat16 *decoded) {
    const ulong index = get_global_id(0);
    const uint chunks = (k + 127) / 128, blocks = k / 32, four = index % 8;
    const ulong row = index / 8 / chunks;
    if (row >= m) return;
    uint pairs[2][4];
    EACH(t, 4) {
        const uint block = index / 8 % chunks * 4 + t;
        const ulong at = row * blocks + min(block, blocks - 1);
        uint codes[1] = {0};
        EACH(i, A_BITS / 2) codes[0] |= (uint)A[(at * 8 + four) * (A_BITS / 2) + i] << 8 * i;
        const uint scale = mx_scale(A_scales[at]);
        EACH(p, 2) {
            pairs[p][t] = mx_packed_pair(codes, p, scale, A_BITS, A_MANTISSA);
            if (block >= blocks) pairs[p][t] = 0;
        }
    }
    EACH(p, 2) wb_store(4, (uint *)decoded + 8 * index + 4 * p, pairs[p]);
}

// Neighbouring jobs take different rows, so that they find their weights in the cache.
struct Job {
    int top, slice, strip;

    Job(const uint number, const uint bands)
        : top(number % bands * BM), slice(number / bands % PARTS),
          strip(number / bands / PARTS * WAVES) {}
};
#define EACH_JOB(number) for (int number = blockIdx.x; number < jobs; number += gridDim.x)

inline void fetch_chunk(const Ring ring, const Job job, const int chunk, const CUtensorMap &map_a,
                        const CUtensorMap &map_b, const CUtensorMap &map_scales) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {0, %2, %3}], [%4];"
                 :: "r"(ring.slab() + WEIGHTS), "l"(&map_b), "r"(chunk * B_BITS), "r"(job.strip),
                    "r"(ring.full())
                 : "memory");
    fetch_box(ring.slab() + SCALES, map_scales, job.strip, 64 * chunk, ring.full());
    EACH(i, 2)
        fetch_box(ring.slab() + i * 128 * BM, map_a, job.top, 128 * chunk + 64 * i, ring.full());
}

// A lane's part of a chunk: one block of each of two columns.
struct Blocks {
    uint codes[2 * B_BITS], scales[2];

    Blocks(const uint slab, const int warp, const int lane) {
        const char *bytes = (const char *)__cvta_shared_to_generic(slab);
        const uint *strip = (const uint *)(bytes + WEIGHTS) + warp * 64 * B_BITS;
        EACH(l, B_BITS / 2) wb_load(4, codes + 4 * l, strip + 128 * l + 4 * lane);
        const uint both = ((const ushort *)(bytes + SCALES))[32 * warp + lane];
        EACH(h, 2) scales[h] = mx_scale(both >> 8 * h & 255);
    }
};

// Decodes one half of the chunk into `w`, and starts its products. It returns when those of the
// half before have ended, which frees that half's registers for the next.
inline void add_half(float (&sums)[BM / 2], uint (&w)[4][4], const Blocks &blocks, const int half,
                     const uint slab) {
    EACH(h, 2) EACH(p, 8) w[p / 2][p % 2 * 2 + h] = mx_shuffled_pair(
        blocks.codes + h * B_BITS, 8 * half + p, blocks.scales[h], B_BITS, B_MANTISSA);
    EACH(step, 4) EACH(r, 4) asm volatile("" : "+r"(w[step][r]));  // all are made before the fence
    begin_products();
    EACH(step, 4) {
        asm volatile("{ .reg .b32 w<4>; .reg .b64 a; mov.b32 w0, %0; mov.b32 w1, %1;"
                     "  mov.b32 w2, %2; mov.b32 w3, %3; mov.b64 a, %4;"
                     :: "r"(w[step][0]), "r"(w[step][1]), "r"(w[step][2]), "r"(w[step][3]),
                        "l"(descriptor(slab) + half * 8 * BM + step * 2));
        START_PRODUCT(@BM@, "bf16.bf16", "{w0, w1, w2, w3}, a, 1, 1, 1, 0");
    }
    end_products();
}

// B and its scales are reached through their maps. The pointers only tell the workbench their type.
__kernel __launch_bounds__(WG + 32, 1)
void hopper_flatmm(const __grid_constant__ CUtensorMap map_a,
                   const __grid_constant__ CUtensorMap map_b,
                   const __grid_constant__ CUtensorMap map_scales, const int m, const int n,
                   const int tiles, const int jobs, const uchar *B, const uchar *B_scales,
                   C_DATA_TYPE *restrict C, float *restrict partial) {
    extern __shared__ char memory[];
    const int warp = warp_number(), lane = threadIdx.x % 32, bands = (m + BM - 1) / BM;
    if (warp == WAVES && is_elected())
        prefetch_map(map_a), prefetch_map(map_b), prefetch_map(map_scales);
    Ring ring(memory);
    ring.set_up(WAVES);

    if (warp == WAVES) {
        if (is_elected()) EACH_JOB(number) {
            const Job job(number, bands);
            for (int tile = 0; tile < tiles; ++tile, ring.advance()) {
                ring.claim(SLAB_BYTES);
                fetch_chunk(ring, job, job.slice * tiles + tile, map_a, map_b, map_scales);
            }
        }
        return;
    }
    EACH_JOB(number) {
        const Job job(number, bands);
        float sums[BM / 2] = {};
        uint w[2][4][4], last_empty = 0;
        settle(sums);
        for (int tile = 0; tile < tiles; ++tile, ring.advance()) {
            wait_for(ring.full(), ring.lap);
            const Blocks blocks(ring.slab(), warp, lane);
            add_half(sums, w[0], blocks, 0, ring.slab());
            if (tile > 0 && lane == 0) arrive(last_empty, 0);
            add_half(sums, w[1], blocks, 1, ring.slab());
            last_empty = ring.empty();
        }
        await_products();
        settle(sums);
        if (lane == 0) arrive(last_empty, 0);

        const int top = job.top + lane % 4 * 2, left = (job.strip + warp) * 16 + lane / 4;
        EACH(i, BM / 2) {
            const int row = top + i / 4 * 8 + i % 2, column = left + i / 2 % 2 * 8;
            if (row >= m || column >= n) continue;
            if (SPLIT_K) partial[((long)job.slice * m + row) * n + column] = sums[i];
            else wb_put(C + (long)row * n + column, sums[i]);
        }
    }
}
#endif
