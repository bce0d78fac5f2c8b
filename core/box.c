#include "box.h"

#include "array.h"
#include "error.h"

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
    const xc_shape shape = xc_box_shape(box, out);
    XC_TRY(xc_locate(locator, side->ptr, side->buffer, origin, xc_shape_span(&shape), located));
    out->ptr = located->ptr;
    return XCOPY_OK;
}

static xcopy_status resolve_side(xc_locator *locator, const xcopy_side *side, const xcopy_box *box,
                                 xcopy_box_side *out, xc_located *located)
{
    XC_TRY(side->array ? resolve_array(side, box, out, located)
                       : resolve_linear(locator, side, box, out, located));
    const xcopy_place *place = &located->place;
    if (side->context && place->kind >= XCOPY_KIND_DEVICE && place->context &&
        place->context != side->context)
        return xc_fail(XCOPY_ERR_INVALID, "context is %p, but the memory belongs to %p",
                       side->context, place->context);
    return XCOPY_OK;
}

static void swap(uint64_t *a, uint64_t *b)
{
    const uint64_t old = *a;
    *a = *b;
    *b = old;
}

static void swap_axes(xcopy_box *box)
{
    swap(&box->height, &box->depth);
    swap(&box->src.row_pitch, &box->src.slice_pitch);
    swap(&box->dst.row_pitch, &box->dst.slice_pitch);
}

/* Merges the dense axes of a box between linear sides. */
static void simplify(xcopy_box *box)
{
    const xcopy_box_side *src = &box->src, *dst = &box->dst;
    const bool transposed = src->slice_pitch < src->row_pitch && dst->slice_pitch < dst->row_pitch;
    if (box->depth > 1 && (box->height == 1 || transposed))
        swap_axes(box);
    if (box->depth > 1 && src->slice_pitch == src->row_pitch * box->height &&
        dst->slice_pitch == dst->row_pitch * box->height) {
        box->height *= box->depth;
        box->depth = 1;
    }
    /* Slices of a source may overlap, but rows may not. */
    if (src->row_pitch == box->width && dst->row_pitch == box->width &&
        (box->depth == 1 || src->slice_pitch >= box->width * box->height)) {
        box->width *= box->height;
        box->height = 1;
        swap_axes(box);
    }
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

xcopy_status xc_box_check_sides(const xcopy_box *box)
{
    const xcopy_box_side *src = &box->src, *dst = &box->dst;
    bool shared = false;
    if (src->array && dst->array) {
        shared = xc_levels_same(src->array, src->level, dst->array, dst->level) &&
                 xc_ranges_meet(src->x, dst->x, box->width) &&
                 xc_ranges_meet(src->y, dst->y, box->height) &&
                 xc_ranges_meet(src->z, dst->z, box->depth);
    } else if (!src->array && !dst->array) {
        const xc_shape from = xc_box_shape(box, src), to = xc_box_shape(box, dst);
        shared = xc_shapes_overlap(&from, &to);
    }
    if (shared)
        return xc_fail(XCOPY_ERR_OVERLAP, "src and dst overlap: copy by way of other memory");
    return XCOPY_OK;
}

xcopy_status xc_box_resolve(xc_locator *locator, const xcopy_memcpy3d_params *params,
                            xcopy_box *box, xc_located *src, xc_located *dst)
{
    box->width = params->width;
    box->height = params->height;
    box->depth = params->depth;
    xcopy_status status = resolve_side(locator, &params->src, box, &box->src, src);
    if (status != XCOPY_OK)
        return xc_prefix(status, "src: ");
    status = resolve_side(locator, &params->dst, box, &box->dst, dst);
    if (status != XCOPY_OK)
        return xc_prefix(status, "dst: ");

    const xcopy_array_view *from = box->src.array, *to = box->dst.array;
    if (from && to && from->info.element_size != to->info.element_size)
        return xc_fail(XCOPY_ERR_INVALID,
                       "src.array has an element size of %u bytes, and dst.array one of %u",
                       from->info.element_size, to->info.element_size);
    const xc_shape written = xc_box_shape(box, &box->dst);
    if (!to && box->depth > 1 && xc_shape_overlaps_itself(&written))
        return xc_fail(XCOPY_ERR_OVERLAP,
                       "dst overlaps itself: slice_pitch %" PRIu64 ", with %" PRIu64
                       " rows at row_pitch %" PRIu64,
                       written.slice_pitch, written.height, written.row_pitch);

    if (!from && !to)
        simplify(box);
    pack_unused_pitches(box, &box->src);
    pack_unused_pitches(box, &box->dst);
    return xc_box_check_sides(box);
}
