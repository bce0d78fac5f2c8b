/* copy(): views of any rank, as a batch of boxes or, where boxes would be tiny, as a list. */
#include "native.h"

enum {
    MAX_BOXES = 1 << 20,
    LARGE_BOX_BYTES = 64 << 10,
    RUNS_WORTH_A_BOX = 16, /* a box's parameters are as large as this many list entries */
};

/* A layout whose runs are the corners of equal boxes. */
typedef struct boxes {
    xc_layout corners;
    xc_axis rows, slices;
} boxes;

/* Removes the innermost or the longest axis that can have a pitch: no less than the width. */
static xc_axis take_axis(xc_layout *layout, bool longest)
{
    int best = -1;
    for (int i = 0; i < layout->count; i++)
        if (layout->axes[i].src >= layout->width &&
            (best < 0 || (longest && layout->axes[i].extent > layout->axes[best].extent)))
            best = i;
    if (best < 0)
        return (xc_axis){1};
    const xc_axis axis = layout->axes[best];
    memmove(&layout->axes[best], &layout->axes[best + 1], (--layout->count - best) * sizeof axis);
    return axis;
}

/* The innermost axes keep accesses close together; the longest ones make the fewest boxes. */
static void cut_boxes(boxes *cut, const xc_view *dst, const xc_view *src)
{
    for (int longest = 0; longest < 2; longest++) {
        xc_layout_make(&cut->corners, dst, src, 0);
        const int64_t width = cut->corners.width;
        cut->rows = take_axis(&cut->corners, longest);
        cut->slices = take_axis(&cut->corners, longest);
        if (!cut->corners.count || width * cut->rows.extent * cut->slices.extent >= LARGE_BOX_BYTES)
            break;
    }
    if (cut->slices.extent > 1 && cut->slices.dst < cut->rows.dst) {
        const xc_axis outer = cut->rows;
        cut->rows = cut->slices;
        cut->slices = outer;
    }
}

static xcopy_memcpy3d_params *fill_boxes(xcopy_memcpy3d_params *box, const boxes *cut,
                                         const xc_view *dst, const xc_view *src)
{
    const int64_t count = xc_layout_runs(&cut->corners);
    for (int64_t i = 0; i < count; i++) {
        int64_t to, from;
        xc_layout_locate(&cut->corners, i, &to, &from);
        *box++ = (xcopy_memcpy3d_params){
            .size = sizeof *box,
            .dst = {dst->low, .offset = to, .row_pitch = cut->rows.dst,
                    .slice_pitch = cut->slices.dst},
            .src = {src->low, .offset = from, .row_pitch = cut->rows.src,
                    .slice_pitch = cut->slices.src},
            .width = cut->corners.width,
            .height = cut->rows.extent,
            .depth = cut->slices.extent,
        };
    }
    return box;
}

xcopy_status xc_job_boxes(xcopy_context *ctx, const xc_job *job, xcopy_queue *queue,
                          xcopy_plan **plan)
{
    if (plan)
        return xcopy_plan_memcpy3d(ctx, job->params, job->count, queue, plan);
    return job->count == 1 ? xcopy_memcpy3d(ctx, job->params, queue)
                           : xcopy_memcpy3d_batch(ctx, job->params, job->count, queue);
}

const xc_job xc_job_nothing = {xc_job_boxes};

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

/* Describes a view as elements of one run each, if its runs lie on a grid that is wide enough. */
static bool as_elements(xcopy_buffer_array *elements, const xc_view *view, int64_t width,
                        int64_t step)
{
    step = step ? step : width;
    *elements = (xcopy_buffer_array){view->low, .element_size = width, .stride = step,
                                     .count = (view->span - width) / step + 1};
    return step >= width;
}

static bool describe_list(xcopy_dma_params *params, const xc_layout *layout, const xc_view *dst,
                          const xc_view *src)
{
    int64_t dst_step = 0, src_step = 0;
    for (int i = 0; i < layout->count; i++) {
        dst_step = common_divisor(dst_step, layout->axes[i].dst);
        src_step = common_divisor(src_step, layout->axes[i].src);
    }
    *params = (xcopy_dma_params){sizeof *params, .count = xc_layout_runs(layout)};
    return as_elements(&params->dst, dst, layout->width, dst_step) &&
           as_elements(&params->src, src, layout->width, src_step) &&
           params->count <= XCOPY_MAX_ENTRIES;
}

static PyObject *submit_list(xc_call *call, xcopy_dma_params *params, const xc_layout *layout)
{
    int64_t *dst_index = xc_call_alloc(call, params->count, 2 * sizeof *dst_index);
    if (!dst_index)
        return NULL;
    int64_t *src_index = dst_index + params->count;

    /* The same layout, counted in elements. */
    const int64_t dst_step = (int64_t)params->dst.stride, src_step = (int64_t)params->src.stride;
    xc_layout grid = *layout;
    grid.dst /= dst_step;
    grid.src /= src_step;
    for (int i = 0; i < grid.count; i++) {
        grid.axes[i].dst /= dst_step;
        grid.axes[i].src /= src_step;
    }
    for (int64_t i = 0; i < (int64_t)params->count; i++)
        xc_layout_locate(&grid, i, &dst_index[i], &src_index[i]);

    params->dst_index = (xcopy_list){dst_index, XCOPY_LIST_INT64};
    params->src_index = (xcopy_list){src_index, XCOPY_LIST_INT64};
    return xc_call_submit(call, &(xc_job){xc_job_dma, params, 1});
}

/* The core sees one box at a time, so overlaps between the boxes of a pair are found here. */
static bool check_overlaps(const xc_layout *layout, const xc_view *dst, const xc_view *src)
{
    if (xc_layout_writes_twice(layout))
        return xc_refuse(PyExc_ValueError, "dst overlaps itself, as a broadcast view does");
    const int64_t gap = (int64_t)((uintptr_t)dst->low - (uintptr_t)src->low);
    if (gap < src->span && -gap < dst->span && xc_layout_shares_bytes(layout, gap))
        return xc_refuse(PyExc_ValueError, "dst and src overlap; copy src first");
    return true;
}

static PyObject *submit_boxes(xc_call *call, int64_t count, boxes *cut)
{
    if (count > MAX_BOXES)
        return PyErr_Format(PyExc_ValueError,
                            "this layout takes %lld separate boxes, and the limit is %d; make one "
                            "side contiguous, or copy it in parts",
                            (long long)count, MAX_BOXES);
    xcopy_memcpy3d_params *params = xc_call_alloc(call, count, sizeof *params), *next = params;
    if (!params)
        return NULL;
    for (size_t i = 0; i < call->dst.count; i++) {
        const xc_view *dst = &call->dst.views[i], *src = &call->src.views[i];
        if (!dst->span)
            continue;
        if (call->dst.count > 1)
            cut_boxes(cut, dst, src);
        next = fill_boxes(next, cut, dst, src);
    }
    return xc_call_submit(call, &(xc_job){xc_job_boxes, params, count});
}

static PyObject *copy_body(xc_call *call, PyObject *const *values)
{
    if (!xc_call_side(call, &call->dst, values[0], "dst", XC_WRITE) ||
        !xc_call_side(call, &call->src, values[1], "src", XC_READ))
        return NULL;
    if (call->dst.listed != call->src.listed || call->dst.count != call->src.count)
        return PyErr_Format(PyExc_ValueError,
                            "dst and src must be two arrays, or two lists of equal length");

    int64_t count = 0;
    xc_layout layout;
    boxes cut;
    for (size_t i = 0; i < call->dst.count; i++) {
        const xc_view *dst = &call->dst.views[i], *src = &call->src.views[i];
        if (!xc_view_match(dst, "dst", src, "src", 0))
            return NULL;
        if (!dst->span)
            continue;
        xc_layout_make(&layout, dst, src, 0);
        if (!check_overlaps(&layout, dst, src))
            return NULL;
        cut_boxes(&cut, dst, src);
        count += xc_layout_runs(&cut.corners);

        xcopy_dma_params list;
        if (call->dst.count == 1 && count > RUNS_WORTH_A_BOX &&
            cut.rows.extent * cut.slices.extent < RUNS_WORTH_A_BOX &&
            describe_list(&list, &layout, dst, src))
            return submit_list(call, &list, &layout);
    }
    return submit_boxes(call, count, &cut);
}

XC_DEFINE_OPERATION(copy, copy_body, 2, 2, "dst", "src")

PyMethodDef xc_copy_functions[] = {
    XC_OPERATION(copy, "dst, src, *, stream=None",
                 "dst[...] = src, for one shape and dtype. Two lists of arrays are one batch."),
    {NULL},
};
