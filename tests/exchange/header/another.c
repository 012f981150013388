/* A second source file with the same headers, and without the driver's. */
#include "kernels.h"

const wb_kernel *kernel_from_another_file(const char *name) {
    return strcmp(name, "gemm") ? wb_kernel_mixed() : wb_kernel_gemm();
}
