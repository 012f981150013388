// Right: a mask of the pixels whose Sobel gradient exceeds a level, compared as exact squares.
#pragma wb size h = 100, w = 140
#pragma wb arg level = 300
#pragma wb require 0 <= level <= 1500
#pragma wb in grey[h + 2, w + 2]
#pragma wb out edge[h, w]
#pragma wb launch global = (w, h)
#pragma wb expect edge = (lambda p, k: 255 * (np.sqrt((p * k).sum((2, 3)) ** 2 \
    + (p * k.T).sum((2, 3)) ** 2) > level))( \
    np.lib.stride_tricks.sliding_window_view(grey.astype(int), (3, 3)), \
    np.outer([1, 2, 1], [-1, 0, 1]))

__kernel void sobel(int w, int level, __global const uchar *grey, __global uchar *edge) {
    const int x = get_global_id(0), y = get_global_id(1);
    __global const uchar *a = grey + y * (w + 2) + x, *b = a + w + 2, *c = b + w + 2;
    const int gx = a[2] - a[0] + 2 * (b[2] - b[0]) + c[2] - c[0];
    const int gy = c[0] - a[0] + 2 * (c[1] - a[1]) + c[2] - a[2];
    edge[y * w + x] = gx * gx + gy * gy > level * level ? 255 : 0;
}
