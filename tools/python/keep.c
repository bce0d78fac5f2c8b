/*
 * Keeps memory alive until the GPU is done with it.
 *
 * Where it can, PyTorch's allocator does that. Else a call leaves an event and references to its
 * storages on its queue. Asking the driver about an event is too slow to do on every call, so they
 * are swept in batches, by later calls and by a thread that runs while there are any.
 */
#include "native.h"

enum {
    SWEEP_CALLS = 64,
    IDLE_ROUNDS = 50,        /* of the thread, before it ends */
    COUNT_BYTES = 256 << 20, /* that may be kept between two counts of orphans */
    ORPHAN_BYTES = 1 << 30,  /* that a loop over temporaries may leave waiting for the GPU */
};

typedef struct keep {
    PyVarObject ob_base;
    xcopy_event *event;
    uint64_t calls; /* the queue's, before the event was recorded */
    struct kept {
        PyObject *storage;
        int64_t bytes;
    } kept[];
} keep;

static PyObject *busy; /* a set of the queues that may have pending work */
static uint64_t unswept_calls, uncounted_bytes;
static int rounds_left; /* 0: there is no thread */

/* Destroying an event can wait for another thread's driver call, so it is done without the GIL. */
static struct spent {
    xcopy_event *events[SWEEP_CALLS];
    size_t count;
} spent;

static void release_spent(void)
{
    struct spent taken = spent;
    spent.count = 0;
    Py_BEGIN_ALLOW_THREADS;
    while (taken.count)
        xcopy_event_release(taken.events[--taken.count]);
    Py_END_ALLOW_THREADS;
}

static void keep_dealloc(PyObject *object)
{
    keep *self = (keep *)object;
    if (self->event)
        spent.events[spent.count++] = self->event;
    if (spent.count == SWEEP_CALLS)
        release_spent();
    for (Py_ssize_t i = 0; i < Py_SIZE(object); i++)
        Py_DECREF(self->kept[i].storage);
    xc_object_free(object);
}

PyType_Spec xc_keep_spec = {
    .name = "xcopy._native.Keep",
    .basicsize = sizeof(keep),
    .itemsize = sizeof(struct kept),
    .flags = XC_TYPE_FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){
            {Py_tp_dealloc, keep_dealloc},
            {0},
        },
};

xcopy_kind xc_locate_address(xcopy_context *ctx, void *address, int *device)
{
    xcopy_buffer *buffer;
    *device = XCOPY_HOST;
    if (xcopy_buffer_wrap(ctx, address, 1, &buffer) != XCOPY_OK)
        return XCOPY_KIND_HOST; /* the request will be refused for the same reason */
    const xcopy_kind kind = xcopy_buffer_kind(buffer);
    *device = xcopy_buffer_device(buffer);
    xcopy_buffer_release(buffer, NULL);
    return kind;
}

/*
 * Ties the holds that need not be kept, and tells whether any other could be. A call is done with
 * pageable memory on return, and with all of its memory if it writes no other kind.
 */
static bool may_outlast(const xc_call *call, xc_queue_object *queue)
{
    bool pinned = false, written = false, unfinished = false;
    for (xc_hold *hold = call->in.holds; hold; hold = hold->next) {
        /* Asking takes time, and pinned arrays seldom come alone. */
        int device = hold->device;
        const bool pageable =
            device == XCOPY_HOST && !pinned &&
            !xc_kind_has(xc_locate_address(call->ctx, hold->address, &device), XC_TRAIT_ANY_GPU);
        pinned |= !pageable && hold->device == XCOPY_HOST;
        written |= (hold->use & XC_WRITE) != 0;
        unfinished |= hold->use & XC_WRITE && !pageable;
        if (pageable)
            hold->tied = queue;
        else if (hold->tensor)
            xc_torch_tie(call, hold, queue);
    }
    return unfinished || !written;
}

PyObject *xc_keep_new(const xc_call *call, xc_queue_object *queue)
{
    Py_ssize_t room = 0, count = 0;
    if (may_outlast(call, queue))
        for (const xc_hold *hold = call->in.holds; hold; hold = hold->next)
            room += hold->tied != queue;
    keep *work = PyObject_NewVar(keep, xc_types.keep, room);
    if (!work)
        return NULL;
    work->event = NULL;
    work->calls = queue->calls;
    for (const xc_hold *hold = call->in.holds; count < room; hold = hold->next)
        if (hold->tied != queue)
            work->kept[count++] =
                (struct kept){Py_NewRef(hold->storage), hold->counted ? hold->bytes : 0};
    return (PyObject *)work;
}

static keep *pending_at(const xc_queue_object *queue, Py_ssize_t i)
{
    return (keep *)PyList_GetItem(queue->pending, i);
}

static Py_ssize_t count_finished(const xc_queue_object *queue)
{
    Py_ssize_t low = 0, high = Py_SIZE(queue->pending);
    while (low < high) {
        const Py_ssize_t middle = queue->shuffled ? low : (low + high) / 2;
        if (xcopy_event_poll(pending_at(queue, middle)->event) == XCOPY_NOT_READY)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool wait_for(keep *work)
{
    Py_INCREF((PyObject *)work);
    const bool ok = xc_check(XC_UNLOCKED(xcopy_event_wait(work->event)));
    Py_DECREF(work);
    return ok;
}

/* Releasing a storage can run any code, this included, and so can waiting: hence the copies. */
static bool sweep_queue(xc_queue_object *queue, bool wait)
{
    const Py_ssize_t count = wait ? Py_SIZE(queue->pending) : 0;
    PyObject *works = PyList_GetSlice(queue->pending, queue->shuffled ? 0 : count - 1, count);
    bool ok = works != NULL;
    for (Py_ssize_t i = 0; ok && i < Py_SIZE(works); i++)
        ok = wait_for((keep *)PyList_GetItem(works, i));
    Py_XDECREF(works);
    if (!ok || PyList_SetSlice(queue->pending, 0, count_finished(queue), NULL) < 0)
        return false;
    return Py_SIZE(queue->pending) || PySet_Discard(busy, (PyObject *)queue) >= 0;
}

bool xc_keep_sweep(bool wait)
{
    unswept_calls = 0;
    PyObject *queues = busy ? PySequence_Tuple(busy) : PyTuple_New(0);
    bool ok = queues != NULL;
    for (Py_ssize_t i = 0; ok && i < Py_SIZE(queues); i++)
        ok = sweep_queue((xc_queue_object *)PyTuple_GetItem(queues, i), wait);
    Py_XDECREF(queues);
    return ok;
}

/*
 * Waits until little memory is alive only for the queue's sake. As the garbage collector does,
 * it finds such orphans by taking its own references away for a moment: they have none left.
 */
static bool limit_orphans(const xc_queue_object *queue)
{
    keep *over = NULL;
    int64_t bytes = 0;
    uncounted_bytes = 0;
    for (int step = -1; step <= 1; step += 2) {
        for (Py_ssize_t i = Py_SIZE(queue->pending); i-- > 0;) {
            keep *work = pending_at(queue, i);
            for (struct kept *k = work->kept; k < work->kept + work->ob_base.ob_size; k++) {
                bytes += Py_REFCNT(k->storage) == 0 ? k->bytes : 0;
                Py_SET_REFCNT(k->storage, Py_REFCNT(k->storage) + (k->bytes ? step : 0));
            }
            over = !over && bytes > ORPHAN_BYTES ? work : over;
        }
    }
    return !over || (wait_for(over) && xc_keep_sweep(false));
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
    return xc_succeeded(started);
}

bool xc_keep_until(xc_queue_object *queue, PyObject *storages, xcopy_event *event)
{
    keep *work = (keep *)storages;
    work->event = event;
    for (Py_ssize_t i = 0; i < Py_SIZE(storages); i++)
        uncounted_bytes += work->kept[i].bytes;

    /* Another thread may have recorded its event later, yet come here first. */
    const bool first = Py_SIZE(queue->pending) == 0;
    queue->shuffled = !first && (queue->shuffled || queue->calls != work->calls ||
                                 queue->stream == XC_STREAM_PER_THREAD);
    queue->calls++;
    if ((!busy && !(busy = PySet_New(NULL))) || PySet_Add(busy, (PyObject *)queue) < 0 ||
        PyList_Append(queue->pending, storages) < 0) {
        PyErr_Clear();
        return wait_for(work);
    }
    const bool heavy = uncounted_bytes >= COUNT_BYTES;
    return ((!heavy && ++unswept_calls < SWEEP_CALLS) || xc_keep_sweep(false)) &&
           (!heavy || limit_orphans(queue)) && wake_sweeper();
}

/* One round of the thread. Returns whether it should go on. */
static PyObject *sweeper_round(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    if (!xc_keep_sweep(false)) {
        rounds_left = 0;
        return NULL;
    }
    if (!busy || PySet_Size(busy) == 0)
        rounds_left--;
    return PyBool_FromLong(rounds_left > 0);
}

PyMethodDef xc_keep_functions[] = {
    {"sweeper_round", sweeper_round, METH_NOARGS},
    {NULL},
};
