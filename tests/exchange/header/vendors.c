/* Looks "k" up on a stand-in for AMD's driver, or with an argument for Intel's. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "kernels.h"

static int is_intel;

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *to,
                       size_t *size) {
    const char *text = what == CL_DEVICE_EXTENSIONS ? ""
                       : what == CL_DEVICE_VENDOR   ? (is_intel ? "Intel(R) Corporation" : "AMD")
                       : what == CL_DEVICE_NAME ? (is_intel ? "Intel(R) Graphics" : "gfx942:xnack-")
                       : what == 0x4038         ? "AMD Radeon Graphics"
                                                : NULL;
    const cl_ulong number = what == CL_DEVICE_TYPE                  ? CL_DEVICE_TYPE_GPU
                            : what == CL_DEVICE_MAX_COMPUTE_UNITS   ? 96
                            : what == CL_DEVICE_MAX_WORK_GROUP_SIZE ? 256
                            : what == 0x4031                        ? 1024
                            : what == 0x4043                        ? 64
                            : what == 0x4251                        ? 0x7d67
                                                                    : 65536;
    (void)device;
    if (what >= 0x4000 && (what == 0x4251) != is_intel) return CL_INVALID_VALUE;
    if (size) *size = text ? strlen(text) + 1 : sizeof number;
    if (to) memcpy(to, text ? (const void *)text : (const void *)&number, room);
    return CL_SUCCESS;
}

int main(int count, char **arguments) {
    wb_selection s;
    (void)arguments;
    is_intel = count > 1;
    if (wb_cl_lookup(&s, wb_kernel_k(), NULL, "m=1024")) return puts(s.message), 1;
    printf("%s\n", s.device_match);
    wb_release(&s);
    return 0;
}
