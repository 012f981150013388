/* ---- OpenCL: include <CL/cl.h> before this file to get these. ---- */

WBI_FUNCTION void wbi_cl(wb_selection *s, cl_int code, const char *doing) {
    if (code != CL_SUCCESS) wbi_fail(s, WB_DEVICE_FAILED, "%s: OpenCL error %d.", doing, (int)code);
}

/* NULL where the driver lacks the query. A number is read through the pointer. */
WBI_FUNCTION const void *wbi_cl_ask(wb_selection *s, cl_device_id device, cl_device_info what) {
    size_t size = 0;
    if (clGetDeviceInfo(device, what, 0, NULL, &size) != CL_SUCCESS) return NULL;
    void *answer = wbi_allocate(s, size + 8);
    return clGetDeviceInfo(device, what, size, answer, NULL) == CL_SUCCESS ? answer : NULL;
}

WBI_FUNCTION const void *wbi_cl_need(wb_selection *s, cl_device_id device, cl_device_info what) {
    const void *answer = wbi_cl_ask(s, device, what);
    if (!answer) wbi_fail(s, WB_DEVICE_FAILED, "The OpenCL device can't be read. Is it valid?");
    return answer;
}

WBI_FUNCTION const wb_device *wbi_cl_describe(wb_selection *s, const void *handle) {
    enum { NV_MAJOR = 0x4000, NV_MINOR, NV_WARP = 0x4003, INTEL_ID = 0x4251 };
    enum { AMD_GROUP = 0x4031, AMD_BOARD = 0x4038, AMD_WAVE = 0x4043 };
    const cl_device_id id = *(const cl_device_id *)handle;
    wb_device *d = WBI_NEW(s, wb_device, 1);
    const char *architecture = "", *chip = "";
    const unsigned units = *(const unsigned *)wbi_cl_need(s, id, CL_DEVICE_MAX_COMPUTE_UNITS);
    const cl_device_type kind = *(const cl_device_type *)wbi_cl_need(s, id, CL_DEVICE_TYPE) &
                                (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU);
    size_t group = *(const size_t *)wbi_cl_need(s, id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    const size_t *beyond_preferred = (const size_t *)wbi_cl_ask(s, id, AMD_GROUP);
    if (kind == CL_DEVICE_TYPE_GPU && beyond_preferred && *beyond_preferred > group)
        group = *beyond_preferred;
    unsigned warp = 1, capability = 0;
    d->name = wbi_field(s, (const char *)wbi_cl_need(s, id, CL_DEVICE_NAME));
    d->vendor = (const char *)wbi_cl_need(s, id, CL_DEVICE_VENDOR);
    if (strstr((const char *)wbi_cl_need(s, id, CL_DEVICE_EXTENSIONS),
               "cl_nv_device_attribute_query")) {
        capability = 10 * *(const unsigned *)wbi_cl_need(s, id, NV_MAJOR) +
                     *(const unsigned *)wbi_cl_need(s, id, NV_MINOR);
        architecture = wbi_format(s, "SM%u.%u", capability / 10, capability % 10);
        warp = *(const unsigned *)wbi_cl_need(s, id, NV_WARP);
    } else if (wbi_starts(d->name, "gfx") && strspn(d->name + 3, "0123456789abcdef")) {
        const char *board = wbi_field(s, (const char *)wbi_cl_ask(s, id, AMD_BOARD));
        const unsigned *wave = (const unsigned *)wbi_cl_ask(s, id, AMD_WAVE);
        chip = architecture = wbi_copy(s, d->name, 3 + strspn(d->name + 3, "0123456789abcdef"));
        if (*board) d->name = board; /* AMD's drivers name the chip, not the card */
        warp = wave && *wave ? *wave : 64;
    } else if (kind == CL_DEVICE_TYPE_GPU && !strpbrk(d->name, "0123456789")) {
        const unsigned *number = (const unsigned *)wbi_cl_ask(s, id, INTEL_ID);
        if (number && *number) chip = wbi_format(s, "0x%04x", *number);
    }
    if (*chip) /* other chips have the same name */
        d->name = wbi_format(s, "%s (%s, %u CUs)", d->name, chip, units);
    d->limits = wbi_format(
        s,
        "max_work_group_size=%llu, local_mem_size=%llu, global_mem_size=%llu, "
        "max_mem_alloc_size=%llu, max_compute_units=%u, warp_size=%u, is_gpu=%d, "
        "compute_capability=%u",
        (unsigned long long)group,
        (unsigned long long)*(const cl_ulong *)wbi_cl_need(s, id, CL_DEVICE_LOCAL_MEM_SIZE),
        (unsigned long long)*(const cl_ulong *)wbi_cl_need(s, id, CL_DEVICE_GLOBAL_MEM_SIZE),
        (unsigned long long)*(const cl_ulong *)wbi_cl_need(s, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        units, warp, kind == CL_DEVICE_TYPE_GPU, capability);
    d->architecture = architecture;
    d->type = kind == CL_DEVICE_TYPE_GPU   ? "GPU"
              : kind == CL_DEVICE_TYPE_CPU ? "CPU"
                                           : "ACCELERATOR";
    d->backend = "opencl";
    return d;
}

/* wb_lookup for a device that is here. */
WBI_FUNCTION WBI_FORMAT(4, 5) wb_status wb_cl_lookup(wb_selection *s, const wb_kernel *kernel,
                                                     cl_device_id device, const char *at, ...) {
    va_list arguments;
    va_start(arguments, at);
    const wb_status status = wbi_start(s, kernel, &device, wbi_cl_describe, at, arguments);
    va_end(arguments);
    return status;
}
