/* ---- The form of a kernel's tables. Each ends with a row of zeros. ---- */

enum {
    WBI_OPTION = 1,
    WBI_SIZE = 2,
    WBI_TUNE = 4,
    WBI_CONSTANT = 8,
    WBI_LET = 16,
    WBI_ARG = 32,
    WBI_ARG_ONLY = 64, /* an `arg` whose name belongs to a size, an option, a knob or a `let` */
    WBI_REQUIRE = 128,
    WBI_FLAGS = 256,
    WBI_TYPE = 512,
    WBI_IN = 1024,
    WBI_OUT = 2048,
    WBI_INOUT = 4096,
    WBI_SCRATCH = 8192,
    WBI_INIT = 16384, /* its text is "0" if it clears its buffer */
    WBI_BUFFER = WBI_IN | WBI_OUT | WBI_INOUT | WBI_SCRATCH
};

typedef struct {
    int kind;
    const char *name, *value, *condition;
    const char *text; /* a flag, a type's name, or a `require` as it was written */
} wbi_directive;

/* A `launch` directive. What it doesn't state is "". */
typedef struct {
    const char *kernel, *condition, *template_arguments, *global, *grid, *local, *shared;
    const char *scalars; /* names, each followed by an expression */
    const char *renamed; /* "parameter=buffer, ..." */
} wbi_step;

/* NVRTC tells a kernel's types but not its parameters' names. */
typedef struct {
    const char *kernel;
    int is_template;
    const char *parameters; /* "name=type, ..."; NULL if the text leaves doubt */
} wbi_prototype;

typedef struct wbi_source {
    const char *hash, *backend;
    const wbi_directive *directives;
    const wbi_step *steps;
    const wbi_prototype *prototypes;
    const char *const *macros;
    const char *const *code; /* NULL for another tool's entries */
    const char *cost, *waste, *rows; /* the formulas by which nearby winners are compared */
} wbi_source;

/* Of a proof: the elements that an input is drawn from, or bounds for some words of an output.
   Those are the words' 32-bit offsets, their lowest ranks, and how far above the highest lie. */
typedef struct {
    const char *buffer;
    size_t width; /* of a word; 0 for an input */
    int is_float;
    uint32_t seed;
    const char *const *data; /* little-endian, in base 64 */
} wbi_part;

typedef struct {
    const char *digest, *sizes;
    const wbi_part *parts;
} wbi_proof;

typedef struct {
    const char *options; /* "" for any */
    const wbi_proof *(*proof)(void);
} wbi_case;

/* A study's last word on a configuration, at one problem on one device. */
typedef struct {
    const char *checker, *point, *config, *status;
} wbi_failure;

/* A winner, or a default. */
typedef struct wbi_entry {
    const char *options, *sizes, *config;
    double time_ms;
    const wb_device *device;
    const wbi_source *source;
    int lends; /* to other sizes; or, for another tool's entry, to other devices */
    int64_t local_bytes;
    const char *checked_against, *imported, *typedefs;
    const char *label; /* of another tool's entry: "any ARM GPU" */
    /* How far its checks went. NULL sets no bound, names no device, or asks for no proof. */
    const char *reach;           /* the most of each size, and of products: "'m * n'=4096" */
    const wbi_directive *bounds; /* what it requires of the scalars */
    const char *const *checkers; /* each has three lines: backend, device name, driver version */
    const wbi_case *cases;       /* for other devices to pass; with none in it, they are refused */
} wbi_entry;

typedef struct {
    const char *options, *text, *expression;
    double threshold;
    const char *below, *above;
    const wb_device *device;
    double lowest, highest; /* the values that it was measured between */
    int from_table, shipped;
    const wbi_entry *below_default, *above_default;
} wbi_rule;

/* A kernel as one driver sees it. */
typedef struct {
    const wbi_source *current; /* NULL if it has nothing for this driver */
    const wbi_source *built_in;
    const wbi_entry
        *variants; /* the options that were tuned, each with its default if it has one */
} wbi_view;

struct wb_kernel {
    const char *name;
    wbi_view any, opencl, cuda;
    const wbi_entry *winners; /* by options, and then the newest first */
    const wbi_entry *shipped;
    const wbi_entry *types; /* a built-in's typedefs, by options */
    const wbi_rule *rules;
    const wbi_case *cases; /* a built-in's, which all its entries share */
    const wbi_failure *failures;
};
