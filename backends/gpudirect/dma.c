/* The host's DMA calls. */
#include <string.h>

#include "common/runs.h"
#include "common/split.h"
#include "feed.h"
#include "job.h"

static const char *dma_supports(void *state, const xcopy_request *request, const xcopy_lane *lane)
{
    const xcopy_dma_work *work = &request->dma;
    const xcopy_list_view *lists[] = {&work->src.index, &work->dst.index, &work->live_count};
    return xc_gpudirect_declines(state, request, lane, lists);
}

static xcopy_status dma_proxy(xc_gpudirect *self, const xcopy_request *request, xcopy_lane *lane)
{
    const xcopy_dma_work *work = &request->dma;
    xc_feed feed = {.host = self->host, .stream = lane->stream};
    for (uint32_t layer = 0; layer < work->layers && feed.status == XCOPY_OK; layer++) {
        const xcopy_u64 regions = xc_gpudirect_regions(request, lane, layer);
        xc_runs runs = xc_runs_all(work);
        runs.longest = UINT64_MAX;
        for (xc_run run; xc_runs_next(&runs, &run);)
            xc_feed_add(&feed, &(xcopy_descriptor){
                                   .src = (uintptr_t)work->src.bases[layer] + run.src,
                                   .dst = (uintptr_t)work->dst.bases[layer] + run.dst,
                                   .width = work->length,
                                   .rows = run.entries,
                                   .src_pitch = work->src.stride,
                                   .dst_pitch = work->dst.stride,
                                   .regions = regions,
                               });
    }
    return xc_feed_commit(&feed);
}

static void stage_side(xc_job *job, const xcopy_elements *side, uint64_t table_bytes,
                       xcopy_elements *staged)
{
    const void *bases;
    memcpy(xc_job_table(job, table_bytes, &bases), side->bases, table_bytes);
    staged->bases = bases;
    staged->index.ptr = xc_job_list(job, &side->index, 1);
}

static xcopy_status dma_direct(xc_gpudirect *self, const xcopy_request *request, xcopy_lane *lane)
{
    const xcopy_dma_work *work = &request->dma;
    const uint64_t table_bytes = work->layers * sizeof *work->src.bases;
    xc_dma_job argument = {
        .share.pieces = xc_divide_up(work->length, XC_JOB_PIECE) * work->layers,
        .work = *work,
    };
    xc_job job = {
        .self = self,
        .lane = lane,
        .share = &argument.share,
        .count = work->count,
        .entry_bytes = xc_list_bytes(&work->src.index) + xc_list_bytes(&work->dst.index),
    };
    xcopy_status status = xc_job_open(&job, request, "xc_gpudirect_dma_kernel", work->length);
    while (status == XCOPY_OK && argument.share.end < work->count) {
        status = xc_job_next(&job, 2 * table_bytes);
        if (status != XCOPY_OK)
            break;
        stage_side(&job, &work->src, table_bytes, &argument.work.src);
        stage_side(&job, &work->dst, table_bytes, &argument.work.dst);
        status = xc_job_launch(&job, &argument);
    }
    return status;
}

static xcopy_status dma_run(void *state, const xcopy_request *request, xcopy_lane *lane)
{
    if (xc_gpudirect_proxies(state, request, lane))
        return dma_proxy(state, request, lane);
    return dma_direct(state, request, lane);
}

const xcopy_op_table xc_gpudirect_dma = {
    .size = sizeof(xcopy_op_table),
    .supports = dma_supports,
    .run = dma_run,
};
