// Stands where a vendor's runtime would be, and hands every call to stand_in_runtime.py. All the arguments
// of those functions are integers or pointers, so one signature serves.
extern int PyGILState_Ensure(void);
extern void PyGILState_Release(int), PyErr_Print(void), abort(void);
extern void *PyImport_ImportModule(const char *), *PyObject_CallMethod(void *, const char *, const char *, ...);
extern long PyLong_AsLong(void *);

static long forward(const char *name, long *arguments) {
    const int state = PyGILState_Ensure();
    void *module = PyImport_ImportModule("stand_in_runtime");
    void *status = module ? PyObject_CallMethod(module, "call", "sl", name, (long)arguments) : 0;
    if (!status) PyErr_Print(), abort();
    const long value = PyLong_AsLong(status);
    PyGILState_Release(state);
    return value;
}

#define FORWARD(name)                                                                              \
    long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) { \
        return forward(#name, (long[]){a, b, c, d, e, f, g, h, i, j, k});                          \
    }
