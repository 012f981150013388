/* ---- CUDA: include <cuda.h> and <nvrtc.h> before this file to get these. ---- */

/* One built source, loaded in the current context. Start it as all zeros. */
typedef struct {
    CUmodule module;
    CUcontext context_;
    nvrtcProgram compiler_;
    wbi_build build_;
    wbi_record record_;
} wb_cuda_program;

WBI_FUNCTION void wbi_cu(wb_selection *s, CUresult code, const char *doing) {
    if (code != CUDA_SUCCESS) wbi_fail(s, WB_DEVICE_FAILED, "%s: CUDA error %d.", doing, (int)code);
}

WBI_FUNCTION void wbi_nvrtc(wb_selection *s, nvrtcResult code) {
    if (code != NVRTC_SUCCESS)
        wbi_fail(s, WB_BUILD_FAILED, "NVRTC failed: %s.", nvrtcGetErrorString(code));
}

WBI_FUNCTION int wbi_cu_read(wb_selection *s, CUdevice device, CUdevice_attribute what) {
    int answer = 0;
    wbi_cu(s, cuDeviceGetAttribute(&answer, what, device), "Reading the device");
    return answer;
}

WBI_FUNCTION int wbi_cu_capability(wb_selection *s, CUdevice device) {
    return 10 * wbi_cu_read(s, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           wbi_cu_read(s, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

WBI_FUNCTION const wb_device *wbi_cu_describe(wb_selection *s, const void *handle) {
    const CUdevice id = *(const CUdevice *)handle;
    wb_device *d = WBI_NEW(s, wb_device, 1);
    char *name = WBI_NEW(s, char, 257);
    size_t memory = 0;
    wbi_cu(s, cuDeviceGetName(name, 256, id), "Reading the device");
    wbi_cu(s, cuDeviceTotalMem(&memory, id), "Reading the device");
    const int capability = wbi_cu_capability(s, id);
    const char *limits = wbi_format(
        s,
        "max_work_group_size=%d, local_mem_size=%d, global_mem_size=%llu, max_mem_alloc_size=%llu, "
        "max_compute_units=%d, warp_size=%d, is_gpu=1, compute_capability=%d",
        wbi_cu_read(s, id, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        wbi_cu_read(s, id, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        (unsigned long long)memory, (unsigned long long)memory,
        wbi_cu_read(s, id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        wbi_cu_read(s, id, CU_DEVICE_ATTRIBUTE_WARP_SIZE), capability);
    const char *architecture = wbi_format(s, "SM%d.%d", capability / 10, capability % 10);
    const wb_device found = {name, "NVIDIA", architecture, "GPU", "cuda", limits};
    *d = found;
    return d;
}

/* wb_lookup for a device that is here. */
WBI_FUNCTION WBI_FORMAT(4, 5) wb_status
    wb_cuda_lookup(wb_selection *s, const wb_kernel *kernel, CUdevice device, const char *at, ...) {
    va_list arguments;
    va_start(arguments, at);
    const wb_status status = wbi_start(s, kernel, &device, wbi_cu_describe, at, arguments);
    va_end(arguments);
    return status;
}

WBI_FUNCTION void wbi_cu_unbuild(wb_cuda_program *p) {
    if (p->module) cuModuleUnload(p->module);
    if (p->compiler_) nvrtcDestroyProgram(&p->compiler_);
    p->module = NULL;
    p->compiler_ = NULL;
    wb_release(&p->build_.own);
    memset(&p->build_, 0, sizeof p->build_);
}

/* No queued work may still use it. */
WBI_FUNCTION void wb_cuda_release(wb_cuda_program *p) {
    wbi_cu_unbuild(p);
    wb_release(&p->record_.own);
    memset(p, 0, sizeof *p);
}

typedef struct {
    wb_selection *selection;
    wb_cuda_program *program;
    const char *const *folders;
    CUstream stream;
    const char *key;
} wbi_cu_job;

/* Hide the knobs from the toolkit's headers, which have their own uses for T and N. */
WBI_FUNCTION void wbi_cu_shield(wb_selection *s, wbi_text *text, const char *source) {
    const char *code = strstr(source, WBI_CODE_MARK);
    int number = -1;
    wbi_append(s, text, source, (size_t)(code - source));
    for (const char *line = code; *line; line += *line == '\n', ++number) {
        const int shielded = wbi_starts(line, "#include <");
        for (const char *d = source; shielded && d < code; d = strchr(d, '\n') + 1)
            if (wbi_starts(d, "#define "))
                wbi_print(s, text, "#undef %.*s\n", (int)strcspn(d + 8, " "), d + 8);
        wbi_append(s, text, line, strcspn(line, "\n"));
        wbi_put(s, text, "\n");
        line += strcspn(line, "\n");
        if (shielded)
            wbi_print(s, text, "%.*s#line %d\n", (int)(code - source), source, number + 2);
    }
}

WBI_FUNCTION void wbi_cu_add(wbi_build *build, const char *name) {
    for (size_t i = 0; i < build->count; ++i)
        if (wbi_same(build->functions[i].name, name)) return;
    build->functions[build->count++].name = name;
}

/* The kernels that launches name. One that names none means the only one that there is. */
WBI_FUNCTION void wbi_cu_list(wb_selection *s, const wb_selection *selection, wbi_build *build) {
    const wbi_prototype *const all = selection->source_->prototypes;
    build->functions = WBI_NEW(s, wbi_function, selection->launch_count + 1);
    for (const wbi_step *step = selection->source_->steps; step->kernel; ++step)
        if (!*step->kernel && all->kernel && !all->is_template) wbi_cu_add(build, all->kernel);
    for (size_t i = 0; i < selection->launch_count; ++i)
        if (*selection->launches[i].kernel)
            wbi_cu_add(build, wbi_field(s, selection->launches[i].kernel));
}

WBI_FUNCTION const char *wbi_cu_question(wb_selection *s, const char *kernel) {
    return wbi_format(s, "&wb_answer<decltype(wb_describe(%s))>", kernel);
}

/* The types are numbers in the mangled `answer`, and the names are those of the prototype. */
WBI_FUNCTION void wbi_cu_parameters(wb_selection *s, const wbi_source *source, const char *answer,
                                    wbi_function *f) {
    const char *name = wbi_copy(s, f->name, strcspn(f->name, "< "));
    const wbi_pair *written = NULL;
    int matches = 0;
    if (strrchr(name, ':')) name = strrchr(name, ':') + 1;
    f->parameters = WBI_NEW(s, wbi_parameter, strlen(answer) / 4);
    for (const char *at = answer; (at = strstr(at, "Lx")); at += 2) {
        const long code = atol(at + 2), depth = code / 10000 % 10;
        wbi_parameter *p = &f->parameters[f->count++];
        *p = wbi_cu_types()[code % 1000];
        p->space = !depth ? WBI_BY_VALUE : depth == 1 ? WBI_GLOBAL : WBI_TABLE;
        p->bytes = (size_t)(code / 100000);
    }
    for (const wbi_prototype *known = source->prototypes; known->kernel; ++known) {
        if (!known->parameters || !wbi_same(known->kernel, name)) continue;
        const wbi_pair *list = wbi_read_list(s, known->parameters);
        size_t count = 0;
        for (const wbi_pair *p = list; p; p = p->next) ++count;
        if (count == f->count) written = list, ++matches;
    }
    if (matches != 1)
        wbi_fail(s, WB_BUILD_FAILED,
                 "The names of %s's parameters hang on the preprocessor. Write them out.", name);
    for (wbi_parameter *p = f->parameters; written; written = written->next, ++p) {
        p->name = written->name;
        p->type_name = written->value.word;
    }
}

WBI_FUNCTION void wbi_cu_compile(wb_selection *s, const wbi_cu_job *job) {
    const wb_selection *selection = job->selection;
    wb_cuda_program *p = job->program;
    wbi_text source = wbi_joined(s, wbi_cu_probe());
    const char *header = wbi_joined(s, wbi_cu_math()).data, *header_name = "math.h";
    size_t folders = 0, size = 0;
    int count = 0, standard = 0;
    CUdevice device;
    wbi_cu_shield(s, &source, selection->source);
    wbi_cu(s, cuCtxGetDevice(&device), "Finding the current device");
    const int number = wbi_cu_capability(s, device);
    while (job->folders && job->folders[folders]) ++folders;
    const char **options = WBI_NEW(s, const char *, selection->flag_count + folders + 3);
    options[count++] = wbi_format(s, "--gpu-architecture=sm_%d%s", number, number >= 90 ? "a" : "");
    options[count++] = "--device-as-default-execution-space";
    for (size_t i = 0; i < folders; ++i)
        options[count++] = wbi_format(s, "--include-path=%s", job->folders[i]);
    for (size_t i = 0; i < selection->flag_count; ++i) {
        const char *flag = options[count++] = selection->flags[i];
        standard |= wbi_starts(flag + strspn(flag, "-"), "std");
    }
    if (!standard) options[count++] = "--std=c++17";
    wbi_nvrtc(
        s, nvrtcCreateProgram(&p->compiler_, source.data, "kernel.cu", 1, &header, &header_name));
    for (size_t i = 0; i < p->build_.count; ++i) {
        wbi_nvrtc(s, nvrtcAddNameExpression(p->compiler_, p->build_.functions[i].name));
        wbi_nvrtc(s, nvrtcAddNameExpression(p->compiler_,
                                            wbi_cu_question(s, p->build_.functions[i].name)));
    }
    if (nvrtcCompileProgram(p->compiler_, count, options) == NVRTC_SUCCESS) return;
    wbi_nvrtc(s, nvrtcGetProgramLogSize(p->compiler_, &size));
    char *log = WBI_NEW(s, char, size + 1);
    wbi_nvrtc(s, nvrtcGetProgramLog(p->compiler_, log));
    wbi_fail(s, WB_BUILD_FAILED, "The kernel doesn't build: %s", s->log = log);
}

WBI_FUNCTION void wbi_cu_build(wb_selection *s, void *data) {
    const wbi_cu_job *job = (const wbi_cu_job *)data;
    wb_cuda_program *p = job->program;
    size_t size = 0;
    wbi_cu_list(s, job->selection, &p->build_);
    wbi_cu_compile(s, job);
    wbi_nvrtc(s, nvrtcGetCUBINSize(p->compiler_, &size));
    char *binary = WBI_NEW(s, char, size);
    wbi_nvrtc(s, nvrtcGetCUBIN(p->compiler_, binary));
    wbi_cu(s, cuModuleLoadData(&p->module, binary), "Loading the program");
    for (wbi_function *f = p->build_.functions; f < p->build_.functions + p->build_.count; ++f) {
        const char *symbol, *answer;
        CUfunction function;
        int local_bytes = 0;
        wbi_nvrtc(s, nvrtcGetLoweredName(p->compiler_, f->name, &symbol));
        wbi_nvrtc(s, nvrtcGetLoweredName(p->compiler_, wbi_cu_question(s, f->name), &answer));
        wbi_cu_parameters(s, job->selection->source_, answer, f);
        wbi_cu(s, cuModuleGetFunction(&function, p->module, symbol), f->name);
        wbi_cu(s, cuFuncGetAttribute(&local_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
               f->name);
        f->handle = function;
        f->local_bytes = (size_t)local_bytes;
    }
    nvrtcDestroyProgram(&p->compiler_);
    p->compiler_ = NULL;
    p->build_.key = wbi_copy(s, job->key, strlen(job->key));
}

WBI_FUNCTION void wbi_cu_link(wb_selection *s, const wbi_cu_job *job) {
    const wbi_build *build = &job->program->build_;
    wbi_link(s, build, job->key);
    for (const wb_launch *launch = s->launches; launch < s->launches + s->launch_count; ++launch) {
        CUfunction function = (CUfunction)wbi_launched(s, build, launch)->handle;
        const CUfunction_attribute most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        int allowed = 0;
        wbi_cu(s, cuFuncGetAttribute(&allowed, most, function), launch->kernel);
        if (launch->shared_bytes > (size_t)allowed)
            wbi_cu(s, cuFuncSetAttribute(function, most, (int)launch->shared_bytes),
                   launch->kernel);
    }
}

WBI_FUNCTION wbi_place wbi_cu_place(void *memory) {
    const wbi_place place = {NULL, (uintptr_t)memory};
    return place;
}

WBI_FUNCTION void wbi_cu_launch(wb_selection *s, void *data) {
    const wbi_cu_job *job = (const wbi_cu_job *)data;
    wbi_check_prepared(s, &job->program->build_);
    wbi_check_apart(s, wbi_cu_place);
    for (const wb_buffer *b = s->buffers; b < s->buffers + s->buffer_count; ++b) {
        if (!b->zeroed || !b->bytes) continue;
        if (b->is_table)
            wbi_fail(s, WB_BAD_INPUT,
                     "Clear the slices of '%s' yourself, and set its `zeroed` to 0.", b->name);
        wbi_cu(s, cuMemsetD8Async((CUdeviceptr)(uintptr_t)b->memory, 0, b->bytes, job->stream),
               b->name);
    }
    for (const wb_launch *launch = s->launches; launch < s->launches + s->launch_count; ++launch) {
        void *values[512], *null = NULL;
        unsigned grid[3], block[3] = {256, 1, 1};
        if (launch->argument_count > 512)
            wbi_refuse(s, "A kernel may have at most 512 parameters.");
        while (!launch->local[0] && launch->global[0] % block[0])
            --block[0]; /* CUDA doesn't choose one */
        for (int i = 0; i < 3; ++i) {
            if (launch->local[0]) block[i] = (unsigned)launch->local[i];
            if (launch->global[i] / block[i] > INT32_MAX)
                wbi_fail(s, WB_DEVICE_FAILED, "%s: the grid is too large.", launch->kernel);
            grid[i] = (unsigned)(launch->global[i] / block[i]);
        }
        for (size_t i = 0; i < launch->argument_count; ++i) {
            const wb_argument *a = &launch->arguments[i];
            values[i] = a->buffer  ? (void *)&a->buffer->memory
                        : a->value ? a->value
                                   : (void *)&null;
        }
        wbi_cu(s,
               cuLaunchKernel((CUfunction)wbi_launched(s, &job->program->build_, launch)->handle,
                              grid[0], grid[1], grid[2], block[0], block[1], block[2],
                              (unsigned)launch->shared_bytes, job->stream, values, NULL),
               launch->kernel);
    }
}

/* Queue all launches. Each buffer whose `bytes` isn't 0 must have its `memory`. */
WBI_FUNCTION wb_status wb_cuda_launch(wb_selection *s, wb_cuda_program *program, CUstream stream) {
    wbi_cu_job job = {s, program, NULL, stream, NULL};
    return wbi_try(s, wbi_cu_launch, &job);
}

typedef struct {
    const wbi_cu_job *real;
    wb_cuda_program spare; /* for a proof whose sizes give another source */
    CUstream stream;       /* the caller's own may be capturing a graph, or waiting */
    CUstreamCaptureMode mode;
} wbi_cu_trial;

WBI_FUNCTION void wbi_cu_identify(wb_selection *s, wbi_prover *prover) {
    int version = 0, major = 0, minor = 0;
    CUdevice device;
    wbi_cu(s, cuCtxGetDevice(&device), "Finding the current device");
    wbi_cu(s, cuDriverGetVersion(&version), "Reading the driver's version");
    wbi_nvrtc(s, nvrtcVersion(&major, &minor));
    const char *driver =
        wbi_format(s, "CUDA %d.%d, NVRTC %d.%d", version / 1000, version % 1000 / 10, major, minor);
    wbi_identify(s, prover->record, wbi_cu_describe(s, &device), driver);
}

/* Copy a buffer to new memory on the device, or back. A table's slices follow it, each aligned. */
WBI_FUNCTION void wbi_cu_copy(wb_selection *s, CUstream stream, wb_buffer *b, char *data) {
    const size_t count = b->is_table ? b->shape[0] : 1, bytes = b->bytes / count;
    const size_t head = b->is_table ? (count * sizeof(CUdeviceptr) + 255) / 256 * 256 : 0;
    const size_t stride = (bytes + 255) / 256 * 256;
    CUdeviceptr start = (CUdeviceptr)(uintptr_t)b->memory, *slices = WBI_NEW(s, CUdeviceptr, count);
    const int is_new = !start;
    if (is_new) wbi_cu(s, cuMemAlloc(&start, head + count * stride), b->name);
    b->memory = (void *)(uintptr_t)start;
    for (size_t i = 0; i < count; ++i) {
        slices[i] = start + head + i * stride;
        wbi_cu(s,
               is_new ? cuMemcpyHtoDAsync(slices[i], data + i * bytes, bytes, stream)
                      : cuMemcpyDtoHAsync(data + i * bytes, slices[i], bytes, stream),
               b->name);
    }
    if (is_new && b->is_table)
        wbi_cu(s, cuMemcpyHtoDAsync(start, slices, count * sizeof *slices, stream), b->name);
}

WBI_FUNCTION void wbi_cu_run(wb_selection *s, void *data) {
    const wbi_prover *prover = (const wbi_prover *)data;
    wbi_cu_trial *t = (wbi_cu_trial *)prover->job;
    t->mode = CU_STREAM_CAPTURE_MODE_RELAXED; /* or allocating would spoil a graph's capture */
    cuThreadExchangeStreamCaptureMode(&t->mode);
    wbi_cu_job job = {s, t->real->program, t->real->folders, NULL, wbi_build_key(s, 1)};
    char **contents = WBI_NEW(s, char *, s->buffer_count);
    if (!wbi_same(job.key, job.program->build_.key)) {
        job.program = &t->spare;
        wbi_run_build(s, &t->spare.build_, wbi_cu_build, &job);
    }
    wbi_cu_link(s, &job);
    wbi_cu(s, cuStreamCreate(&t->stream, CU_STREAM_NON_BLOCKING), "Making a stream");
    job.stream = t->stream;
    for (size_t i = 0; i < s->buffer_count; ++i) {
        if (!s->buffers[i].bytes) continue;
        contents[i] = wbi_contents(s, prover->proof, &s->buffers[i]);
        wbi_cu_copy(s, t->stream, &s->buffers[i], contents[i]);
    }
    wbi_cu_launch(s, &job);
    for (size_t i = 0; i < s->buffer_count; ++i)
        if (contents[i] && strstr(s->buffers[i].role, "out"))
            wbi_cu_copy(s, t->stream, &s->buffers[i], contents[i]);
    wbi_cu(s, cuStreamSynchronize(t->stream), "Awaiting the results");
    wbi_judge(s, prover->proof, contents);
}

WBI_FUNCTION void wbi_cu_end(wb_selection *s, wbi_prover *prover) {
    wbi_cu_trial *t = (wbi_cu_trial *)prover->job;
    if (t->stream) cuStreamSynchronize(t->stream), cuStreamDestroy(t->stream);
    t->stream = NULL;
    for (size_t i = 0; i < s->buffer_count; ++i)
        if (s->buffers[i].memory) cuMemFree((CUdeviceptr)(uintptr_t)s->buffers[i].memory);
    wb_cuda_release(&t->spare);
    cuThreadExchangeStreamCaptureMode(&t->mode);
}

WBI_FUNCTION void wbi_cu_prepare(wb_selection *s, void *data) {
    wbi_cu_job *job = (wbi_cu_job *)data;
    wb_cuda_program *p = job->program;
    CUcontext context = NULL;
    job->key = wbi_build_key(s, 1);
    if (wbi_same(s->source_->backend, "opencl"))
        wbi_refuse(s, "This kernel is OpenCL C. Use wb_cl_prepare.");
    wbi_cu(s, cuCtxGetCurrent(&context), "Finding the current context");
    if (!context)
        wbi_fail(s, WB_DEVICE_FAILED,
                 "This thread has no CUDA context. Call cudaSetDevice or cuCtxSetCurrent.");
    if (p->context_ != context) wb_cuda_release(p);
    if (!p->build_.key || !wbi_same(p->build_.key, job->key)) {
        if (p->module) wbi_cu(s, cuCtxSynchronize(), "Awaiting the old program");
        wbi_cu_unbuild(p);
        p->context_ = context;
        wbi_run_build(s, &p->build_, wbi_cu_build, job);
    }
    wbi_cu_link(s, job);
    wbi_cu_trial trial;
    memset(&trial, 0, sizeof trial);
    trial.real = job;
    wbi_prover prover = {s, &p->record_, &trial, wbi_cu_identify, wbi_cu_run, wbi_cu_end, NULL};
    wbi_prove(s, &prover);
}

/* Build a bound selection for the current context, unless `program` holds its source already, and
   work out its arguments. `folders` ends with NULL, and has the toolkit's headers. A device or
   driver that never checked the configuration runs its proof, once for each program. */
WBI_FUNCTION wb_status wb_cuda_prepare(wb_selection *s, wb_cuda_program *program,
                                       const char *const *folders) {
    wbi_cu_job job = {s, program, folders, NULL, NULL};
    return wbi_try(s, wbi_cu_prepare, &job);
}
