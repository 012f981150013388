// Applies the exported calls, prints the parameters that CLBlast then holds, and checks an SGEMV.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast.h>
#include <vector>

#include "tune_xgemv_clblast.h"

int main() {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = nullptr;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && !device; i++) {
        char name[256];
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, nullptr);
        if (strstr(name, "Portable")) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    }
    if (tune_xgemv_clblast_override(device) != 1) return 2;
    std::unordered_map<std::string, size_t> held;
    clblast::RetrieveParameters(device, "Xgemv", clblast::Precision::kSingle, held);
    printf("WGS1=%zu WPT1=%zu of %zu", held["WGS1"], held["WPT1"], held.size());

    const size_t m = 601, n = 523;  // odd, so that the generic kernel runs
    std::vector<float> a(m * n), x(n), y(m, 1), expected(m, 1);
    for (size_t j = 0; j < n; j++) {
        x[j] = j % 5;
        for (size_t i = 0; i < m; i++) expected[i] += 2 * (a[i + j * m] = (i + 3 * j) % 7) * x[j];
    }
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    auto upload = [&](std::vector<float> &v) {
        return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * v.size(), v.data(), nullptr);
    };
    cl_mem result = upload(y);
    if (CLBlastSgemv(CLBlastLayoutColMajor, CLBlastTransposeNo, m, n, 2, upload(a), 0, m, upload(x),
                     0, 1, 1, result, 0, 1, &queue, nullptr))
        return 3;
    clEnqueueReadBuffer(queue, result, CL_TRUE, 0, 4 * m, y.data(), 0, nullptr, nullptr);
    return y != expected;
}
