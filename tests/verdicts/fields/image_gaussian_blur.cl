// Right: a 5 x 5 binomial blur as two passes, with the border repeated.
#pragma wb size h = 120, w = 160
#pragma wb in image[h, w]
#pragma wb out blurred[h, w]
#pragma wb scratch rows[h, w]
#pragma wb launch across: global = (w, h)
#pragma wb launch down: global = (w, h)
#pragma wb expect blurred = np.einsum("yxij,ij->yx", np.lib.stride_tricks.sliding_window_view( \
    np.pad(image, 2, "edge"), (5, 5)), np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256)

__constant float WEIGHT[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

__kernel void across(int w, __global const float *image, __global float *rows) {
    const int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < 5; k++) sum += WEIGHT[k] * image[y * w + clamp(x + k - 2, 0, w - 1)];
    rows[y * w + x] = sum;
}

__kernel void down(int h, int w, __global const float *rows, __global float *blurred) {
    const int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < 5; k++) sum += WEIGHT[k] * rows[clamp(y + k - 2, 0, h - 1) * w + x];
    blurred[y * w + x] = sum;
}
