/* Copies a box between linear memory and host arrays. */
#include <string.h>

#include "common/host/array.h"
#include "common/host/copy.h"

static void copy_linear(const xc_host_copier *copier, const xcopy_box *box)
{
    const xcopy_box_side *src = &box->src, *dst = &box->dst;
    const bool dense = src->row_pitch == box->width && dst->row_pitch == box->width;
    const uint64_t width = dense ? box->width * box->height : box->width;
    const uint64_t height = dense ? 1 : box->height;
    for (uint64_t z = 0; z < box->depth; z++)
        xc_host_copy_rows(copier, dst->ptr + z * dst->slice_pitch, (ptrdiff_t)dst->row_pitch,
                          src->ptr + z * src->slice_pitch, (ptrdiff_t)src->row_pitch, width,
                          height);
}

static void clear_linear(const xcopy_box *box)
{
    for (uint64_t z = 0; z < box->depth; z++)
        for (uint64_t y = 0; y < box->height; y++)
            memset(xc_side_moved(box->dst, 0, y, z).ptr, 0, box->width);
}

static xcopy_box_side window_side(const xc_window *window)
{
    return (xcopy_box_side){
        .ptr = window->ptr, .row_pitch = window->row_pitch, .slice_pitch = window->slice_pitch};
}

/* Copies from (x, y, z) of the box as far as both sides are linear, and returns how far that is. */
static xcopy_box copy_window(const xc_host_copier *copier, const xcopy_box *box, uint64_t x,
                             uint64_t y, uint64_t z)
{
    const xcopy_box_side src_side = xc_side_moved(box->src, x, y, z);
    const xcopy_box_side dst_side = xc_side_moved(box->dst, x, y, z);
    const xc_window src = xc_host_window(&src_side), dst = xc_host_window(&dst_side);
    const xcopy_box piece = {
        .src = window_side(&src),
        .dst = window_side(&dst),
        .width = xc_min(box->width - x, xc_min(src.width, dst.width)),
        .height = xc_min(box->height - y, xc_min(src.height, dst.height)),
        .depth = xc_min(box->depth - z, xc_min(src.depth, dst.depth)),
    };
    if (dst.ptr && src.ptr)
        copy_linear(copier, &piece);
    else if (dst.ptr)
        clear_linear(&piece);
    return piece;
}

void xc_host_copy_box(const xc_host_copier *copier, const xcopy_box *box)
{
    if (!box->src.array && !box->dst.array) {
        copy_linear(copier, box);
        return;
    }
    xcopy_box done = {0};
    for (uint64_t z = 0; z < box->depth; z += done.depth)
        for (uint64_t y = 0; y < box->height; y += done.height)
            for (uint64_t x = 0; x < box->width; x += done.width)
                done = copy_window(copier, box, x, y, z);
}
