/*
 * The kernels of gather and scatter. Unless it is narrow, a row of a tile is a run of bytes for the
 * 16-byte mover, whatever the size of a pixel. Only words that reach into the border are built
 * pixel by pixel.
 */
#include "rows.h"

/* The rows of a tile that this launch moves, and where their first pixel lies in the image. */
typedef struct tile_view {
    xc_image image;
    uint64_t at;
    int64_t x, y;
    bool inside; /* all of the tile is */
} tile_view;

/* False if the tile is skipped, bad, or of an image that another launch serves. */
XC_DEVICE bool tile_find(const xc_tile_args *args, uint32_t entry, bool leads, tile_view *tile)
{
    const uint32_t position = args->entries.first + entry;
    if (!xc_entries_live(args, &args->entries, leads, position))
        return false;
    const int64_t image =
        args->image_index.values ? xc_list_read(args, args->image_index, entry) : 0;
    const int64_t x = xc_list_read(args, args->origins, 2 * entry + args->yx);
    const int64_t y = xc_list_read(args, args->origins, 2 * entry + !args->yx);

    const bool bad_image = (uint64_t)image >= args->image_count;
    if (bad_image || (x & args->mask_x) || (y & args->mask_y)) {
        xc_entries_report(&args->entries, leads && image != -1,
                          bad_image ? XCOPY_FAULT_IMAGE_INDEX : XCOPY_FAULT_ORIGIN, position);
        return false;
    }
    const uint32_t in_window = (uint32_t)image - args->first_image;
    if (in_window >= args->image_window)
        return false;

    const xcopy_padding padding = (xcopy_padding)args->padding;
    if (args->image_count == 1)
        tile->image = args->only;
    else
        tile->image = ((const xc_image *)xc_table_find(args, args->images))[in_window];
    tile->at = args->tiles + position * args->tile_stride + args->first_row * args->row_pitch;
    tile->x = x >> args->shift_x;
    tile->y = y >> args->shift_y;
    tile->inside = (tile->x | tile->y) >= 0 &&
                   tile->x <= (int64_t)tile->image.width - args->tile_width &&
                   tile->y <= (int64_t)tile->image.height - args->tile_height;
    if (!tile->inside) {
        tile->x = xcopy_border_origin(tile->x, args->tile_width, tile->image.width, padding);
        tile->y = xcopy_border_origin(tile->y, args->tile_height, tile->image.height, padding);
    }
    tile->y += args->first_row;
    return true;
}

/* The part of one axis of a tile that lies in the image. */
typedef struct tile_clip {
    uint32_t skipped; /* pixels of the tile before it */
    uint32_t first;   /* its first pixel in the image */
    uint32_t length;
} tile_clip;

XC_DEVICE tile_clip axis_clip(int64_t origin, uint32_t length, uint32_t extent)
{
    const int64_t first = origin < 0 ? 0 : origin;
    const int64_t end = origin + length < extent ? origin + length : extent;
    const tile_clip clip = {(uint32_t)(first - origin), (uint32_t)first,
                            end > first ? (uint32_t)(end - first) : 0};
    return clip;
}

/* Byte `x` of row `y`. */
XC_DEVICE xc_spot image_spot(const xc_image *image, bool array, uint64_t x, uint32_t y)
{
    if (!array)
        return xc_spot_linear(image->linear.at + y * image->linear.row_pitch + x);
    xc_spot spot = {x, image->surface};
    spot.row.y = y;
    return spot;
}

XC_DEVICE xc_bounds image_bounds(const xc_tile_args *args, const xc_image *image, bool array)
{
    const uint64_t row_bytes = (uint64_t)image->width * args->pixel_size.value;
    const xc_bounds bounds = {image_spot(image, array, 0, 0).at,
                              image_spot(image, array, row_bytes, image->height - 1).at};
    return bounds;
}

/* Aims at an item of a gathered tile. Returns its position in the row, as xc_move_aim() does. */
XC_DEVICE int32_t gather_aim(xc_move *move, const xc_tile_args *args, const tile_view *tile,
                             uint32_t item, uint32_t *row)
{
    *row = xc_divide(&item, args->slots);
    return xc_move_aim(move, xc_spot_linear(tile->at + *row * args->row_pitch),
                       args->tile_width * args->pixel_size.value, args->manner, item);
}

/* For a tile of whole words whose every load is within the image: the usual case, and the fastest.
 */
XC_DEVICE void gather_whole(xc_move *move, const xc_tile_args *args, const tile_view *tile,
                            uint64_t src, uint32_t item)
{
    const uint32_t row = xc_divide(&item, args->slots), x = item * XC_WORD;
    const xc_bounds anywhere = {0, UINT64_MAX};
    move->dst = xc_spot_linear(tile->at + row * args->row_pitch + x);
    move->to = XC_WORD;
    xc_move_fetch(move, xc_spot_linear(src + row * tile->image.linear.row_pitch + x), anywhere);
}

/* For any other tile that lies within its image. */
XC_DEVICE void gather_inside(xc_move *move, const xc_tile_args *args, const tile_view *tile,
                             bool array, uint32_t item)
{
    uint32_t row;
    const int64_t position = gather_aim(move, args, tile, item, &row);
    const uint64_t x = (uint64_t)(tile->x * args->pixel_size.value + position);
    if (!xc_move_is_empty(move))
        xc_move_fetch(move, image_spot(&tile->image, array, x, (uint32_t)tile->y + row),
                      image_bounds(args, &tile->image, array));
}

/* Builds a word whose first byte is at `position` of the tile's row; `y` is -1 for the constant. */
XC_DEVICE void gather_pixels(xc_move *move, const xc_tile_args *args, const tile_view *tile,
                             bool array, int32_t position, int64_t y)
{
    const uint32_t size = args->pixel_size.value;
    const xc_spot row = image_spot(&tile->image, array, 0, (uint32_t)y);
    uint32_t byte = (uint32_t)(position + move->from);
    int64_t pixel = tile->x + xc_divide(&byte, args->pixel_size);

    xc_move_begin_bytes(move);
    XC_ROLLED
    for (int32_t left = move->to - move->from; left > 0; pixel++, byte = 0) {
        const int64_t x =
            y < 0 ? -1 : xcopy_border_pixel(pixel, tile->image.width, (xcopy_padding)args->padding);
        XC_ROLLED
        for (; byte < size && left > 0; byte++, left--) {
            xc_word next = {args->value[byte]};
            if (x >= 0)
                next = xc_spot_load(row, row.at + (uint64_t)x * size + byte, 1);
            move->low = xc_word_push(move->low, next, 1);
        }
    }
}

/* For any tile. A row above or below the image is read from another, at full speed. */
XC_DEVICE void gather_padded(xc_move *move, const xc_tile_args *args, const tile_view *tile,
                             bool array, uint32_t item)
{
    uint32_t row;
    const int32_t position = gather_aim(move, args, tile, item, &row);
    if (xc_move_is_empty(move))
        return;
    const int64_t size = args->pixel_size.value, x = tile->x * size + position;
    const int64_t y =
        xcopy_border_pixel(tile->y + row, tile->image.height, (xcopy_padding)args->padding);
    if (y >= 0 && x + move->from >= 0 && x + move->to <= tile->image.width * size)
        xc_move_fetch(move, image_spot(&tile->image, array, (uint64_t)x, (uint32_t)y),
                      image_bounds(args, &tile->image, array));
    else
        gather_pixels(move, args, tile, array, position, y);
}

/* The words of a padded tile that lie so far inside the image that they need no check. */
typedef struct tile_core {
    uint64_t src; /* where the tile's first byte would be */
    uint32_t first_slot, slots;
    tile_clip rows;
} tile_core;

XC_DEVICE tile_core core_find(const xc_tile_args *args, const tile_view *tile)
{
    const tile_clip x = axis_clip(tile->x, args->tile_width, tile->image.width);
    const uint32_t size = args->pixel_size.value, words = x.length * size / XC_WORD;
    const tile_core core = {tile->image.linear.at + (uint64_t)tile->x * size +
                                (uint64_t)tile->y * tile->image.linear.row_pitch,
                            x.skipped * size / XC_WORD + 2,
                            args->whole && words > 3 ? words - 3 : 0,
                            axis_clip(tile->y, args->rows, tile->image.height)};
    return core;
}

/* For a frame with a border, nearly all of which is core. */
XC_DEVICE void gather_framed(xc_move *move, const xc_tile_args *args, const tile_view *tile,
                             bool array, const tile_core *core, uint32_t item)
{
    uint32_t slot = item;
    const uint32_t row = xc_divide(&slot, args->slots);
    if (!array && slot - core->first_slot < core->slots &&
        row - core->rows.skipped < core->rows.length)
        gather_whole(move, args, tile, core->src, item);
    else
        gather_padded(move, args, tile, array, item);
}

XC_DEVICE void gather(const xc_tile_args *args, const tile_view *tile, bool array, xc_items items)
{
    const uint64_t size = args->pixel_size.value, x = (uint64_t)tile->x, y = (uint64_t)tile->y;
    if (!tile->inside) {
        const tile_core core = core_find(args, tile);
        XC_MOVE_EACH(items, XC_DEPTH_REALIGN, move, item,
                     gather_framed(move, args, tile, array, &core, item))
        return;
    }
    const xc_bounds bounds = image_bounds(args, &tile->image, array);
    const uint64_t start = image_spot(&tile->image, array, x * size, (uint32_t)y).at;
    const uint64_t end =
        image_spot(&tile->image, array, (x + args->tile_width) * size, (uint32_t)y + args->rows - 1)
            .at;
    if (!array && args->whole && start - start % XC_WORD >= bounds.start &&
        end <= bounds.end - bounds.end % XC_WORD) {
        XC_MOVE_EACH(items, XC_DEPTH_WHOLE, move, item, gather_whole(move, args, tile, start, item))
    } else {
        XC_MOVE_EACH(items, XC_DEPTH_REALIGN, move, item,
                     gather_inside(move, args, tile, array, item))
    }
}

XC_DEVICE void scatter_fetch(xc_move *move, const xc_tile_args *args, const tile_view *tile,
                             bool array, tile_clip x, tile_clip y, uint32_t item)
{
    const uint32_t size = args->pixel_size.value, row = xc_divide(&item, args->slots);
    const uint64_t last = args->tiles + (args->entries.total - 1) * args->tile_stride +
                          (args->tile_height - 1) * args->row_pitch;
    const xc_bounds bounds = {args->tiles, last + (uint64_t)args->tile_width * size};
    const uint64_t src =
        tile->at + y.skipped * args->row_pitch + (uint64_t)x.skipped * size + row * args->row_pitch;
    const xc_spot dst = image_spot(&tile->image, array, (uint64_t)x.first * size, y.first + row);
    const int64_t position = xc_move_aim(move, dst, x.length * size, args->manner, item);
    if (!xc_move_is_empty(move))
        xc_move_fetch(move, xc_spot_linear(src + (uint64_t)position), bounds);
}

/* Clipping leaves a smaller tile that lies within the image, so no item needs border logic. */
XC_DEVICE void scatter(const xc_tile_args *args, const tile_view *tile, bool array, xc_items items)
{
    const tile_clip x = axis_clip(tile->x, args->tile_width, tile->image.width);
    const tile_clip y = axis_clip(tile->y, args->rows, tile->image.height);
    if (items.end > y.length * args->slots.value)
        items.end = y.length * args->slots.value;
    XC_MOVE_EACH(items, XC_DEPTH_REALIGN, move, item,
                 scatter_fetch(move, args, tile, array, x, y, item))
}

/* One side of a tile whose rows all start within 4 GiB. `gap` is the bytes between two rows. */
typedef struct tile_side {
    uint64_t at;
    uint32_t gap;
} tile_side;

/* With a byte for each thread, the time goes on arithmetic, so this has as little as it can. */
XC_DEVICE void units_copy(tile_side dst, tile_side src, xc_divisor slots, uint32_t unit,
                          xc_items items)
{
    XC_ROLLED
    for (uint32_t first = items.first; first < items.end; first += XC_DEPTH_BYTES * items.step) {
        xc_word words[XC_DEPTH_BYTES] = {{0}};
        uint32_t offsets[XC_DEPTH_BYTES];
        XC_UNROLLED
        for (uint32_t k = 0; k < XC_DEPTH_BYTES; k++) {
            const uint32_t item = first + k * items.step;
            uint32_t slot = item;
            const uint32_t row = xc_divide(&slot, slots);
            offsets[k] = item * unit + row * dst.gap;
            if (item < items.end)
                words[k] = xc_load(src.at + (item * unit + row * src.gap), unit);
        }
        XC_UNROLLED
        for (uint32_t k = 0; k < XC_DEPTH_BYTES; k++)
            if (first + k * items.step < items.end)
                xc_store(dst.at + offsets[k], unit, words[k]);
    }
}

XC_DEVICE void units_inside(const xc_tile_args *args, const tile_view *tile, xc_items items)
{
    const uint32_t size = args->pixel_size.value, width = args->tile_width * size;
    const tile_side in_tile = {tile->at, (uint32_t)args->row_pitch - width};
    const tile_side in_image = {
        image_spot(&tile->image, false, (uint64_t)tile->x * size, (uint32_t)tile->y).at,
        (uint32_t)tile->image.linear.row_pitch - width};
    const tile_side dst = args->scatter ? in_image : in_tile;
    const tile_side src = args->scatter ? in_tile : in_image;
    if (args->unit == 4)
        units_copy(dst, src, args->slots, 4, items);
    else if (args->unit == 2)
        units_copy(dst, src, args->slots, 2, items);
    else
        units_copy(dst, src, args->slots, 1, items);
}

/* The unit that starts at `byte` of the constant pixel. */
XC_DEVICE xc_word unit_constant(const xc_tile_args *args, uint32_t byte)
{
    xc_word word = {0};
    XC_ROLLED
    for (uint32_t i = args->unit; i-- > 0;)
        word.x = word.x << 8 | args->value[byte + i];
    return word;
}

/* A scatter's padding is the constant, so the pixels that it must leave out are those at -1. */
XC_DEVICE void units_at_border(const xc_tile_args *args, const tile_view *tile, xc_items items)
{
    const xcopy_padding padding = (xcopy_padding)args->padding;
    const uint32_t unit = args->unit;
    XC_ROLLED
    for (uint32_t item = items.first; item < items.end; item += items.step) {
        uint32_t slot = item;
        const uint32_t row = xc_divide(&slot, args->slots);
        uint32_t byte = slot * unit;
        const uint64_t in_tile = tile->at + row * args->row_pitch + byte;
        const uint32_t column = xc_divide(&byte, args->pixel_size);
        const int64_t x = xcopy_border_pixel(tile->x + column, tile->image.width, padding);
        const int64_t y = xcopy_border_pixel(tile->y + row, tile->image.height, padding);
        const uint64_t offset = (uint64_t)x * args->pixel_size.value + byte;
        const uint64_t in_image = image_spot(&tile->image, false, offset, (uint32_t)y).at;
        if (x >= 0 && y >= 0)
            xc_store(args->scatter ? in_image : in_tile, unit,
                     xc_load(args->scatter ? in_tile : in_image, unit));
        else if (!args->scatter)
            xc_store(in_tile, unit, unit_constant(args, byte));
    }
}

typedef enum tile_action {
    TILE_GATHER,
    TILE_SCATTER,
    TILE_UNITS
} tile_action;

XC_DEVICE void tiles_run(const xc_tile_args *args, xc_thread self, tile_action action, bool array)
{
    XC_FOR_EACH_TASK (task, args->tasks, self) {
        uint32_t part = task;
        const uint32_t entry = xc_divide(&part, args->parts);
        const xc_items items =
            xc_items_share(args->tasks, self, part, args->rows * args->slots.value);
        tile_view tile;
        if (!tile_find(args, entry, items.first == 0, &tile))
            continue;
        if (action == TILE_UNITS && tile.inside)
            units_inside(args, &tile, items);
        else if (action == TILE_UNITS)
            units_at_border(args, &tile, items);
        else if (action == TILE_SCATTER)
            scatter(args, &tile, array, items);
        else
            gather(args, &tile, array, items);
    }
}

XC_KERNEL(gather_linear, xc_tile_args)
{
    tiles_run(args, self, TILE_GATHER, false);
}

XC_KERNEL(gather_array, xc_tile_args)
{
    tiles_run(args, self, TILE_GATHER, true);
}

XC_KERNEL(scatter_linear, xc_tile_args)
{
    tiles_run(args, self, TILE_SCATTER, false);
}

XC_KERNEL(scatter_array, xc_tile_args)
{
    tiles_run(args, self, TILE_SCATTER, true);
}

/*
 * Narrow rows at any origin, either way. Most of their words are parts, which the mover stores in
 * many pieces. A small unit for each thread makes a row one store of the warp.
 */
XC_KERNEL(tiles_narrow, xc_tile_args)
{
    tiles_run(args, self, TILE_UNITS, false);
}
