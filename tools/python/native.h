/*
 * The extension module xcopy._native.
 *
 * A call reads its arrays into views, builds a request from them, and submits it: on the right
 * queue, without the GIL, keeping the arrays until the work is done. What is slow or rare is in
 * _support.py. Unless noted, a function that fails returns false or NULL with an exception set.
 */
#ifndef XCOPY_PYTHON_NATIVE_H
#define XCOPY_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <xcopy/xcopy.h>

#include "dlpack.h"

#define XC_MAX_AXES 64
#define XC_MAX_HOMES 16
#define XC_COUNT(array) (sizeof(array) / sizeof *(array))

/* Sets an exception and gives false. */
#define xc_refuse(type, ...) (PyErr_Format(type, __VA_ARGS__), false)

/* module.c */

extern PyObject *xc_support; /* the module xcopy._support */

/* Interned strings. */
extern struct xc_words {
    PyObject *cuda_stream, *data, *device_id, *dtype, *int32, *int64, *is_conj, *is_neg, *itemsize,
        *ptr, *shape, *strides;
} xc_words;

/* The process's one context, opened on first use. */
xcopy_context *xc_context(void);

/* Raises the exception that stands for `status`, unless that is XCOPY_OK. */
bool xc_check(xcopy_status status);

/* view.c */

/* How one type of array is read. Lives as long as the process. */
typedef struct xc_framework xc_framework;

typedef struct xc_view {
    uint8_t *low;   /* the lowest address of any element */
    int64_t first;  /* the offset from `low` of the element whose indices are all 0 */
    int64_t span;   /* bytes from `low` to the end of the highest element; 0 if there are none */
    PyObject *type; /* the interned name of the dtype */
    int64_t itemsize;
    const xc_framework *framework;
    int device; /* XCOPY_HOST for pageable and pinned memory */
    bool readonly;
    int ndim;
    struct {
        int64_t extent, stride; /* the stride is in bytes */
    } axes[XC_MAX_AXES];
} xc_view;

/* Returns a new reference to what keeps the memory alive. `name` is for messages. */
PyObject *xc_view_read(xc_view *view, PyObject *array, const char *name);

/* Checks that the dtypes are equal, and the extents from `first_axis` on. */
bool xc_view_match(const xc_view *a, const char *a_name, const xc_view *b, const char *b_name,
                   int first_axis);

/* Whether the two differ in nothing but their address. Sets no exception. */
bool xc_view_same_layout(const xc_view *a, const xc_view *b);

/* The shape, as a tuple. */
PyObject *xc_view_shape(const xc_view *view);

/* Whether the framework has a current stream. If not, its arrays are ready on the default one. */
bool xc_framework_has_streams(const xc_framework *framework);
bool xc_framework_stream(const xc_framework *framework, int device, void **stream);

/* layout.c */

typedef struct xc_axis {
    int64_t extent, dst, src; /* strides in bytes; that of dst is not negative */
} xc_axis;

/* A copy between two views, as runs of `width` bytes along as few axes as possible. */
typedef struct xc_layout {
    int64_t dst, src; /* of the first run, from each view's `low` */
    int64_t width;
    int count;
    xc_axis axes[XC_MAX_AXES]; /* by rising stride in dst */
} xc_layout;

/* The views match from `first_axis` on, and are not empty. */
void xc_layout_make(xc_layout *layout, const xc_view *dst, const xc_view *src, int first_axis);
int64_t xc_layout_runs(const xc_layout *layout);
void xc_layout_locate(const xc_layout *layout, int64_t run, int64_t *dst, int64_t *src);

/* These set no exception, and err on the side of yes. `gap` is dst's `low` less src's. */
bool xc_layout_writes_twice(const xc_layout *layout);
bool xc_layout_shares_bytes(const xc_layout *layout, int64_t gap);

/* queue.c */

typedef struct xc_queue {
    PyObject ob_base;
    xcopy_queue *queue;
    void *stream;
    int device;
    PyObject *owner;   /* the stream that was wrapped, or NULL */
    PyObject *pending; /* keep.c's list of unfinished work, oldest first */
} xc_queue;

#define XC_STREAM_LEGACY ((void *)1)
#define XC_STREAM_PER_THREAD ((void *)2)

extern PyTypeObject xc_queue_type;
extern PyMethodDef xc_queue_functions[];

/* The handle of an integer, or of a framework's stream. */
bool xc_stream_read(PyObject *stream, void **handle);

/* The queue that stands for a stream. It is never released. */
xc_queue *xc_queue_of(void *stream, int device);

bool xc_queue_wait(xc_queue *queue);

/* keep.c */

typedef struct xc_hold {
    PyObject *object;
    int64_t bytes;
} xc_hold;

extern PyTypeObject xc_keep_type;
extern PyMethodDef xc_keep_functions[];

/* Keeps the objects until the work now on the queue is done. */
bool xc_keep(xc_queue *queue, const xc_hold *holds, size_t count);

/* Waits for all work that was submitted through this module. */
bool xc_keep_wait(void);

/* release.c */

extern _Thread_local int xc_sweep_depth; /* not zero while this thread lets go of arrays */

/* Releases an object with no queue. It is called without the GIL. */
typedef xcopy_status xc_release_fn(void *object);
void xc_release(xc_release_fn *release, void *object);
void xc_release_postponed(void);

/* call.c */

/* One array, or a list of them. */
typedef struct xc_side {
    xc_view *views;
    size_t count;
    bool listed;
} xc_side;

/* A framework and a GPU, which between them name a stream where arrays are in use. */
typedef struct xc_home {
    const xc_framework *framework;
    int device;
    bool binding; /* the work must follow that stream even if the caller names another */
} xc_home;

typedef struct xc_call {
    xcopy_context *ctx;
    PyObject *self;   /* the module, or the object whose method this is */
    PyObject *stream; /* the caller's argument */
    bool planning;    /* make a plan; do not run */
    bool blocking;    /* the work must be done on return */
    xc_side dst, src;

    xc_hold *holds;
    size_t hold_count, hold_capacity;
    xc_home homes[XC_MAX_HOMES]; /* the first gives the default stream */
    size_t home_count;

    struct xc_block *blocks;
    size_t used;
    _Alignas(16) char arena[12 << 10];
} xc_call;

/* A request. `run` is called without the GIL, and makes a plan if `plan` is not NULL. */
typedef struct xc_job {
    xcopy_status (*run)(xcopy_context *ctx, const struct xc_job *job, xcopy_queue *queue,
                        xcopy_plan **plan);
    const void *params;
    size_t count;
} xc_job;

typedef struct xc_signature {
    const char *function;
    int required, positional;
    const char *names[10];
} xc_signature;

/* The arguments of a METH_FASTCALL | METH_KEYWORDS function. */
typedef struct xc_arguments {
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *keywords;
} xc_arguments;
#define XC_FASTCALL(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS

/* Parses the arguments, with `stream` last and None for those left out, and calls `body`. */
typedef PyObject *xc_call_body(xc_call *call, PyObject *const *values);
PyObject *xc_call_run(PyObject *self, xc_arguments arguments, const xc_signature *signature,
                      bool planning, xc_call_body *body);

/* Defines the functions NAME and plan_NAME. The arguments' names follow, but for `stream`. */
#define XC_DEFINE_OPERATION(name, body, required, positional, ...)                                 \
    XC_DEFINE_CALL(name, body, false, required, positional, __VA_ARGS__)                           \
    XC_DEFINE_CALL(plan_##name, body, true, required, positional, __VA_ARGS__)
#define XC_DEFINE_CALL(name, body, planning, required, positional, ...)                            \
    static PyObject *name(PyObject *self, PyObject *const *args, Py_ssize_t count,                 \
                          PyObject *keywords)                                                      \
    {                                                                                              \
        static const xc_signature signature = {                                                    \
            #name, required, positional, {__VA_ARGS__, "stream"}};                                 \
        return xc_call_run(self, (xc_arguments){args, count, keywords}, &signature, planning,      \
                           body);                                                                  \
    }

/* Their two rows in a table of functions. */
#define XC_OPERATION(name, signature, doc)                                                         \
    {#name, XC_FASTCALL(name), #name "($module, /, " signature ")\n--\n\n" doc},                   \
    {                                                                                              \
        "plan_" #name, XC_FASTCALL(plan_##name),                                                   \
            "plan_" #name "($module, /, " signature ")\n--\n\nPlan a " #name "()."                 \
    }

/* Memory that lasts as long as the call. */
void *xc_call_alloc(xc_call *call, size_t count, size_t size);

/* Takes over a reference, which may be NULL with an exception set. */
bool xc_call_hold(xc_call *call, PyObject *object, int64_t bytes);

enum xc_use {
    XC_READ = 0,
    XC_WRITE = 1 << 0,
    XC_FRESH = 1 << 1, /* the call itself made the array, on the framework's current stream */
};
bool xc_call_view(xc_call *call, xc_view *view, PyObject *array, const char *name, unsigned use);
bool xc_call_side(xc_call *call, xc_side *side, PyObject *arrays, const char *name, unsigned use);

/*
 * Reads integers of shape (N,), or (N, 2) if `pairs`. `count` is -1 or what N must be, and
 * becomes N. None gives no list.
 */
bool xc_call_list(xc_call *call, xcopy_list *list, PyObject *values, const char *name, bool pairs,
                  int64_t *count);

/* submit.c */

/* The queue that the work goes on. It is NULL for work that is complete on return. */
bool xc_call_queue(xc_call *call, xc_queue **queue);

/* Returns None, or the Plan. */
PyObject *xc_call_submit(xc_call *call, const xc_job *job);

/* The operations, and the other objects. */

extern PyMethodDef xc_copy_functions[], xc_blocks_functions[], xc_tiles_functions[],
    xc_sparse_functions[], xc_observe_functions[];
extern PyTypeObject xc_plan_type, xc_pinned_type;

extern const xc_job xc_job_nothing;

/* These run `job->count` xcopy_memcpy3d_params as a batch, and xcopy_dma_params in turn. */
xcopy_status xc_job_boxes(xcopy_context *ctx, const xc_job *job, xcopy_queue *queue,
                          xcopy_plan **plan);
xcopy_status xc_job_dma(xcopy_context *ctx, const xc_job *job, xcopy_queue *queue,
                        xcopy_plan **plan);

/* Takes over `plan`, even on failure. */
PyObject *xc_plan_wrap(xcopy_plan *plan, const xc_call *call);

bool xc_padding_read(PyObject *name, xcopy_padding *padding);

#endif
