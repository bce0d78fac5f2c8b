/* The cuda-ce backend: all four operations by the driver's own calls, with no kernel of ours. */
#include <stdio.h>

#include "ce.h"
#include "common/lists.h"

typedef xcopy_status copy_fn(xc_ce_call *call, const xcopy_request *request);

/* The instance's state is the host table, which outlives it. */
static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    (void)values;
    *state = (void *)host;
    return xc_driver_load(host->fail);
}

static xcopy_status probe(void *state, char *line, size_t capacity)
{
    const xcopy_host *host = state;
    snprintf(line, capacity, "the driver's copy calls, %s",
             xc_driver_has_batch() ? "batched where that is faster"
                                   : "one at a time: it has no batch call");
    return XC_CU(host->fail, Init, 0);
}

static bool is_array(const xcopy_place *place)
{
    return !xc_kind_has(place->kind, XC_TRAIT_LINEAR);
}

static const char *check_place(const xcopy_place *place, const xcopy_lane *lane)
{
    if (xc_ce_is_pageable(place))
        return lane->capturing ? "pageable memory cannot be captured in a graph: pin it" : NULL;
    if (!xc_gpu_can_use(place))
        return "the driver cannot copy a host array";
    if (place->reach == XCOPY_REACH_NONE)
        return "the queue's GPU has no peer access to the memory";
    if (is_array(place) && lane->capturing && place->context != lane->context)
        return "an array of another CUDA context cannot be captured in a graph";
    return NULL;
}

static const char *check_lists(const xcopy_request *request, const xcopy_lane *lane)
{
    if (lane->capturing && xc_lists_ordered(request))
        return "copy engines cannot read a device list when a graph is replayed: use a host list";
    const xc_lists lists = xc_request_lists(request);
    for (size_t i = 0; i < lists.count; i++) {
        const xcopy_list_view *list = lists.list[i].view;
        if (!xc_list_readable(list) && list->place.reach == XCOPY_REACH_NONE)
            return "the queue's GPU has no peer access to a list";
    }
    return NULL;
}

XC_HOT_PATH static const char *supports_copy(void *state, const xcopy_request *request,
                                             const xcopy_lane *lane)
{
    (void)state;
    if (lane->device == XCOPY_HOST)
        return "there is no GPU queue and no GPU memory";
    const char *reason = check_place(&request->src, lane);
    if (!reason)
        reason = check_place(&request->dst, lane);
    if (!reason && xc_may_have_lists(request))
        reason = check_lists(request, lane);
    return reason;
}

static const char *supports_map(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state;
    if (!xc_on_gpu(&request->dst))
        return "the array is not a CUDA array";
    if (lane->device != request->dst.device)
        return "the queue is not on the array's GPU";
    return lane->capturing ? "array mapping cannot be captured in a graph" : NULL;
}

static xcopy_status copy_boxes(xc_ce_call *call, const xcopy_request *request)
{
    const xcopy_memcpy3d_work *work = &request->memcpy3d;
    xc_copier copier;
    XC_TRY(xc_copier_open(call, request, work->count, &copier));
    xcopy_status status = XCOPY_OK;
    for (size_t i = 0; !status && i < work->count; i++)
        status = xc_copier_add(&copier, &work->boxes[i]);
    return xc_copier_close(&copier, status);
}

static xcopy_status download_list(const void *host, const xcopy_request *request, xcopy_lane *lane)
{
    xc_ce_call call = {.host = host, .lane = lane};
    const xcopy_status status = copy_boxes(&call, request);
    const xcopy_status waited = call.host->wait(lane);
    return status ? status : waited;
}

/* Copy engines cannot follow a list, so the CPU reads even device lists, in the lane's order. */
static xcopy_status copy_listed(xc_ce_call *call, const xcopy_request *request, copy_fn *copy)
{
    const xcopy_host *host = call->host;
    xc_fetched fetched;
    xcopy_status status = xc_lists_fetch(host, request, call->lane, download_list, host, &fetched);
    if (!status)
        status = copy(call, &fetched.request);
    xc_lists_release(&fetched);
    return status ? status : xc_fault_report(host, call->lane, fetched.fault);
}

static xcopy_status dispatch(xc_ce_call *call, const xcopy_request *request)
{
    switch (request->op) {
    case XCOPY_OP_MEMCPY3D:
        return copy_boxes(call, request);
    case XCOPY_OP_ARRAY_MAP:
        return xc_ce_map(call, request);
    case XCOPY_OP_DMA:
        return copy_listed(call, request, xc_ce_dma);
    default:
        return copy_listed(call, request, xc_ce_tiles);
    }
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    xc_ce_call call = {.host = state, .lane = lane};
    if (is_array(&request->src) || is_array(&request->dst))
        call.detour_bytes =
            xc_min(xc_max(request->bytes, XC_SPLIT_GRAIN), call.host->table_limit / 4);
    if (!xc_ce_is_pageable(&request->src) && !xc_ce_is_pageable(&request->dst))
        return dispatch(&call, request);

    /* The driver may touch pageable memory ahead of the stream, or after it has returned. */
    XC_TRY(call.host->wait(lane));
    const xcopy_status status = dispatch(&call, request);
    const xcopy_status waited = call.host->wait(lane);
    return status ? status : waited;
}

static bool is_plain(const xcopy_place *place)
{
    return place->reach && !is_array(place) && !(place->flags & XCOPY_PLACE_SEAM);
}

/* One flat copy is the commonest small request, and is the driver's call as it stands. */
static xcopy_status run_boxes(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    const xcopy_host *host = state;
    const xcopy_box *box = request->memcpy3d.boxes;
    if (request->memcpy3d.count != 1 || box->height != 1 || box->depth != 1 ||
        !is_plain(&request->src) || !is_plain(&request->dst))
        return run(state, request, lane);
    return XC_CU(host->fail, MemcpyAsync, (CUdeviceptr)box->dst.ptr, (CUdeviceptr)box->src.ptr,
                 box->width, lane->stream);
}

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_op_table boxes = {sizeof boxes, supports_copy, run_boxes};
    static const xcopy_op_table copy = {sizeof copy, supports_copy, run};
    static const xcopy_op_table map = {sizeof map, supports_map, run};
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("cuda-ce"),
        .start = start,
        .probe = probe,
        .memcpy3d = &boxes,
        .array_map = &map,
        .dma = &copy,
        .gather_scatter = &copy,
    };
    return &backend;
}
