/*
 * How a host array lies in memory. The cpu backend makes these; it and staged copy them.
 *
 * Dense and deferred arrays are linear, level after level. A sparse one has a table with a pointer
 * for each tile, and a tile is linear too. The levels in a mip tail are laid out as dense ones,
 * and then cut into pages of a tile's size.
 */
#ifndef XCOPY_COMMON_HOST_ARRAY_H
#define XCOPY_COMMON_HOST_ARRAY_H

#include <xcopy/request.h>

#define XC_HOST_ARRAY_MAKER "cpu"

typedef struct xc_host_level {
    /* A linear level: where it starts in the array or the tail, and its pitches. */
    uint64_t offset, row_pitch, slice_pitch;
    /* A tiled level: where it starts in the table, and the tiles along x and y. */
    uint64_t first_tile, tiles_x, tiles_y;
} xc_host_level;

/* The `state` of the array's view. Layers count as slices, but may have a tail each. */
typedef struct xc_host_array {
    uint8_t *base;   /* dense and deferred; NULL while a deferred array is not mapped */
    uint8_t **tiles; /* sparse; NULL where nothing is mapped */
    uint64_t tile_count;
    uint64_t first_tail_tile;
    uint32_t shift_x, shift_y, shift_z; /* log2 of a tile's bytes, rows and slices */
    xc_host_level level[XCOPY_MAX_LEVELS];
} xc_host_array;

/* The table's entry for the tile that holds a position of a tiled level; x is in bytes. */
uint8_t **xc_host_array_tile(const xc_host_array *array, uint32_t level, uint64_t x, uint64_t y,
                             uint64_t z);

/* The table's entry for the page that holds byte `offset` of a layer's tail. */
uint8_t **xc_host_array_tail(const xcopy_array_view *view, uint64_t layer, uint64_t offset);

/* A box of memory that is linear, or unmapped, throughout. */
typedef struct xc_window {
    uint8_t *ptr; /* NULL if unmapped */
    uint64_t row_pitch, slice_pitch;
    uint64_t width, height, depth; /* UINT64_MAX: as far as the level goes */
} xc_window;

/* The window at the origin of a side. Its height does not depend on x, nor its depth on x or y. */
xc_window xc_host_window(const xcopy_box_side *side);

#endif
