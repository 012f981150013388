// c += a times the conjugate of b.
#pragma wb size n = 1024
#pragma wb type float2 = complex64
#pragma wb in a[n], b[n]
#pragma wb inout c[n]
#pragma wb launch global = cdiv(n, 32) * 32, local = 32
#pragma wb expect c = c + a * b.conj()

__kernel void multiply(int n, __global const float2 *a, __global const float2 *b,
                       __global float2 *c) {
    const int i = get_global_id(0);
    if (i >= n) return;
    c[i].x += a[i].x * b[i].x + a[i].y * b[i].y;
    c[i].y += a[i].y * b[i].x - a[i].x * b[i].y;
}
