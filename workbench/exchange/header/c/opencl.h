/* ---- OpenCL: building and launching. ---- */

/* One built source. Start it as all zeros. It may serve many selections, but one thread at a time.
 */
typedef struct {
    cl_program program;
    cl_context context_;
    cl_device_id device_;
    wbi_build build_;
    wbi_record record_;
} wb_cl_program;

WBI_FUNCTION void wbi_cl_unbuild(wb_cl_program *p) {
    for (size_t i = 0; i < p->build_.count; ++i)
        clReleaseKernel((cl_kernel)p->build_.functions[i].handle);
    if (p->program) clReleaseProgram(p->program);
    p->program = NULL;
    wb_release(&p->build_.own);
    memset(&p->build_, 0, sizeof p->build_);
}

WBI_FUNCTION void wb_cl_release(wb_cl_program *p) {
    wbi_cl_unbuild(p);
    wb_release(&p->record_.own);
    memset(p, 0, sizeof *p);
}

typedef struct {
    wb_selection *selection;
    wb_cl_program *program;
    cl_command_queue queue;
    const char *key;
} wbi_cl_job;

/* Build the source with `more` after it. On failure, returns NULL and sets the log. */
WBI_FUNCTION cl_program wbi_cl_compile(wb_selection *s, const wbi_cl_job *job, const char *more) {
    const wb_cl_program *p = job->program;
    const char *parts[] = {job->selection->source, "\n#line 1 \"wb_types\"\n", more};
    const char *options = wbi_format(s, "-cl-kernel-arg-info %s", job->selection->build_options);
    cl_int code;
    size_t size = 0;
    cl_program program = clCreateProgramWithSource(p->context_, 3, parts, NULL, &code);
    wbi_cl(s, code, "Making a program");
    if (clBuildProgram(program, 1, &p->device_, options, NULL, NULL) == CL_SUCCESS) return program;
    clGetProgramBuildInfo(program, p->device_, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = WBI_NEW(s, char, size + 1);
    clGetProgramBuildInfo(program, p->device_, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    clReleaseProgram(program);
    s->log = log;
    return NULL;
}

enum { WBI_CL_WIDTHS = 6, WBI_CL_TYPES = 11 * WBI_CL_WIDTHS + 1 };

/* The built-in types by number. Sets a parameter's scalar and lanes, and returns the scalar's C
 * name. */
WBI_FUNCTION const char *wbi_cl_type(int number, wbi_parameter *p) {
    static const char *const names[][2] = {
        {"char", "int8"},     {"uchar", "uint8"},    {"short", "int16"},
        {"ushort", "uint16"}, {"int", "int32"},      {"uint", "uint32"},
        {"long", "int64"},    {"ulong", "uint64"},   {"half", "float16"},
        {"float", "float32"}, {"double", "float64"}, {"struct wb_bfloat16", "bfloat16"}};
    static const size_t widths[] = {1, 2, 3, 4, 8, 16};
    p->scalar = names[number / WBI_CL_WIDTHS][1];
    p->lanes = widths[number % WBI_CL_WIDTHS];
    return names[number / WBI_CL_WIDTHS][0];
}

/* Whether `name` is a built-in type, which the parameter then has. */
WBI_FUNCTION int wbi_cl_recognise(const char *name, wbi_parameter *p) {
    for (int number = 0; number < WBI_CL_TYPES; ++number) {
        const char *scalar = wbi_cl_type(number, p);
        if (!wbi_starts(name, scalar)) continue;
        const char *width = name + strlen(scalar);
        if (p->lanes == 1 ? !*width
                          : !width[strspn(width, "0123456789")] && atoi(width) == (int)p->lanes)
            return 1;
    }
    p->scalar = "";
    p->lanes = 1;
    return 0;
}

/* The driver reports `real` as `real`. So a build that is made to fail adds two lines for each
   built-in type, the second an error if the name stands for it, and its log has the answer. */
WBI_FUNCTION const char *wbi_cl_resolve(wb_selection *s, const wbi_cl_job *job, const char *name) {
    const char *extensions =
        (const char *)wbi_cl_need(s, job->program->device_, CL_DEVICE_EXTENSIONS);
    wbi_text probe = wbi_new_text(s, 16000), meaning = wbi_new_text(s, 31);
    wbi_parameter type;
    long before = 2; /* NVIDIA's compiler and Oclgrind count lines from the top */
    for (const char *at = job->selection->source; *at; ++at) before += *at == '\n';
    for (int number = 0; number < WBI_CL_TYPES; ++number) {
        const char *scalar = wbi_cl_type(number, &type);
        if (wbi_same(scalar, "double") && !strstr(extensions, "cl_khr_fp64")) {
            wbi_put(s, &probe, "\n\n");
            continue;
        }
        wbi_print(s, &probe, "typedef %s wb_t%d", scalar, number);
        if (type.lanes > 1)
            wbi_print(s, &probe, " __attribute__((ext_vector_type(%d)))", (int)type.lanes);
        wbi_print(
            s, &probe,
            ";\ntypedef char wb_probe%d[__builtin_types_compatible_p(%s, wb_t%d) ? -1 : 1];\n",
            number, name, number);
    }
    wbi_put(s, &probe, "typedef char wb_stop[-1];\n");
    wbi_cl_compile(s, job, probe.data);
    for (const char *at = s->log; at && *at; at += *at == '\n') {
        const char *line = wbi_copy(s, at, strcspn(at, "\n")), *mark = strstr(line, "wb_types:");
        const long skipped = mark ? 0 : before;
        at += strlen(line);
        if (!mark && !(mark = strstr(line, "<kernel>:"))) mark = strstr(line, "input.cl:");
        const long number =
            mark && strstr(line, "negative") ? atol(strchr(mark, ':') + 1) - skipped : 0;
        if (number < 2 || number > 2 * WBI_CL_TYPES || number % 2 || meaning.length) continue;
        wbi_put(s, &meaning, wbi_cl_type((int)number / 2 - 1, &type));
        if (type.lanes > 1) wbi_print(s, &meaning, "%d", (int)type.lanes);
    }
    s->log = NULL;
    return meaning.data;
}

WBI_FUNCTION const char *wbi_cl_about(wb_selection *s, cl_kernel kernel, cl_uint index,
                                      cl_kernel_arg_info what) {
    size_t size = 0;
    wbi_cl(s, clGetKernelArgInfo(kernel, index, what, 0, NULL, &size), "Reading a parameter");
    char *text = WBI_NEW(s, char, size + 1);
    wbi_cl(s, clGetKernelArgInfo(kernel, index, what, size, text, NULL), "Reading a parameter");
    return text;
}

WBI_FUNCTION void wbi_cl_parameter(wb_selection *s, const wbi_cl_job *job, cl_kernel kernel,
                                   cl_uint index, wbi_pair **typedefs, wbi_parameter *p) {
    const char *written = wbi_cl_about(s, kernel, index, CL_KERNEL_ARG_TYPE_NAME);
    wbi_text type = wbi_new_text(s, 31);
    cl_kernel_arg_address_qualifier space;
    memcpy(&space, wbi_cl_about(s, kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER), sizeof space);
    p->space = space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? WBI_BY_VALUE
               : space == CL_KERNEL_ARG_ADDRESS_LOCAL ? WBI_LOCAL
                                                      : WBI_GLOBAL;
    p->name = wbi_cl_about(s, kernel, index, CL_KERNEL_ARG_NAME);
    if (wbi_starts(p->name, "_cl_"))
        p->name += 4; /* PoCL's name for what is called like a built-in */
    if (wbi_starts(written, "unsigned ")) wbi_put(s, &type, "u"), written += strlen("unsigned ");
    if (wbi_starts(written, "signed ")) written += strlen("signed ");
    wbi_put(s, &type, wbi_trimmed(s, written, strcspn(written, "*")));
    if (wbi_cl_recognise(p->type_name = type.data, p)) return;
    if (!wbi_get(*typedefs, type.data))
        wbi_set(s, typedefs, type.data, wbi_word(wbi_cl_resolve(s, job, type.data)));
    wbi_cl_recognise(wbi_get(*typedefs, type.data)->word, p);
}

WBI_FUNCTION void wbi_cl_build(wb_selection *s, void *data) {
    const wbi_cl_job *job = (const wbi_cl_job *)data;
    wb_cl_program *p = job->program;
    wbi_pair *typedefs = wbi_read_list(s, job->selection->entry_->typedefs); /* as when tuned */
    wbi_text claims = wbi_new_text(s, 255);
    size_t size = 0;
    for (const wbi_pair *t = typedefs; t; t = t->next)
        if (*t->value.word)
            wbi_print(s, &claims,
                      "typedef char wb_is_%d[__builtin_types_compatible_p(%s, %s) ? 1 : -1];\n",
                      (int)claims.length, t->name, t->value.word);
    if (!(p->program = wbi_cl_compile(s, job, claims.data)) && claims.length) {
        typedefs = NULL;
        p->program = wbi_cl_compile(s, job, "");
    }
    if (!p->program) wbi_fail(s, WB_BUILD_FAILED, "The kernel doesn't build: %s", s->log);
    s->log = NULL;
    wbi_cl(s, clGetProgramInfo(p->program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size),
           "Listing kernels");
    char *names = WBI_NEW(s, char, size + 1);
    wbi_cl(s, clGetProgramInfo(p->program, CL_PROGRAM_KERNEL_NAMES, size, names, NULL),
           "Listing kernels");
    p->build_.functions = WBI_NEW(s, wbi_function, size / 2 + 1);
    for (const char *at = names; *at; at += *at == ';') {
        wbi_function *f = &p->build_.functions[p->build_.count];
        cl_int code;
        cl_uint count;
        cl_ulong local_bytes;
        at += strlen(f->name = wbi_copy(s, at, strcspn(at, ";")));
        cl_kernel kernel = clCreateKernel(p->program, f->name, &code);
        wbi_cl(s, code, "Making a kernel");
        f->handle = kernel;
        ++p->build_.count;
        wbi_cl(s, clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL), f->name);
        wbi_cl(s,
               clGetKernelWorkGroupInfo(kernel, p->device_, CL_KERNEL_LOCAL_MEM_SIZE,
                                        sizeof local_bytes, &local_bytes, NULL),
               f->name);
        f->local_bytes = (size_t)local_bytes;
        f->parameters = WBI_NEW(s, wbi_parameter, f->count = count);
        for (cl_uint i = 0; i < count; ++i)
            wbi_cl_parameter(s, job, kernel, i, &typedefs, &f->parameters[i]);
    }
    p->build_.key = wbi_copy(s, job->key, strlen(job->key));
}

WBI_FUNCTION wbi_place wbi_cl_place(void *memory) {
    cl_mem whole = NULL;
    size_t start = 0;
    clGetMemObjectInfo((cl_mem)memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof whole, &whole, NULL);
    if (whole) clGetMemObjectInfo((cl_mem)memory, CL_MEM_OFFSET, sizeof start, &start, NULL);
    const wbi_place place = {whole ? (void *)whole : memory, start};
    return place;
}

WBI_FUNCTION void wbi_cl_launch(wb_selection *s, void *data) {
    const wbi_cl_job *job = (const wbi_cl_job *)data;
    cl_command_queue_properties properties;
    wbi_check_prepared(s, &job->program->build_);
    wbi_cl(s,
           clGetCommandQueueInfo(job->queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties,
                                 NULL),
           "Reading the queue");
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        wbi_refuse(s, "A template's launches run in order: give an in-order queue.");
    for (const wb_buffer *b = s->buffers; b < s->buffers + s->buffer_count; ++b) {
        size_t size = 0;
        if (b->bytes)
            wbi_cl(s, clGetMemObjectInfo((cl_mem)b->memory, CL_MEM_SIZE, sizeof size, &size, NULL),
                   b->name);
        if (size < b->bytes)
            wbi_fail(s, WB_BAD_INPUT, "'%s' has %.0f bytes, but needs %.0f.", b->name, (double)size,
                     (double)b->bytes);
    }
    wbi_check_apart(s, wbi_cl_place);
    for (const wb_buffer *b = s->buffers; b < s->buffers + s->buffer_count; ++b)
        if (b->zeroed && b->bytes)
            wbi_cl(s,
                   clEnqueueFillBuffer(job->queue, (cl_mem)b->memory, "", 1, 0, b->bytes, 0, NULL,
                                       NULL),
                   b->name);
    for (const wb_launch *launch = s->launches; launch < s->launches + s->launch_count; ++launch) {
        cl_kernel kernel = (cl_kernel)wbi_launched(s, &job->program->build_, launch)->handle;
        if (launch->shared_bytes)
            wbi_refuse(s, "Only CUDA has `shared =`. In OpenCL, use a __local parameter.");
        for (cl_uint i = 0; i < launch->argument_count; ++i) {
            const wb_argument *a = &launch->arguments[i];
            cl_mem memory = a->buffer ? (cl_mem)a->buffer->memory : NULL;
            wbi_cl(s,
                   a->size ? clSetKernelArg(kernel, i, a->size, a->value)
                           : clSetKernelArg(kernel, i, sizeof memory, &memory),
                   a->name);
        }
        wbi_cl(s,
               clEnqueueNDRangeKernel(job->queue, kernel, launch->dimensions, NULL, launch->global,
                                      launch->local[0] ? launch->local : NULL, 0, NULL, NULL),
               launch->kernel);
    }
}

/* Queue all launches. Each buffer whose `bytes` isn't 0 must have its `memory`. */
WBI_FUNCTION wb_status wb_cl_launch(wb_selection *s, wb_cl_program *program,
                                    cl_command_queue queue) {
    wbi_cl_job job = {s, program, queue, NULL};
    return wbi_try(s, wbi_cl_launch, &job);
}

typedef struct {
    wb_cl_program *program, spare; /* the spare is for a proof whose sizes give another source */
    cl_command_queue queue;        /* the caller's own may be waiting for something */
} wbi_cl_trial;

WBI_FUNCTION void wbi_cl_identify(wb_selection *s, wbi_prover *prover) {
    const cl_device_id id = ((wbi_cl_trial *)prover->job)->program->device_;
    wbi_identify(s, prover->record, wbi_cl_describe(s, &id),
                 wbi_field(s, (const char *)wbi_cl_need(s, id, CL_DRIVER_VERSION)));
}

/* OpenCL 2 deprecates this call, but a driver of 1.2 has no other. */
#if defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#elif defined(_MSC_VER)
#pragma warning(push)
#pragma warning(disable : 4996)
#endif
WBI_FUNCTION cl_command_queue wbi_cl_new_queue(const wb_cl_program *p, cl_int *code) {
    return clCreateCommandQueue(p->context_, p->device_, 0, code);
}
#if defined(__GNUC__)
#pragma GCC diagnostic pop
#elif defined(_MSC_VER)
#pragma warning(pop)
#endif

WBI_FUNCTION void wbi_cl_run(wb_selection *s, void *data) {
    const wbi_prover *prover = (const wbi_prover *)data;
    wbi_cl_trial *t = (wbi_cl_trial *)prover->job;
    wbi_cl_job job = {s, t->program, NULL, wbi_build_key(s, 0)};
    char **contents = WBI_NEW(s, char *, s->buffer_count);
    cl_int code;
    if (!wbi_same(job.key, t->program->build_.key)) {
        job.program = &t->spare;
        t->spare.context_ = t->program->context_;
        t->spare.device_ = t->program->device_;
        wbi_run_build(s, &t->spare.build_, wbi_cl_build, &job);
    }
    wbi_link(s, &job.program->build_, job.key);
    job.queue = t->queue = wbi_cl_new_queue(t->program, &code);
    wbi_cl(s, code, "Making a queue");
    for (size_t i = 0; i < s->buffer_count; ++i) {
        wb_buffer *b = &s->buffers[i];
        if (!b->bytes) continue;
        contents[i] = wbi_contents(s, prover->proof, b);
        b->memory = clCreateBuffer(t->program->context_, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                   b->bytes, contents[i], &code);
        wbi_cl(s, code, b->name);
    }
    wbi_cl_launch(s, &job);
    for (size_t i = 0; i < s->buffer_count; ++i)
        if (contents[i] && strstr(s->buffers[i].role, "out"))
            wbi_cl(s,
                   clEnqueueReadBuffer(t->queue, (cl_mem)s->buffers[i].memory, CL_TRUE, 0,
                                       s->buffers[i].bytes, contents[i], 0, NULL, NULL),
                   s->buffers[i].name);
    wbi_judge(s, prover->proof, contents);
}

WBI_FUNCTION void wbi_cl_end(wb_selection *s, wbi_prover *prover) {
    wbi_cl_trial *t = (wbi_cl_trial *)prover->job;
    if (t->queue) clFinish(t->queue), clReleaseCommandQueue(t->queue);
    t->queue = NULL;
    for (size_t i = 0; i < s->buffer_count; ++i)
        if (s->buffers[i].memory) clReleaseMemObject((cl_mem)s->buffers[i].memory);
    wb_cl_release(&t->spare);
}

WBI_FUNCTION void wbi_cl_prepare(wb_selection *s, void *data) {
    wbi_cl_job *job = (wbi_cl_job *)data;
    wb_cl_program *p = job->program;
    cl_context context;
    cl_device_id device;
    job->key = wbi_build_key(s, 0);
    if (wbi_same(s->source_->backend, "cuda"))
        wbi_refuse(s, "This kernel is CUDA C++. Use wb_cuda_prepare.");
    wbi_cl(s, clGetCommandQueueInfo(job->queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL),
           "Reading the queue");
    wbi_cl(s, clGetCommandQueueInfo(job->queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL),
           "Reading the queue");
    if (p->context_ != context || p->device_ != device) wb_cl_release(p);
    if (!p->build_.key || !wbi_same(p->build_.key, job->key)) {
        wbi_cl_unbuild(p);
        p->context_ = context;
        p->device_ = device;
        wbi_run_build(s, &p->build_, wbi_cl_build, job);
    }
    wbi_link(s, &p->build_, job->key);
    wbi_cl_trial trial;
    memset(&trial, 0, sizeof trial);
    trial.program = p;
    wbi_prover prover = {s, &p->record_, &trial, wbi_cl_identify, wbi_cl_run, wbi_cl_end, NULL};
    wbi_prove(s, &prover);
}

/* Build a bound selection, unless `program` holds its source already, and work out its arguments.
   A device or driver that never checked the configuration runs its proof, once for each program. */
WBI_FUNCTION wb_status wb_cl_prepare(wb_selection *s, wb_cl_program *program,
                                     cl_command_queue queue) {
    wbi_cl_job job = {s, program, queue, NULL};
    return wbi_try(s, wbi_cl_prepare, &job);
}
