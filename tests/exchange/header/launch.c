/* Launches KERNEL for each pair of arguments, sizes and scalars, with one program. Buffers are read
   from the files NAME.N and written back, where N counts the pairs. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "kernels.h"

const wb_kernel *kernel_from_another_file(const char *name);

static int transfer(cl_command_queue queue, wb_buffer *b, int number, int writing) {
    char path[256], *data = (char *)malloc(b->bytes);
    snprintf(path, sizeof path, "%s.%d", b->name, number);
    FILE *file = fopen(path, writing ? "wb" : "rb");
    int failed = 0;
    if (file && writing)
        failed = clEnqueueReadBuffer(queue, (cl_mem)b->memory, CL_TRUE, 0, b->bytes, data, 0, NULL,
                                     NULL) ||
                 fwrite(data, 1, b->bytes, file) != b->bytes;
    else if (file)
        failed = fread(data, 1, b->bytes, file) != b->bytes ||
                 clEnqueueWriteBuffer(queue, (cl_mem)b->memory, CL_TRUE, 0, b->bytes, data, 0, NULL,
                                      NULL);
    if (file) fclose(file);
    free(data);
    return failed;
}

int main(int count, char **arguments) {
    static wb_cl_program program;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int number = 0; 3 + 2 * number < count; ++number) {
        wb_selection s;
        if (wb_cl_lookup(&s, kernel_from_another_file(arguments[1]), device, "%s",
                         arguments[2 + 2 * number]) ||
            wb_bind(&s, "%s", arguments[3 + 2 * number]) || wb_cl_prepare(&s, &program, queue)) {
            printf("%.*s\n", (int)strcspn(s.message, "\n"), s.message);
            wb_release(&s);
            continue;
        }
        if (wb_cl_launch(&s, &program, queue) != WB_BAD_INPUT) return 2; /* it has no memory yet */
        for (wb_buffer *b = s.buffers; b < s.buffers + s.buffer_count; ++b) {
            if (b->bytes) b->memory = clCreateBuffer(context, 0, b->bytes, NULL, NULL);
            if (b->bytes && transfer(queue, b, number, 0)) return 3;
        }
        if (wb_cl_launch(&s, &program, queue)) return puts(s.message), 4;
        printf("%s %s:", s.device_match, s.size_match);
        for (size_t i = 0; i < s.launch_count; ++i) printf(" %s", s.launches[i].kernel);
        for (wb_buffer *b = s.buffers; b < s.buffers + s.buffer_count; ++b) {
            if (b->bytes && transfer(queue, b, number, 1)) return 5;
            if (b->bytes) clReleaseMemObject((cl_mem)b->memory);
            if (!strcmp(b->role, "scratch")) printf(", %s %zu", b->name, b->bytes);
        }
        puts("");
        wb_release(&s);
    }
    wb_cl_release(&program);
    return 0;
}
