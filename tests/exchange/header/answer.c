/* Each line is a request, with tabs between a kernel's name, the six fields of a device, the sizes
   and options, and the scalars. Prints the answer as JSON. KERNELS lists the header's functions. */
#include "kernels.h"

static void text(const char *value) {
    if (!value) {
        printf("null,");
        return;
    }
    putchar('"');
    for (; *value; ++value)
        printf(*value == '"' || *value == '\\' || (unsigned char)*value < 32 ? "\\u%04x" : "%c",
               *value);
    printf("\",");
}

static void numbers(const size_t *values, size_t count) {
    putchar('[');
    for (size_t i = 0; i < count; ++i) printf("%s%zu", i ? "," : "", values[i]);
    printf("],");
}

static void print_binding(const wb_selection *s) {
    text(s->source), text(s->build_options);
    for (const wb_buffer *b = s->buffers; b < s->buffers + s->buffer_count; ++b)
        text(b->name), text(b->role), numbers(b->shape, b->rank), text(b->type);
    for (const wb_launch *l = s->launches; l < s->launches + s->launch_count; ++l) {
        text(l->kernel), numbers(l->global, l->dimensions),
            numbers(l->local, l->local[0] ? l->dimensions : 0);
        printf("%zu,", l->shared_bytes), text(l->scalars);
    }
}

int main(void) {
    const wb_kernel *const kernels[] = {KERNELS};
    static char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        char *f[9], *at = line;
        for (int i = 0; i < 9; ++i) f[i] = at, at += strcspn(at, "\t\n"), *at++ = 0;
        const wb_kernel *const *kernel = kernels;
        while (strcmp((*kernel)->name, f[0])) ++kernel;
        const wb_device device = {f[1], f[2], f[3], f[4], f[5], f[6]};
        wb_selection s;
        wb_status status = wb_lookup(&s, *kernel, &device, "%s", f[7]);
        putchar('[');
        if (!status) {
            text(s.config), text(s.options), text(s.device_match), text(s.size_match),
                text(s.tuned_device);
            text(s.tuned_sizes), text(s.checked_against), text(s.source_hash), text(s.imported),
                text(s.rule);
            printf("%.17g,%d,%d,%.17g,%.17g,", s.time_ms, s.outdated, s.shipped, s.rule_value,
                   s.rule_threshold);
            if (*f[8] != '-' && !(status = wb_bind(&s, "%s", f[8]))) print_binding(&s);
        }
        text(s.message);
        printf("%d]\n", (int)status);
        wb_release(&s);
    }
    return 0;
}
