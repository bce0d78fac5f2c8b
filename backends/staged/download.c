/*
 * Downloads to pinned memory, which must not keep the caller waiting. Each chunk is copied to one
 * bounce buffer, and unpacked by a function that takes its turn on the same lane.
 */
#include <string.h>

#include "staged/staged.h"

#define PAYLOAD_ALIGNMENT 256

/* A turn for the CPU costs tens of microseconds, so these chunks are several of the pipeline's. */
#define CHUNKS_AT_ONCE 4
#define CHUNKS_IN_BOUND 8 /* so that a few downloads can be pending */

/* It heads the buffer, so it lasts as long, whatever becomes of the request and the instance. */
typedef struct unpacking {
    xc_host_engine engine;
    xcopy_place place;
    uint8_t *payload;
    xc_chunks chunks;
    uint64_t next;
    xcopy_memcpy3d_work work;
    xcopy_box boxes[];
} unpacking;

bool xc_staged_is_download(const xcopy_request *request)
{
    return request->op == XCOPY_OP_MEMCPY3D && request->dst.kind == XCOPY_KIND_PINNED &&
           request->src.kind == XCOPY_KIND_DEVICE && request->src.reach != XCOPY_REACH_NONE;
}

/* Unpacks the next chunk, which lies as xc_staged_move() leaves it. */
static void unpack(void *arg)
{
    unpacking *u = arg;
    xcopy_box part;
    xcopy_request request = {.size = sizeof request,
                             .op = XCOPY_OP_MEMCPY3D,
                             .src = u->place,
                             .dst = u->place,
                             .memcpy3d = xc_chunks_at(&u->chunks, u->next++, &part)};
    xcopy_box *boxes = (xcopy_box *)request.memcpy3d.boxes; /* they are ours, or `part` */
    uint8_t *payload = u->payload;
    for (xcopy_box *box = boxes; box < boxes + request.memcpy3d.count; box++) {
        box->src = (xcopy_box_side){payload, box->width, box->width * box->height};
        payload += xc_chunk_box_bytes(box);
        request.bytes += box->width * box->height * box->depth;
        request.count += box->height * box->depth;
    }
    xc_host_run(&u->engine, &request);
}

static xcopy_status download(const xc_staged *staged, const xcopy_request *request,
                             xcopy_lane *lane, unpacking *u, uint64_t payload_bytes)
{
    const xcopy_memcpy3d_work *work = &request->memcpy3d;
    u->engine = staged->engine;
    u->place = request->dst;
    u->work = (xcopy_memcpy3d_work){u->boxes, work->count};
    memcpy(u->boxes, work->boxes, work->count * sizeof *u->boxes);
    u->chunks = xc_chunks_start(&u->work, payload_bytes);
    u->next = 0;

    xc_leg leg = {.staged = staged,
                  .request = request,
                  .inbound = true,
                  .lane = lane,
                  .cut = xc_staged_cut(request, payload_bytes)};
    xcopy_status status = XCOPY_OK;
    for (uint64_t chunk = 0; status == XCOPY_OK && chunk < leg.cut.count; chunk++) {
        status = xc_staged_move(&leg, chunk, u->payload);
        if (status == XCOPY_OK)
            status = staged->engine.host->defer(lane, unpack, u);
    }
    return status;
}

xcopy_status xc_staged_download(const xc_staged *staged, const xcopy_request *request,
                                xcopy_lane *lane)
{
    const xcopy_host *host = staged->engine.host;
    const uint64_t most =
        xc_min(CHUNKS_AT_ONCE * staged->chunk, host->bounce_limit / CHUNKS_IN_BOUND);
    const uint64_t payload =
        xc_round_up(xc_min(xc_staged_footprint(request), most), XC_SPLIT_GRAIN);
    const uint64_t head = xc_round_up(
        sizeof(unpacking) + request->memcpy3d.count * sizeof(xcopy_box), PAYLOAD_ALIGNMENT);

    xcopy_scratch bounce;
    const xcopy_status status =
        host->scratch(lane, head + payload, XCOPY_SCRATCH_BOUNCE | XCOPY_SCRATCH_SPARE, &bounce);
    if (status == XCOPY_NOT_READY)
        return xc_staged_hand_over(staged, request, lane);
    if (status != XCOPY_OK)
        return status;
    unpacking *u = bounce.pinned;
    u->payload = (uint8_t *)bounce.pinned + head;
    return download(staged, request, lane, u, payload);
}
