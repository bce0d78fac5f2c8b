/*
 * Drives chunks through two lanes in turn, each with a buffer of its own. While one lane's chunk
 * crosses the link, the other's waits for the CPU or for a gap between the model's kernels. Neither
 * lane waits for the other, and the caller waits for nothing.
 */
#include <stdlib.h>

#include "base/thread.h"
#include "staged/swap/swap.h"

#define LEAST_MEMORY (384 << 10) /* on the GPU; with less, chunks are too short to pay */
#define CROWDED_NS (5 * XC_NS_PER_SECOND)
#define STARVED_NS (60 * XC_NS_PER_SECOND)
#define LIST_SHARE 4                    /* settled lists take at most this part of the memory */
#define LEAST_CHUNKS 4                  /* a short transfer is cut too, so that its legs overlap, */
#define LEAST_CHUNK (UINT64_C(1) << 20) /* if that leaves so much in each */

typedef struct relay {
    const xc_swap *swap;
    const xcopy_host *host;
    xcopy_lane *lanes[2]; /* the caller's, and its second */
    bool by_cpu;
    xcopy_scratch buffers;
    uint64_t buffer_bytes;
    int64_t *lists; /* for the legs that are submitted during the call */
} relay;

static xcopy_status run_boxes(const xc_swap *swap, xcopy_request request, xcopy_lane *lane,
                              xcopy_memcpy3d_work work)
{
    request.memcpy3d = work;
    request.bytes = request.count = 0;
    for (const xcopy_box *box = work.boxes; box < work.boxes + work.count; box++) {
        request.bytes += box->width * box->height * box->depth;
        request.count += box->height * box->depth;
    }
    request.run = request.src_run = request.dst_run = request.bytes / xc_or(request.count, 1);
    return swap->staged.engine.host->peer_run(swap->staged.via, &request, lane);
}

xcopy_status xc_swap_flat(const xc_swap *swap, xcopy_lane *lane, void *dst, xcopy_place to,
                          const void *src, xcopy_place from, uint64_t bytes)
{
    const xcopy_box box = xc_flat_box(dst, src, bytes);
    const xcopy_request request = {sizeof request, XCOPY_OP_MEMCPY3D, .src = from, .dst = to};
    return run_boxes(swap, request, lane, (xcopy_memcpy3d_work){&box, 1});
}

/* Even after a failure: the caller's lane stands for all the work, and for the scratch it uses. */
static xcopy_status join(const xcopy_host *host, xcopy_lane *lanes[2], xcopy_status status)
{
    const xcopy_status followed = host->lane_follow(lanes[0], lanes[1]);
    if (followed != XCOPY_OK)
        host->wait(lanes[1]);
    return status != XCOPY_OK ? status : followed;
}

/*
 * An engine stays with one stream for as long as that has a copy ready. So each piece is on the
 * other lane from the last, and is not ready until that has ended.
 */
xcopy_status xc_swap_pieces(const xc_swap *swap, const xcopy_request *request, xcopy_lane *lane)
{
    const xcopy_host *host = swap->staged.engine.host;
    xcopy_lane *lanes[2] = {lane};
    XC_TRY(host->lane_second(lane, &lanes[1]));
    xc_chunks chunks = xc_chunks_start(&request->memcpy3d, swap->staged.chunk);
    xcopy_status status = XCOPY_OK;
    for (uint64_t i = 0, count = xc_chunks_count(chunks); i < count && status == XCOPY_OK; i++) {
        xcopy_box part;
        if (i > 0)
            status = host->lane_follow(lanes[i % 2], lanes[(i - 1) % 2]);
        if (status == XCOPY_OK)
            status = run_boxes(swap, *request, lanes[i % 2], xc_chunks_at(&chunks, i, &part));
    }
    status = join(host, lanes, status);
    host->lane_close(lanes[1]);
    return status;
}

/* One request on its way, whose lists need no more settling. */
typedef struct passage {
    bool up;
    xc_leg host, gpu;
    xc_turns *turns; /* if the CPU runs the host's leg */
} passage;

/* Between the host's side and the lane's buffer on the GPU. */
static xcopy_status cross(const relay *r, passage *p, uint64_t chunk)
{
    xcopy_lane *lane = p->host.lane = r->lanes[chunk % 2];
    const uint64_t buffer = chunk % 2 * r->buffer_bytes;
    if (!p->turns)
        return xc_staged_move(&p->host, chunk, (uint8_t *)r->buffers.device + buffer);

    const xc_stretch payload = xc_staged_payload(&p->host.transfer, &p->host.chunks, chunk);
    uint8_t *pinned = (uint8_t *)r->buffers.pinned + buffer + payload.offset;
    uint8_t *device = (uint8_t *)r->buffers.device + buffer + payload.offset;
    const xcopy_place bounce = xc_staged_bounce(lane), twin = xc_staged_twin(lane);
    if (p->up) {
        XC_TRY(xc_turns_take(p->turns, chunk % 2, lane));
        return xc_swap_flat(r->swap, lane, device, twin, pinned, bounce, payload.bytes);
    }
    XC_TRY(xc_swap_flat(r->swap, lane, pinned, bounce, device, twin, payload.bytes));
    return xc_turns_take(p->turns, chunk % 2, lane);
}

static xcopy_status move_chunks(const relay *r, passage *p)
{
    for (uint64_t chunk = 0; chunk < p->gpu.chunks.count; chunk++) {
        p->gpu.lane = r->lanes[chunk % 2];
        if (p->up)
            XC_TRY(cross(r, p, chunk));
        XC_TRY(xc_staged_move(&p->gpu, chunk,
                              (uint8_t *)r->buffers.device + chunk % 2 * r->buffer_bytes));
        if (!p->up)
            XC_TRY(cross(r, p, chunk));
    }
    return XCOPY_OK;
}

static xcopy_status pass(const relay *r, const xc_transfer *transfer)
{
    passage p = {.up = transfer->packed_as == XC_SRC};
    p.host = p.gpu = (xc_leg){.transfer = *transfer,
                              .chunks = xc_staged_chunking(transfer, r->buffer_bytes),
                              .lists = r->lists};
    (p.up ? &p.host : &p.gpu)->inbound = true;
    if (r->by_cpu)
        XC_TRY(xc_turns_open(transfer, r->buffer_bytes, r->buffers.pinned, &p.turns));

    const bool both = p.gpu.chunks.count > 1;
    xcopy_status status = both ? r->host->lane_follow(r->lanes[1], r->lanes[0]) : XCOPY_OK;
    if (status == XCOPY_OK)
        status = move_chunks(r, &p);
    xc_turns_close(p.turns);
    return both ? join(r->host, (xcopy_lane **)r->lanes, status) : status;
}

/* Device lists are settled at the start of the memory, for as many entries at a time as fit. */
static xcopy_status pass_all(relay *r, const xcopy_request *request, uint64_t bytes)
{
    const bool ordered = xc_lists_ordered(request);
    const uint64_t total = ordered ? *xc_request_lists(request).bound : 0;
    const uint64_t step = xc_min(total, bytes / LIST_SHARE / XC_SETTLE_ENTRY_BYTES);
    const uint64_t head = ordered ? xc_settle_bytes(step) : 0;
    const xcopy_scratch room = r->buffers;
    r->buffers = (xcopy_scratch){(uint8_t *)room.pinned + head, (uint8_t *)room.device + head};
    const uint64_t share = xc_max(xc_staged_footprint(request) / LEAST_CHUNKS, LEAST_CHUNK);
    r->buffer_bytes = xc_min(xc_min((bytes - head) / 2, r->swap->staged.chunk), share);
    r->buffer_bytes -= r->buffer_bytes % XC_STAGED_ALIGNMENT;

    const xc_end end = xc_host_end(request);
    xc_transfer transfer = {&r->swap->staged,   request,
                            .packed_as = end,   .expanded = end == XC_DST,
                            .on_gpu = true,     .by_entry = xc_swap_by_entry(request),
                            .in_place = ordered};
    if (!ordered)
        return pass(r, &transfer);
    xcopy_request part;
    transfer.request = &part;
    for (; transfer.first < total; transfer.first += step) {
        XC_TRY(xc_swap_settle(r->swap, request, r->lanes[0], transfer.first,
                              xc_min(step, total - transfer.first), room, r->by_cpu, &part));
        XC_TRY(pass(r, &transfer));
    }
    return XCOPY_OK;
}

/*
 * All the memory makes for half as many calls to the driver. But once a transfer has found none,
 * each takes half for a while, so that one can go each way.
 */
static xcopy_status take_memory(xc_swap *swap, const xcopy_request *request, xcopy_lane *lane,
                                xcopy_scratch *memory, uint64_t *bytes)
{
    const xcopy_host *host = swap->staged.engine.host;
    const uint32_t flags =
        XCOPY_SCRATCH_DEVICE | XCOPY_SCRATCH_BOUNCE | XCOPY_SCRATCH_NOW | XCOPY_SCRATCH_ORDERED;
    const uint64_t most = host->ordered_limit / 2;
    const uint64_t half = most / 2 - most / 2 % XC_STAGED_ALIGNMENT, now = xc_now_ns();
    xcopy_status status = XCOPY_NOT_READY;
    if (most < LEAST_MEMORY || now < swap->starved_until)
        return status;
    if (request->bytes > half && swap->staged.chunk > half / 2 && now >= swap->crowded_until)
        status = host->scratch(lane, *bytes = 2 * half, flags, memory);
    if (status == XCOPY_NOT_READY)
        status = host->scratch(lane, *bytes = half, flags, memory);
    if (status == XCOPY_NOT_READY)
        swap->crowded_until = now + CROWDED_NS;
    if (status != XCOPY_ERR_NO_MEMORY)
        return status;
    /* Servers give all of the GPU's memory to their cache, and the kernel needs none. */
    host->log(host, XCOPY_LOG_WARN, "swaps go by a kernel for a minute: %s", host->error_message());
    swap->starved_until = now + STARVED_NS;
    return XCOPY_NOT_READY;
}

xcopy_status xc_swap_relay(xc_swap *swap, const xcopy_request *request, xcopy_lane *lane,
                           bool by_cpu)
{
    const xcopy_host *host = swap->staged.engine.host;
    relay r = {swap, host, {lane}, by_cpu};
    uint64_t bytes = 0;
    XC_TRY(take_memory(swap, request, lane, &r.buffers, &bytes));
    XC_TRY(host->lane_second(lane, &r.lanes[1]));

    /* A chunk's lists are at most three values for each entry, and fit in its buffer. */
    const xc_lists lists = xc_request_lists(request);
    r.lists = malloc(xc_min((lists.count ? *lists.bound : 1) * 3 * sizeof *r.lists, bytes / 2));
    const xcopy_status status = r.lists ? pass_all(&r, request, bytes)
                                        : host->fail(XCOPY_ERR_NO_MEMORY, "no memory for lists");
    free(r.lists);
    host->lane_close(r.lanes[1]);
    return status;
}
