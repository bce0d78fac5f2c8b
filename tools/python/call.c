/* One call from Python: its arguments, its memory, and its arrays and lists. */
#include "native.h"

struct xc_block {
    struct xc_block *next;
    _Alignas(16) char bytes[];
};

static bool parse_keyword(const xc_signature *signature, PyObject *keyword, PyObject *value,
                          PyObject **values)
{
    for (int i = 0; signature->names[i]; i++) {
        if (PyUnicode_CompareWithASCIIString(keyword, signature->names[i]) != 0)
            continue;
        if (values[i])
            return xc_refuse(PyExc_TypeError, "%s() got multiple values for argument %R",
                             signature->function, keyword);
        values[i] = value;
        return true;
    }
    return xc_refuse(PyExc_TypeError, "%s() got an unexpected keyword argument %R",
                     signature->function, keyword);
}

static bool parse_arguments(xc_arguments arguments, const xc_signature *signature,
                            PyObject **values)
{
    if (arguments.positional > signature->positional)
        return xc_refuse(PyExc_TypeError, "%s() takes at most %d positional arguments (%zd given)",
                         signature->function, signature->positional, arguments.positional);
    for (int i = 0; signature->names[i]; i++)
        values[i] = i < arguments.positional ? arguments.values[i] : NULL;

    const Py_ssize_t keywords = arguments.keywords ? PyTuple_GET_SIZE(arguments.keywords) : 0;
    for (Py_ssize_t i = 0; i < keywords; i++)
        if (!parse_keyword(signature, PyTuple_GET_ITEM(arguments.keywords, i),
                           arguments.values[arguments.positional + i], values))
            return false;

    for (int i = 0; signature->names[i]; i++) {
        if (!values[i] && i < signature->required)
            return xc_refuse(PyExc_TypeError, "%s() is missing the argument '%s'",
                             signature->function, signature->names[i]);
        if (!values[i])
            values[i] = Py_None;
    }
    return true;
}

PyObject *xc_call_run(PyObject *self, xc_arguments arguments, const xc_signature *signature,
                      bool planning, xc_call_body *body)
{
    PyObject *values[XC_COUNT(signature->names)];
    xcopy_context *ctx = xc_context();
    if (!ctx || !parse_arguments(arguments, signature, values))
        return NULL;

    xc_call call;
    memset(&call, 0, offsetof(xc_call, arena));
    call.ctx = ctx;
    call.self = self;
    call.planning = planning;
    for (int i = 0; signature->names[i]; i++)
        call.stream = values[i];

    PyObject *result = body(&call, values);

    for (size_t i = 0; i < call.hold_count; i++)
        Py_DECREF(call.holds[i].object);
    for (struct xc_block *block = call.blocks, *next; block; block = next) {
        next = block->next;
        PyMem_Free(block);
    }
    return result;
}

void *xc_call_alloc(xc_call *call, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PY_SSIZE_T_MAX / 2)
        return PyErr_NoMemory();
    bytes = (bytes + 15) & ~(size_t)15;
    if (bytes <= sizeof call->arena - call->used) {
        call->used += bytes;
        return call->arena + (call->used - bytes);
    }
    struct xc_block *block = PyMem_Malloc(sizeof *block + bytes);
    if (!block)
        return PyErr_NoMemory();
    block->next = call->blocks;
    call->blocks = block;
    return block->bytes;
}

bool xc_call_hold(xc_call *call, PyObject *object, int64_t bytes)
{
    if (!object)
        return false;
    if (call->hold_count == call->hold_capacity) {
        const size_t capacity = call->hold_count * 4 + 8;
        xc_hold *holds = xc_call_alloc(call, capacity, sizeof *holds);
        if (!holds) {
            Py_DECREF(object);
            return false;
        }
        for (size_t i = 0; i < call->hold_count; i++)
            holds[i] = call->holds[i];
        call->holds = holds;
        call->hold_capacity = capacity;
    }
    call->holds[call->hold_count++] = (xc_hold){object, bytes};
    return true;
}

static bool add_home(xc_call *call, xc_home home)
{
    for (size_t i = 0; i < call->home_count; i++) {
        if (call->homes[i].framework == home.framework && call->homes[i].device == home.device) {
            call->homes[i].binding |= home.binding;
            return true;
        }
    }
    if (call->home_count == XC_MAX_HOMES)
        return xc_refuse(PyExc_ValueError, "one call takes arrays of at most %d types and GPUs",
                         XC_MAX_HOMES);
    call->homes[call->home_count++] = home;
    return true;
}

bool xc_call_view(xc_call *call, xc_view *view, PyObject *array, const char *name, unsigned use)
{
    PyObject *owner = xc_view_read(view, array, name);
    if (!owner || !xc_call_hold(call, owner, view->span))
        return false;
    if (use & XC_WRITE && view->readonly)
        return xc_refuse(PyExc_ValueError, "%s is read-only", name);
    if (view->device == XCOPY_HOST)
        return true;
    const bool binding = use & XC_FRESH || !xc_framework_has_streams(view->framework);
    return add_home(call, (xc_home){view->framework, view->device, binding});
}

bool xc_call_side(xc_call *call, xc_side *side, PyObject *arrays, const char *name, unsigned use)
{
    side->listed = PyList_Check(arrays) || PyTuple_Check(arrays);
    PyObject *tuple = side->listed ? PySequence_Tuple(arrays) : NULL;
    if (side->listed && !tuple)
        return false;
    side->count = tuple ? (size_t)PyTuple_GET_SIZE(tuple) : 1;
    side->views = xc_call_alloc(call, side->count, sizeof *side->views);

    bool ok = side->views != NULL;
    for (size_t i = 0; ok && i < side->count; i++)
        ok = xc_call_view(call, &side->views[i], tuple ? PyTuple_GET_ITEM(tuple, i) : arrays, name,
                          use);
    Py_XDECREF(tuple);
    return ok;
}

static bool is_plain_list(const xc_view *view)
{
    int64_t stride = view->itemsize;
    bool plain = (view->type == xc_words.int32 || view->type == xc_words.int64) &&
                 (uintptr_t)view->low % (uintptr_t)stride == 0;
    for (int i = view->ndim - 1; plain && i >= 0; i--) {
        plain = view->axes[i].extent == 1 || view->axes[i].stride == stride;
        stride *= view->axes[i].extent;
    }
    return plain;
}

/* Reads integers where they lie if it can, and from a packed 64-bit copy otherwise. */
static bool read_integers(xc_call *call, xc_view *view, PyObject *values, const char *name)
{
    if (!PyList_Check(values) && !PyTuple_Check(values) && !PyRange_Check(values)) {
        if (!xc_call_view(call, view, values, name, XC_READ))
            return false;
        if (!view->span || is_plain_list(view))
            return true;
        if (call->planning && view->device != XCOPY_HOST)
            return xc_refuse(PyExc_ValueError,
                             "in a plan, %s on the GPU must be contiguous int32 or int64", name);
    }
    PyObject *packed = PyObject_CallMethod(xc_support, "pack_integers", "Os", values, name);
    const bool ok = packed && xc_call_view(call, view, packed, name, XC_FRESH);
    Py_XDECREF(packed);
    if (ok && view->span && !is_plain_list(view))
        return xc_refuse(PyExc_ValueError, "%s must be contiguous int32 or int64", name);
    return ok;
}

bool xc_call_list(xc_call *call, xcopy_list *list, PyObject *values, const char *name, bool pairs,
                  int64_t *count)
{
    *list = (xcopy_list){0};
    if (values == Py_None)
        return true;
    xc_view view;
    if (!read_integers(call, &view, values, name))
        return false;

    const int64_t length = view.ndim ? view.axes[0].extent : 1;
    const bool shaped = pairs ? view.ndim == 2 && view.axes[1].extent == 2 : view.ndim <= 1;
    if (!shaped && !(view.ndim == 1 && length == 0)) {
        PyObject *shape = xc_view_shape(&view);
        if (shape)
            PyErr_Format(PyExc_ValueError, "%s has shape %R, not %s", name, shape,
                         pairs ? "(N, 2)" : "(N,)");
        Py_XDECREF(shape);
        return false;
    }
    if (*count >= 0 && length != *count)
        return xc_refuse(PyExc_ValueError, "%s has %lld entries, not %lld", name, (long long)length,
                         (long long)*count);
    *count = length;
    if (length)
        *list = (xcopy_list){view.low, view.itemsize == 8 ? XCOPY_LIST_INT64 : 0};
    return true;
}
