// What the built-ins' routes for Hopper share: barriers, the copy engine and wgmma, in CUDA C++.
//
// The copy engine and the tensor cores both work on their own once they are told to, so threads do
// little but give orders and wait. A block stays on its multiprocessor and takes one job after
// another. Its warps have two roles:
//
//   the producer  is one warp. It fetches slabs, some steps of k each, into a ring of stages
//   a consumer    is four warps. It multiplies its part of each slab with wgmma, into registers
//
// Each stage has two barriers. The copy engine opens `full` when the slab has landed, and the
// consumers open `empty` when they have read it. So the producer runs as far ahead as the ring
// allows, and is fetching for the next job while the consumers still store the last.
//
// The template gives RING, the stages; SLAB_BYTES, a multiple of 1024; and CLUSTER, the blocks
// that deliver slabs to each other. A `uint` that names a place is an address in shared memory.
#ifndef WB_HOPPER_H
#define WB_HOPPER_H

#include <workbench/portable.h>
#include <cuda.h>

// ---- Barriers ----

// A barrier opens once in each lap of the ring, and tells laps apart only as odd or even. One
// that never opens is a mistake, and a fault is a better end to that than a GPU that hangs.
inline void wait_for(const uint barrier, const int lap) {
    for (int is_open = 0, tries = 0; !is_open; ++tries) {
        if (tries == 1 << 22) __trap();
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                     "  selp.b32 %0, 1, 0, p; }"
                     : "=r"(is_open) : "r"(barrier), "r"(lap) : "memory");
    }
}

// Arrives at the barrier that has this address in one block of the cluster.
inline void arrive(const uint barrier, const int block) {
    if (CLUSTER == 1)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory");
    else
        asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                     "  mbarrier.arrive.shared::cluster.b64 _, [there]; }"
                     :: "r"(barrier), "r"(block) : "memory");
}

inline void sync_cluster() {
    if (CLUSTER == 1) __syncthreads();
    else asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// True in one lane of the warp, and always the same one. Unlike a test of the lane's number, this
// tells the compiler that a single thread gives the orders that follow.
inline bool is_elected() {
    int chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
                 : "=r"(chosen));
    return chosen;
}

// The shuffle shows the compiler that all lanes have the same number.
inline int warp_number() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// A place in the ring, which begins the block's shared memory. The barriers take the 1024 bytes
// after the slabs, and up to 1024 more go before them, because a swizzle follows the address.
struct Ring {
    uint slabs;
    int stage = 0, lap = 0;

    explicit Ring(const void *memory)
        : slabs(((uint)__cvta_generic_to_shared(memory) + 1023) / 1024 * 1024) {}
    uint slab() const { return slabs + stage * SLAB_BYTES; }
    uint full() const { return slabs + RING * SLAB_BYTES + 16 * stage; }
    uint empty() const { return full() + 8; }
    uint end() const { return slabs + RING * SLAB_BYTES + 1024; }
    void advance() {
        if (++stage == RING) stage = 0, lap ^= 1;
    }

    // All threads call this first. `readers` counts the consumer warps of the whole cluster.
    void set_up(const int readers) const {
        const uint own = full() + 16 * threadIdx.x;
        if (threadIdx.x < RING)
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;"
                         "mbarrier.init.shared::cta.b64 [%0 + 8], %1;"
                         "fence.mbarrier_init.release.cluster;"
                         :: "r"(own), "r"(readers) : "memory");
        sync_cluster();
    }

    // The producer waits for this stage, and has `full` stay shut until copies have brought these
    // bytes. A new barrier counts as opened in the lap before the first, so that lap is free.
    void claim(const int bytes) const {
        wait_for(empty(), lap ^ 1);
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: "r"(full()), "r"(bytes) : "memory");
    }
};

// ---- The copy engine. It reads zeros outside a matrix, and drops what is written there. ----

inline void prefetch_map(const CUtensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" :: "l"(&map));
}

// Sends for the box with this corner. With two SHARERS it lands at the same address in both blocks
// of the cluster, and counts at both their barriers.
template <int SHARERS = 1>
inline void fetch_box(const uint to, const CUtensorMap &map, const int row, const int column,
                      const uint full) {
    if (SHARERS == 1)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global"
                     ".mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     :: "r"(to), "l"(&map), "r"(column), "r"(row), "r"(full) : "memory");
    else
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global"
                     ".mbarrier::complete_tx::bytes.multicast::cluster"
                     " [%0], [%1, {%2, %3}], [%4], %5;"
                     :: "r"(to), "l"(&map), "r"(column), "r"(row), "r"(full), "h"((ushort)0b11)
                     : "memory");
}

// ---- wgmma ----

// wgmma finds an operand in shared memory by a descriptor. Ours have rows of 64 elements, in the
// 128-byte swizzle that the top bit selects. The other fields count 16 bytes: the address, the
// distance to the next 64 by 64 square, and that to the next 8 rows.
inline ulong descriptor(const uint start) {
    return start % (1 << 18) / 16 | (ulong)(64 * 8) << 16 | (ulong)(8 * 8) << 32 | 1ul << 62;
}

// Products are started in batches. The fence comes first, and orders them after what threads have
// written to their registers. `end_products` waits for the batch before.
inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void end_products() {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
}
inline void await_products() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

// The compiler doesn't know that wgmma writes its sums late. This keeps their uses below a wait.
template <int COUNT> inline void settle(float (&sums)[COUNT]) {
    #pragma unroll
    for (int i = 0; i < COUNT; ++i) asm volatile("" : "+f"(sums[i]));
}

// An instruction of 64 rows and `width` columns gives each thread width / 2 sums. Lane l of warp w
// has sums[4 j] and the next in row 16 w + l / 4, at the columns 8 j + 2 (l % 4) and the next. The
// two after them lie 8 rows further down. The instruction has to name each of these registers.
#define SUMS_8(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define MORE_SUMS(i) SUMS_8(i), SUMS_8(i + 4), SUMS_8(i + 8), SUMS_8(i + 12)
#define SUMS_16 SUMS_8(0), SUMS_8(4)
#define SUMS_32 MORE_SUMS(0)
#define SUMS_64 SUMS_32, MORE_SUMS(16)
#define SUMS_96 SUMS_64, MORE_SUMS(32)
#define SUMS_128 SUMS_96, MORE_SUMS(48)
#define SUMS_160 SUMS_128, MORE_SUMS(64)
#define SUMS_192 SUMS_160, MORE_SUMS(80)
#define SUMS_224 SUMS_192, MORE_SUMS(96)
#define SUMS_256 SUMS_224, MORE_SUMS(112)
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4" \
               ",%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define NAMES_32 NAMES_16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_64 NAMES_32 ",%16,%17,%18,%19" TEN(2) ",%30,%31"
#define NAMES_96 NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_128 NAMES_96 ",%48,%49" TEN(5) ",%60,%61,%62,%63"
#define NAMES_160 NAMES_128 ",%64,%65,%66,%67,%68,%69" TEN(7)
#define NAMES_192 NAMES_160 TEN(8) ",%90,%91,%92,%93,%94,%95"
#define NAMES_224 NAMES_192 ",%96,%97,%98,%99" TEN(10) ",%110,%111"
#define NAMES_256 NAMES_224 ",%112,%113,%114,%115,%116,%117,%118,%119" \
                            ",%120,%121,%122,%123,%124,%125,%126,%127"

// Starts one instruction on the array `sums`. Its other operands would have numbers that depend on
// the width, so the caller first opens a brace and gives them names, which `operands` lists.
#define START_PRODUCT(width, types, operands)                                                   \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." types                    \
                 " {" NAMES_##width "}, " operands "; }" : SUMS_##width)

#endif
