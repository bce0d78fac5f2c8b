/* memcpy3D: launches boxes, alone or as a batch. */
#include "cuda-kernel/cut.h"
#include "cuda-kernel/describe.h"
#include "cuda-kernel/tables.h"

enum {
    /* The items in each task of a batch: twice as many where the search for a box is long. */
    BATCH_SHIFT = 8,
    LONG_BATCH = 1024,
};

/* The tables of a plan whose boxes all go in one launch. */
typedef struct planned_batch {
    xc_tasks tasks;
    xc_table boxes, starts;
} planned_batch;

static size_t batch_bytes(const xc_kernel_call *call, size_t count)
{
    const size_t box = xc_request_has_arrays(call->request) ? sizeof(xc_array_box) : sizeof(xc_box);
    return count * (box + sizeof(uint32_t));
}

/* Describes as many of the boxes as one launch takes: none, if the first is too large. */
XC_HOT_PATH static void batch_fill(const xc_kernel_call *call, const xcopy_box *boxes, size_t count,
                                   xc_tables *tables, xc_batch_args *args)
{
    const bool arrays = xc_request_has_arrays(call->request);
    uint32_t *starts = xc_tables_add(tables, count * sizeof *starts, &args->starts);
    void *table =
        xc_tables_add(tables, batch_bytes(call, count) - count * sizeof *starts, &args->boxes);
    const uint32_t shift = BATCH_SHIFT + (count > LONG_BATCH);
    args->tasks = (xc_tasks){.items = 1U << shift, .team_shift = XC_WARP_SHIFT};

    for (args->count = 0; args->count < count; args->count++) {
        const uint32_t i = args->count;
        xc_box *box = arrays ? &((xc_array_box *)table)[i].box : &((xc_box *)table)[i];
        if (!(arrays ? xc_array_box_describe(call, &boxes[i], (xc_array_box *)box)
                     : xc_box_describe(call, &boxes[i], box)))
            return;
        const uint32_t tasks = ((box->items - 1) >> shift) + 1;
        if (tasks > XC_LAUNCH_LIMIT - args->tasks.count)
            return;
        starts[i] = args->tasks.count;
        args->tasks.count += tasks;
    }
}

static xcopy_status boxes_launch(const xc_kernel_call *call, xc_kernel kernel, xc_tasks *args,
                                 const xcopy_box *boxes, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; call->rate && i < count; i++)
        bytes += boxes[i].width * boxes[i].height * boxes[i].depth;
    args->pace = xc_pace_of(call, bytes, args->count);
    return xc_launch(call, kernel, args);
}

static xcopy_status batch_launch(const xc_kernel_call *call, const xcopy_box *boxes,
                                 xc_batch_args *args)
{
    return boxes_launch(
        call, xc_request_has_arrays(call->request) ? XC_KERNEL_batch_array : XC_KERNEL_batch_linear,
        &args->tasks, boxes, args->count);
}

/* Launches the first boxes together, and says how many: none, if the first is too large. */
static xcopy_status batch_run(const xc_kernel_call *call, const xcopy_box *boxes, size_t count,
                              size_t *done)
{
    count = xc_min(count, (call->host->table_limit - XC_TABLES_SLACK) / batch_bytes(call, 1));
    xc_batch_args args;
    xc_tables tables = XC_TABLES_IN(&args);
    XC_TRY(xc_tables_open(call, &tables, sizeof args.tables,
                          batch_bytes(call, count) + XC_TABLES_SLACK));
    batch_fill(call, boxes, count, &tables, &args);
    *done = args.count;
    if (!args.count)
        return XCOPY_OK;
    XC_TRY(xc_tables_send(call, &tables));
    return batch_launch(call, boxes, &args);
}

static xc_tasks single_tasks(const xc_box *box, uint32_t depth)
{
    const uint32_t each = depth * XC_WARP;
    return (xc_tasks){(box->items + each - 1) / each, each, XC_WARP_SHIFT};
}

static xc_kernel linear_kernel(const xc_kernel_call *call, const xc_box *box)
{
    if (box->method != XC_METHOD_UNITS)
        return box->method == XC_METHOD_REALIGN ? XC_KERNEL_box_realign : XC_KERNEL_box_packed;
    if (box->unit < XC_WORD)
        return box->items == box->rows.value ? XC_KERNEL_box_column : XC_KERNEL_box_narrow;
    return call->sms ? XC_KERNEL_box_aligned_deep : XC_KERNEL_box_aligned;
}

/* As batch_run(), for one linear box, which gets a kernel of its own and short parameters. */
XC_HOT_PATH static xcopy_status linear_run(const xc_kernel_call *call, const xcopy_box *box,
                                           size_t *done)
{
    xc_box_args args;
    *done = xc_box_describe(call, box, &args.box);
    if (!*done)
        return XCOPY_OK;
    const xc_kernel kernel = linear_kernel(call, &args.box);
    uint32_t depth = xc_cut_depth(args.box.method, args.box.unit);
    if (kernel == XC_KERNEL_box_aligned)
        depth = XC_DEPTH_BOX;
    else if (depth > XC_DEPTH_DEEP && !xc_pitched_is_contiguous(&args.box.dst, box))
        depth = XC_DEPTH_DEEP; /* scattered stores want less in flight */
    args.tasks = single_tasks(&args.box, depth);
    return boxes_launch(call, kernel, &args.tasks, box, 1);
}

/* Likewise for one box with an array, if it is aligned. */
static xcopy_status array_run(const xc_kernel_call *call, const xcopy_box *box, size_t *done)
{
    xc_array_args args;
    *done = xc_array_box_describe(call, box, &args.array);
    if (!*done)
        return XCOPY_OK;
    if (!xc_box_is_aligned(box, &args.array.box))
        return batch_run(call, box, 1, done);
    args.tasks = single_tasks(&args.array.box, 1);
    return boxes_launch(call, XC_KERNEL_box_array, &args.tasks, box, 1);
}

/* Cuts a box across its outermost axis. */
static void box_halve(const xcopy_box *box, xcopy_box halves[2])
{
    uint64_t x = 0, y = 0, z = 0;
    halves[0] = halves[1] = *box;
    if (box->depth > 1)
        halves[0].depth = z = box->depth / 2;
    else if (box->height > 1)
        halves[0].height = y = box->height / 2;
    else
        halves[0].width = x = box->width / 2 / XC_LINE * XC_LINE;
    halves[1].width -= x;
    halves[1].height -= y;
    halves[1].depth -= z;
    halves[1].src = xc_side_moved(halves[1].src, x, y, z);
    halves[1].dst = xc_side_moved(halves[1].dst, x, y, z);
}

static xcopy_status boxes_run(const xc_kernel_call *call, const xcopy_box *boxes, size_t count)
{
    for (size_t done = 0; count > 0; boxes += done, count -= done) {
        if (count > 1)
            XC_TRY(batch_run(call, boxes, count, &done));
        else
            XC_TRY((xc_request_has_arrays(call->request) ? array_run : linear_run)(call, boxes,
                                                                                   &done));
        if (!done) {
            xcopy_box halves[2];
            box_halve(boxes, halves);
            XC_TRY(boxes_run(call, halves, 2));
            done = 1;
        }
    }
    return XCOPY_OK;
}

xcopy_status xc_boxes_run(const xc_kernel_call *call)
{
    const xcopy_request *request = call->request;
    const planned_batch *planned = request->prepared;
    if (!planned || (request->flags & XCOPY_REQUEST_REBASED))
        return boxes_run(call, request->memcpy3d.boxes, request->memcpy3d.count);

    xc_batch_args args;
    args.tasks = planned->tasks;
    args.count = (uint32_t)request->memcpy3d.count;
    args.boxes = planned->boxes;
    args.starts = planned->starts;
    return batch_launch(call, request->memcpy3d.boxes, &args);
}

xcopy_status xc_boxes_prepare(const xc_kernel_call *call, const void **prepared)
{
    const xcopy_memcpy3d_work *work = &call->request->memcpy3d;
    *prepared = NULL;
    if (work->count == 1)
        return XCOPY_OK;

    xc_tables tables = {0};
    const size_t bytes = sizeof(planned_batch) + batch_bytes(call, work->count) + XC_TABLES_SLACK;
    XC_TRY(xc_tables_open(call, &tables, 0, bytes));
    xc_table unused;
    planned_batch *planned = xc_tables_add(&tables, sizeof *planned, &unused);
    xc_batch_args args;
    batch_fill(call, work->boxes, work->count, &tables, &args);
    if (args.count < work->count)
        return XCOPY_OK;
    *planned = (planned_batch){args.tasks, args.boxes, args.starts};
    *prepared = planned;
    return xc_tables_send(call, &tables);
}
