#include "common/host/columns.h"

#include <stdlib.h>

/* Of each block: whole lines, while the matrix's rows stay in the cache. */
#define STRIP_BYTES 256
/* Rows in a buffer are a line longer than they need be, so that they fall in different sets. */
#define BUFFER_BYTES (STRIP_BYTES * (XC_MAX_PLACES + XC_LINE))

bool xc_columns_plan(xc_columns *c, const xc_host_copier *copier, const xcopy_layout *layout,
                     uint64_t blocks)
{
    const xc_end matrix = xc_blocks_interleave(layout, XC_SRC) ? XC_SRC : XC_DST;
    const xc_end rows = matrix == XC_SRC ? XC_DST : XC_SRC;
    if (blocks < XC_LANE || layout->width > XC_LANE || !xc_blocks_interleave(layout, matrix) ||
        xc_blocks_interleave(layout, rows))
        return false;
    for (uint32_t i = 0; i < layout->rank; i++) {
        const xcopy_axis *axis = &layout->axes[i];
        if (xc_axis_stride(axis, rows) != (int64_t)layout->width || axis->extent < XC_LANE)
            continue;
        *c = (xc_columns){*copier,
                          matrix,
                          .width = layout->width,
                          .height = xc_min(axis->extent, STRIP_BYTES / layout->width),
                          .pitch = xc_axis_stride(axis, matrix),
                          .buffers = aligned_alloc(XC_LINE, 2 * BUFFER_BYTES)};
        xc_grid_init(&c->strips, layout);
        c->strips.axes[i].step = c->height;
        return c->buffers;
    }
    return false;
}

void xc_columns_release(xc_columns *c)
{
    free(c->buffers);
}

/* Between memory, where the blocks lie as listed, and a buffer, where they are `step` apart. */
static void list_buffered(const xc_places *blocks, xc_end memory, uint64_t step, xc_point *list)
{
    for (size_t i = 0; i < blocks->count; i++) {
        list[i] = blocks->at[i];
        *(memory == XC_SRC ? &list[i].dst : &list[i].src) = (int64_t)(i * step);
    }
}

static void list_evenly(size_t count, uint64_t step, xc_point *list)
{
    for (size_t i = 0; i < count; i++)
        list[i] = (xc_point){(int64_t)(i * step), (int64_t)(i * step)};
}

/* Between the strip's rows in the matrix and those in a buffer. */
static void move_rows(const xc_columns *c, xc_rows row, const xc_places *blocks)
{
    xc_point list[XC_MAX_PLACES];
    list_buffered(blocks, c->matrix, c->width, list);
    row.width = c->width;
    row.count = blocks->count;
    for (uint64_t y = 0; y < c->height; y++) {
        c->copier.isa->copy_listed(&row, list);
        row.dst = xc_moved(row.dst, row.dst_pitch);
        row.src = xc_moved(row.src, row.src_pitch);
    }
}

/* Between each block's part of the strip and a buffer. */
static void move_blocks(const xc_columns *c, xc_rows parts, const xc_places *blocks)
{
    xc_point list[XC_MAX_PLACES];
    parts.width = c->height * c->width;
    parts.count = blocks->count;
    list_buffered(blocks, c->matrix == XC_SRC ? XC_DST : XC_SRC, parts.width, list);
    c->copier.isa->copy_listed(&parts, list);
}

void xc_columns_copy(const xc_columns *c, uint8_t *dst, const uint8_t *src, const xc_places *blocks)
{
    const xc_isa *isa = c->copier.isa;
    const size_t count = xc_max(blocks->count, XC_LANE); /* a transpose needs whole lanes */
    const ptrdiff_t pitch = (ptrdiff_t)(XC_MAX_PLACES * c->width + XC_LINE);
    uint8_t *by_row = c->buffers, *by_block = by_row + BUFFER_BYTES;
    xc_point rows[STRIP_BYTES], parts[XC_MAX_PLACES];
    list_evenly(c->height, (uint64_t)pitch, rows);
    list_evenly(count, c->height * c->width, parts);
    if (c->matrix == XC_SRC) {
        move_rows(c, (xc_rows){by_row, src, pitch, c->pitch}, blocks);
        isa->transpose(&(xc_matrix){by_block, by_row, parts, rows, count, c->height, c->width});
        move_blocks(c, (xc_rows){dst, by_block, .cache = c->copier.cache}, blocks);
    } else {
        move_blocks(c, (xc_rows){by_block, src, .cache = XC_CACHE_PREFETCH}, blocks);
        isa->transpose(&(xc_matrix){by_row, by_block, rows, parts, c->height, count, c->width});
        move_rows(c, (xc_rows){dst, by_row, c->pitch, pitch}, blocks);
    }
}
