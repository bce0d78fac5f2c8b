/* Indices, origins and counts: sequences of integers, or arrays of them. */
#include "native.h"

/* Python would take a mask's True and False for 1 and 0. */
static bool read_integer(PyObject *item, int64_t *value, const char *name)
{
    int overflow = 0;
    const bool exact = PyLong_CheckExact(item);
    *value = exact || PyIndex_Check(item) ? PyLong_AsLongLongAndOverflow(item, &overflow) : -1;
    if (exact ? !overflow : *value > 1)
        return true;
    PyErr_Clear();
    return xc_integer(PyObject_CallMethod(xc_dtypes, "as_index", "Os", item, name), value);
}

/* With `columns`, each of the `count` items is a sequence of so many. */
static bool read_sequence(PyObject *values, int64_t count, int columns, int64_t *into,
                          const char *name)
{
    static const char *const tuples[] = {"1-tuple", "pair", "triple"};
    PyObject *tuple = PySequence_Tuple(values);
    bool ok = tuple && (Py_SIZE(tuple) == count ||
                        xc_raise(PyExc_ValueError, "%s has an entry that is no %s", name,
                                 tuples[(count + 2) % 3]));
    for (int64_t i = 0; ok && i < count; i++) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        ok = !columns ? read_integer(item, into + i, name)
             : PySequence_Check(item)
                 ? read_sequence(item, columns, 0, into + columns * i, name)
                 : xc_raise(PyExc_ValueError, "%s has shape (%lld,), not (N, %d)", name,
                            (long long)count, columns);
    }
    Py_XDECREF(tuple);
    return ok;
}

/*
 * The columns that a table must have, if the first row has `seen`. Where that will not do, 2. A
 * `blank` one, such as [], shows none, and leaves the next table to say.
 */
static int settle_columns(int *columns, int64_t seen, bool blank)
{
    if (columns && !*columns && !blank)
        *columns = seen >= 1 && seen <= XCOPY_MAX_DIMENSIONS ? (int)seen : 2;
    return columns ? *columns : 0;
}

static int64_t first_row_length(PyObject *values)
{
    PyObject *row = PySequence_GetItem(values, 0);
    const int64_t length = row ? PySequence_Size(row) : 0;
    Py_XDECREF(row);
    PyErr_Clear();
    return length;
}

static bool is_plain(const xc_operand *list)
{
    int64_t stride = list->itemsize;
    bool plain = (list->type == xc_words.int32 || list->type == xc_words.int64) &&
                 (uintptr_t)list->low % (uintptr_t)stride == 0;
    for (int i = list->ndim - 1; plain && i >= 0; stride *= list->shape[i--])
        plain = list->shape[i] == 1 || list->strides[i] == stride;
    return plain || !list->span;
}

/* Reads integers where they lie if it can, and from a packed copy otherwise. */
static bool read_array(xc_call *call, xc_operand *list, PyObject *values, const char *name)
{
    if (!xc_operand_read(call, list, values, name, XC_LIST))
        return false;
    if (is_plain(list))
        return true;
    if (call->planning && list->device != XCOPY_HOST)
        return xc_raise(PyExc_ValueError,
                        "in a plan, %s on the GPU must be contiguous int32 or int64", name);
    if (!xc_call_lead(call, list))
        return false;
    const unsigned use = XC_LIST | XC_FRESH | (list->framework == XC_TORCH ? 0 : XC_LASTING);
    PyObject *packed = xc_call_own(call, PyObject_CallMethod(xc_arrays, "pack_integers", "OOs",
                                                             list->array, list->type, name));
    return packed && xc_operand_read(call, list, packed, name, use) &&
           (is_plain(list) ||
            xc_raise(PyExc_ValueError, "%s must be contiguous int32 or int64", name));
}

/* Copies a host list that the call may overwrite while it reads it. */
static bool save_from_dst(xc_call *call, xc_operand *list)
{
    const uintptr_t low = (uintptr_t)list->low;
    for (size_t i = 0; list->device == XCOPY_HOST && i < call->in.dst.count; i++) {
        const xc_operand *dst = &call->in.dst.at[i];
        if (low < (uintptr_t)dst->low + dst->span && (uintptr_t)dst->low < low + list->span) {
            void *saved = xc_call_alloc(call, list->span, 1);
            return saved && (list->low = memcpy(saved, list->low, list->span));
        }
    }
    return true;
}

bool xc_call_list(xc_call *call, xcopy_list *list, PyObject *values, const char *name, int *columns,
                  int64_t *count)
{
    *list = (xcopy_list){0};
    if (values == Py_None)
        return true;
    int64_t length;
    if (PyList_Check(values) || PyTuple_Check(values) || PyRange_Check(values)) {
        if ((length = PySequence_Size(values)) < 0)
            return false;
        const int each = settle_columns(columns, columns ? first_row_length(values) : 0, !length);
        int64_t *integers;
        if (!(integers = xc_call_alloc(call, length, xc_or(each, 1) * sizeof *integers)) ||
            !read_sequence(values, length, each, integers, name))
            return false;
        *list = (xcopy_list){integers, XCOPY_LIST_INT64};
    } else {
        xc_operand array;
        if (!read_array(call, &array, values, name) || !save_from_dst(call, &array))
            return false;
        length = array.ndim ? array.shape[0] : 1;
        const bool blank = array.ndim == 1 && length == 0;
        const int each = settle_columns(columns, array.ndim == 2 ? array.shape[1] : 0, blank);
        const bool shaped = each ? array.ndim == 2 && array.shape[1] == each : array.ndim <= 1;
        if (!shaped && !blank) {
            PyObject *shape = xc_call_own(call, xc_operand_shape(&array));
            return shape && xc_raise(PyExc_ValueError, "%s has shape %R, not %s", name, shape,
                                     (const char *[]){"(N,)", "(N, 1)", "(N, 2)", "(N, 3)"}[each]);
        }
        *list = (xcopy_list){array.low, (array.itemsize == 8 ? XCOPY_LIST_INT64 : 0) |
                                            (array.device != XCOPY_HOST ? XCOPY_LIST_DEVICE : 0)};
    }
    if (*count >= 0 && length != *count)
        return xc_raise(PyExc_ValueError, "%s has %lld entries, not %lld", name, (long long)length,
                        (long long)*count);
    *count = length;
    if (!length)
        *list = (xcopy_list){0};
    return true;
}
