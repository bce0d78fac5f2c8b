/* Gathers and scatters tiles. */
#include <string.h>

#include "common/host/array.h"
#include "common/host/copy.h"
#include "common/tile.h"

/* A rectangle of a tile, and the pixels that fill it. */
typedef struct patch {
    uint8_t *dst;
    ptrdiff_t dst_pitch;
    const uint8_t *src;
    ptrdiff_t step_x, step_y; /* bytes from one source pixel to the next: may be 0, or negative */
    size_t pixel, width, height;
} patch;

/* Repeats one pixel along a row, doubling what is there. */
static void repeat_pixel(uint8_t *dst, const uint8_t *src, size_t pixel, size_t bytes)
{
    if (pixel == 1) {
        memset(dst, *src, bytes);
        return;
    }
    memcpy(dst, src, pixel);
    for (size_t done = pixel; done < bytes; done *= 2)
        memcpy(dst + done, dst, xc_min(done, bytes - done));
}

/* Fills the first `height` rows of a patch whose source is repeated or mirrored along x. */
static void paint_pixels(const xc_host_copier *copier, const patch *p, size_t height)
{
    const ptrdiff_t pixel = (ptrdiff_t)p->pixel;
    /* A call costs as much as several pixels, so a thin border goes column by column. */
    if (p->width < 8 && p->width < height) {
        for (ptrdiff_t x = 0; x < (ptrdiff_t)p->width; x++)
            xc_host_copy_rows(copier, p->dst + x * pixel, p->dst_pitch, p->src + x * p->step_x,
                              p->step_y, p->pixel, height);
        return;
    }
    const bool repeat = p->step_x == 0 && (p->pixel == 1 || p->width >= 64);
    for (ptrdiff_t y = 0; y < (ptrdiff_t)height; y++) {
        uint8_t *dst = p->dst + y * p->dst_pitch;
        const uint8_t *src = p->src + y * p->step_y;
        if (repeat)
            repeat_pixel(dst, src, p->pixel, p->width * p->pixel);
        else
            xc_host_copy_rows(copier, dst, pixel, src, p->step_x, p->pixel, p->width);
    }
}

static void paint(const xc_host_copier *copier, const patch *p)
{
    const size_t bytes = p->width * p->pixel;
    if (p->step_x > 0) {
        xc_host_copy_rows(copier, p->dst, p->dst_pitch, p->src, p->step_y, bytes, p->height);
        return;
    }
    const xc_host_copier cached = {.isa = copier->isa};
    const bool rows_alike = p->step_y == 0 && p->height > 1;
    paint_pixels(&cached, p, rows_alike ? 1 : p->height);
    if (rows_alike)
        xc_host_copy_rows(&cached, p->dst + p->dst_pitch, p->dst_pitch, p->dst, 0, bytes,
                          p->height - 1);
}

/* Shortens a span to a window, which reaches `room` pixels forwards and none backwards. */
static void span_clip(xc_span *span, uint64_t room)
{
    if (room != UINT64_MAX && span->step != 0)
        span->count = span->step < 0 ? 1 : (uint32_t)xc_min(span->count, room);
}

static xc_window image_window(const xcopy_tile_work *work, const xc_tile *tile, int64_t x,
                              int64_t y)
{
    const xcopy_box_side side =
        xc_plane_side(tile->image, work->pixel_size, (uint32_t)x, (uint32_t)y);
    return xc_host_window(&side);
}

/* Fills the rows of `down`, which start at row `y` of the tile. */
static void gather_band(const xc_host_copier *copier, const xcopy_tile_work *work,
                        const xc_tile *tile, uint32_t y, xc_span down)
{
    static const uint8_t unmapped[XCOPY_MAX_PIXEL];
    xc_span across;
    for (uint32_t x = 0; x < tile->x.length; x += across.count) {
        across = xc_tile_span(&tile->x, work->padding, x);
        patch p = {.dst = xc_tile_side(work, tile, x, y).ptr,
                   .dst_pitch = (ptrdiff_t)work->row_pitch,
                   .src = work->value,
                   .pixel = work->pixel_size,
                   .height = down.count};
        if (across.from >= 0 && down.from >= 0) {
            const xc_window window = image_window(work, tile, across.from, down.from);
            if (window.width != UINT64_MAX)
                span_clip(&across, window.width / work->pixel_size);
            p.src = window.ptr ? window.ptr : unmapped;
            p.step_x = window.ptr ? across.step * (ptrdiff_t)work->pixel_size : 0;
            p.step_y = window.ptr ? down.step * (ptrdiff_t)window.row_pitch : 0;
        }
        p.width = across.count;
        paint(copier, &p);
    }
}

static void gather_padded(const xc_host_copier *copier, const xcopy_tile_work *work,
                          const xc_tile *tile)
{
    xc_span down;
    for (uint32_t y = 0; y < tile->y.length; y += down.count) {
        down = xc_tile_span(&tile->y, work->padding, y);
        if (down.from >= 0)
            span_clip(&down, image_window(work, tile, 0, down.from).height);
        gather_band(copier, work, tile, y, down);
    }
}

/* The usual tile: in linear memory, and with no border. */
static void copy_inside(const xc_host_copier *copier, const xcopy_tile_work *work,
                        const xc_tile *tile)
{
    const ptrdiff_t tile_pitch = (ptrdiff_t)work->row_pitch;
    const ptrdiff_t image_pitch = (ptrdiff_t)tile->image->row_pitch;
    const size_t pixel = work->pixel_size, width = tile->x.length * pixel, height = tile->y.length;
    uint8_t *image = tile->image->ptr + tile->y.first * image_pitch + tile->x.first * pixel;
    if (work->scatter)
        xc_host_copy_rows(copier, image, image_pitch, tile->ptr, tile_pitch, width, height);
    else
        xc_host_copy_rows(copier, tile->ptr, tile_pitch, image, image_pitch, width, height);
}

void xc_host_copy_tiles(const xc_host_copier *copier, const xcopy_tile_work *work,
                        const xc_part *part, uint64_t *fault)
{
    const bool whole = part->width == work->tile_width && part->height == work->tile_height;
    for (uint64_t entry = part->z; entry < part->z + part->depth; entry++) {
        xc_tile tile;
        xcopy_box box;
        if (!xc_tile_locate(work, entry, &tile, fault))
            continue;
        if (!whole)
            xc_tile_crop(work, &tile, (uint32_t)part->x, (uint32_t)part->y, (uint32_t)part->width,
                         (uint32_t)part->height);
        const bool inside = xc_tile_is_inside(&tile);
        if (inside && !tile.image->array)
            copy_inside(copier, work, &tile);
        else if (!inside && !work->scatter)
            gather_padded(copier, work, &tile);
        else if (xc_tile_interior(work, &tile, &box))
            xc_host_copy_box(copier, &box);
    }
}
