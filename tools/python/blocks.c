/*
 * copy_blocks(): indexed copies along axis 0. Each listed array is a layer, and so is each
 * contiguous run of a block that has several.
 */
#include "native.h"

enum {
    MAX_LAYERS = 1 << 20
};

xcopy_status xc_job_dma(xcopy_context *ctx, const xc_job *job, xcopy_queue *queue,
                        xcopy_plan **plan)
{
    const xcopy_dma_params *params = job->params;
    if (plan && job->count > 1)
        return xcopy_error_set(XCOPY_ERR_INVALID,
                               "a plan takes at most %d layers, counting each contiguous run of a "
                               "block as one",
                               XCOPY_MAX_LAYERS);
    if (plan)
        return xcopy_plan_dma(ctx, params, queue, plan);
    xcopy_status status = XCOPY_OK;
    for (size_t i = 0; status == XCOPY_OK && i < job->count; i++)
        status = xcopy_dma(ctx, &params[i], queue);
    return status;
}

static bool check_side(const xc_side *side, const char *name)
{
    if (!side->count)
        return xc_refuse(PyExc_ValueError, "%s is an empty list", name);
    const xc_view *view = side->views;
    if (!view->ndim)
        return xc_refuse(PyExc_ValueError, "%s has no axis 0", name);
    if (view->span && view->axes[0].extent > 1 && view->axes[0].stride <= 0)
        return xc_refuse(PyExc_ValueError,
                         "axis 0 of %s is reversed or broadcast; do that with the indices instead",
                         name);
    for (size_t i = 1; i < side->count; i++)
        if (!xc_view_same_layout(view, &side->views[i]))
            return xc_refuse(PyExc_ValueError,
                             "%s[%zu] differs from %s[0] in shape, strides, dtype or device", name,
                             i, name);
    return true;
}

static bool read_sides(xc_call *call, PyObject *dst, PyObject *src)
{
    if (!xc_call_side(call, &call->dst, dst, "dst", XC_WRITE) ||
        !xc_call_side(call, &call->src, src, "src", XC_READ) || !check_side(&call->dst, "dst") ||
        !check_side(&call->src, "src") ||
        !xc_view_match(call->dst.views, "dst", call->src.views, "src", 1))
        return false;
    if (call->dst.count != call->src.count)
        return xc_refuse(PyExc_ValueError, "dst has %zu layers, but src has %zu", call->dst.count,
                         call->src.count);
    if (!call->dst.views->span)
        return true;
    xc_layout whole;
    xc_layout_make(&whole, call->dst.views, call->dst.views, 0);
    return !xc_layout_writes_twice(&whole) ||
           xc_refuse(PyExc_ValueError, "dst overlaps itself, as a broadcast view does");
}

static bool read_lists(xc_call *call, xcopy_dma_params *params, PyObject *dst_index,
                       PyObject *src_index, PyObject *live_count)
{
    int64_t count = -1, one = 1;
    if (!xc_call_list(call, &params->dst_index, dst_index, "dst_index", false, &count) ||
        !xc_call_list(call, &params->src_index, src_index, "src_index", false, &count) ||
        !xc_call_list(call, &params->live_count, live_count, "count", false, &one))
        return false;
    if (count < 0 && !xc_view_match(call->dst.views, "dst", call->src.views, "src", 0))
        return false;
    params->count = count < 0 ? call->src.views->axes[0].extent : count;
    return true;
}

static xcopy_buffer_array as_blocks(const xc_view *view, const xcopy_layer *layers, size_t count,
                                    int64_t width)
{
    return (xcopy_buffer_array){
        .layers = layers,
        .layer_count = count,
        .element_size = width,
        .stride = view->axes[0].extent > 1 ? view->axes[0].stride : width,
        .count = view->axes[0].extent,
    };
}

static PyObject *submit_layers(xc_call *call, const xcopy_dma_params *lists)
{
    xc_layout block;
    xc_layout_make(&block, call->dst.views, call->src.views, 1);
    const int64_t runs = xc_layout_runs(&block);
    if (runs > MAX_LAYERS / (int64_t)call->dst.count)
        return PyErr_Format(PyExc_ValueError,
                            "a block is %lld separate runs in each of %zu layers, and the limit "
                            "is %d in all; make the blocks contiguous",
                            (long long)runs, call->dst.count, MAX_LAYERS);

    const size_t total = runs * call->dst.count;
    const size_t requests = (total + XCOPY_MAX_LAYERS - 1) / XCOPY_MAX_LAYERS;
    xcopy_layer *dst = xc_call_alloc(call, total, 2 * sizeof *dst);
    xcopy_dma_params *params = dst ? xc_call_alloc(call, requests, sizeof *params) : NULL;
    if (!params)
        return NULL;
    xcopy_layer *src = dst + total;

    for (int64_t run = 0; run < runs; run++) {
        int64_t to, from;
        xc_layout_locate(&block, run, &to, &from);
        for (size_t i = 0; i < call->dst.count; i++) {
            dst[i * runs + run] = (xcopy_layer){call->dst.views[i].low, .offset = to};
            src[i * runs + run] = (xcopy_layer){call->src.views[i].low, .offset = from};
        }
    }
    for (size_t i = 0; i < requests; i++) {
        const size_t first = i * XCOPY_MAX_LAYERS;
        const size_t count = Py_MIN(total - first, XCOPY_MAX_LAYERS);
        params[i] = *lists;
        params[i].dst = as_blocks(call->dst.views, dst + first, count, block.width);
        params[i].src = as_blocks(call->src.views, src + first, count, block.width);
    }
    return xc_call_submit(call, &(xc_job){xc_job_dma, params, requests});
}

static PyObject *blocks_body(xc_call *call, PyObject *const *values)
{
    xcopy_dma_params params = {sizeof params};
    if (!read_sides(call, values[0], values[2]) ||
        !read_lists(call, &params, values[1], values[3], values[4]))
        return NULL;

    const xc_view *dst = call->dst.views, *src = call->src.views;
    if (params.count && (!dst->axes[0].extent || !src->axes[0].extent))
        return PyErr_Format(PyExc_IndexError, "%s has no blocks to index",
                            dst->axes[0].extent ? "src" : "dst");
    if (!params.count || !dst->span)
        return xc_call_submit(call, &xc_job_nothing);
    return submit_layers(call, &params);
}

XC_DEFINE_OPERATION(copy_blocks, blocks_body, 4, 4, "dst", "dst_index", "src", "src_index", "count")

PyMethodDef xc_blocks_functions[] = {
    XC_OPERATION(copy_blocks, "dst, dst_index, src, src_index, *, count=None, stream=None",
                 "dst[dst_index] = src[src_index]. With two lists of arrays, in every layer."),
    {NULL},
};
