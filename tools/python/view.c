/* Reads any framework's array into a view, by the cheapest way that its type offers. */
#include "native.h"

/* As in _support.Method. */
enum method {
    METHOD_BUFFER,
    METHOD_NUMPY,
    METHOD_CUPY,
    METHOD_DLPACK,
};

struct xc_framework {
    int method;
    int readonly;
    int lazy; /* an array may be conjugated or negated by a flag that DLPack does not carry */
    PyObject *export, *current_stream;
    const dlpack_exchange *exchange; /* or NULL. It stands in for those two. */
};

/* A memoised function of _support. Returns a reference that lasts as long as the process. */
static PyObject *ask_once(PyObject **answers, const char *function, PyObject *key)
{
    if (!*answers && !(*answers = PyDict_New()))
        return NULL;
    PyObject *answer = PyDict_GetItemWithError(*answers, key);
    if (answer || PyErr_Occurred())
        return answer;
    PyObject *fresh = PyObject_CallMethod(xc_support, function, "(O)", key);
    if (!fresh)
        return NULL;
    answer = PyDict_SetDefault(*answers, key, fresh);
    Py_DECREF(fresh);
    return answer;
}

/* Sets the view's type from a DLPack code, a buffer's format or a dtype, which it takes over. */
static bool name_type(xc_view *view, PyObject *key)
{
    static PyObject *names;
    view->type = key ? ask_once(&names, "type_name", key) : NULL;
    Py_XDECREF(key);
    return view->type != NULL;
}

static const dlpack_exchange *usable_exchange(PyObject *capsule)
{
    if (!PyCapsule_IsValid(capsule, "dlpack_exchange_api"))
        return NULL;
    const dlpack_exchange *exchange = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    while (exchange && exchange->major != DLPACK_MAJOR)
        exchange = exchange->older;
    return exchange && exchange->describe && exchange->current_stream ? exchange : NULL;
}

static const xc_framework *framework_of(PyTypeObject *type)
{
    static struct known {
        struct known *next;
        PyTypeObject *type;
        xc_framework framework;
    } * all;
    for (const struct known *known = all; known; known = known->next)
        if (known->type == type)
            return &known->framework;

    static PyObject *descriptions;
    PyObject *description = ask_once(&descriptions, "describe", (PyObject *)type), *exchange;
    xc_framework framework;
    if (!description ||
        !PyArg_ParseTuple(description, "ippOOO", &framework.method, &framework.readonly,
                          &framework.lazy, &framework.export, &framework.current_stream, &exchange))
        return NULL;
    framework.exchange = usable_exchange(exchange);

    struct known *known = PyMem_Malloc(sizeof *known);
    if (!known) {
        PyErr_NoMemory();
        return NULL;
    }
    *known = (struct known){all, type, framework};
    all = known;
    return &known->framework;
}

static bool read_integer(PyObject *object, PyObject *attribute, int64_t *value)
{
    PyObject *number = PyObject_GetAttr(object, attribute);
    *value = number ? PyLong_AsLongLong(number) : -1;
    Py_XDECREF(number);
    return *value != -1 || !PyErr_Occurred();
}

bool xc_framework_has_streams(const xc_framework *framework)
{
    return framework->exchange || framework->current_stream != Py_None;
}

bool xc_framework_stream(const xc_framework *framework, int device, void **stream)
{
    *stream = NULL;
    if (framework->exchange)
        return framework->exchange->current_stream(DLPACK_CUDA, device, stream) == 0;
    if (framework->current_stream == Py_None)
        return true;
    PyObject *number = PyLong_FromLong(device);
    PyObject *current = number ? PyObject_CallOneArg(framework->current_stream, number) : NULL;
    PyObject *attribute = framework->method == METHOD_CUPY ? xc_words.ptr : xc_words.cuda_stream;
    int64_t handle = 0;
    const bool ok = current && read_integer(current, attribute, &handle);
    Py_XDECREF(current);
    Py_XDECREF(number);
    *stream = (void *)(uintptr_t)handle;
    return ok;
}

static bool set_rank(xc_view *view, Py_ssize_t ndim, const char *name)
{
    if (ndim < 0 || ndim > XC_MAX_AXES)
        return xc_refuse(PyExc_ValueError, "%s has %zd axes; the limit is %d", name, ndim,
                         XC_MAX_AXES);
    view->ndim = (int)ndim;
    return true;
}

static void pack_strides(xc_view *view)
{
    uint64_t stride = (uint64_t)view->itemsize;
    for (int i = view->ndim - 1; i >= 0; i--) {
        view->axes[i].stride = (int64_t)stride;
        stride *= (uint64_t)view->axes[i].extent;
    }
}

/* Works out the range of addresses, given that of the first element. */
static bool set_address(xc_view *view, uintptr_t first, const char *name)
{
    int64_t below = 0, span = view->itemsize;
    bool overflow = false, empty = span == 0;
    for (int i = 0; i < view->ndim; i++) {
        int64_t reach;
        empty |= view->axes[i].extent <= 0;
        overflow |= __builtin_mul_overflow(view->axes[i].extent - 1, view->axes[i].stride, &reach);
        overflow |= reach < 0 ? __builtin_sub_overflow(span, reach, &span)
                              : __builtin_add_overflow(span, reach, &span);
        if (reach < 0 && !overflow)
            below -= reach;
    }
    if (!empty && (overflow || span > INT64_MAX / 4))
        return xc_refuse(PyExc_ValueError, "%s has strides that no memory could hold", name);
    if (!empty && !first)
        return xc_refuse(PyExc_ValueError, "%s has no memory", name);
    view->first = empty ? 0 : below;
    view->span = empty ? 0 : span;
    view->low = (uint8_t *)(first - (uintptr_t)view->first);
    return true;
}

static bool from_buffer(xc_view *view, const Py_buffer *buffer, const char *name)
{
    if (buffer->suboffsets)
        return xc_refuse(PyExc_ValueError, "%s is a buffer of pointers", name);
    if (!set_rank(view, buffer->ndim, name))
        return false;
    view->itemsize = buffer->itemsize;
    view->readonly = buffer->readonly;
    for (int i = 0; i < view->ndim; i++) {
        view->axes[i].extent = buffer->shape[i];
        view->axes[i].stride = buffer->strides[i];
    }
    return set_address(view, (uintptr_t)buffer->buf, name);
}

/* The memoryview stops a bytearray from growing, or an mmap from closing, while it is held. */
static PyObject *read_buffer(xc_view *view, PyObject *array, const char *name)
{
    if (!PyObject_CheckBuffer(array))
        return PyErr_Format(PyExc_TypeError,
                            "%s must be an array with DLPack or the buffer protocol, not %s", name,
                            Py_TYPE(array)->tp_name);
    PyObject *memory = PyMemoryView_FromObject(array);
    if (!memory)
        return NULL;
    const Py_buffer *buffer = PyMemoryView_GET_BUFFER(memory);
    if (!name_type(view, PyUnicode_FromString(buffer->format)) || !from_buffer(view, buffer, name))
        Py_CLEAR(memory);
    return memory;
}

/* Asks for no format, since NumPy has none for dates, bfloat16 and the like. */
static bool read_numpy(xc_view *view, PyObject *array, const char *name)
{
    Py_buffer buffer;
    if (!name_type(view, PyObject_GetAttr(array, xc_words.dtype)) ||
        PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES) < 0)
        return false;
    const bool ok = from_buffer(view, &buffer, name);
    PyBuffer_Release(&buffer);
    return ok;
}

/* Its attributes are quicker than its __dlpack__, and cover every dtype. */
static bool read_cupy(xc_view *view, PyObject *array, const char *name)
{
    PyObject *data = NULL, *shape = NULL, *strides = NULL;
    int64_t ptr = 0, device = 0;
    bool ok = name_type(view, PyObject_GetAttr(array, xc_words.dtype)) &&
              read_integer(array, xc_words.itemsize, &view->itemsize) &&
              (data = PyObject_GetAttr(array, xc_words.data)) &&
              read_integer(data, xc_words.ptr, &ptr) &&
              read_integer(data, xc_words.device_id, &device) &&
              (shape = PyObject_GetAttr(array, xc_words.shape)) &&
              (strides = PyObject_GetAttr(array, xc_words.strides)) &&
              set_rank(view, PyTuple_Size(shape), name);
    for (int i = 0; ok && i < view->ndim; i++) {
        view->axes[i].extent = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
        view->axes[i].stride = PyLong_AsLongLong(PyTuple_GetItem(strides, i));
    }
    Py_XDECREF(strides);
    Py_XDECREF(shape);
    Py_XDECREF(data);
    view->device = (int)device;
    return ok && !PyErr_Occurred() && set_address(view, (uintptr_t)ptr, name);
}

static bool refuse_if_lazy(PyObject *array, PyObject *question, const char *name)
{
    PyObject *answer = PyObject_CallMethodNoArgs(array, question);
    if (answer == Py_True)
        PyErr_Format(PyExc_ValueError,
                     "%s is lazily conjugated or negated; use resolve_conj() or resolve_neg()",
                     name);
    Py_XDECREF(answer);
    return !PyErr_Occurred();
}

static bool from_tensor(xc_view *view, PyObject *array, const dlpack_tensor *tensor,
                        const char *name)
{
    if (tensor->device_type == DLPACK_CUDA || tensor->device_type == DLPACK_CUDA_MANAGED)
        view->device = tensor->device;
    else if (tensor->device_type != DLPACK_CPU && tensor->device_type != DLPACK_CUDA_PINNED)
        return xc_refuse(PyExc_ValueError,
                         "%s is on neither the CPU nor a CUDA GPU (its DLPack device type is %d)",
                         name, tensor->device_type);
    const int bits = tensor->bits * tensor->lanes;
    if (bits % 8)
        return xc_refuse(PyExc_TypeError, "%s has %d-bit elements; view it as bytes", name, bits);
    if (!set_rank(view, tensor->ndim, name))
        return false;

    view->itemsize = bits / 8;
    for (int i = 0; i < view->ndim; i++) {
        view->axes[i].extent = tensor->shape[i];
        if (tensor->strides)
            view->axes[i].stride = (int64_t)((uint64_t)tensor->strides[i] * (uint64_t)(bits / 8));
    }
    if (!tensor->strides)
        pack_strides(view);
    const long code = tensor->code | tensor->bits << 8 | (long)tensor->lanes << 16;
    if (!set_address(view, (uintptr_t)tensor->data + tensor->byte_offset, name) ||
        !name_type(view, PyLong_FromLong(code)))
        return false;

    /* A negated view is the imaginary part of a conjugated one, so it is never dense. */
    const bool dense = view->ndim && view->axes[view->ndim - 1].stride == view->itemsize;
    if (view->framework->lazy && tensor->code == DLPACK_COMPLEX)
        return refuse_if_lazy(array, xc_words.is_conj, name);
    if (view->framework->lazy && tensor->code == DLPACK_FLOAT && !dense)
        return refuse_if_lazy(array, xc_words.is_neg, name);
    return true;
}

static bool from_capsule(xc_view *view, PyObject *array, PyObject *capsule, const char *name)
{
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return from_tensor(view, array, PyCapsule_GetPointer(capsule, "dltensor"), name);
    const dlpack_versioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (!managed)
        return false;
    if (managed->major != DLPACK_MAJOR)
        return xc_refuse(PyExc_BufferError, "%s uses DLPack %u, not 1", name, managed->major);
    view->readonly |= (managed->flags & (DLPACK_READ_ONLY | DLPACK_COPIED)) != 0;
    return from_tensor(view, array, &managed->tensor, name);
}

static PyObject *read_dlpack(xc_view *view, PyObject *array, const char *name)
{
    if (view->framework->exchange) {
        dlpack_tensor tensor;
        const bool ok = view->framework->exchange->describe(array, &tensor) == 0 &&
                        from_tensor(view, array, &tensor, name);
        return ok ? Py_NewRef(array) : NULL;
    }
    /* A capsule that nobody has claimed keeps its tensor, and frees it when it goes. */
    PyObject *capsule = PyObject_CallOneArg(view->framework->export, array);
    if (capsule && !from_capsule(view, array, capsule, name))
        Py_CLEAR(capsule);
    return capsule;
}

PyObject *xc_view_read(xc_view *view, PyObject *array, const char *name)
{
    view->framework = framework_of(Py_TYPE(array));
    if (!view->framework)
        return NULL;
    view->device = XCOPY_HOST;
    view->readonly = view->framework->readonly;

    switch (view->framework->method) {
    case METHOD_NUMPY:
        return read_numpy(view, array, name) ? Py_NewRef(array) : NULL;
    case METHOD_CUPY:
        return read_cupy(view, array, name) ? Py_NewRef(array) : NULL;
    case METHOD_DLPACK:
        return read_dlpack(view, array, name);
    default:
        return read_buffer(view, array, name);
    }
}

PyObject *xc_view_shape(const xc_view *view)
{
    PyObject *shape = PyTuple_New(view->ndim);
    for (int i = 0; shape && i < view->ndim; i++) {
        PyObject *extent = PyLong_FromLongLong(view->axes[i].extent);
        PyTuple_SET_ITEM(shape, i, extent);
        if (!extent)
            Py_CLEAR(shape);
    }
    return shape;
}

bool xc_view_match(const xc_view *a, const char *a_name, const xc_view *b, const char *b_name,
                   int first_axis)
{
    if (a->type != b->type || a->itemsize != b->itemsize)
        return xc_refuse(PyExc_TypeError, "%s has dtype %U, but %s has dtype %U", a_name, a->type,
                         b_name, b->type);
    bool equal = a->ndim == b->ndim;
    for (int i = first_axis; equal && i < a->ndim; i++)
        equal = a->axes[i].extent == b->axes[i].extent;
    if (equal)
        return true;

    PyObject *a_shape = xc_view_shape(a), *b_shape = xc_view_shape(b);
    if (a_shape && b_shape)
        PyErr_Format(PyExc_ValueError, "%s has shape %R, but %s has shape %R%s", a_name, a_shape,
                     b_name, b_shape, first_axis ? ", and only axis 0 may differ" : "");
    Py_XDECREF(a_shape);
    Py_XDECREF(b_shape);
    return false;
}

bool xc_view_same_layout(const xc_view *a, const xc_view *b)
{
    bool same = a->type == b->type && a->device == b->device && a->ndim == b->ndim;
    for (int i = 0; same && i < a->ndim; i++)
        same = a->axes[i].extent == b->axes[i].extent &&
               (a->axes[i].stride == b->axes[i].stride || a->axes[i].extent <= 1 || !a->span);
    return same;
}
