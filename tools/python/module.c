/* The module itself: its context and its exceptions. */
#include "native.h"

PyObject *xc_support;
struct xc_words xc_words;

xcopy_context *xc_context(void)
{
    /* Never closed: arrays that point into it can outlive the interpreter's last callback. */
    static xcopy_context *ctx;
    if (!ctx && !xc_check(xcopy_open(NULL, &ctx)))
        return NULL;
    return ctx;
}

bool xc_check(xcopy_status status)
{
    if (status == XCOPY_OK)
        return true;
    PyObject *message = PyUnicode_DecodeFSDefault(xcopy_error_message());
    if (!message)
        return false;

    switch (status) {
    case XCOPY_ERR_INVALID:
    case XCOPY_ERR_OVERLAP:
        PyErr_SetObject(PyExc_ValueError, message);
        break;
    case XCOPY_ERR_RANGE:
        PyErr_SetObject(PyExc_IndexError, message);
        break;
    case XCOPY_ERR_NO_MEMORY:
    case XCOPY_ERR_BUDGET:
        PyErr_SetObject(PyExc_MemoryError, message);
        break;
    default:
        Py_XDECREF(
            PyObject_CallMethod(xc_support, "fail", "Os", message, xcopy_status_name(status)));
    }
    Py_DECREF(message);
    return false;
}

static bool intern_words(void)
{
#define INTERN(word) (xc_words.word = PyUnicode_InternFromString(#word))
    return INTERN(cuda_stream) && INTERN(data) && INTERN(device_id) && INTERN(dtype) &&
           INTERN(int32) && INTERN(int64) && INTERN(is_conj) && INTERN(is_neg) &&
           INTERN(itemsize) && INTERN(ptr) && INTERN(shape) && INTERN(strides);
#undef INTERN
}

static bool populate(PyObject *module)
{
    PyMethodDef *const functions[] = {
        xc_copy_functions,    xc_blocks_functions, xc_tiles_functions, xc_sparse_functions,
        xc_observe_functions, xc_queue_functions,  xc_keep_functions,
    };
    for (size_t i = 0; i < XC_COUNT(functions); i++)
        if (PyModule_AddFunctions(module, functions[i]) < 0)
            return false;

    return PyType_Ready(&xc_keep_type) == 0 && PyModule_AddType(module, &xc_queue_type) == 0 &&
           PyModule_AddType(module, &xc_plan_type) == 0 &&
           PyModule_AddType(module, &xc_pinned_type) == 0 &&
           PyModule_AddStringConstant(module, "version", xcopy_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "xcopy._native", .m_size = -1};

    xc_support = PyImport_ImportModule("xcopy._support");
    if (!xc_support || !intern_words())
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && !populate(module))
        Py_CLEAR(module);
    return module;
}
