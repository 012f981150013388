/* ---- What a program sees. Names that start with wbi_, or end in _, are private. ---- */

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GNUC__
#define WBI_FUNCTION static inline __attribute__((unused))
#define WBI_NO_RETURN __attribute__((noreturn))
#define WBI_FORMAT(text, first) __attribute__((format(printf, text, first)))
#else
#define WBI_FUNCTION static inline
#define WBI_NO_RETURN
#define WBI_FORMAT(text, first)
#endif

typedef enum {
    WB_OK,
    WB_NOT_FOUND,    /* nothing that was exported serves the request on this device */
    WB_BAD_INPUT,    /* a wrong name or value, or one that the template can't compute with */
    WB_BUILD_FAILED, /* `log` has the compiler's words */
    WB_DEVICE_FAILED,
    WB_NO_MEMORY
} wb_status;

/* NULL or "" is unknown. */
typedef struct {
    const char *name, *vendor, *architecture;
    const char *type;    /* "GPU", "ACCELERATOR" or "CPU" */
    const char *backend; /* "opencl" or "cuda" */
    const char *limits;  /* "max_work_group_size=1024, local_mem_size=49152" */
} wb_device;

typedef struct {
    const char *name;
    const char *role; /* "in", "out", "inout" or "scratch" */
    size_t rank;
    const size_t *shape;
    size_t elements;
    int zeroed; /* it must be cleared before the first launch, each time; the launch functions do */
    /* Known once the selection is prepared. `bytes` is 0 where no device memory is needed. */
    const char *type;
    size_t bytes;
    int is_table; /* the kernel takes shape[0] pointers, one to each slice */
    /* Yours to set: a cl_mem, or a CUDA device pointer. */
    void *memory;
} wb_buffer;

/* A buffer; else a scalar's `size` bytes at `value`; else `size` bytes of local memory; else, with
   a `size` of 0, a null pointer. */
typedef struct {
    const char *name;
    wb_buffer *buffer;
    void *value;
    size_t size;
} wb_argument;

typedef struct {
    const char *kernel; /* where the source has only one, "" until the selection is prepared */
    unsigned dimensions;
    size_t global[3];
    size_t local[3];     /* local[0] is 0 where the driver is to choose */
    size_t shared_bytes; /* CUDA's dynamic shared memory */
    const char *scalars; /* "n=1000, alpha=1.5": all that its parameters may ask for by name */
    /* In the order of the kernel's parameters, once the selection is prepared. */
    size_t argument_count;
    wb_argument *arguments;
    struct wbi_pair *scalars_, *renamed_;
    const char *named_;
} wb_launch;

typedef struct wbi_block {
    struct wbi_block *previous;
    size_t size, used;
} wbi_block;

/* A selection's memory is given back in stages: a new wb_bind keeps what the lookup made. */
enum { WBI_LOOKUP, WBI_BINDING, WBI_STAGES };

typedef struct {
    char message[512]; /* why the last call failed */

    /* From wb_lookup. Lists have the form "a=1, b=word". */
    const char *config, *options, *sizes;
    const char *device_match; /* "device", "architecture", "vendor", "type" or "default" */
    const char *size_match;   /* "exact", "nearest" or "any" */
    const char *tuned_device, *tuned_sizes; /* NULL for a default */
    double time_ms;                         /* 0 where none was measured */
    const char *checked_against, *source_hash;
    const char *imported; /* the format that it was imported from, or NULL */
    int outdated;         /* always 0: only a name's current source is exported */
    int shipped;
    const char *rule; /* the expression of the crossover rule that chose it, or NULL */
    double rule_value, rule_threshold;

    /* From wb_bind. */
    const char *source;
    const char *build_options; /* `flags`, joined by spaces */
    size_t flag_count, buffer_count, launch_count;
    const char **flags;
    wb_buffer *buffers;
    wb_launch *launches;

    const char *log; /* after WB_BUILD_FAILED */

    const struct wb_kernel *kernel_;
    const struct wbi_entry *entry_;
    const struct wbi_source *source_;
    struct wbi_pair *limits_, *point_, *config_, *types_;
    const char *prepared_;
    wbi_block *memory_[WBI_STAGES];
    int stage_;
    wb_status status_;
    jmp_buf *handler_;
} wb_selection;

/* Each exported kernel has a function wb_kernel_NAME(), at the end of this file. */
typedef struct wb_kernel wb_kernel;

/* The best configuration for a device at the sizes and options in `at`, which is a format as
   printf's, such as "m=%d, n=%d, T=half", or NULL. Call wb_release afterwards, even if it fails. */
WBI_FUNCTION wb_status wb_lookup(wb_selection *s, const wb_kernel *kernel, const wb_device *device,
                                 const char *at, ...) WBI_FORMAT(4, 5);

/* Work out the source, buffers and launches. `scalars`, such as "alpha=2", replace the template's.
 */
WBI_FUNCTION wb_status wb_bind(wb_selection *s, const char *scalars, ...) WBI_FORMAT(2, 3);

/* A knob's, size's or option's value; `otherwise` if there is none, or it is a word. */
WBI_FUNCTION double wb_number(const wb_selection *s, const char *name, double otherwise);

/* NULL if the selection has no such buffer. */
WBI_FUNCTION wb_buffer *wb_buffer_named(const wb_selection *s, const char *name);

WBI_FUNCTION void wb_release(wb_selection *s);
