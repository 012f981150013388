// Cooperative groups: a block, its tiles within a wave, and the grid.
#pragma once
#pragma clang force_cuda_host_device begin
namespace cooperative_groups {
struct thread_block {
    static void sync() { __syncthreads(); }
    static uint thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
    static uint size() { return blockDim.x * blockDim.y * blockDim.z; }
    static uint num_threads() { return size(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 group_dim() { return blockDim; }
    static dim3 dim_threads() { return blockDim; }
};
inline thread_block this_thread_block() { return {}; }

template <uint width, class Parent = void> struct thread_block_tile {
    static_assert(width <= warpSize, "is not emulated: a tile of several waves");
    uint wb_rank, wb_count;
    template <class Other> operator thread_block_tile<width, Other>() const { return {wb_rank, wb_count}; }
    static uint wb_first() { return __lane_id() & -width; }
    static wb_mask wb_lanes() { return wb_mask(-1) >> (warpSize - width) << wb_first(); }
    static void sync() { __syncwarp(wb_lanes()); }
    static uint thread_rank() { return __lane_id() % width; }
    static constexpr uint size() { return width; }
    static constexpr uint num_threads() { return width; }
    uint meta_group_rank() const { return wb_rank; }
    uint meta_group_size() const { return wb_count; }
    template <class T> static T shfl(T a, int lane) { return __shfl_sync(wb_lanes(), a, lane, width); }
    template <class T> static T shfl_up(T a, int step) { return __shfl_up_sync(wb_lanes(), a, step, width); }
    template <class T> static T shfl_down(T a, int step) { return __shfl_down_sync(wb_lanes(), a, step, width); }
    template <class T> static T shfl_xor(T a, int step) { return __shfl_xor_sync(wb_lanes(), a, step, width); }
    static wb_mask ballot(int test) { return __ballot_sync(wb_lanes(), test) >> wb_first(); }
    static int any(int test) { return ballot(test) != 0; }
    static int all(int test) { return ballot(!test) == 0; }
};
template <uint width, class Parent> thread_block_tile<width, Parent> tiled_partition(const Parent &parent) {
    return {parent.thread_rank() / width, (parent.size() + width - 1) / width};
}

__device__ inline uint wb_arrivals;
struct grid_group {
    static size_t num_blocks() { return (size_t)gridDim.x * gridDim.y * gridDim.z; }
    static size_t block_rank() { return ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static size_t thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static size_t size() { return num_blocks() * thread_block::size(); }
    static size_t num_threads() { return size(); }
    static void sync() {  // the top bit turns when all blocks have added their share
        __syncthreads();
        if (thread_block::thread_rank() == 0) {
            const uint before = atomicAdd(&wb_arrivals, block_rank() ? 1 : (1u << 31) + 1 - num_blocks());
            while (!((atomicAdd(&wb_arrivals, 0) ^ before) >> 31)) {}
        }
        __syncthreads();
    }
};
inline grid_group this_grid() { return {}; }

template <class Group> void sync(const Group &group) { group.sync(); }
#define WB_JOINING(name, value) template <class T> struct name { T operator()(T a, T b) const { return value; } };
WB_JOINING(plus, a + b) WB_JOINING(less, b < a ? b : a) WB_JOINING(greater, a < b ? b : a)
WB_JOINING(bit_and, a & b) WB_JOINING(bit_or, a | b) WB_JOINING(bit_xor, a ^ b)
template <class Tile, class T, class Join> T reduce(const Tile &tile, T a, Join join) {
    for (int step = Tile::size() / 2; step; step /= 2) a = join(a, tile.shfl_xor(a, step));
    return a;
}
template <class Tile, class T, class Join = plus<T>> T inclusive_scan(const Tile &tile, T a, Join join = {}) {
    for (uint step = 1; step < Tile::size(); step *= 2)
        if (const T other = tile.shfl_up(a, step); tile.thread_rank() >= step) a = join(a, other);
    return a;
}
template <class Tile, class T, class Join = plus<T>> T exclusive_scan(const Tile &tile, T a, Join join = {}) {
    a = tile.shfl_up(inclusive_scan(tile, a, join), 1);
    return tile.thread_rank() ? a : T{};
}
}
#pragma clang force_cuda_host_device end
