/*
 * Requests with any value in any field. They name memory only by buffer, since the bounds of a raw
 * pointer and the length of a list are the caller's to keep.
 */
#include "world.h"

static xcopy_side draw_side(world *w)
{
    xcopy_side side = {0};
    const uint32_t form = draw_below(w, 64);
    if (form % 4 == 3)
        side.array = draw_array(w);
    if (form % 4 != 3 || form == 63)
        side.buffer = draw_buffer(w);
    uint64_t *const fields[] = {&side.x,      &side.y,         &side.z,
                                &side.offset, &side.row_pitch, &side.slice_pitch};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        *fields[i] = draw_rare(w);
    side.level = (uint32_t)draw_rare(w);
    side.layer = (uint32_t)draw_rare(w);
    return side;
}

xcopy_memcpy3d_params draw_box(world *w)
{
    xcopy_memcpy3d_params box = {sizeof box};
    box.width = 1 + draw_number(w);
    box.height = 1 + draw_number(w);
    box.depth = 1 + draw_rare(w);
    box.src = draw_side(w);
    box.dst = draw_side(w);
    return box;
}

static xcopy_buffer_array draw_elements(world *w, xcopy_layer layers[BATCH_MAX])
{
    xcopy_buffer_array it = {0};
    it.element_size = 1 + draw_number(w);
    it.count = 1 + draw_number(w);
    it.offset = draw_rare(w);
    it.stride = draw_rare(w);
    it.layer_stride = draw_rare(w);
    if (draw_below(w, 4) != 3) {
        it.buffer = draw_buffer(w);
        it.layer_count = draw_rare(w);
        return it;
    }
    it.layers = layers;
    it.layer_count = draw_below(w, BATCH_MAX + 1);
    for (int i = 0; i < BATCH_MAX; i++) {
        layers[i] = (xcopy_layer){.buffer = draw_buffer(w)};
        layers[i].offset = draw_number(w);
    }
    return it;
}

/* Between the layers of two different arrays, overlap is the caller's to avoid. */
static void keep_apart(const world *w, xcopy_dma_params *p, xcopy_layer layers[2][BATCH_MAX])
{
    xcopy_buffer_array *const sides[] = {&p->src, &p->dst};
    if (p->src.layer_count <= 1 && p->dst.layer_count <= 1)
        return;
    for (int s = 0; s < 2; s++) {
        sides[s]->buffer = sides[s]->buffer ? w->buffers[s] : NULL;
        for (int i = 0; sides[s]->layers && i < BATCH_MAX; i++)
            layers[s][i].buffer = w->buffers[s];
    }
}

xcopy_dma_params draw_dma(world *w, xcopy_layer layers[2][BATCH_MAX])
{
    xcopy_dma_params p = {sizeof p};
    p.count = draw_number(w);
    p.src = draw_elements(w, layers[0]);
    p.dst = draw_elements(w, layers[1]);
    keep_apart(w, &p, layers);
    p.src_offset = draw_rare(w);
    p.dst_offset = draw_rare(w);
    p.length = draw_rare(w);
    p.src_layer = (uint32_t)draw_rare(w);
    p.dst_layer = (uint32_t)draw_rare(w);
    p.layer_count = (uint32_t)draw_rare(w);
    p.src_index = draw_list(w, 0, p.count);
    p.dst_index = draw_list(w, 1, p.count);
    p.live_count = draw_list(w, 2, 1);
    return p;
}

static xcopy_plane draw_plane(world *w)
{
    xcopy_plane plane = {0};
    if (draw_below(w, 4) == 3) {
        plane.array = draw_array(w);
        plane.width = (uint32_t)draw_rare(w);
        plane.height = (uint32_t)draw_rare(w);
        plane.pixel_size = (uint32_t)draw_rare(w);
    } else {
        plane.buffer = draw_buffer(w);
        plane.width = (uint32_t)(1 + draw_number(w));
        plane.height = (uint32_t)(1 + draw_number(w));
        plane.pixel_size = (uint32_t)(1 + draw_rare(w));
    }
    plane.offset = draw_rare(w);
    plane.row_pitch = draw_rare(w);
    plane.subsample_x = (uint16_t)draw_rare(w);
    plane.subsample_y = (uint16_t)draw_rare(w);
    plane.level = (uint32_t)draw_rare(w);
    plane.layer = (uint32_t)draw_rare(w);
    return plane;
}

xcopy_tiles_params draw_tiles(world *w, xcopy_image images[BATCH_MAX])
{
    xcopy_tiles_params p = {sizeof p, .images = images};
    p.count = draw_number(w);
    p.tile_width = (uint32_t)(1 + draw_number(w));
    p.tile_height = (uint32_t)(1 + draw_number(w));
    p.padding = (xcopy_padding)draw_below(w, 6);
    p.flags = (uint32_t)draw_rare(w);
    p.image_count = draw_below(w, BATCH_MAX + 1);
    p.origins = draw_list(w, 0, p.count > LIST_MAX ? UINT64_MAX : 2 * p.count);
    p.image_index = draw_list(w, 1, p.count);
    p.live_count = draw_list(w, 2, 1);

    memset(images, 0, BATCH_MAX * sizeof *images);
    const uint64_t planes = 1 + draw_rare(w) % XCOPY_MAX_PLANES;
    for (uint64_t plane = 0; plane < planes; plane++) {
        for (uint64_t i = 0; i == 0 || i < p.image_count; i++)
            images[i].planes[plane] = draw_plane(w);
        xcopy_tile_buffer *tiles = &p.tiles[plane];
        tiles->buffer = plane && draw_below(w, 2) ? NULL : draw_buffer(w);
        tiles->offset = draw_rare(w);
        tiles->row_pitch = draw_rare(w);
        tiles->tile_stride = draw_rare(w);
    }
    return p;
}

/* Often a multiple of 16, 32, ... 256, which are the sides of tiles. */
static uint32_t draw_coordinate(world *w)
{
    const uint32_t form = draw_below(w, 32);
    return form < 20 ? form % 4 << (4 + form / 4) : (uint32_t)draw_number(w);
}

xcopy_region draw_region(world *w)
{
    xcopy_region region;
    region.level = (uint32_t)draw_rare(w);
    region.layer = (uint32_t)draw_rare(w);
    uint32_t *const fields[] = {&region.x,     &region.y,      &region.z,
                                &region.width, &region.height, &region.depth};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        *fields[i] = draw_coordinate(w);
    return region;
}

static uint64_t draw_tile_bytes(world *w)
{
    const uint64_t whole = draw_rare(w) * XCOPY_TILE_BYTES;
    return whole + draw_rare(w);
}

xcopy_map_params draw_mapping(world *w)
{
    xcopy_map_params p = {sizeof p};
    p.array = draw_array(w);
    p.pool = draw_pool(w);
    p.part = (xcopy_map_part)draw_below(w, 4);
    p.region = draw_region(w);
    p.device_mask = (uint32_t)draw_rare(w);
    p.pool_offset = draw_tile_bytes(w);
    p.tail_offset = draw_tile_bytes(w);
    p.tail_bytes = draw_tile_bytes(w);
    return p;
}
