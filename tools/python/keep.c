/*
 * Keeps arrays alive until the GPU is done with them.
 *
 * Each call leaves an event and its references on its queue. Asking the driver about an event is
 * too slow to do on every call, so they are swept in batches, by later calls and by a thread that
 * runs while there are any.
 */
#include "native.h"

enum {
    SWEEP_CALLS = 64,
    IDLE_ROUNDS = 50, /* of the thread, before it ends */
};
#define SWEEP_BYTES ((int64_t)256 << 20)

/* A loop that copies temporaries must not run so far ahead of the GPU that they fill it. */
#define ORPHAN_BYTES ((int64_t)4 << 30)

typedef struct keep {
    PyVarObject ob_base;
    xcopy_event *event;
    xc_hold holds[];
} keep;

static PyObject *busy; /* a list of the queues that may have pending work */
static int64_t unswept_calls, unswept_bytes;
static int rounds_left; /* 0: there is no thread */

static void keep_dealloc(PyObject *object)
{
    keep *self = (keep *)object;
    xcopy_event_release(self->event);
    xc_sweep_depth++;
    for (Py_ssize_t i = 0; i < Py_SIZE(object); i++)
        Py_DECREF(self->holds[i].object);
    xc_sweep_depth--;
    Py_TYPE(object)->tp_free(object);
}

PyTypeObject xc_keep_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "xcopy._native.Keep",
    .tp_basicsize = sizeof(keep),
    .tp_itemsize = sizeof(xc_hold),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = keep_dealloc,
};

static keep *pending_at(const xc_queue *queue, Py_ssize_t i)
{
    return (keep *)PyList_GET_ITEM(queue->pending, i);
}

/* The per-thread stream is several streams, so its work may finish in any order. */
static bool finishes_in_order(const xc_queue *queue)
{
    return queue->stream != XC_STREAM_PER_THREAD;
}

static Py_ssize_t count_finished(const xc_queue *queue)
{
    Py_ssize_t low = 0, high = PyList_GET_SIZE(queue->pending);
    while (low < high) {
        const Py_ssize_t middle = finishes_in_order(queue) ? (low + high) / 2 : low;
        if (xcopy_event_poll(pending_at(queue, middle)->event) == XCOPY_NOT_READY)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Releasing an array can run any code, this included, so the lists are read afresh each time. */
static bool sweep(void)
{
    unswept_calls = unswept_bytes = 0;
    PyObject *queues = busy ? PyList_AsTuple(busy) : PyTuple_New(0);
    bool ok = queues != NULL;
    for (Py_ssize_t i = 0; ok && i < PyTuple_GET_SIZE(queues); i++) {
        const xc_queue *queue = (xc_queue *)PyTuple_GET_ITEM(queues, i);
        ok = PyList_SetSlice(queue->pending, 0, count_finished(queue), NULL) == 0;
    }
    for (Py_ssize_t i = busy ? PyList_GET_SIZE(busy) : 0; ok && i-- > 0;) {
        if (i < PyList_GET_SIZE(busy) &&
            PyList_GET_SIZE(((xc_queue *)PyList_GET_ITEM(busy, i))->pending) == 0)
            ok = PyList_SetSlice(busy, i, i + 1, NULL) == 0;
    }
    Py_XDECREF(queues);
    return ok;
}

static bool wait_for(keep *work)
{
    Py_INCREF(work);
    PyThreadState *thread = PyEval_SaveThread();
    const xcopy_status status = xcopy_event_wait(work->event);
    PyEval_RestoreThread(thread);
    const bool ok = xc_check(status);
    Py_DECREF(work);
    return ok;
}

/* Waits until little memory is alive only for the queue's sake, not counting its last call's. */
static bool limit_orphans(const xc_queue *queue)
{
    int64_t bytes = 0;
    for (Py_ssize_t i = PyList_GET_SIZE(queue->pending) - 2; i >= 0; i--) {
        keep *work = pending_at(queue, i);
        for (Py_ssize_t j = 0; j < Py_SIZE(work); j++)
            if (Py_REFCNT(work->holds[j].object) == 1)
                bytes += work->holds[j].bytes;
        if (bytes > ORPHAN_BYTES)
            return wait_for(work) && sweep();
    }
    return true;
}

static bool enlist(xc_queue *queue, keep *work)
{
    if (!busy && !(busy = PyList_New(0)))
        return false;
    if (PyList_GET_SIZE(queue->pending) == 0) {
        const int known = PySequence_Contains(busy, (PyObject *)queue);
        if (known < 0 || (!known && PyList_Append(busy, (PyObject *)queue) < 0))
            return false;
    }
    return PyList_Append(queue->pending, (PyObject *)work) == 0;
}

static bool wake_sweeper(void)
{
    const bool running = rounds_left > 0;
    rounds_left = IDLE_ROUNDS;
    if (running)
        return true;
    PyObject *started = PyObject_CallMethod(xc_support, "start_sweeper", NULL);
    if (started != Py_True)
        rounds_left = 0;
    Py_XDECREF(started);
    return started != NULL;
}

bool xc_keep(xc_queue *queue, const xc_hold *holds, size_t count)
{
    /* With the GIL held, so that the list is in the order of the events. */
    xcopy_event *event;
    const xcopy_status status = xcopy_event_record(queue->queue, &event);
    if (status == XCOPY_ERR_CAPTURE)
        return true;
    if (status != XCOPY_OK)
        return xc_queue_wait(queue);

    keep *work = PyObject_NewVar(keep, &xc_keep_type, (Py_ssize_t)count);
    if (work) {
        work->event = event;
        for (size_t i = 0; i < count; i++) {
            work->holds[i] = (xc_hold){Py_NewRef(holds[i].object), holds[i].bytes};
            unswept_bytes += holds[i].bytes;
        }
    } else {
        xcopy_event_release(event);
    }
    const bool kept = work && enlist(queue, work);
    Py_XDECREF(work);
    if (!kept) {
        PyErr_Clear();
        return xc_queue_wait(queue);
    }

    if (unswept_bytes >= SWEEP_BYTES)
        return sweep() && limit_orphans(queue) && wake_sweeper();
    return (++unswept_calls < SWEEP_CALLS || sweep()) && wake_sweeper();
}

bool xc_keep_wait(void)
{
    PyObject *waits = PyList_New(0);
    bool ok = waits != NULL;
    for (Py_ssize_t i = 0; ok && busy && i < PyList_GET_SIZE(busy); i++) {
        const xc_queue *queue = (xc_queue *)PyList_GET_ITEM(busy, i);
        const Py_ssize_t count = PyList_GET_SIZE(queue->pending);
        for (Py_ssize_t j = count && finishes_in_order(queue) ? count - 1 : 0; ok && j < count; j++)
            ok = PyList_Append(waits, (PyObject *)pending_at(queue, j)) == 0;
    }
    for (Py_ssize_t i = 0; ok && i < PyList_GET_SIZE(waits); i++)
        ok = wait_for((keep *)PyList_GET_ITEM(waits, i));
    Py_XDECREF(waits);
    return ok && sweep();
}

/* One round of the thread. Returns whether it should go on. */
static PyObject *sweeper_round(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    if (!sweep()) {
        rounds_left = 0;
        return NULL;
    }
    if (!busy || PyList_GET_SIZE(busy) == 0)
        rounds_left--;
    return PyBool_FromLong(rounds_left > 0);
}

PyMethodDef xc_keep_functions[] = {
    {"sweeper_round", sweeper_round, METH_NOARGS},
    {NULL},
};
