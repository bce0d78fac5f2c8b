/* The cuda-ce backend: all four operations by the driver's own calls, with no kernel of ours. */
#include <stdio.h>

#include "ce.h"
#include "common/lists.h"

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

static const char *check_place(const xcopy_place *place, const xcopy_lane *lane)
{
    if (place->kind == XCOPY_KIND_HOST)
        return lane->capturing ? "pageable memory cannot be captured in a graph: pin it" : NULL;
    if (place->device == XCOPY_HOST)
        return "the driver cannot copy a host array";
    if (place->reach == XCOPY_REACH_NONE)
        return "the queue's GPU has no peer access to the memory";
    if (place->kind == XCOPY_KIND_ARRAY && lane->capturing && place->context != lane->context)
        return "an array of another CUDA context cannot be captured in a graph";
    return NULL;
}

static bool is_blocked(const xcopy_list_view *list)
{
    return !xc_list_readable(list) && list->place.reach == XCOPY_REACH_NONE;
}

static const char *check_lists(const xcopy_request *request, const xcopy_lane *lane)
{
    const xcopy_dma_work *dma = &request->dma;
    const xcopy_tile_work *tiles = &request->gather_scatter;
    if (lane->capturing && xc_lists_ordered(request))
        return "copy engines cannot read a device list when a graph is replayed: use a host list";
    const bool blocked = request->op == XCOPY_OP_DMA
                             ? is_blocked(&dma->src.index) || is_blocked(&dma->dst.index) ||
                                   is_blocked(&dma->live_count)
                             : is_blocked(&tiles->origins) || is_blocked(&tiles->image_index) ||
                                   is_blocked(&tiles->live_count);
    return blocked ? "the queue's GPU has no peer access to a list" : NULL;
}

static const char *supports_copy(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state;
    if (lane->device == XCOPY_HOST)
        return "there is no GPU queue and no GPU memory";
    const char *reason = check_place(&request->src, lane);
    if (!reason)
        reason = check_place(&request->dst, lane);
    if (!reason && request->op != XCOPY_OP_MEMCPY3D)
        reason = check_lists(request, lane);
    return reason;
}

static const char *supports_map(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    (void)state;
    if (request->dst.device == XCOPY_HOST)
        return "the array is not a CUDA array";
    if (lane->device != request->dst.device)
        return "the queue is not on the array's GPU";
    return lane->capturing ? "array mapping cannot be captured in a graph" : NULL;
}

static xcopy_status copy_boxes(xc_job *job, const xcopy_request *request)
{
    const xcopy_memcpy3d_work *work = &request->memcpy3d;
    xc_copier copier;
    xcopy_status status = xc_copier_open(job, request, work->count, &copier);
    for (size_t i = 0; !status && i < work->count; i++)
        status = xc_copier_add(&copier, &work->boxes[i]);
    return xc_copier_close(&copier, status);
}

static xcopy_status dispatch(xc_job *job, const xcopy_request *request)
{
    switch (request->op) {
    case XCOPY_OP_MEMCPY3D:
        return copy_boxes(job, request);
    case XCOPY_OP_ARRAY_MAP:
        return xc_ce_map(job, request);
    case XCOPY_OP_DMA:
        return xc_ce_dma(job, request);
    default:
        return xc_ce_tiles(job, request);
    }
}

static xcopy_status run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    xc_job job = {.host = state, .lane = lane};
    if (request->src.kind == XCOPY_KIND_ARRAY || request->dst.kind == XCOPY_KIND_ARRAY)
        job.detour_bytes =
            xc_min(xc_max(request->bytes, XC_SPLIT_GRAIN), job.host->table_limit / 4);
    if (request->src.kind != XCOPY_KIND_HOST && request->dst.kind != XCOPY_KIND_HOST)
        return dispatch(&job, request);

    /* The driver may touch pageable memory ahead of the stream, or after it has returned. */
    xcopy_status status = job.host->wait(lane);
    if (status)
        return status;
    status = dispatch(&job, request);
    const xcopy_status waited = job.host->wait(lane);
    return status ? status : waited;
}

static bool is_plain(const xcopy_place *place)
{
    return (place->kind == XCOPY_KIND_DEVICE || place->kind == XCOPY_KIND_PINNED) &&
           !(place->flags & XCOPY_PLACE_SEAM);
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
