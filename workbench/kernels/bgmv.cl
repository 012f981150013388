// LoRA's batched gather matrix-vector product. For each row b whose i = indices[b] names an adapter:
//
//   Y[b, y_offset : y_offset + feat_out] += scale * W[i][layer_idx] @ X[b]
//
// where W[i] is [layers, feat_out, feat_in]. Other rows are skipped, and sums are in float.
// On CUDA, W is a table of pointers to separate allocations. On OpenCL it is one pool, with the
// adapters one after another.
//
// Every weight is read once, so the kernel is as fast as it keeps the memory busy. One scheme
// serves both directions: a team of LANES work-items takes ROWS outputs and walks along their
// weights side by side. A shrink (wide to narrow) has few long rows and wants wide teams. An
// expand has many short ones: there a team is a lane or two, and keeps its part of X in registers.
//
//   SHARE   rows of the batch that a work-group takes, all of one adapter. More than one is
//           another kernel, in bgmv/shared.h, for 16-bit types on NVIDIA's tensor cores
//   WG      work-items in a work-group
//   LANES   work-items that share an output
//   ROWS    outputs per team: X is loaded once for all of them, but there are fewer work-groups
//   UNROLL  loads in flight per output and work-item, paid for in registers
//
// The widest load that the rows' alignment allows is not a knob: it follows from feat_in.
#pragma wb option T = half, bfloat16, float
#pragma wb size batch = 32, feat_in = 4096, feat_out = 16, full_y_size = feat_out
#pragma wb size adapters = 4, layers = 1
#pragma wb let WIDEST = 4 if T == float else 8
#pragma wb let VECTOR = min(feat_in & -feat_in, WIDEST)
// Rows of one or two steps are common, and a loop around them would cost as much as they do.
#pragma wb let SHORT = feat_in if feat_in <= 256 else 0
#pragma wb let MOST_ADAPTERS = 64, BRAIN = T == bfloat16
#pragma wb let CAN_SHARE = T != float && VECTOR > 1 && adapters <= min(batch, MOST_ADAPTERS) \
    && (compute_capability >= 80 || warp_size == 1)
#pragma wb tune SHARE = 1, 8, 16 if CAN_SHARE
#pragma wb tune SHARE = 16, 1, 8 if CAN_SHARE && is_gpu && batch >= max(256, 8 * adapters)
#pragma wb tune WG = 128, 64, 256, 512
#pragma wb tune WG = 256, 64, 128, 512, 1024 if SHARE > 1
#pragma wb tune LANES = 128, 32, 64, 256, 512 if feat_in >= 1024
#pragma wb tune LANES = 16, 4, 8, 32, 64 if feat_in < 1024
#pragma wb tune LANES = 2, 1, 4, 8, 16, 32 if SHORT
#pragma wb tune LANES = 32, 64, 128 if SHARE > 1
#pragma wb tune LANES = 256, 32, 64, 128, 512, 1024 if SHARE > 1 && feat_in >= 1024
#pragma wb tune ROWS = 1, 2, 4, 8
#pragma wb tune ROWS = 4, 1, 2, 8 if SHORT
#pragma wb tune ROWS = 1, 2, 4 if SHARE > 1
#pragma wb tune UNROLL = 4, 1, 2, 8 if !SHORT
#pragma wb require LANES <= WG && WG <= max_work_group_size
#pragma wb require ROWS * UNROLL <= 16 || SHORT
#pragma wb require 0 <= y_offset && y_offset + feat_out <= full_y_size && 0 <= layer_idx < layers
#pragma wb inout Y[batch, full_y_size]
#pragma wb in X[batch, feat_in], W[adapters, layers, feat_out, feat_in], indices[batch]
#pragma wb arg y_offset = 0, layer_idx = 0, scale = 1.0
#pragma wb init indices = reference.bgmv.indices(rng, batch, adapters)
#pragma wb launch bgmv: grid = batch * cdiv(feat_out, WG // LANES * ROWS), block = WG if SHARE == 1
#pragma wb expect Y = reference.bgmv.bgmv(Y, X, W, indices, y_offset, layer_idx, scale)
#pragma wb baseline torch = reference.bgmv.gathered( \
    torch, Y, X, W, indices, y_offset, layer_idx, scale) if is_gpu
#pragma wb flops 2 * batch * feat_in * feat_out
#pragma wb bytes 16 // WIDEST * (min(batch, adapters) * feat_in * feat_out \
    + batch * (feat_in + 2 * feat_out))
#include <workbench/portable.h>

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)
#define TEAMS (WG / LANES)
#if SHORT
#define WIDTH SHORT
#define STEPS (SHORT / VECTOR >= 2 * LANES ? 2 : 1)
#else
#define WIDTH feat_in
#define STEPS UNROLL
#endif
#if WB_CUDA
#define weights const T *const *restrict
#define ADAPTER(index) W[index]
#else
#define weights __global const T *restrict
#define ADAPTER(index) (W + (index) * layers * feat_out * WIDTH)
#endif

#include <workbench/bgmv/shared.h>

#if SHARE == 1
__kernel WB_GROUP(WG)
void bgmv(const int batch, const int feat_in, const int feat_out, const int full_y_size,
          const int adapters, const int layers, const int y_offset, const int layer_idx,
          const float scale, __global T *restrict Y, __global const T *restrict X, weights W,
          __global const long *restrict indices) {
    __local float spare[WG];
    // Neighbouring work-groups take different batch rows, so those that share an adapter find its
    // weights in the cache.
    const int b = get_group_id(0) % batch;
    const int lane = get_local_id(0) % LANES;
    const int first = get_group_id(0) / batch * TEAMS * ROWS + get_local_id(0) / LANES;
    const long adapter = indices[b];
    if (adapter < 0 || adapter >= adapters) return;
    X += (long)b * WIDTH;
    Y += (long)b * full_y_size + y_offset;

    // A team's rows are TEAMS apart, so that neighbouring teams read neighbouring rows. Those past
    // the end repeat the last row, because all must take part in the sums.
    __global const T *matrix = ADAPTER(adapter) + (long)layer_idx * feat_out * WIDTH;
#if WB_CUDA
    __builtin_assume(__isGlobal(matrix));  // the compiler can't know that of a loaded pointer
#endif
    __global const T *row[ROWS];
    float sum[ROWS], before[ROWS];
    EACH(r, ROWS) {
        const int out = min(first + r * TEAMS, feat_out - 1);
        row[r] = matrix + (long)out * WIDTH;
        sum[r] = 0;
        // Y is fetched while the weights are. Those who won't write it read X, and so don't branch.
        before[r] = wb_get(lane == 0 && first + r * TEAMS < feat_out ? Y + out : X);
    }

    // A branch between two loads would make the second wait for the first. So a lane that is past
    // the end of a row loads its last vector again, and drops the product.
    for (int start = 0; start < WIDTH; start += STEPS * LANES * VECTOR) {
        float w[STEPS][ROWS][VECTOR], x[STEPS][VECTOR];
        EACH(s, STEPS) {
            const int at = min(start + (s * LANES + lane) * VECTOR, WIDTH - VECTOR);
            EACH(r, ROWS) wb_load(VECTOR, w[s][r], row[r] + at);
            wb_load(VECTOR, x[s], X + at);
        }
        EACH(s, STEPS) EACH(r, ROWS) {
            float part = 0;
            EACH(v, VECTOR) part += w[s][r][v] * x[s][v];
            sum[r] += start + (s * LANES + lane) * VECTOR < WIDTH ? part : 0;
        }
    }

    EACH(r, ROWS) {
        const float total = wb_sum(sum[r], LANES, spare);
        const int out = first + r * TEAMS;
        if (lane == 0 && out < feat_out) wb_put(Y + out, before[r] + scale * total);
    }
}
#endif
