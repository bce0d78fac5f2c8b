/*
 * Downloads to pinned memory, which must not keep the caller waiting. Each chunk is copied to a
 * bounce buffer of its own, and unpacked by a function that takes its turn on the same lane.
 */
#include "staged/staged.h"

#define PAYLOAD_ALIGNMENT 256

/* A turn for the CPU costs tens of microseconds, so these chunks are several of the pipeline's. */
#define CHUNKS_AT_ONCE 4

/* A chunk and its boxes are at most three times its payload. Two such fit in the bound. */
#define CHUNKS_IN_BOUND 8

/* It heads the chunk's buffer, so it lasts as long, whatever becomes of the instance. */
typedef struct unpacking {
    xc_host_engine engine;
    xcopy_request request;
    xcopy_box boxes[];
} unpacking;

bool xc_staged_is_download(const xcopy_request *request)
{
    return request->op == XCOPY_OP_MEMCPY3D && request->dst.kind == XCOPY_KIND_PINNED &&
           request->src.kind == XCOPY_KIND_DEVICE && request->src.reach == XCOPY_REACH_MAPPED;
}

static void unpack(void *arg)
{
    const unpacking *u = arg;
    xc_host_run(&u->engine, &u->request);
}

/* Describes the way from `payload`, where the chunk lies as xc_staged_move() leaves it. */
static void unpacking_describe(const xc_leg *leg, const xcopy_memcpy3d_work *chunk,
                               uint8_t *payload, unpacking *u)
{
    u->engine = leg->staged->engine;
    u->request = (xcopy_request){.size = sizeof u->request,
                                 .op = XCOPY_OP_MEMCPY3D,
                                 .src = leg->request->dst,
                                 .dst = leg->request->dst,
                                 .memcpy3d = {u->boxes, chunk->count}};
    for (size_t i = 0; i < chunk->count; i++) {
        xcopy_box *box = &u->boxes[i];
        *box = chunk->boxes[i];
        box->src = (xcopy_box_side){payload, box->width, box->width * box->height};
        payload += xc_staged_box_bytes(box);
        u->request.bytes += box->width * box->height * box->depth;
        u->request.count += box->height * box->depth;
    }
}

static xcopy_status chunk_download(xc_leg *leg, uint64_t index)
{
    const xcopy_host *host = leg->staged->engine.host;
    xcopy_box part;
    const xcopy_memcpy3d_work chunk = xc_chunks_at(&leg->cut.boxes, index, &part);
    const uint64_t head =
        xc_round_up(sizeof(unpacking) + chunk.count * sizeof(xcopy_box), PAYLOAD_ALIGNMENT);
    uint64_t bytes = head;
    for (size_t i = 0; i < chunk.count; i++)
        bytes += xc_staged_box_bytes(&chunk.boxes[i]);

    xcopy_scratch bounce;
    xcopy_status status = host->scratch(leg->lane, bytes, XCOPY_SCRATCH_BOUNCE, &bounce);
    if (status != XCOPY_OK)
        return status;
    uint8_t *payload = (uint8_t *)bounce.pinned + head;
    unpacking_describe(leg, &chunk, payload, bounce.pinned);
    status = xc_staged_move(leg, index, payload);
    return status == XCOPY_OK ? host->defer(leg->lane, unpack, bounce.pinned) : status;
}

xcopy_status xc_staged_download(const xc_staged *staged, const xcopy_request *request,
                                xcopy_lane *lane)
{
    const uint64_t most =
        xc_min(CHUNKS_AT_ONCE * staged->chunk, staged->engine.host->bounce_limit / CHUNKS_IN_BOUND);
    xc_leg leg = {.staged = staged,
                  .request = request,
                  .inbound = true,
                  .lane = lane,
                  .cut = xc_staged_cut(request, most - most % XC_SPLIT_GRAIN)};
    xcopy_status status = XCOPY_OK;
    for (uint64_t index = 0; status == XCOPY_OK && index < leg.cut.count; index++)
        status = chunk_download(&leg, index);
    return status;
}
