/*
 * What a chunk is, for each operation.
 *
 * Both legs read the request's lists and leave out the same skipped and bad entries, so they agree
 * on where each of the others lies in the buffer, and no backend ever sees a bad one.
 */
#include "common/runs.h"
#include "common/tile.h"
#include "staged/staged.h"

#define PAYLOAD_ALIGNMENT 256
#define ENTRY_LIST_BYTES sizeof(int64_t)      /* an index */
#define TILE_LIST_BYTES (3 * sizeof(int64_t)) /* x, y and an image */

uint64_t xc_staged_footprint(const xcopy_request *request)
{
    const uint64_t bytes = request->bytes + PAYLOAD_ALIGNMENT;
    if (request->op == XCOPY_OP_MEMCPY3D)
        return bytes + request->memcpy3d.count * XC_SPLIT_GRAIN;
    if (request->op == XCOPY_OP_DMA)
        return bytes + request->dma.count * request->dma.layers * ENTRY_LIST_BYTES;
    return bytes + request->gather_scatter.count * TILE_LIST_BYTES;
}

/* The payload that fits in a buffer, if each item also takes `list_bytes`. */
static uint64_t payload_room(uint64_t buffer_bytes, uint64_t item_bytes, uint64_t list_bytes)
{
    const uint64_t room = buffer_bytes - PAYLOAD_ALIGNMENT;
    const uint64_t items = room / (item_bytes + list_bytes);
    return items ? items * item_bytes : room - list_bytes;
}

xc_cut xc_staged_cut(const xcopy_request *request, uint64_t buffer_bytes)
{
    xc_cut cut = {0};
    if (request->op == XCOPY_OP_MEMCPY3D) {
        cut.boxes = xc_chunks_start(&request->memcpy3d, buffer_bytes);
        cut.count = xc_chunks_count(cut.boxes);
        return cut;
    }
    if (request->op == XCOPY_OP_DMA) {
        const xcopy_dma_work *work = &request->dma;
        const uint64_t room = payload_room(buffer_bytes, work->length, ENTRY_LIST_BYTES);
        cut.split = xc_split_grid(work->length, work->count, work->layers, room);
        cut.list_bytes = cut.split.step[1] * ENTRY_LIST_BYTES;
    } else {
        const xcopy_tile_work *work = &request->gather_scatter;
        const uint64_t tile = (uint64_t)work->tile_width * work->tile_height * work->pixel_size;
        const uint64_t room = payload_room(buffer_bytes, tile, TILE_LIST_BYTES) / work->pixel_size;
        cut.split = xc_split_grid(work->tile_width, work->tile_height, work->count, room);
        cut.list_bytes = cut.split.step[2] * TILE_LIST_BYTES;
    }
    cut.list_bytes = xc_round_up(cut.list_bytes, PAYLOAD_ALIGNMENT);
    cut.count = cut.split.count;
    return cut;
}

static xcopy_list_view host_list(const int64_t *values)
{
    return (xcopy_list_view){values, sizeof *values, {XCOPY_KIND_HOST, XCOPY_HOST}};
}

static xcopy_status move_boxes(xc_leg *leg, uint64_t chunk, uint8_t *payload)
{
    xcopy_box part;
    const xcopy_memcpy3d_work work = xc_chunks_at(&leg->cut.boxes, chunk, &part);
    xc_leg_boxes batch;
    batch.leg = leg;
    batch.count = 0;
    for (const xcopy_box *box = work.boxes; box < work.boxes + work.count; box++) {
        const xcopy_status status = xc_leg_add_box(&batch, *box, payload);
        if (status != XCOPY_OK)
            return status;
        payload += xc_chunk_box_bytes(box);
    }
    return xc_leg_flush_boxes(&batch);
}

/* Lists this leg's index of each entry that runs, and says whether they rise by one. */
static uint64_t list_entries(xc_leg *leg, const xc_part *part, int64_t *list, bool *consecutive)
{
    const xcopy_dma_work work = leg->request->dma;
    const bool inbound = leg->inbound;
    uint64_t count = 0, jumps = 0;
    for (uint64_t entry = part->y; entry < part->y + part->height; entry++) {
        uint64_t src, dst;
        if (!xc_entry_read(&work, entry, &src, &dst, &leg->fault))
            continue;
        list[count] = (int64_t)(inbound ? src : dst);
        jumps += list[count] != list[0] + (int64_t)count;
        count++;
    }
    *consecutive = !jumps;
    return count;
}

static xcopy_status move_blocks(xc_leg *leg, const xc_part *part, int64_t *list, uint8_t *payload)
{
    bool consecutive;
    const uint64_t count = list_entries(leg, part, list, &consecutive);
    if (!count)
        return XCOPY_OK;

    xcopy_elements own = leg->inbound ? leg->request->dma.src : leg->request->dma.dst;
    const uint64_t first = consecutive ? (uint64_t)list[0] : 0;
    uint8_t *own_bases[XCOPY_MAX_LAYERS], *bounce_bases[XCOPY_MAX_LAYERS];
    for (uint64_t layer = 0; layer < part->depth; layer++) {
        own_bases[layer] = own.bases[part->z + layer] + first * own.stride + part->x;
        bounce_bases[layer] = payload + layer * count * part->width;
    }
    own.bases = own_bases;
    own.count -= first;
    own.index = host_list(consecutive ? NULL : list);
    const xcopy_elements bounce = {bounce_bases, part->width, count, host_list(NULL)};
    return xc_leg_copy_blocks(leg, &(xcopy_dma_work){.src = leg->inbound ? own : bounce,
                                                     .dst = leg->inbound ? bounce : own,
                                                     .length = part->width,
                                                     .count = count,
                                                     .layers = (uint32_t)part->depth});
}

/* The leg on the images' side is a gather or scatter itself, with the buffer as its tiles. */
static xcopy_status move_images(xc_leg *leg, const xc_part *part, int64_t *origins,
                                uint8_t *payload)
{
    const xcopy_tile_work *whole = &leg->request->gather_scatter;
    int64_t *images = origins + 2 * part->depth;
    uint64_t count = 0;
    for (uint64_t entry = part->z; entry < part->z + part->depth; entry++) {
        xc_tile tile;
        if (!xc_tile_locate(whole, entry, &tile, &leg->fault))
            continue;
        origins[2 * count] = tile.x.origin + (int64_t)part->x;
        origins[2 * count + 1] = tile.y.origin + (int64_t)part->y;
        images[count++] = tile.image - whole->images;
    }
    if (!count)
        return XCOPY_OK;

    xcopy_tile_work work = *whole;
    work.tiles = payload;
    work.tile_width = (uint32_t)part->width;
    work.tile_height = (uint32_t)part->height;
    work.row_pitch = part->width * work.pixel_size;
    work.tile_stride = part->height * work.row_pitch;
    work.count = count;
    work.origins = host_list(origins);
    work.image_index = host_list(whole->image_index.ptr ? images : NULL);
    work.mask_x = work.mask_y = work.shift_x = work.shift_y = 0;
    work.yx = false;
    return xc_leg_copy_tiles(leg, &work);
}

/* The leg on the tiles' side is a box for each stretch of tiles that run. */
static xcopy_status move_tiles(xc_leg *leg, const xc_part *part, uint8_t *payload)
{
    const xcopy_tile_work *work = &leg->request->gather_scatter;
    const xcopy_box_side tiles = {work->tiles, work->row_pitch, work->tile_stride};
    const uint64_t end = part->z + part->depth;
    xc_leg_boxes batch;
    batch.leg = leg;
    batch.count = 0;
    for (uint64_t first = part->z; first < end; first++) {
        xcopy_box box = {.width = part->width * work->pixel_size, .height = part->height};
        xc_tile tile;
        while (first + box.depth < end &&
               xc_tile_locate(work, first + box.depth, &tile, &leg->fault))
            box.depth++;
        if (!box.depth)
            continue;
        box.src = box.dst = xc_side_moved(tiles, part->x * work->pixel_size, part->y, first);
        const xcopy_status status = xc_leg_add_box(&batch, box, payload);
        if (status != XCOPY_OK)
            return status;
        payload += box.width * box.height * box.depth;
        first += box.depth;
    }
    return xc_leg_flush_boxes(&batch);
}

xcopy_status xc_staged_move(xc_leg *leg, uint64_t chunk, uint8_t *buffer)
{
    if (leg->request->op == XCOPY_OP_MEMCPY3D)
        return move_boxes(leg, chunk, buffer);
    const xc_part part = xc_split_part(&leg->cut.split, chunk);
    uint8_t *payload = buffer + leg->cut.list_bytes;
    if (leg->request->op == XCOPY_OP_DMA)
        return move_blocks(leg, &part, (int64_t *)buffer, payload);
    if (leg->inbound == leg->request->gather_scatter.scatter)
        return move_tiles(leg, &part, payload);
    return move_images(leg, &part, (int64_t *)buffer, payload);
}
