#include "common/host/array.h"

uint8_t **xc_host_array_tile(const xc_host_array *array, uint32_t level, uint64_t x, uint64_t y,
                             uint64_t z)
{
    const xc_host_level *layout = &array->level[level];
    const uint64_t row = (z >> array->shift_z) * layout->tiles_y + (y >> array->shift_y);
    return &array->tiles[layout->first_tile + row * layout->tiles_x + (x >> array->shift_x)];
}

uint8_t **xc_host_array_tail(const xcopy_array_view *view, uint64_t layer, uint64_t offset)
{
    const xc_host_array *array = view->state;
    const uint64_t page = (layer * view->info.tail_bytes + offset) / XCOPY_TILE_BYTES;
    return &array->tiles[array->first_tail_tile + page];
}

static uint8_t *advance(uint8_t *mapped, uint64_t bytes)
{
    return mapped ? mapped + bytes : NULL;
}

static xc_window whole_window(uint8_t *ptr, uint64_t row_pitch, uint64_t slice_pitch)
{
    return (xc_window){ptr, row_pitch, slice_pitch, UINT64_MAX, UINT64_MAX, UINT64_MAX};
}

static uint64_t level_offset(const xc_host_level *level, uint64_t x, uint64_t y, uint64_t z)
{
    return level->offset + z * level->slice_pitch + y * level->row_pitch + x;
}

static xc_window tile_window(const xc_host_array *array, const xcopy_box_side *side)
{
    const uint64_t width = UINT64_C(1) << array->shift_x, x = side->x & (width - 1);
    const uint64_t height = UINT64_C(1) << array->shift_y, y = side->y & (height - 1);
    const uint64_t depth = UINT64_C(1) << array->shift_z, z = side->z & (depth - 1);
    uint8_t *tile = *xc_host_array_tile(array, side->level, side->x, side->y, side->z);
    return (xc_window){
        .ptr = advance(tile, (z * height + y) * width + x),
        .row_pitch = width,
        .slice_pitch = width * height,
        .width = width - x,
        .height = height - y,
        .depth = depth - z,
    };
}

/* One row at a time, since a page of the tail can end anywhere in one. */
static xc_window tail_window(const xc_host_array *array, const xcopy_box_side *side)
{
    const uint32_t layer = side->array->info.tail_count > 1 ? side->z : 0;
    const uint64_t at = level_offset(&array->level[side->level], side->x, side->y, side->z - layer);
    return (xc_window){
        .ptr = advance(*xc_host_array_tail(side->array, layer, at), at % XCOPY_TILE_BYTES),
        .width = XCOPY_TILE_BYTES - at % XCOPY_TILE_BYTES,
        .height = 1,
        .depth = 1,
    };
}

xc_window xc_host_window(const xcopy_box_side *side)
{
    if (!side->array)
        return whole_window(side->ptr, side->row_pitch, side->slice_pitch);
    const xc_host_array *array = side->array->state;
    if (array->tiles)
        return side->level < side->array->info.tail_level ? tile_window(array, side)
                                                          : tail_window(array, side);
    const xc_host_level *level = &array->level[side->level];
    return whole_window(advance(array->base, level_offset(level, side->x, side->y, side->z)),
                        level->row_pitch, level->slice_pitch);
}
