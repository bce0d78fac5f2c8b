/* One box of a memcpy3D: its validation, and the measures of a request of boxes. */
#ifndef XCOPY_CORE_OPS_MEMCPY3D_BOX_H
#define XCOPY_CORE_OPS_MEMCPY3D_BOX_H

#include <xcopy/memcpy3d.h>

#include "base/pair.h"
#include "core/runtime/memory.h"

/* Validates a box that is not empty, says where its sides are, and merges its axes. */
xcopy_status xc_box_resolve(xc_locator *locator, const xcopy_memcpy3d_params *params,
                            xcopy_box *box, xc_located sides[2]);

/* Refuses a box whose sides share a byte. */
xcopy_status xc_box_check_sides(const xcopy_box *box);

/* Fills in what rules match. A batch's runs are its bytes over its number of runs. */
void xc_boxes_measure(xcopy_request *request);

static inline uint64_t xc_box_span(const xcopy_box *box, const xcopy_box_side *side)
{
    return xc_rows_span(box->width, box->height, side->row_pitch, box->depth, side->slice_pitch);
}

#endif
