// Doubles a vector. Each block asks for so much shared memory that few fit on a multiprocessor.
#pragma wb size n = 16777216
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch grid = cdiv(n, 1024), block = 64, shared = 49152
#pragma wb expect y = 2 * x
__global__ void twice(const float *x, float *y, int n) {
    int end = min(n, (blockIdx.x + 1) * 1024);
#pragma unroll 1
    for (int i = blockIdx.x * 1024 + threadIdx.x; i < end; i += blockDim.x) y[i] = 2 * x[i];
}
