/*
 * The extension module xcopy._native.
 *
 * A call reads its arrays into operands, builds a request from them, and submits it: on the right
 * queue, without the GIL, keeping their memory until the work is done. What is slow or rare is
 * left to Python. Unless noted, a function that fails returns false or NULL with an exception set.
 * It keeps to the limited API of Python 3.11.
 */
#ifndef XCOPY_PYTHON_NATIVE_H
#define XCOPY_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include <xcopy/xcopy.h>

#include "base/pair.h"
#include "base/place.h"
#include "dlpack.h"

#define XC_MAX_NDIM 64
#define XC_MAX_HOMES 16

/* Sets an exception and gives false. */
#define xc_raise(type, ...) (PyErr_Format(type, __VA_ARGS__), false)

/* Gives the result of a call that is made without the GIL. */
#define XC_UNLOCKED(call)                                                                          \
    __extension__({                                                                                \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        const __auto_type unlocked = (call);                                                       \
        PyEval_RestoreThread(thread);                                                              \
        unlocked;                                                                                  \
    })

typedef struct xc_call xc_call;

/* module.c */

extern PyObject *xc_arrays, *xc_dtypes, *xc_support; /* the package's modules of those names */

/* Interned strings. */
extern struct xc_words {
    PyObject *base, *cuda_stream, *data, *device_id, *dtype, *int32, *int64, *itemsize, *mem,
        *nbytes, *ptr, *shape, *size, *strides;
} xc_words;

/* Each is made from the spec of that name. */
extern struct xc_types {
    PyTypeObject *attachment, *job, *keep, *pinned, *plan, *publication, *queue;
} xc_types;

#define XC_TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE)

/* The last step of each type's dealloc. */
void xc_object_free(PyObject *object);

/* The process's one context, opened on first use. */
xcopy_context *xc_context(void);

/* Raises the exception that stands for `status`, unless that is XCOPY_OK. */
bool xc_check(xcopy_status status);

/* These take over the result of a call, which is NULL if that failed. */
bool xc_succeeded(PyObject *result);
bool xc_integer(PyObject *result, int64_t *value);
void xc_append(PyObject **list, PyObject *item); /* on failure, the list becomes NULL */

/* Whether it is a list or a tuple, and of no subclass. Py_SIZE() then counts its items. */
static inline bool xc_is_plain_sequence(PyObject *object)
{
    return PyList_CheckExact(object) || PyTuple_CheckExact(object);
}

/* A borrowed reference. */
static inline PyObject *xc_plain_item(PyObject *sequence, Py_ssize_t i)
{
    return PyList_CheckExact(sequence) ? PyList_GetItem(sequence, i) : PyTuple_GetItem(sequence, i);
}

/* Has Python's function(error, name, key) raise a clearer error in place of this. Gives false. */
bool xc_reword(PyObject *module, const char *function, const char *name, PyObject *key);

/* operand.c */

/* How a type of array is read. As in _arrays.Framework. */
typedef enum xc_framework {
    XC_BUFFER,
    XC_ADAPTED,
    XC_NUMPY,
    XC_DLPACK,
    XC_REMOTE,
    XC_CUPY, /* from here on, they have a current stream and an allocator that follows it */
    XC_TORCH,
} xc_framework;

enum xc_use {
    XC_READ = 0,
    XC_WRITE = 1 << 0,
    XC_LIST = 1 << 1,    /* indices, which are consumed at once if they are on the host */
    XC_FRESH = 1 << 2,   /* the call itself made the array, on the framework's current stream */
    XC_LASTING = 1 << 3, /* and a graph that captures the call would not keep it alive */
};

/* An array, as a call sees it. The call owns what it points to. */
typedef struct xc_operand {
    uint8_t *low;  /* the lowest address of any element */
    int64_t first; /* the offset from `low` of the element whose indices are all 0 */
    int64_t span;  /* bytes from `low` to the end of the highest element; 0 if there are none */
    int64_t *shape, *strides; /* the strides are in bytes */
    int64_t itemsize;
    PyObject *array;
    PyObject *type; /* the interned name of the dtype */
    xc_framework framework;
    int device; /* XCOPY_HOST for pageable and pinned memory */
    int ndim;
    bool readonly;
} xc_operand;

/* The one way in for arrays. `name` is for messages. */
bool xc_operand_read(xc_call *call, xc_operand *operand, PyObject *array, const char *name,
                     unsigned use);

/* 1 if it is a mapping, 0 if not, and -1 on failure. */
int xc_is_mapping(PyObject *object);

/* Its part for DLPack. It takes `dtype` over; NULL stands for the tensor's own. */
bool xc_operand_of_tensor(xc_call *call, xc_operand *operand, const dlpack_tensor *tensor,
                          PyObject *dtype, const char *name);

/* Checks that the dtypes are equal, and the shapes, or that `b` broadcasts to `a`. */
bool xc_operand_match(const xc_operand *a, const char *a_name, const xc_operand *b,
                      const char *b_name, bool broadcast);

/* Whether the two differ in nothing but their address. Sets no exception. */
bool xc_operand_same_layout(const xc_operand *a, const xc_operand *b);

/* The bytes of `count` elements of the operand's dtype, from one value or as many. */
const char *xc_operand_encode(xc_call *call, const xc_operand *operand, PyObject *value,
                              int64_t count);

/* The shape, as a tuple. */
PyObject *xc_operand_shape(const xc_operand *operand);

/* queue.c */

typedef struct xc_queue_object {
    PyObject ob_base;
    xcopy_queue *queue;
    void *stream;
    int device;
    bool of_job;            /* `queue` becomes NULL when the job's function returns */
    PyObject *owner;        /* the stream that was wrapped, or NULL */
    PyObject *torch_stream; /* None if PyTorch does not own the stream; NULL until that is known */
    bool asked_while_current; /* so that None is final */

    /* For keep.c. */
    PyObject *pending;          /* a list of unfinished work, oldest first */
    uint64_t calls;             /* that it has seen */
    bool shuffled;              /* the list may not be in the order of its events */
    uint64_t unmarked, awaited; /* calls that left no event, and those of them known to be done */
} xc_queue_object;

#define XC_STREAM_LEGACY ((void *)1)
#define XC_STREAM_PER_THREAD ((void *)2)

/* The handle of an integer, or of a framework's stream. */
bool xc_stream_read(PyObject *stream, void **handle);

/* Stands for a queue of the library's, whose `queue` the caller must clear before letting go. */
xc_queue_object *xc_queue_borrow(xcopy_queue *queue, int device);

/* The queue that stands for a stream. It is never released, since the stream may have been. */
xc_queue_object *xc_queue_of(void *stream, int device);

/* Waits for all work that was submitted through this module. */
bool xc_queues_wait(void);

/* keep.c */

/* What keeps an array's memory alive. The call owns the references. */
typedef struct xc_hold {
    struct xc_hold *next;
    PyObject *storage;
    int64_t bytes;    /* that are freed with it, as far as is known */
    uint8_t *address; /* the array's lowest */
    int device;
    uint16_t use;
    bool counted;     /* the storage's reference count tells whether anyone else uses it */
    PyObject *tensor; /* or NULL if the storage is not PyTorch's */
    uint8_t *start;   /* of such a storage */
    const xc_queue_object *tied; /* a queue for which the storage need not be held */
} xc_hold;

/* Where the memory at an address lies. Sets no exception. */
xcopy_kind xc_locate_address(xcopy_context *ctx, void *address, int *device);

/* References to the storages that work on `queue` will need. Py_SIZE() counts them. */
PyObject *xc_keep_new(const xc_call *call, xc_queue_object *queue);

/* Keeps them until `event`, which it takes over. */
bool xc_keep_until(xc_queue_object *queue, PyObject *storages, xcopy_event *event);

/* Lets go of what finished work has kept; with `wait`, of all. */
bool xc_keep_sweep(bool wait);

/* torch.c */

bool xc_torch_read(xc_call *call, xc_operand *operand, const char *name, unsigned use);
bool xc_torch_stream(int device, void **stream);

/* Has PyTorch's allocator keep a tensor's memory for the queue, if it can. Sets no exception. */
void xc_torch_tie(const xc_call *call, xc_hold *hold, xc_queue_object *queue);

/* Checks that a planned tensor's storage is where it was. */
bool xc_torch_unmoved(const xc_hold *hold);

/* Tells autograd which tensors the call has written. */
bool xc_torch_written(const xc_call *call);

/* call.c */

/* One array, or a list or a mapping of them. */
typedef struct xc_operands {
    xc_operand *at;
    size_t count;
    bool listed;
    PyObject *keys; /* of a mapping, as a tuple */
} xc_operands;

/* A stream on which arrays are in use. */
typedef struct xc_home {
    xc_framework framework; /* PyTorch and CuPy have a current stream, */
    void *stream;           /* and this is the others' */
    int device;
    bool binding; /* the work must follow that stream even if the caller names another */
} xc_home;

/* The arguments convert, scale and offset. */
typedef struct xc_converting {
    bool asked;
    int axis; /* along which the numbers vary, counted back from the last */
    uint64_t channels;
    const double *scale, *offset;
} xc_converting;

/* What a call has read and allocated. A plan takes it over. */
typedef struct xc_inputs {
    xc_operands dst, src;
    xc_converting converting;
    xc_hold *holds;
    size_t hold_count, home_count;
    struct xc_owned *owned;
    struct xc_heap_block *blocks;
    xc_home homes[XC_MAX_HOMES]; /* the first gives the default stream */
} xc_inputs;

struct xc_call {
    xcopy_context *ctx;
    PyObject *self;      /* the module, or the object whose method this is */
    PyObject *stream;    /* the caller's argument */
    bool planning;       /* make a plan; do not run */
    bool blocking;       /* the work must be done on return */
    bool assigning;      /* it is a copy() */
    xcopy_status status; /* the library's answer */
    char *spare;         /* memory that xc_call_alloc() has not handed out */
    size_t spare_bytes;
    xc_inputs in;
};

typedef struct xc_signature {
    const char *function;
    int required, positional;
    const char *names[16];
} xc_signature;

/* Parses the arguments, with `stream` last and None for those left out, and calls `body`. */
typedef PyObject *xc_call_body(xc_call *call, PyObject *const *values);
PyObject *xc_call_run(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                      const xc_signature *signature, bool planning, xc_call_body *body);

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
        return xc_call_run(self, args, count, keywords, &signature, planning, body);               \
    }

/* Their two rows in a table of functions. */
#define XC_FASTCALL(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS
#define XC_OPERATION(name, signature, doc)                                                         \
    {#name, XC_FASTCALL(name), #name "($module, /, " signature ")\n--\n\n" doc},                   \
    {                                                                                              \
        "plan_" #name, XC_FASTCALL(plan_##name),                                                   \
            "plan_" #name "($module, /, " signature ")\n--\n\nPlan a " #name "()."                 \
    }

/* Memory, and a reference that it takes over (or NULL), which last as long as the call. */
void *xc_call_alloc(xc_call *call, size_t count, size_t size);
PyObject *xc_call_own(xc_call *call, PyObject *object);
void xc_inputs_free(xc_inputs *in);
int xc_inputs_traverse(const xc_inputs *in, visitproc visit, void *arg);

/* Keeps `storage`, which the call owns, until the work is done with the operand. */
xc_hold *xc_call_hold(xc_call *call, const xc_operand *operand, PyObject *storage, int64_t bytes,
                      unsigned use);
bool xc_call_home(xc_call *call, xc_home home);

/* A mapping must have the keys of `like`, unless that is NULL, and is read in their order. */
bool xc_call_operands(xc_call *call, xc_operands *operands, PyObject *arrays,
                      const xc_operands *like, const char *name, unsigned use);

/* Adds to the current exception which entry of a list or mapping it is about. Gives false. */
bool xc_operands_blame(const xc_operands *operands, size_t entry);

/* lists.c */

/*
 * Reads integers of shape (N,), or with `columns` of (N, *columns), where 0 is any number up to 3.
 * `count` is -1 or what N must be. Both become what was read. None gives no list.
 */
bool xc_call_list(xc_call *call, xcopy_list *list, PyObject *values, const char *name, int *columns,
                  int64_t *count);

/* convert.c */

#define XC_CONVERT_NAMES "convert", "scale", "offset"
#define XC_CONVERT_DEFAULTS "convert=False, scale=1, offset=0"

/* Reads those three arguments into the call's inputs. */
bool xc_converting_read(xc_call *call, PyObject *const values[3]);

/* As xc_operand_match(), but dtypes may differ if the call converts. */
bool xc_call_match(const xc_call *call, const xc_operand *a, const char *a_name,
                   const xc_operand *b, const char *b_name, bool broadcast);

/* Gives NULL where the bits are only copied. */
bool xc_conversion_make(xc_call *call, const xc_operand *dst, const xc_operand *src,
                        const xcopy_conversion **conversion);

/* submit.c */

/* Runs a request, without the GIL. If `plans` is not NULL, makes one or two of them instead. */
typedef xcopy_status xc_runner(xcopy_context *ctx, const void *request, xcopy_queue *queue,
                               xcopy_plan **plans);

/* The queue of a home's stream, and that of the work: NULL if it is complete on return. */
xc_queue_object *xc_home_queue(const xc_home *home);
bool xc_call_queue(const xc_call *call, xc_queue_object **queue);

/* Puts what the framework does next with an array after the work on a stream that the call names.
 */
bool xc_call_lead(const xc_call *call, const xc_operand *operand);

/* Returns None, or the Plan. */
PyObject *xc_call_submit(xc_call *call, xc_runner *run, const void *request);

/* copy.c */

/* Runs the copies of `request`, which may be NULL for none. */
xc_runner xc_run_copies;

/* Describes dst[...] = src, for operands that match. */
bool xc_describe_copy(xc_call *call, xcopy_copy_params *params, const xc_operand *dst,
                      const xc_operand *src);

/* Submits or plans the copy between the call's operands. */
PyObject *xc_submit_copy(xc_call *call);

/* remote.c */

extern PyMethodDef xc_remote_functions[];
extern PyType_Spec xc_publication_spec, xc_attachment_spec;
extern size_t xc_mapped_attachments;

/* Has later signals of the call's mapped arrays follow its work on the queue. */
bool xc_attachments_note(const xc_call *call, xc_queue_object *queue);

/* The rest. */

extern PyMethodDef xc_copy_functions[], xc_blocks_functions[], xc_tiles_functions[],
    xc_sparse_functions[], xc_observe_functions[], xc_queue_functions[], xc_keep_functions[];
extern PyType_Spec xc_plan_spec, xc_pinned_spec, xc_queue_spec, xc_keep_spec, xc_job_spec;

/* Raises `call->status`, or takes over the call's inputs. Either way it takes the plans. */
PyObject *xc_plan_wrap(xc_call *call, xcopy_plan *plans[2]);

/* An object that owns a new buffer of any kind. */
PyObject *xc_buffer_new(const xcopy_buffer_params *params, uint8_t **address);

bool xc_padding_read(PyObject *name, xcopy_padding *padding);

#endif
