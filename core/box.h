/* One box of a memcpy3D: its validation and its simplest form. */
#ifndef XCOPY_CORE_BOX_H
#define XCOPY_CORE_BOX_H

#include <xcopy/memcpy3d.h>

#include "memory.h"
#include "shape.h"

/* Validates a box that is not empty, and says where its sides are. */
xcopy_status xc_box_resolve(xc_locator *locator, const xcopy_memcpy3d_params *params,
                            xcopy_box *box, xc_located *src, xc_located *dst);

/* Refuses a box whose sides share a byte. */
xcopy_status xc_box_check_sides(const xcopy_box *box);

static inline xc_shape xc_box_shape(const xcopy_box *box, const xcopy_box_side *side)
{
    return (xc_shape){side->ptr,  box->width,      box->height,
                      box->depth, side->row_pitch, side->slice_pitch};
}

#endif
