/* xcopy.Queue, and the queues that stand for the frameworks' streams. */
#include "native.h"

/* To a framework, stream 0 is that of the array's GPU, whichever GPU is current. */
#define WRAP_FLAGS (XCOPY_QUEUE_WRAP | XCOPY_QUEUE_PRIMARY)

static PyObject *stream_queues; /* a list of all that xc_queue_of() has made */

bool xc_stream_read(PyObject *stream, void **handle)
{
    PyObject *number;
    if (PyLong_CheckExact(stream))
        number = Py_NewRef(stream);
    else if (PyObject_HasAttr(stream, xc_words.cuda_stream))
        number = PyObject_GetAttr(stream, xc_words.cuda_stream);
    else if (PyObject_HasAttr(stream, xc_words.ptr))
        number = PyObject_GetAttr(stream, xc_words.ptr);
    else
        number = PyObject_CallMethod(xc_support, "stream_handle", "(O)", stream);
    if (!number)
        return false;

    const long long value = PyLong_AsLongLong(number);
    Py_DECREF(number);
    if (value < 0 && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "stream is %lld, which is no stream's handle", value);
    *handle = (void *)(uintptr_t)value;
    return value >= 0;
}

static xc_queue *queue_make(const xcopy_queue_params *params, PyObject *owner)
{
    xcopy_context *ctx = xc_context();
    xc_queue *self = ctx ? (xc_queue *)PyType_GenericAlloc(&xc_queue_type, 0) : NULL;
    if (!self)
        return NULL;
    self->device = params->device;
    self->owner = Py_XNewRef(owner);
    self->pending = PyList_New(0);
    if (!self->pending || !xc_check(xcopy_queue_create(ctx, params, &self->queue))) {
        Py_DECREF(self);
        return NULL;
    }
    const bool wrapped = params->flags & XCOPY_QUEUE_WRAP;
    self->stream = wrapped ? params->stream : xcopy_queue_stream(self->queue);
    return self;
}

xc_queue *xc_queue_of(void *stream, int device)
{
    if (stream == XC_STREAM_LEGACY)
        stream = NULL;
    if (!stream_queues && !(stream_queues = PyList_New(0)))
        return NULL;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(stream_queues); i++) {
        xc_queue *queue = (xc_queue *)PyList_GET_ITEM(stream_queues, i);
        if (queue->stream == stream && queue->device == device)
            return queue;
    }

    xc_queue *queue = queue_make(
        xcopy_queue_params(.device = device, .flags = WRAP_FLAGS, .stream = stream), NULL);
    const bool kept = queue && PyList_Append(stream_queues, (PyObject *)queue) == 0;
    Py_XDECREF(queue);
    return kept ? queue : NULL;
}

bool xc_queue_wait(xc_queue *queue)
{
    PyThreadState *thread = PyEval_SaveThread();
    const xcopy_status status = xcopy_queue_wait(queue->queue);
    PyEval_RestoreThread(thread);
    return xc_check(status);
}

static PyObject *queue_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords)
{
    static char *names[] = {"stream", "device", "tag", "backend", NULL};
    xcopy_queue_params params = {sizeof params};
    PyObject *stream = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O$izz:Queue", names, &stream, &params.device,
                                     &params.tag, &params.force))
        return NULL;
    if (stream == Py_None)
        return (PyObject *)queue_make(&params, NULL);
    params.flags = WRAP_FLAGS;
    return xc_stream_read(stream, &params.stream) ? (PyObject *)queue_make(&params, stream) : NULL;
}

static void queue_dealloc(PyObject *object)
{
    xc_queue *self = (xc_queue *)object;
    xcopy_queue_release(self->queue);
    Py_XDECREF(self->pending);
    Py_XDECREF(self->owner);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *queue_wait(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return xc_queue_wait((xc_queue *)self) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *queue_check(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return xc_check(xcopy_queue_check(((xc_queue *)self)->queue)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *queue_protocol(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("iN", 0, PyLong_FromVoidPtr(((xc_queue *)self)->stream));
}

static PyObject *queue_handle(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromVoidPtr(((xc_queue *)self)->stream);
}

static PyMethodDef queue_methods[] = {
    {"wait", queue_wait, METH_NOARGS, "Wait for the queue's work, then check it."},
    {"check", queue_check, METH_NOARGS, "Raise an error that finished work has found."},
    {"__cuda_stream__", queue_protocol, METH_NOARGS},
    {NULL},
};

static PyGetSetDef queue_properties[] = {
    {"handle", queue_handle, NULL, "The CUDA stream, as an integer."},
    {NULL},
};

PyTypeObject xc_queue_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "xcopy.Queue",
    .tp_doc = "Queue(stream=None, *, device=0, tag=None, backend=None)\n--\n\n"
              "A stream, new or wrapped, with a tag for routing rules or a forced backend.",
    .tp_basicsize = sizeof(xc_queue),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = queue_new,
    .tp_dealloc = queue_dealloc,
    .tp_methods = queue_methods,
    .tp_getset = queue_properties,
};

static PyObject *check(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    for (Py_ssize_t i = 0; stream_queues && i < PyList_GET_SIZE(stream_queues); i++)
        if (!xc_check(xcopy_queue_check(((xc_queue *)PyList_GET_ITEM(stream_queues, i))->queue)))
            return NULL;
    Py_RETURN_NONE;
}

static PyObject *synchronize(PyObject *module, PyObject *nothing)
{
    if (!xc_keep_wait())
        return NULL;
    xc_release_postponed();
    return check(module, nothing);
}

PyMethodDef xc_queue_functions[] = {
    {"check", check, METH_NOARGS,
     "check($module, /)\n--\n\n"
     "Raise an error that finished work has found, such as a bad index on the GPU."},
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize($module, /)\n--\n\nWait for all of xcopy's work, then check it."},
    {NULL},
};
