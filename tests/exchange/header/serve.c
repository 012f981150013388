/* Runs KERNEL for each pair of arguments, sizes and scalars, with one program and inputs of float
   ones. Prints JSON of what came of each, and of what the header asked of the driver on the way. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

static cl_command_queue queue;
static int beside, builds, held;

#define clEnqueueNDRangeKernel(on, ...) \
    (beside += (on) != queue, clEnqueueNDRangeKernel(on, __VA_ARGS__))
#define clBuildProgram(...) (++builds, clBuildProgram(__VA_ARGS__))
#define clCreateBuffer(...) (++held, clCreateBuffer(__VA_ARGS__))
#define clReleaseMemObject(memory) (--held, clReleaseMemObject(memory))

#include "kernels.h"

static void text(const char *key, const char *value) {
    printf("\"%s\": \"", key);
    for (; value && *value; ++value)
        printf(*value == '"' || *value == '\\' || (unsigned char)*value < 32 ? "\\u%04x" : "%c",
               *value);
    printf("\", ");
}

/* Prints the least and the greatest element of y. */
static int launch(wb_selection *s, wb_cl_program *program, cl_context context) {
    const float one = 1;
    for (wb_buffer *b = s->buffers; b < s->buffers + s->buffer_count; ++b) {
        if (!b->bytes) continue;
        b->memory = clCreateBuffer(context, 0, b->bytes, NULL, NULL);
        clEnqueueFillBuffer(queue, (cl_mem)b->memory, &one, 4, 0, b->bytes, 0, NULL, NULL);
    }
    wb_buffer *const x = wb_buffer_named(s, "x"), *const out = wb_buffer_named(s, "y");
    if (x && x->bytes >= out->bytes) { /* in place is refused */
        void *const own = out->memory;
        out->memory = x->memory;
        if (!wb_cl_launch(s, program, queue) || !strstr(s->message, "share memory")) return 1;
        out->memory = own;
    }
    if (wb_cl_launch(s, program, queue)) return 1;
    const wb_buffer *y = wb_buffer_named(s, "y");
    float *data = (float *)malloc(y->bytes), least = HUGE_VALF, most = -HUGE_VALF;
    clEnqueueReadBuffer(queue, (cl_mem)y->memory, CL_TRUE, 0, y->bytes, data, 0, NULL, NULL);
    for (size_t i = 0; i < y->elements; ++i)
        least = fminf(least, data[i]), most = fmaxf(most, data[i]);
    printf("\"y\": [%.17g, %.17g], ", least, most);
    free(data);
    for (wb_buffer *b = s->buffers; b < s->buffers + s->buffer_count; ++b)
        if (b->bytes) clReleaseMemObject((cl_mem)b->memory);
    return 0;
}

int main(int count, char **arguments) {
    static wb_cl_program program;
    char name[256], driver[256];
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) ||
        clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL) ||
        clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof driver, driver, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    for (int i = 1; i + 1 < count; i += 2) {
        wb_selection s;
        beside = builds = 0;
        wb_status status = wb_cl_lookup(&s, KERNEL(), device, "%s", arguments[i]);
        if (!status) status = wb_bind(&s, "%s", arguments[i + 1]);
        if (!status) status = wb_cl_prepare(&s, &program, queue);
        putchar('{');
        text("device", name), text("driver", driver), text("message", s.message);
        text("config", s.config), text("rule", s.rule), text("source_hash", s.source_hash);
        if (!status && launch(&s, &program, context)) return puts(s.message), 2;
        if (status && (!wb_cl_launch(&s, &program, queue) || !strstr(s.message, "not prepared")))
            return 3;
        printf("\"status\": %d, \"beside\": %d, \"builds\": %d}\n", (int)status, beside, builds);
        wb_release(&s);
    }
    wb_cl_release(&program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return held ? 4 : 0;
}
