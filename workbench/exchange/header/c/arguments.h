/* ---- Matching a selection to its kernels' parameters, whose types the compiler tells. ---- */

enum { WBI_BY_VALUE, WBI_GLOBAL, WBI_LOCAL, WBI_TABLE };

typedef struct {
    const char *name, *type_name;
    const char *scalar; /* NumPy's name for its scalar type; "" for a struct */
    int space;
    size_t lanes, bytes; /* `bytes` is 0 where the compiler doesn't tell */
} wbi_parameter;

typedef struct {
    const char *name;
    void *handle;
    size_t count, local_bytes;
    wbi_parameter *parameters;
} wbi_function;

/* What the programs of both drivers have. */
typedef struct {
    wb_selection own; /* holds its memory */
    const char *key;  /* all that it was built from; NULL until it is built */
    size_t count;
    wbi_function *functions;
} wbi_build;

typedef struct {
    const char *name;
    size_t bytes;
    char kind;          /* 'i', 'u', 'f' or 'c' */
    int mantissa, bias; /* of a float that C lacks, which has a `largest` too */
    double largest;
} wbi_type;

WBI_FUNCTION const wbi_type *wbi_type_named(wb_selection *s, const char *name) {
    static const wbi_type types[] = {{"int8", 1, 'i', 0, 0, 0},
                                     {"int16", 2, 'i', 0, 0, 0},
                                     {"int32", 4, 'i', 0, 0, 0},
                                     {"int64", 8, 'i', 0, 0, 0},
                                     {"uint8", 1, 'u', 0, 0, 0},
                                     {"uint16", 2, 'u', 0, 0, 0},
                                     {"uint32", 4, 'u', 0, 0, 0},
                                     {"uint64", 8, 'u', 0, 0, 0},
                                     {"float64", 8, 'f', 0, 0, 0},
                                     {"complex128", 16, 'c', 0, 0, 0},
                                     {"float32", 4, 'f', 23, 127, 3.4028234663852886e38},
                                     {"complex64", 8, 'c', 23, 127, 3.4028234663852886e38},
                                     {"bfloat16", 2, 'f', 7, 127, 3.3895313892515355e38},
                                     {"float16", 2, 'f', 10, 15, 65504},
                                     {"float8_e4m3fn", 1, 'f', 3, 7, 448},
                                     {"float8_e5m2", 1, 'f', 2, 15, 57344},
                                     {"float8_e4m3fnuz", 1, 'f', 3, 8, 240},
                                     {"float8_e5m2fnuz", 1, 'f', 2, 16, 57344}};
    for (size_t i = 0; i < sizeof types / sizeof *types; ++i)
        if (wbi_same(types[i].name, name)) return &types[i];
    wbi_fail(s, WB_BAD_INPUT, "Unknown type '%s'.", name);
}

WBI_FUNCTION const wbi_type *wbi_element(wb_selection *s, const wbi_parameter *p) {
    const size_t keyword = wbi_starts(p->type_name, "struct ") ? strlen("struct ") : 0;
    const wbi_value *stated = wbi_get(s->types_, p->type_name + keyword);
    if (!stated && !*p->scalar)
        wbi_fail(s, WB_BAD_INPUT,
                 "The header can't fill '%s' (%s), which is no plain number. Pass its fields "
                 "apart, say what it holds with a type directive, or export a bundle.",
                 p->name, p->type_name);
    return wbi_type_named(s, stated ? stated->word : p->scalar);
}

WBI_FUNCTION void wbi_store(char *to, size_t bytes, uint64_t bits) {
    const uint8_t one = (uint8_t)bits;
    const uint16_t two = (uint16_t)bits;
    const uint32_t four = (uint32_t)bits;
    if (bytes == 1) memcpy(to, &one, 1);
    if (bytes == 2) memcpy(to, &two, 2);
    if (bytes == 4) memcpy(to, &four, 4);
    if (bytes == 8) memcpy(to, &bits, 8);
}

/* Round to the nearest, ties to even. 0 if the number is beyond the type. */
WBI_FUNCTION int wbi_store_real(char *to, size_t bytes, const wbi_type *type, double real) {
    const int width = 8 * (int)bytes - 1, least = 1 - type->bias;
    uint64_t bits;
    if (bytes == 8) {
        memcpy(&bits, &real, 8);
    } else if (isfinite(real)) {
        const int exponent = real == 0 || ilogb(real) < least ? least : ilogb(real);
        const double digits = nearbyint(ldexp(fabs(real), type->mantissa - exponent));
        if (ldexp(digits, exponent - type->mantissa) > type->largest) return 0;
        bits = ((uint64_t)(exponent - least) << type->mantissa) + (uint64_t)digits;
        if (signbit(real) && (bits || !strstr(type->name, "uz"))) bits |= (uint64_t)1 << width;
    } else {
        if (strstr(type->name, "fn")) return 0;
        bits = ((uint64_t)1 << width) - ((uint64_t)1 << (type->mantissa - !!isnan(real)));
        bits |= (uint64_t)!!signbit(real) << width;
    }
    wbi_store(to, bytes, bits);
    return 1;
}

/* 0 if the value would change on the way. */
WBI_FUNCTION int wbi_store_item(wb_selection *s, char *to, const wbi_type *type, wbi_value item) {
    const size_t half = type->bytes / 2;
    if (item.kind > (type->kind == 'c' ? WBI_COMPLEX : WBI_FLOAT)) return 0;
    if (type->kind == 'c')
        return wbi_store_real(to, half, type, wbi_real(&item)) &&
               wbi_store_real(to + half, half, type, item.im);
    if (type->kind == 'f') return wbi_store_real(to, type->bytes, type, wbi_real(&item));
    if (!wbi_make_whole(s, &item)) return 0;
    const double end = ldexp(1, 8 * (int)type->bytes - (type->kind == 'i'));
    const wbi_value below = wbi_float(type->kind == 'i' ? -end : 0), above = wbi_float(end);
    const wbi_big big = wbi_widened(&item);
    wbi_store(to, type->bytes, wbi_big_low(&big));
    return wbi_real_order(&item, &below) >= 0 && wbi_real_order(&item, &above) < 0;
}

WBI_FUNCTION void wbi_pass_scalar(wb_selection *s, const wb_launch *launch, const wbi_parameter *p,
                                  wb_argument *a) {
    const wbi_value *value = wbi_get(launch->scalars_, p->name);
    if (!value) wbi_fail(s, WB_BAD_INPUT, "The kernel's parameter '%s' has no value.", p->name);
    const wbi_type *type = wbi_element(s, p);
    const size_t lanes = p->bytes                            ? p->bytes / type->bytes
                         : type->kind == 'c' && p->lanes > 1 ? p->lanes / 2
                                                             : p->lanes;
    const int several = value->kind == WBI_TUPLE;
    int fits = p->bytes % type->bytes == 0 && (!several || value->count == lanes);
    /* In OpenCL, a three-lane vector is as large as one of four. */
    a->size = type->bytes * (lanes + (lanes == 3 && !p->bytes));
    a->value = wbi_allocate(s, a->size);
    for (size_t i = 0; fits && i < lanes; ++i)
        fits = wbi_store_item(s, (char *)a->value + i * type->bytes, type,
                              several ? value->items[i] : *value);
    if (!fits)
        wbi_fail(s, WB_BAD_INPUT, "The argument %s = %s doesn't fit its type, %s (%s).", p->name,
                 wbi_spelt(s, value), p->type_name, type->name);
}

WBI_FUNCTION void wbi_pass_buffer(wb_selection *s, const wb_launch *launch, const wbi_parameter *p,
                                  wb_argument *a) {
    const wbi_value *renamed = wbi_get(launch->renamed_, p->name);
    const char *name = renamed ? renamed->word : p->name;
    wb_buffer *buffer = wb_buffer_named(s, name);
    if (!buffer && wbi_declared(s->source_, WBI_BUFFER, name)) return; /* its condition is false */
    if (!buffer) wbi_fail(s, WB_BAD_INPUT, "The kernel's parameter '%s' has no buffer.", name);
    const wbi_type *type = *buffer->type ? wbi_type_named(s, buffer->type) : wbi_element(s, p);
    buffer->type = type->name;
    if (p->space == WBI_LOCAL) {
        a->size = buffer->elements * type->bytes;
    } else {
        a->buffer = buffer;
        buffer->bytes = buffer->elements * type->bytes;
        buffer->is_table = p->space == WBI_TABLE;
    }
}

WBI_FUNCTION const wbi_function *wbi_launched(wb_selection *s, const wbi_build *build,
                                              const wb_launch *launch) {
    for (size_t i = 0; i < build->count; ++i)
        if (*launch->kernel ? wbi_same(build->functions[i].name, launch->kernel)
                            : build->count == 1)
            return &build->functions[i];
    wbi_fail(s, WB_BUILD_FAILED, "The source has no single kernel '%s'.", launch->kernel);
}

WBI_FUNCTION void wbi_link(wb_selection *s, const wbi_build *build, const char *key) {
    if (s->prepared_) return;
    const wbi_value *room = wbi_get(s->limits_, "local_mem_size");
    for (wb_launch *launch = s->launches; launch < s->launches + s->launch_count; ++launch) {
        const wbi_function *f = wbi_launched(s, build, launch);
        size_t local_bytes = f->local_bytes + launch->shared_bytes;
        launch->kernel = wbi_field(s, f->name);
        launch->arguments = WBI_NEW(s, wb_argument, f->count);
        for (size_t i = 0; i < f->count; ++i) {
            const wbi_parameter *p = &f->parameters[i];
            launch->arguments[i].name = wbi_field(s, p->name);
            (p->space == WBI_BY_VALUE ? wbi_pass_scalar : wbi_pass_buffer)(s, launch, p,
                                                                           &launch->arguments[i]);
            if (p->space == WBI_LOCAL) local_bytes += launch->arguments[i].size;
        }
        launch->argument_count = f->count;
        if (room && (double)local_bytes > wbi_real(room)) /* PoCL would end the process instead */
            wbi_fail(s, WB_DEVICE_FAILED,
                     "%s needs %.0f bytes of local memory, and the device has %.0f.", f->name,
                     (double)local_bytes, wbi_real(room));
    }
    s->prepared_ = key;
}

/* Start to prepare a selection, and say what its program must have been built from. */
WBI_FUNCTION const char *wbi_build_key(wb_selection *s, int with_kernels) {
    s->log = NULL;
    if (s->prepared_) return s->prepared_;
    if (!s->source) wbi_refuse(s, "The selection has no source yet. Call wb_bind first.");
    wbi_text key = wbi_new_text(s, strlen(s->source) + 255);
    for (size_t i = 0; with_kernels && i < s->launch_count; ++i)
        wbi_print(s, &key, "%s\n", s->launches[i].named_);
    wbi_print(s, &key, "%s\n", s->build_options);
    wbi_put(s, &key, s->source);
    return key.data;
}

/* Run a job in a build's own memory. Its failure becomes the selection's. */
WBI_FUNCTION void wbi_run_build(wb_selection *s, wbi_build *build,
                                void (*job)(wb_selection *, void *), void *data) {
    const wb_status status = wbi_try(&build->own, job, data);
    if (build->own.log) s->log = wbi_field(s, build->own.log);
    if (status) wbi_fail(s, status, "%s", build->own.message);
}

WBI_FUNCTION void wbi_check_prepared(wb_selection *s, const wbi_build *build) {
    if (!s->prepared_ || !build->key || !wbi_same(s->prepared_, build->key))
        wbi_refuse(s, "The selection is not prepared with this program. Prepare it after wb_bind.");
    for (const wb_buffer *b = s->buffers; b < s->buffers + s->buffer_count; ++b)
        if (b->bytes && !b->memory)
            wbi_fail(s, WB_BAD_INPUT, "The buffer '%s' has no memory. It needs %.0f bytes.",
                     b->name, (double)b->bytes);
}

/* Where a buffer's memory starts: within which allocation, if the driver has no addresses. */
typedef struct {
    const void *whole;
    uintptr_t start;
} wbi_place;

/* A kernel was checked only on buffers that lie apart. Two inputs may share memory. */
WBI_FUNCTION void wbi_check_apart(wb_selection *s, wbi_place (*place_of)(void *memory)) {
    const wb_buffer *const end = s->buffers + s->buffer_count;
    for (const wb_buffer *a = s->buffers; a < end; ++a) {
        if (!a->bytes || a->is_table || wbi_same(a->role, "in")) continue;
        const wbi_place own = place_of(a->memory);
        for (const wb_buffer *b = s->buffers; b < end; ++b) {
            if (b == a || !b->bytes || b->is_table) continue;
            const wbi_place other = place_of(b->memory);
            if (own.whole == other.whole && own.start < other.start + b->bytes &&
                other.start < own.start + a->bytes)
                wbi_fail(s, WB_BAD_INPUT, "'%s' and '%s' share memory. Give each its own.", a->name,
                         b->name);
        }
    }
}
