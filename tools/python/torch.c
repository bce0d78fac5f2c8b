/* PyTorch's tensors: their storage, lazy flags, streams and versions. _torch.py has the rest. */
#include "native.h"

#define FEW_TENSORS 8

/* An unbound method of no arguments. Calling its C function saves a tenth of a small copy. */
typedef struct method {
    PyObject *unbound;
    PyTypeObject *type; /* whose instances `function` takes, if it is written in C */
    PyCFunction function;
} method;

/* _torch.py, and those of its attributes that most calls need. */
static struct {
    PyObject *module, *counts_users, *current_stream, *base_of, *exchange, *export,
        *increment_version, *record_stream;
    method data_ptr, is_conj, is_neg, nbytes, resizable, storage_offset, untyped_storage;
    const dlpack_exchange *api; /* or NULL. It stands in for `export` and `current_stream`. */
} torch;

/* Only a bound method shows its C function, so this waits for the first object to bind it to. */
static bool find_function(method *m, PyObject *self)
{
    if (!Py_IS_TYPE(m->unbound, &PyMethodDescr_Type))
        return true;
    PyObject *bound = PyObject_CallMethod(m->unbound, "__get__", "(O)", self);
    if (bound && PyCFunction_GetFlags(bound) == METH_NOARGS &&
        (m->type = (PyTypeObject *)PyObject_GetAttrString(m->unbound, "__objclass__")))
        m->function = PyCFunction_GetFunction(bound);
    return xc_succeeded(bound) && !PyErr_Occurred();
}

static PyObject *call_method(method *m, PyObject *self)
{
    if (m->function && PyObject_TypeCheck(self, m->type))
        return m->function(self, NULL);
    return find_function(m, self) ? PyObject_CallFunctionObjArgs(m->unbound, self, NULL) : NULL;
}

static bool load(void)
{
    PyObject *module = PyImport_ImportModule("xcopy._torch");
#define FIND(name) (torch.name = PyObject_GetAttrString(module, #name))
#define METHOD(name) (torch.name.unbound = PyObject_GetAttrString(module, #name))
    if (!(module && FIND(counts_users) && FIND(current_stream) && FIND(base_of) && FIND(exchange) &&
          FIND(export) && FIND(increment_version) && FIND(record_stream) && METHOD(data_ptr) &&
          METHOD(is_conj) && METHOD(is_neg) && METHOD(nbytes) && METHOD(resizable) &&
          METHOD(storage_offset) && METHOD(untyped_storage)))
        return false;
    const dlpack_exchange *api = PyCapsule_IsValid(torch.exchange, "dlpack_exchange_api")
                                     ? PyCapsule_GetPointer(torch.exchange, "dlpack_exchange_api")
                                     : NULL;
    while (api && api->major != DLPACK_MAJOR)
        api = api->older;
    torch.api = api && api->describe && api->current_stream ? api : NULL;
    torch.module = module;
    return true;
}

static bool ask(method *m, PyObject *object, int64_t *answer)
{
    return xc_integer(call_method(m, object), answer);
}

static bool describe(xc_call *call, xc_operand *operand, dlpack_tensor *tensor, const char *name)
{
    PyObject *array = operand->array, *dtype = NULL, *capsule;
    if (torch.api) {
        if (torch.api->describe(array, tensor) < 0)
            return false;
    } else {
        if (!(capsule =
                  xc_call_own(call, PyObject_CallFunctionObjArgs(torch.export, array, NULL))) ||
            !(dtype = PyObject_GetAttr(array, xc_words.dtype)))
            return false;
        *tensor = *(dlpack_tensor *)PyCapsule_GetPointer(capsule, "dltensor");
    }
    return xc_operand_of_tensor(call, operand, tensor, dtype, name);
}

/* Holds the storage, since `tensor.data = other` parts a tensor from its memory. */
bool xc_torch_read(xc_call *call, xc_operand *operand, const char *name, unsigned use)
{
    dlpack_tensor tensor;
    int64_t negated, conjugated = 0, offset, bytes;
    PyObject *array = operand->array, *storage;
    if (!torch.module && !load())
        return false;
    if (!describe(call, operand, &tensor, name) || !ask(&torch.is_neg, array, &negated) ||
        (tensor.code == DLPACK_COMPLEX && !ask(&torch.is_conj, array, &conjugated)) ||
        !ask(&torch.storage_offset, array, &offset) ||
        !(storage = xc_call_own(call, call_method(&torch.untyped_storage, array))) ||
        !ask(&torch.nbytes, storage, &bytes))
        return xc_reword(torch.module, "unreadable", name, array);
    if (negated || conjugated)
        return xc_raise(PyExc_ValueError,
                        "%s is lazily conjugated or negated; use resolve_conj() or resolve_neg()",
                        name);

    offset *= operand->itemsize;
    uint8_t *start = xc_moved(operand->low, -offset);
    if (operand->span && (!start || offset + operand->span > bytes))
        return xc_raise(PyExc_ValueError, "%s needs %lld bytes of storage, but has %lld", name,
                        (long long)(offset + operand->span), start ? (long long)bytes : 0);

    if (call->planning &&
        !(array = xc_call_own(call, PyObject_CallFunctionObjArgs(torch.base_of, array, NULL))))
        return false;
    xc_hold *hold = xc_call_hold(call, operand, storage, bytes, use);
    if (hold) {
        hold->tensor = array;
        hold->start = start;
        hold->counted = torch.counts_users == Py_True;
    }
    return hold != NULL;
}

bool xc_torch_stream(int device, void **stream)
{
    if (torch.api)
        return torch.api->current_stream(DLPACK_CUDA, device, stream) == 0;
    PyObject *current = PyObject_CallFunction(torch.current_stream, "i", device);
    const bool ok = current && xc_stream_read(current, stream);
    Py_XDECREF(current);
    return ok;
}

/* A handle alone does not show that a stream is PyTorch's, so it is asked again once current. */
static PyObject *own_stream(const xc_call *call, xc_queue_object *queue)
{
    const bool current = call->stream == Py_None;
    if (queue->torch_stream == Py_None && current && !queue->asked_while_current)
        Py_CLEAR(queue->torch_stream);
    if (!queue->torch_stream) {
        queue->asked_while_current = current;
        queue->torch_stream = PyObject_CallMethod(torch.module, "own_stream", "ONi", call->stream,
                                                  PyLong_FromVoidPtr(queue->stream), queue->device);
    }
    return queue->torch_stream;
}

/*
 * A tie lasts as long as the memory, and costs as much as an event, so recent ones are remembered.
 * A storage that was resized may be back at its address untied, so a call that names a stream for
 * a few tensors ties them again. Only a storage that can be resized comes from the allocator.
 */
void xc_torch_tie(const xc_call *call, xc_hold *hold, xc_queue_object *queue)
{
    static struct tie {
        PyObject *storage; /* a weak reference */
        const void *start, *queue;
    } ties[4093];
    if (hold->device == XCOPY_HOST || hold->tied == queue || hold->use & XC_LASTING)
        return;
    struct tie *tie = &ties[((uintptr_t)hold->start ^ (uintptr_t)queue) % XC_COUNT_OF(ties)];
    if (tie->storage && tie->start == hold->start && tie->queue == queue &&
        (call->stream == Py_None || call->in.hold_count > FEW_TENSORS)) {
        PyObject *storage = PyObject_CallNoArgs(tie->storage);
        if (xc_succeeded(storage) && storage == hold->storage) {
            hold->tied = queue;
            return;
        }
    }
    PyObject *stream = own_stream(call, queue);
    int64_t allocated;
    if (stream && stream != Py_None && ask(&torch.resizable, hold->storage, &allocated) &&
        allocated &&
        xc_succeeded(
            PyObject_CallFunctionObjArgs(torch.record_stream, hold->tensor, stream, NULL))) {
        PyObject *forgotten = tie->storage;
        *tie = (struct tie){PyWeakref_NewRef(hold->storage, NULL), hold->start, queue};
        Py_XDECREF(forgotten);
        hold->tied = queue;
    }
    PyErr_Clear();
}

bool xc_torch_unmoved(const xc_hold *hold)
{
    int64_t address, bytes;
    return ask(&torch.data_ptr, hold->storage, &address) &&
           ask(&torch.nbytes, hold->storage, &bytes) &&
           (((uintptr_t)address == (uintptr_t)hold->start && bytes >= hold->bytes) ||
            xc_raise(PyExc_ValueError, "a tensor's storage was resized or moved after it was "
                                       "planned; make a new plan"));
}

bool xc_torch_written(const xc_call *call)
{
    Py_ssize_t count = 0;
    for (const xc_hold *hold = call->in.holds; hold; hold = hold->next)
        count += hold->tensor && hold->use & XC_WRITE;
    PyObject *tensors = count ? PyTuple_New(count) : NULL;
    if (!tensors)
        return !count;
    for (const xc_hold *hold = call->in.holds; hold; hold = hold->next)
        if (hold->tensor && hold->use & XC_WRITE)
            PyTuple_SetItem(tensors, --count, Py_NewRef(hold->tensor));
    const bool ok =
        xc_succeeded(PyObject_CallFunctionObjArgs(torch.increment_version, tensors, NULL));
    Py_DECREF(tensors);
    return ok;
}
