#include "core/ops/memcpy3d/box.h"

#include "core/runtime/array.h"
#include "core/runtime/error.h"

static xcopy_status resolve_array(const xcopy_side *side, const xcopy_box *box, xcopy_box_side *out,
                                  xc_located *located)
{
    const xcopy_array_view *view = &side->array->view;
    const uint64_t element = view->info.element_size;
    if (side->ptr || side->buffer)
        return xc_fail(XCOPY_ERR_INVALID, "both array and %s are set",
                       side->ptr ? "ptr" : "buffer");
    if (side->offset || side->row_pitch || side->slice_pitch)
        return xc_fail(XCOPY_ERR_INVALID, "an array has no offset, row_pitch or slice_pitch");
    XC_TRY(xc_array_check_level(side->array, side->level, side->layer));
    if (side->x % element || box->width % element)
        return xc_fail(
            XCOPY_ERR_INVALID,
            "%s is %" PRIu64 " bytes, not a multiple of the array's %" PRIu64 "-byte element",
            side->x % element ? "x" : "width", side->x % element ? side->x : box->width, element);

    const xc_extent extent = xc_level_extent(&view->info, side->level);
    const uint64_t z = xc_add(side->z, side->layer);
    XC_TRY(xc_array_check_axis("x", side->x, "width", box->width, extent.axis[0] * element));
    XC_TRY(xc_array_check_axis("y", side->y, "height", box->height, extent.axis[1]));
    XC_TRY(xc_array_check_axis("z", z, "depth", box->depth,
                               xc_level_slices(&view->info, side->level)));
    *out = (xcopy_box_side){.array = view,
                            .level = side->level,
                            .x = (uint32_t)side->x,
                            .y = (uint32_t)side->y,
                            .z = (uint32_t)z};
    *located = (xc_located){.place = view->place};
    return XCOPY_OK;
}

static xcopy_status check_pitch(const char *name, uint64_t pitch, uint64_t width)
{
    if (pitch < width)
        return xc_fail(XCOPY_ERR_INVALID, "%s %" PRIu64 " is below the width %" PRIu64, name, pitch,
                       width);
    return XCOPY_OK;
}

static xcopy_status resolve_linear(xc_locator *locator, const xcopy_side *side,
                                   const xcopy_box *box, xcopy_box_side *out, xc_located *located)
{
    if (side->level || side->layer)
        return xc_fail(XCOPY_ERR_INVALID, "linear memory has no level or layer");
    const uint64_t row = xc_or(side->row_pitch, xc_add(side->x, box->width));
    const uint64_t slice = xc_or(side->slice_pitch, xc_mul(row, xc_add(side->y, box->height)));
    XC_TRY(check_pitch("row_pitch", row, box->width));
    XC_TRY(check_pitch("slice_pitch", slice, box->width));
    *out = (xcopy_box_side){.row_pitch = row, .slice_pitch = slice};

    const uint64_t origin =
        xc_add(xc_add(side->offset, side->x), xc_add(xc_mul(side->y, row), xc_mul(side->z, slice)));
    XC_TRY(xc_locate(locator, side->ptr, side->buffer, origin, xc_box_span(box, out), located));
    out->ptr = located->ptr;
    return XCOPY_OK;
}

static xcopy_status resolve_side(xc_locator *locator, const xcopy_side *side, const xcopy_box *box,
                                 xcopy_box_side *out, xc_located *located)
{
    XC_TRY(side->array ? resolve_array(side, box, out, located)
                       : resolve_linear(locator, side, box, out, located));
    const xcopy_place *place = &located->place;
    if (side->context && xc_kind_has(place->kind, XC_TRAIT_RESIDENT) && place->context &&
        place->context != side->context)
        return xc_fail(XCOPY_ERR_INVALID, "context is %p, but the memory belongs to %p",
                       side->context, place->context);
    return XCOPY_OK;
}

static void pack_unused_pitches(const xcopy_box *box, xcopy_box_side *side)
{
    if (side->array)
        return;
    if (box->height == 1)
        side->row_pitch = box->width;
    if (box->depth == 1)
        side->slice_pitch = side->row_pitch * box->height;
}

static const xc_shape *shape_of(const xcopy_box *box, const xcopy_box_side *side, xc_shape *s)
{
    return xc_shape_of_rows(s, side->ptr, box->width, box->height, side->row_pitch, box->depth,
                            side->slice_pitch);
}

xcopy_status xc_box_check_sides(const xcopy_box *box)
{
    const xcopy_box_side *src = &box->src, *dst = &box->dst;
    bool shared = false;
    if (src->array && dst->array) {
        shared = xc_levels_same(src->array, src->level, dst->array, dst->level) &&
                 xc_ranges_meet(src->x, dst->x, box->width) &&
                 xc_ranges_meet(src->y, dst->y, box->height) &&
                 xc_ranges_meet(src->z, dst->z, box->depth);
    } else if (!src->array && !dst->array &&
               xc_spans_meet((uintptr_t)src->ptr, xc_box_span(box, src), (uintptr_t)dst->ptr,
                             xc_box_span(box, dst))) {
        xc_shape from, to;
        shared = xc_shapes_overlap(shape_of(box, src, &from), shape_of(box, dst, &to));
    }
    if (shared)
        return xc_fail(XCOPY_ERR_OVERLAP, "src and dst overlap: copy by way of other memory");
    return XCOPY_OK;
}

/* Most boxes have nothing to merge or reorder, which is quicker to see than to work out. */
static bool is_merged(const xcopy_box *box)
{
    const xcopy_box_side *src = &box->src, *dst = &box->dst;
    if (box->height == 1 || (src->row_pitch == box->width && dst->row_pitch == box->width))
        return box->height == 1 && box->depth == 1;
    return box->depth == 1 || (dst->slice_pitch > dst->row_pitch &&
                               (src->slice_pitch != src->row_pitch * box->height ||
                                dst->slice_pitch != dst->row_pitch * box->height));
}

XC_SIDE_PATH static void merge(xcopy_box *box)
{
    xc_pair merged;
    xc_pair_of_box(&merged, box);
    if (xc_pair_is_plain(&merged))
        xc_pair_to_box(&merged, box);
}

xcopy_status xc_box_resolve(xc_locator *locator, const xcopy_memcpy3d_params *params,
                            xcopy_box *box, xc_located sides[2])
{
    box->width = params->width;
    box->height = params->height;
    box->depth = params->depth;
    xcopy_status status = resolve_side(locator, &params->src, box, &box->src, &sides[XC_SRC]);
    if (status != XCOPY_OK)
        return xc_prefix(status, "src: ");
    status = resolve_side(locator, &params->dst, box, &box->dst, &sides[XC_DST]);
    if (status != XCOPY_OK)
        return xc_prefix(status, "dst: ");

    const xcopy_array_view *from = box->src.array, *to = box->dst.array;
    if (from && to && from->info.element_size != to->info.element_size)
        return xc_fail(XCOPY_ERR_INVALID,
                       "src.array has an element size of %u bytes, and dst.array one of %u",
                       from->info.element_size, to->info.element_size);
    xc_shape written;
    const bool interleaved =
        box->depth > 1 && box->dst.slice_pitch < box->height * box->dst.row_pitch;
    if (!to && interleaved && xc_shape_overlaps_itself(shape_of(box, &box->dst, &written)))
        return xc_fail(XCOPY_ERR_OVERLAP,
                       "dst overlaps itself: slice_pitch %" PRIu64 ", with %" PRIu64
                       " rows at row_pitch %" PRIu64,
                       box->dst.slice_pitch, box->height, box->dst.row_pitch);

    pack_unused_pitches(box, &box->src);
    pack_unused_pitches(box, &box->dst);
    XC_TRY(xc_box_check_sides(box));
    if (!from && !to && !is_merged(box))
        merge(box);
    return XCOPY_OK;
}

static uint64_t side_runs(const xcopy_box *box, const xcopy_box_side *side)
{
    if (side->array || (box->height > 1 && side->row_pitch != box->width))
        return box->height * box->depth;
    return side->slice_pitch == box->width * box->height ? 1 : box->depth;
}

void xc_boxes_measure(xcopy_request *r)
{
    const xcopy_box *box = r->memcpy3d.boxes;
    uint64_t src_runs = 0, dst_runs = 0, runs = 0, bytes = 0;
    for (size_t i = 0; i < r->memcpy3d.count; i++, box++) {
        runs = xc_add(runs, box->height * box->depth);
        bytes = xc_add(bytes, box->width * box->height * box->depth);
        src_runs = xc_add(src_runs, side_runs(box, &box->src));
        dst_runs = xc_add(dst_runs, side_runs(box, &box->dst));
    }
    r->count = runs;
    r->bytes = bytes;
    r->run = bytes / xc_or(runs, 1);
    r->src_run = bytes / xc_or(src_runs, 1);
    r->dst_run = bytes / xc_or(dst_runs, 1);
}
