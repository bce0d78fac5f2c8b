#include "core/runtime/lane.h"

#include <stdlib.h>
#include <string.h>

#include "core/runtime/error.h"
#include "core/runtime/queue.h"

xcopy_status xc_provider_enter(xc_lane *lane, const xcopy_place *near, bool insist)
{
    const xc_backend *gpu = lane->queue->provider;
    lane->visit = (xcopy_visit){.queue = lane->queue->native, .lane.size = sizeof(xcopy_lane)};
    return gpu->device.enter(gpu->state, &lane->visit, near, insist);
}

xcopy_status xc_provider_leave(xc_lane *lane, xcopy_status status)
{
    const xc_backend *gpu = lane->queue->provider;
    const xcopy_status left = gpu->device.leave(gpu->state, &lane->visit);
    return status != XCOPY_OK ? status : left;
}

xcopy_status xc_lane_enter(xc_lane *lane, xcopy_context *ctx, xcopy_queue *queue,
                           const xcopy_place *near)
{
    if (queue && queue->ctx != ctx)
        return xc_fail(XCOPY_ERR_INVALID, "queue belongs to another xcopy context");
    memset(lane, 0, offsetof(xc_lane, visit));
    lane->ctx = ctx;
    if (queue && queue->provider) {
        lane->queue = queue;
        /* `near` is ignored: a wait or a release names no memory, yet must find the same stream. */
        const bool primary = xc_on_gpu(&queue->primary);
        return xc_provider_enter(lane, primary ? &queue->primary : NULL, primary);
    }
    if (!near) {
        lane->visit.lane = (xcopy_lane){.size = sizeof(xcopy_lane), .device = XCOPY_HOST};
        return XCOPY_OK;
    }

    XC_TRY(xc_spare_queue_take(ctx, near->device, NULL, &lane->queue));
    lane->spare = true;
    const xcopy_status status = xc_provider_enter(lane, near, xc_on_gpu(near));
    if (status != XCOPY_OK)
        xc_spare_queue_return(lane->queue);
    return status;
}

xcopy_status xc_lane_wait(xc_lane *lane)
{
    if (!lane->queue)
        return XCOPY_OK;
    if (lane->visit.lane.capturing)
        return xc_fail(XCOPY_ERR_CAPTURE, "cannot wait for a queue that is being captured");
    const xc_backend *gpu = lane->queue->provider;
    return gpu->device.wait(gpu->state, &lane->visit);
}

xcopy_status xc_lane_leave(xc_lane *lane, xcopy_status status)
{
    if (!lane->queue) {
        xc_owned_scratch_free(&lane->scratch);
        return status != XCOPY_OK ? status : xc_fault_collect(&lane->word);
    }
    if (!lane->spare)
        return xc_provider_leave(lane, status);

    /* Even after a failure, so that nothing runs on and no fault awaits the next borrower. */
    const xcopy_status waited = xc_lane_wait(lane);
    status = xc_provider_leave(lane, status != XCOPY_OK ? status : waited);
    /* The queue forgets its word, since a reset of the device before the next call frees it. */
    uint64_t *word = atomic_load_explicit(&lane->queue->word, memory_order_acquire);
    atomic_store_explicit(&lane->queue->word, NULL, memory_order_relaxed);
    if (status == XCOPY_OK)
        status = xc_fault_collect(word);
    else if (word)
        *word = 0;
    xc_spare_queue_return(lane->queue);
    return status;
}

size_t xc_request_places(const xcopy_request *request, xcopy_place *places[XC_MAX_PLACES])
{
    size_t count = 0;
    places[count++] = (xcopy_place *)&request->dst;
    places[count++] = (xcopy_place *)&request->src;
    if (!xc_may_have_lists(request))
        return count;
    const xc_lists lists = xc_request_lists(request);
    for (size_t i = 0; i < lists.count; i++) {
        if (lists.list[i].view->ptr)
            places[count++] = &lists.list[i].view->place;
    }
    return count;
}

xcopy_reach xc_place_reach(const xc_lane *lane, const xcopy_place *place)
{
    if (!lane->queue || !xc_gpu_can_use(place))
        return XCOPY_REACH_NONE;
    if (xc_kind_has(place->kind, XC_TRAIT_ANY_GPU) || xc_lane_owns(&lane->visit.lane, place))
        return XCOPY_REACH_MAPPED;
    const xc_backend *gpu = lane->queue->provider;
    return gpu->device.reach(gpu->state, &lane->visit.lane, place);
}

uint32_t xc_lane_reach(const xc_lane *lane, xcopy_request *request)
{
    xcopy_place *places[XC_MAX_PLACES];
    const size_t count = xc_request_places(request, places);
    uint32_t flags = 0;
    for (size_t i = 0; i < count; i++) {
        places[i]->reach = xc_place_reach(lane, places[i]);
        flags |= places[i]->flags;
    }
    return flags;
}

void xc_owned_scratch_free(xc_owned_scratch **list)
{
    while (*list) {
        xc_owned_scratch *owned = *list;
        *list = owned->next;
        owned->provider->device.buffer_destroy(owned->provider->state, &owned->allocation);
        free(owned);
    }
}

xcopy_status xc_queue_drain(xcopy_context *ctx, xcopy_queue *queue)
{
    xc_lane lane;
    XC_TRY(xc_lane_enter(&lane, ctx, queue, NULL));
    return xc_lane_leave(&lane, xc_lane_wait(&lane));
}

xcopy_status xc_queue_mark(xcopy_queue *queue, void **event)
{
    const xc_backend *gpu = queue->provider;
    void *made = NULL;
    xc_lane lane;
    XC_TRY(xc_lane_enter(&lane, queue->ctx, queue, NULL));
    xcopy_status status =
        lane.visit.lane.capturing
            ? xc_fail(XCOPY_ERR_CAPTURE,
                      "queue is being captured, so no event or release can follow it")
            : gpu->device.event_record(gpu->state, &lane.visit, &made);
    status = xc_lane_leave(&lane, status);
    if (status == XCOPY_OK)
        *event = made;
    else if (made)
        gpu->device.event_destroy(gpu->state, made);
    return status;
}

xcopy_status xc_queue_follow(xcopy_queue *queue, const xc_backend *gpu, void *event)
{
    if (!queue || queue->provider != gpu)
        return gpu->device.event_wait(gpu->state, event, true);
    xc_lane lane;
    XC_TRY(xc_lane_enter(&lane, queue->ctx, queue, NULL));
    return xc_lane_leave(
        &lane, lane.visit.lane.capturing
                   ? xc_fail(XCOPY_ERR_CAPTURE,
                             "queue is being captured, so it cannot follow work outside the graph")
                   : gpu->device.event_follow(gpu->state, &lane.visit, event));
}
