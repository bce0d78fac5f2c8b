/*
 * Copies blocks that are the columns of a matrix on one side, and rows on the other. That is a
 * transpose with a list on each side. A strip of some blocks is picked from the matrix a row at a
 * time, turned from one buffer into another, and written a block at a time; or the reverse.
 */
#ifndef XCOPY_COMMON_HOST_COLUMNS_H
#define XCOPY_COMMON_HOST_COLUMNS_H

#include "common/host/copy.h"
#include "common/host/grid.h"

typedef struct xc_columns {
    xc_host_copier copier;
    xc_end matrix; /* the side whose blocks interleave */
    xc_grid strips;
    uint64_t width, height; /* a strip has so many runs, of so many bytes, from each block */
    int64_t pitch;          /* between those in the matrix */
    uint8_t *buffers;
} xc_columns;

/* False for another layout, for few blocks, or with no memory. Then there is nothing to release. */
bool xc_columns_plan(xc_columns *columns, const xc_host_copier *copier, const xcopy_layout *layout,
                     uint64_t blocks);
void xc_columns_release(xc_columns *columns);

/* Copies the strip at `dst` and `src` of some blocks. */
void xc_columns_copy(const xc_columns *columns, uint8_t *dst, const uint8_t *src,
                     const xc_places *blocks);

#endif
