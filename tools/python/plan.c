/* xcopy.Plan: a request that is checked and routed once, with the arrays that it borrows. */
#include "native.h"

typedef struct plan_object {
    PyObject ob_base;
    xcopy_plan *plan;
    PyObject *held; /* a tuple of what keeps the arrays alive */
    xc_home homes[XC_MAX_HOMES];
    size_t home_count;

    xc_side dst, src; /* the views of src follow those of dst, in one allocation */
    size_t *twins;    /* for each view, the first that starts at the same address */
} plan_object;

typedef struct plan_run {
    const xcopy_plan *plan;
    const xcopy_rebase *bases;
} plan_run;

static size_t view_count(const plan_object *self)
{
    return self->dst.count + self->src.count;
}

static bool find_twins(plan_object *self)
{
    PyObject *firsts = PyDict_New();
    bool ok = firsts != NULL;
    for (size_t i = 0; ok && i < view_count(self); i++) {
        const xc_view *view = &self->dst.views[i];
        self->twins[i] = i;
        if (!view->span)
            continue;
        PyObject *address = PyLong_FromVoidPtr(view->low), *index = PyLong_FromSize_t(i);
        PyObject *first = address && index ? PyDict_SetDefault(firsts, address, index) : NULL;
        ok = first != NULL;
        if (ok)
            self->twins[i] = PyLong_AsSize_t(first);
        Py_XDECREF(address);
        Py_XDECREF(index);
    }
    Py_XDECREF(firsts);
    return ok;
}

static bool adopt(plan_object *self, const xc_call *call)
{
    self->held = PyTuple_New((Py_ssize_t)call->hold_count);
    if (!self->held)
        return false;
    for (size_t i = 0; i < call->hold_count; i++)
        PyTuple_SET_ITEM(self->held, i, Py_NewRef(call->holds[i].object));
    memcpy(self->homes, call->homes, sizeof self->homes);
    self->home_count = call->home_count;

    self->dst = call->dst;
    self->src = call->src;
    self->dst.views = PyMem_Calloc(view_count(self), sizeof(xc_view));
    self->twins = PyMem_Calloc(view_count(self), sizeof *self->twins);
    if (!self->dst.views || !self->twins)
        return PyErr_NoMemory() != NULL;
    self->src.views = self->dst.views + self->dst.count;
    memcpy(self->dst.views, call->dst.views, self->dst.count * sizeof(xc_view));
    memcpy(self->src.views, call->src.views, self->src.count * sizeof(xc_view));
    return find_twins(self);
}

PyObject *xc_plan_wrap(xcopy_plan *plan, const xc_call *call)
{
    plan_object *self = (plan_object *)PyType_GenericAlloc(&xc_plan_type, 0);
    if (!self) {
        xcopy_plan_release(plan, NULL);
        return NULL;
    }
    self->plan = plan;
    if (!adopt(self, call))
        Py_CLEAR(self);
    return (PyObject *)self;
}

/*
 * A plan is kept until its runs are done, so nothing is left to wait for. Releasing it on an
 * idle queue says so; with no queue, the library would wait for the whole GPU.
 */
static xcopy_queue *idle_queue(const plan_object *self)
{
    static xcopy_queue *queues[64];
    const int device = self->home_count ? self->homes[0].device : XCOPY_HOST;
    if (device < 0 || device >= (int)XC_COUNT(queues))
        return NULL;
    if (!queues[device])
        xcopy_queue_create(xc_context(), xcopy_queue_params(.device = device), &queues[device]);
    return queues[device];
}

static void plan_dealloc(PyObject *object)
{
    plan_object *self = (plan_object *)object;
    xcopy_plan_release(self->plan, idle_queue(self));
    Py_XDECREF(self->held);
    PyMem_Free(self->dst.views);
    PyMem_Free(self->twins);
    Py_TYPE(object)->tp_free(object);
}

/* Reads the arrays that stand in for one side, or takes the planned ones. */
static bool replace_side(xc_call *call, xc_side *side, const xc_side *planned, PyObject *arrays,
                         const char *name, unsigned use)
{
    if (arrays == Py_None) {
        *side = *planned;
        return true;
    }
    if (!xc_call_side(call, side, arrays, name, use))
        return false;
    bool same = side->count == planned->count;
    for (size_t i = 0; same && i < side->count; i++)
        same = xc_view_same_layout(&side->views[i], &planned->views[i]);
    return same ||
           xc_refuse(PyExc_ValueError,
                     "%s must have the shape, strides, dtype and device that were planned", name);
}

static const xc_view *view_at(const xc_call *call, size_t i)
{
    return i < call->dst.count ? &call->dst.views[i] : &call->src.views[i - call->dst.count];
}

/* Sides were checked for overlap only as they lay when planned. */
static bool check_apart(const plan_object *self, const xc_call *call)
{
    for (size_t i = 0; i < Py_MAX(self->dst.count, self->src.count); i++) {
        const size_t d = Py_MIN(i, self->dst.count - 1), s = Py_MIN(i, self->src.count - 1);
        const uintptr_t dst = (uintptr_t)call->dst.views[d].low;
        const uintptr_t src = (uintptr_t)call->src.views[s].low;
        const uintptr_t gap = (uintptr_t)self->dst.views[d].low - (uintptr_t)self->src.views[s].low;
        if (dst - src != gap && dst < src + call->src.views[s].span &&
            src < dst + call->dst.views[d].span)
            return xc_refuse(PyExc_ValueError, "dst and src may overlap; make a plan for them");
    }
    return true;
}

/* The library replaces addresses, so arrays that started at one address have to move together. */
static xcopy_rebase *list_bases(const plan_object *self, xc_call *call, size_t *count)
{
    xcopy_rebase *bases = xc_call_alloc(call, view_count(self), sizeof *bases);
    for (size_t i = 0; bases && i < view_count(self); i++) {
        const xc_view *planned = &self->dst.views[i], *view = view_at(call, i);
        if (view->low != view_at(call, self->twins[i])->low) {
            PyErr_Format(PyExc_ValueError, "arrays that were planned at one address must be "
                                           "replaced by arrays at one address");
            return NULL;
        }
        if (self->twins[i] == i && planned->span && view->low != planned->low)
            bases[(*count)++] = (xcopy_rebase){planned->low, view->low};
    }
    return bases;
}

static xcopy_status run_plan(xcopy_context *Py_UNUSED(ctx), const xc_job *job, xcopy_queue *queue,
                             xcopy_plan **Py_UNUSED(plan))
{
    const plan_run *run = job->params;
    return job->count && xcopy_plan_backend(run->plan, 0)
               ? xcopy_plan_run_rebased(run->plan, run->bases, job->count, queue)
               : xcopy_plan_run(run->plan, queue);
}

static PyObject *run_body(xc_call *call, PyObject *const *values)
{
    const plan_object *self = (plan_object *)call->self;
    memcpy(call->homes, self->homes, self->home_count * sizeof *self->homes);
    call->home_count = self->home_count;
    if (!xc_call_hold(call, Py_NewRef(call->self), 0))
        return NULL;

    plan_run run = {self->plan};
    xc_job job = {run_plan, &run};
    if (values[0] != Py_None || values[1] != Py_None) {
        if (!replace_side(call, &call->dst, &self->dst, values[0], "dst", XC_WRITE) ||
            !replace_side(call, &call->src, &self->src, values[1], "src", XC_READ) ||
            !check_apart(self, call))
            return NULL;
        run.bases = list_bases(self, call, &job.count);
        if (!run.bases)
            return NULL;
    }
    return xc_call_submit(call, &job);
}

XC_DEFINE_CALL(run, run_body, false, 0, 2, "dst", "src")

static PyObject *plan_backends(PyObject *object, void *Py_UNUSED(closure))
{
    const xcopy_plan *plan = ((plan_object *)object)->plan;
    PyObject *names = PyList_New(0);
    for (size_t step = 0; names && xcopy_plan_backend(plan, step); step++) {
        PyObject *name = PyUnicode_DecodeFSDefault(xcopy_plan_backend(plan, step));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyMethodDef plan_methods[] = {
    {"run", XC_FASTCALL(run),
     "run($self, /, dst=None, src=None, *, stream=None)\n--\n\n"
     "Run the plan. dst and src stand in for the arrays that it writes and reads."},
    {NULL},
};

static PyGetSetDef plan_properties[] = {
    {"backends", plan_backends, NULL, "The name of each step's backend."},
    {NULL},
};

PyTypeObject xc_plan_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "xcopy.Plan",
    .tp_doc = "A copy that was checked and routed once, to run many times. It keeps its arrays.",
    .tp_basicsize = sizeof(plan_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = plan_dealloc,
    .tp_methods = plan_methods,
    .tp_getset = plan_properties,
};
