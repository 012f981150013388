/* Runs gemv on a real card. The arguments are the toolkit's include folders. With $CAPTURING, a
   graph is being captured while it is prepared. */
#include <cuda.h>
#include <nvrtc.h>

#include "gemv.h"

enum { M = 3, N = 200000 };
static float A[M][N], x[N], y[M];

int main(int, char **arguments) {
    CUdevice device;
    CUcontext context;
    if (cuInit(0) || cuDeviceGet(&device, 0) || cuDevicePrimaryCtxRetain(&context, device) ||
        cuCtxSetCurrent(context))
        return 1;
    for (int j = 0; j < N; ++j) x[j] = 1, A[0][j] = 1, A[1][j] = 2, A[2][j] = 3;

    CUstream stream = NULL;
    CUgraph graph;
    if (getenv("CAPTURING") && (cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) ||
                                cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)))
        return 1;
    static wb_cuda_program program;
    static wb_selection s;
    if (wb_cuda_lookup(&s, wb_kernel_gemv(), device, "m=%d, n=%d", M, N) ||
        wb_bind(&s, "alpha=0.5") || wb_cuda_prepare(&s, &program, arguments + 1))
        return puts(s.message), 0;
    if (stream && cuStreamEndCapture(stream, &graph)) return puts("The capture is spoilt."), 1;
    for (wb_buffer *b = s.buffers; b < s.buffers + s.buffer_count; ++b) {
        const void *data = !strcmp(b->name, "A") ? (void *)A : !strcmp(b->name, "x") ? x : NULL;
        CUdeviceptr memory = 0;
        if (b->bytes && cuMemAlloc(&memory, b->bytes)) return 1;
        if (data && cuMemcpyHtoD(memory, data, b->bytes)) return 1;
        b->memory = (void *)memory;
    }
    if (wb_cuda_launch(&s, &program, NULL)) return puts(s.message), 1;
    if (cuMemcpyDtoH(y, (CUdeviceptr)wb_buffer_named(&s, "y")->memory, sizeof y)) return 1;
    printf("%g %g %g\n", y[0], y[1], y[2]);
    wb_release(&s);
    wb_cuda_release(&program);
    return 0;
}
