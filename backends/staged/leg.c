/* Hands one leg of a chunk to the CPU, or as a request of its own to another backend. */
#include "staged/staged.h"

/* Below these runs, a copy engine is slower than the link: for one box, and for separate pieces. */
#define NARROW_ROW 256
#define NARROW_PIECE (UINT64_C(256) << 10)

static bool is_narrow(const xcopy_request *request)
{
    const bool one_box = request->op == XCOPY_OP_MEMCPY3D && request->memcpy3d.count == 1 &&
                         request->memcpy3d.boxes->depth == 1;
    return request->count > 1 && request->run < (one_box ? NARROW_ROW : NARROW_PIECE);
}

xcopy_status xc_staged_hand_over(const xc_staged *staged, const xcopy_request *request,
                                 xcopy_lane *lane)
{
    const xcopy_host *host = staged->engine.host;
    const bool narrow = staged->via_narrow && is_narrow(request);
    xcopy_peer *const peers[] = {narrow ? staged->via_narrow : staged->via,
                                 narrow ? staged->via : staged->via_narrow};
    const char *reasons[] = {"not set", "not set"};
    for (int i = 0; i < 2 && peers[i]; i++) {
        reasons[i] = host->peer_supports(peers[i], request, lane);
        if (!reasons[i])
            return host->peer_run(peers[i], request, lane);
    }
    return host->fail(XCOPY_ERR_NO_ROUTE,
                      "backend %s has no way to the GPU (via: %s; via_narrow: %s)", host->name,
                      reasons[narrow], reasons[!narrow]);
}

/* Completes a request that has its work, `bytes` and `count`, and runs it on the leg's lane. */
static xcopy_status submit(xc_leg *leg, xcopy_request *request)
{
    const xcopy_place bounce = {XCOPY_KIND_PINNED, leg->lane->device, .reach = XCOPY_REACH_MAPPED};
    request->size = sizeof *request;
    request->src = leg->inbound ? leg->request->src : bounce;
    request->dst = leg->inbound ? bounce : leg->request->dst;
    request->run = request->bytes / request->count;
    request->src_run = leg->inbound ? request->run : request->bytes;
    request->dst_run = leg->inbound ? request->bytes : request->run;
    leg->in_flight = true;
    return xc_staged_hand_over(leg->staged, request, leg->lane);
}

static void side_pack(xcopy_box_side *side, const xcopy_box *box)
{
    if (box->height == 1)
        side->row_pitch = box->width;
    if (box->depth == 1)
        side->slice_pitch = side->row_pitch * box->height;
}

/* Restores the form that request.h promises, which packing one side and cutting have undone. */
static void simplify(xcopy_box *box, xcopy_box_side *own, xcopy_box_side *bounce)
{
    for (int pass = 0; pass < 2 && !own->array; pass++) {
        if (box->height == 1 && own->slice_pitch >= box->width)
            own->row_pitch = own->slice_pitch;
        if (own->slice_pitch == own->row_pitch * box->height) {
            box->height *= box->depth;
            box->depth = 1;
        }
        if (own->row_pitch == box->width) {
            box->width *= box->height;
            box->height = 1;
        }
        side_pack(own, box);
    }
    bounce->row_pitch = box->width;
    bounce->slice_pitch = box->width * box->height;
}

xcopy_status xc_leg_add_box(xc_leg_boxes *batch, xcopy_box box, uint8_t *bounce)
{
    const xc_leg *leg = batch->leg;
    xcopy_box_side *packed = leg->inbound ? &box.dst : &box.src;
    *packed = (xcopy_box_side){.ptr = bounce};
    simplify(&box, leg->inbound ? &box.src : &box.dst, packed);
    if (!leg->lane) {
        xc_host_copy_box(&leg->copier, &box);
        return XCOPY_OK;
    }
    batch->boxes[batch->count++] = box;
    return batch->count == XC_STAGED_BOXES ? xc_leg_flush_boxes(batch) : XCOPY_OK;
}

xcopy_status xc_leg_flush_boxes(xc_leg_boxes *batch)
{
    xcopy_request request = {.op = XCOPY_OP_MEMCPY3D, .memcpy3d = {batch->boxes, batch->count}};
    for (const xcopy_box *box = batch->boxes; box < batch->boxes + batch->count; box++) {
        request.bytes += box->width * box->height * box->depth;
        request.count += box->height * box->depth;
    }
    batch->count = 0;
    return request.count ? submit(batch->leg, &request) : XCOPY_OK;
}

xcopy_status xc_leg_copy_blocks(xc_leg *leg, const xcopy_dma_work *work)
{
    if (!leg->lane) {
        const xc_part all = {.width = work->length, .height = work->count, .depth = work->layers};
        xc_host_copy_blocks(&leg->copier, work, &all, &leg->fault);
        return XCOPY_OK;
    }
    const xcopy_elements *own = leg->inbound ? &work->src : &work->dst;
    const bool flat = !own->index.ptr && own->stride == work->length;
    return submit(leg, &(xcopy_request){.op = XCOPY_OP_DMA,
                                        .bytes = work->length * work->count * work->layers,
                                        .count = (flat ? 1 : work->count) * work->layers,
                                        .dma = *work});
}

xcopy_status xc_leg_copy_tiles(xc_leg *leg, const xcopy_tile_work *work)
{
    if (!leg->lane) {
        const xc_part all = {
            .width = work->tile_width, .height = work->tile_height, .depth = work->count};
        xc_host_copy_tiles(&leg->copier, work, &all, &leg->fault);
        return XCOPY_OK;
    }
    return submit(leg, &(xcopy_request){.op = XCOPY_OP_GATHER_SCATTER,
                                        .bytes = work->tile_stride * work->count,
                                        .count = work->tile_height * work->count,
                                        .gather_scatter = *work});
}
