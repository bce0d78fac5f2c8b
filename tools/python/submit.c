/* Chooses the stream for a call, orders it with the other streams involved, and runs it. */
#include "native.h"

static xc_queue *home_queue(const xc_home *home)
{
    void *stream;
    return xc_framework_stream(home->framework, home->device, &stream)
               ? xc_queue_of(stream, home->device)
               : NULL;
}

/* The destination is read first, so its framework leads, unless it has no streams. */
static const xc_home *leading_home(const xc_call *call)
{
    for (size_t i = 0; i < call->home_count; i++)
        if (xc_framework_has_streams(call->homes[i].framework))
            return &call->homes[i];
    return call->home_count ? &call->homes[0] : NULL;
}

bool xc_call_queue(xc_call *call, xc_queue **queue)
{
    const xc_home *home = leading_home(call);
    *queue = NULL;
    if (Py_IS_TYPE(call->stream, &xc_queue_type)) {
        *queue = (xc_queue *)call->stream;
    } else if (call->stream != Py_None) {
        void *stream;
        if (!xc_stream_read(call->stream, &stream))
            return false;
        if (!home && (!stream || stream == XC_STREAM_LEGACY))
            return true;
        *queue = xc_queue_of(stream, home ? home->device : 0);
    } else if (home) {
        *queue = home_queue(home);
    } else {
        return true;
    }
    return *queue != NULL;
}

/* A graph cannot wait for work outside it, nor the reverse, so capture needs no order. */
static bool order(const xc_queue *first, const xc_queue *second)
{
    xcopy_event *event;
    xcopy_status status = xcopy_event_record(first->queue, &event);
    if (status == XCOPY_OK) {
        status = xcopy_queue_follow(second->queue, event);
        xcopy_event_release(event);
    }
    return status == XCOPY_ERR_CAPTURE || xc_check(status);
}

/*
 * Finds the other streams on which the arrays are in use. With a stream of their own choice,
 * callers order the work themselves, but they cannot do so for a binding home.
 */
static bool find_others(const xc_call *call, const xc_queue *queue, const xc_queue **others,
                        size_t *count)
{
    const bool chosen = call->stream != Py_None;
    *count = 0;
    for (size_t i = 0; i < call->home_count; i++) {
        if (chosen ? !call->homes[i].binding : &call->homes[i] == leading_home(call))
            continue;
        const xc_queue *other = home_queue(&call->homes[i]);
        if (!other)
            return false;
        if (other->stream != queue->stream || other->device != queue->device)
            others[(*count)++] = other;
    }
    return true;
}

static xcopy_status run_unlocked(const xc_call *call, const xc_job *job, const xc_queue *queue,
                                 xcopy_plan **plan)
{
    PyThreadState *thread = PyEval_SaveThread();
    const xcopy_status status = job->run(call->ctx, job, queue ? queue->queue : NULL, plan);
    PyEval_RestoreThread(thread);
    return status;
}

static bool run_in_order(xc_call *call, const xc_job *job, xc_queue *queue)
{
    const xc_queue *others[XC_MAX_HOMES];
    size_t count;
    if (!find_others(call, queue, others, &count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!order(others[i], queue))
            return false;

    if (!xc_check(run_unlocked(call, job, queue, NULL)))
        return false;
    if (call->blocking || queue->device == XCOPY_HOST)
        return xc_queue_wait(queue);
    if (!xc_keep(queue, call->holds, call->hold_count))
        return false;

    for (size_t i = 0; call->stream == Py_None && i < count; i++)
        if (!order(queue, others[i]))
            return false;
    return true;
}

PyObject *xc_call_submit(xc_call *call, const xc_job *job)
{
    xc_queue *queue;
    if (!xc_call_queue(call, &queue))
        return NULL;
    if (call->planning) {
        xcopy_plan *plan;
        return xc_check(run_unlocked(call, job, queue, &plan)) ? xc_plan_wrap(plan, call) : NULL;
    }
    const bool ok =
        queue ? run_in_order(call, job, queue) : xc_check(run_unlocked(call, job, NULL, NULL));
    return ok ? Py_NewRef(Py_None) : NULL;
}
