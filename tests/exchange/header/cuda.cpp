/* Builds a kernel with the real NVRTC, and prints what a stand-in for the driver is asked to
   launch. The arguments are a kernel's name, sizes, scalars, and the toolkit's include folders.
   A proof of `copy` it carries out itself, wrongly with $MISCOMPILED. With $FULL, memory runs
   out. */
#include <cuda.h>
#include <nvrtc.h>

#include "kernels.h"

static wb_selection s;
static size_t launched;
static int allowed = 48 * 1024, held;
static CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute what, CUdevice device) {
    *value = device + (what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR            ? 9
                       : what == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK             ? 1024
                       : what == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? 227 * 1024
                       : what == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT              ? 132
                       : what == CU_DEVICE_ATTRIBUTE_WARP_SIZE                         ? 32
                                                                                       : 0);
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    return snprintf(name, size, "sm_90"), CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) {
    return *bytes = (size_t)80 << 30, CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int *version) { return *version = 12080, CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = (CUcontext)&s, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = 0, CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = (CUmodule)&s;
    return memcmp(image, "\177ELF", 4) ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *symbol) {
    static char symbols[8][256];
    static int count;
    return *function = (CUfunction)strcpy(symbols[count++], symbol), CUDA_SUCCESS;
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute what, CUfunction) {
    return *value = what == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? allowed : 0,
           CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int value) {
    return allowed = value, CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr at, unsigned char byte, size_t count, CUstream) {
    return printf("fill %s %d %zu\n", s.buffers[(at >> 40) - 1].name, byte, count), CUDA_SUCCESS;
}

/* As if a graph were being captured on another stream. */
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *other) {
    const CUstreamCaptureMode old = mode;
    return mode = *other, *other = old, CUDA_SUCCESS;
}
CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes) {
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (getenv("FULL") && held > 1) return CUDA_ERROR_OUT_OF_MEMORY;
    return ++held, *memory = (CUdeviceptr)aligned_alloc(256, bytes), CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr memory) { return --held, free((void *)memory), CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return ++held, *stream = (CUstream)&held, flags ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamDestroy(CUstream) { return --held, CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream) {
    return memcpy((void *)to, from, bytes), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream) {
    return memcpy(to, (const void *)from, bytes), CUDA_SUCCESS;
}

static CUresult copy(void **values) {
    const int n = *(int *)values[0];
    const double *const *from = *(const double *const **)values[1];
    double *const *to = *(double *const **)values[2];
    for (int row = 0; row < 3; ++row) {
        if (((uintptr_t)from[row] | (uintptr_t)to[row]) % 16) return CUDA_ERROR_MISALIGNED_ADDRESS;
        memcpy(to[row], from[row], n * sizeof(double));
    }
    if (getenv("MISCOMPILED")) to[2][n - 1] *= -1;
    return printf("proof at n=%d\n", n), CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void **values,
                        void **) {
    if (stream) return copy(values);
    const wb_launch *launch = &s.launches[launched++];
    printf("%s %u %u %u %u %u %u %u", (const char *)function, gx, gy, gz, bx, by, bz, shared);
    for (size_t i = 0; i < launch->argument_count; ++i) {
        putchar(' ');
        for (size_t j = 0; j < launch->arguments[i].size; ++j)
            printf("%02x", ((unsigned char *)values[i])[j]);
        if (launch->arguments[i].size) continue;
        const uintptr_t place = *(uintptr_t *)values[i] >> 40; /* as main sets it */
        printf("%s", place ? s.buffers[place - 1].name : "None");
    }
    puts("");
    return shared > (unsigned)allowed ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

int main(int, char **arguments) {
    static wb_cuda_program program;
    const wb_kernel *kernels[] = {wb_kernel_scale(), wb_kernel_gemv(), wb_kernel_copy()};
    const wb_kernel **kernel = kernels;
    while (strcmp((*kernel)->name, arguments[1])) ++kernel;
    if (wb_cuda_lookup(&s, *kernel, 0, "%s", arguments[2]) || wb_bind(&s, "%s", arguments[3]))
        return puts(s.message), 1;
    for (int turn = 0; turn < 2; ++turn)
        if (wb_cuda_prepare(&s, &program, arguments + 4)) printf("%s\n", s.message);
    if (held || mode != CU_STREAM_CAPTURE_MODE_GLOBAL) return 2;
    for (wb_buffer *b = s.buffers; b < s.buffers + s.buffer_count; ++b) {
        b->memory = (void *)((uintptr_t)(b - s.buffers + 1) << 40);
        printf("%s %s %zu %d\n", b->name, b->type, b->bytes, b->is_table);
    }
    if (wb_cuda_launch(&s, &program, NULL)) puts(s.message);
    wb_release(&s);
    wb_cuda_release(&program);
    return 0;
}
