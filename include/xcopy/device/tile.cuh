/* Part of device.cuh: checks a kernel's tile, and transfers each of its planes. */
#ifndef XCOPY_DEVICE_TILE_CUH
#define XCOPY_DEVICE_TILE_CUH

#include <xcopy/device/channel.cuh>
#include <xcopy/device/element.cuh>

/* A length in a subsampled plane's pixels, rounded up. */
XCOPY_DEVICE unsigned xcopy_tile_length(unsigned length, unsigned shift)
{
    return ((xcopy_u64)length + (1u << shift) - 1) >> shift;
}

/* The report of what is wrong with a tile that has `room` bytes to lie in, or 0. */
XCOPY_DEVICE xcopy_u64 xcopy_tile_check(const xcopy_handle &handle, const xcopy_tile &tile,
                                        xcopy_u64 room)
{
    if ((xcopy_u64)tile.image >= handle.image_count)
        return xcopy_report(XCOPY_CAUSE_IMAGE, 0, tile.image);
    if ((unsigned)tile.padding > XCOPY_PAD_WRAP)
        return xcopy_report(XCOPY_CAUSE_PADDING, 0, (int)tile.padding);
    xcopy_u64 left = room;
#pragma unroll 1
    for (const xcopy_handle_plane &plane : handle.images[tile.image].planes) {
        if (plane.form == XCOPY_PLANE_NONE)
            break;
        if (tile.x & ((1 << plane.shift_x) - 1))
            return xcopy_report(XCOPY_CAUSE_ORIGIN, tile.image, tile.x);
        if (tile.y & ((1 << plane.shift_y) - 1))
            return xcopy_report(XCOPY_CAUSE_ORIGIN, tile.image, tile.y);
        const xcopy_u64 row =
            (xcopy_u64)xcopy_tile_length(tile.width, plane.shift_x) * plane.pixel_size;
        const xcopy_u64 bytes = row * xcopy_tile_length(tile.height, plane.shift_y);
        if (row >> 31 || bytes > left)
            return xcopy_report(XCOPY_CAUSE_TILE_SIZE, 0, room);
        left -= bytes;
    }
    return 0;
}

XCOPY_DEVICE xcopy_window xcopy_tile_window(const xcopy_handle_plane &plane, const xcopy_tile &tile,
                                            xcopy_u64 start, unsigned region, bool scatter)
{
    const xcopy_padding padding = scatter ? XCOPY_PAD_CONSTANT : tile.padding;
    const unsigned width = xcopy_tile_length(tile.width, plane.shift_x);
    const unsigned height = xcopy_tile_length(tile.height, plane.shift_y);
    return {start,
            width * plane.pixel_size,
            region,
            xcopy_axis_cut(tile.x >> plane.shift_x, width, plane.width, padding),
            xcopy_axis_cut(tile.y >> plane.shift_y, height, plane.height, padding),
            padding,
            scatter};
}

template <xcopy_scope Scope>
XCOPY_DEVICE xcopy_status xcopy_tile_transfer(xcopy_channel<Scope> &channel,
                                              const xcopy_element &element, const xcopy_tile &tile,
                                              bool scatter)
{
    if (tile.image == -1 || xcopy_element_skipped(element))
        return XCOPY_OK;
    const xcopy_u64 report =
        element.report ? element.report : xcopy_tile_check(channel.handle, tile, element.bytes);
    if (report)
        return xcopy_channel_refuse(channel, report);
    if (!tile.width || !tile.height)
        return XCOPY_OK;

    xcopy_team_sync(Scope);
    xcopy_u64 start = (xcopy_u64)element.ptr;
    xcopy_status status = XCOPY_OK;
#pragma unroll 1
    for (const xcopy_handle_plane &plane : channel.handle.images[tile.image].planes) {
        if (plane.form == XCOPY_PLANE_NONE || status != XCOPY_OK)
            break;
        const xcopy_window window = xcopy_tile_window(plane, tile, start, element.region, scatter);
        start += window.row_pitch * window.y.length;
        status =
            xcopy_channel_submit(channel, xcopy_plane_begin(xcopy_team_of(Scope), plane, window));
    }
    return status;
}

#endif
