/* Brings lists in device memory to the host, since the CPU's leg has to read them. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/lists.h"
#include "staged/staged.h"

/* Points `list` at a copy of its first `values`, if the CPU cannot read it where it is. */
static xcopy_status fetch_list(const xc_staged *staged, xcopy_lane *lane, xcopy_list_view *list,
                               uint64_t values, void **copy)
{
    if (xc_list_readable(list))
        return XCOPY_OK;
    const uint64_t bytes = values * list->width;
    *copy = malloc(bytes);
    if (!*copy)
        return staged->engine.host->fail(
            XCOPY_ERR_NO_MEMORY, "no memory for a copy of a device list of %" PRIu64 " values",
            values);

    const xcopy_box box = xc_flat_box(*copy, list->ptr, bytes);
    const xcopy_request download = {.size = sizeof download,
                                    .op = XCOPY_OP_MEMCPY3D,
                                    .src = list->place,
                                    .dst = {.kind = XCOPY_KIND_HOST, .device = XCOPY_HOST},
                                    .run = bytes,
                                    .bytes = bytes,
                                    .count = 1,
                                    .memcpy3d = {&box, 1}};
    list->ptr = *copy;
    list->place = download.dst;
    uint64_t no_fault = 0;
    return xc_staged_pipeline(staged, &download, lane, &no_fault);
}

/* Folds the live count into `*count`, and into the request's totals. */
static xcopy_status fetch_count(const xc_staged *staged, xcopy_lane *lane, xc_fetched *fetched,
                                xcopy_list_view *live_count, uint64_t *count)
{
    if (!live_count->ptr)
        return XCOPY_OK;
    const xcopy_status status = fetch_list(staged, lane, live_count, 1, &fetched->copies[2]);
    if (status != XCOPY_OK)
        return status;
    const uint64_t live = xc_live_count(live_count, *count, &fetched->fault);
    xcopy_request *request = &fetched->request;
    request->bytes = request->bytes / *count * live;
    request->count = xc_divide_up(request->bytes, request->run);
    *count = live;
    *live_count = (xcopy_list_view){0};
    return XCOPY_OK;
}

xcopy_status xc_staged_fetch(const xc_staged *staged, const xcopy_request *request,
                             xcopy_lane *lane, xc_fetched *fetched)
{
    *fetched = (xc_fetched){.request = *request};
    if (request->op == XCOPY_OP_MEMCPY3D)
        return XCOPY_OK;

    xcopy_dma_work *dma = &fetched->request.dma;
    xcopy_tile_work *tiles = &fetched->request.gather_scatter;
    const bool is_dma = request->op == XCOPY_OP_DMA;
    uint64_t *count = is_dma ? &dma->count : &tiles->count;
    xcopy_status status =
        fetch_count(staged, lane, fetched, is_dma ? &dma->live_count : &tiles->live_count, count);
    if (status != XCOPY_OK || *count == 0)
        return status;
    status = fetch_list(staged, lane, is_dma ? &dma->src.index : &tiles->origins,
                        is_dma ? *count : 2 * *count, &fetched->copies[0]);
    if (status != XCOPY_OK)
        return status;
    return fetch_list(staged, lane, is_dma ? &dma->dst.index : &tiles->image_index, *count,
                      &fetched->copies[1]);
}

void xc_staged_release(xc_fetched *fetched)
{
    for (size_t i = 0; i < sizeof fetched->copies / sizeof *fetched->copies; i++)
        free(fetched->copies[i]);
}
