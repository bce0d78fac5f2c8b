#include "cuda-kernel/describe.h"

#include "cuda-kernel/cut.h"

enum {
    /* Rows up to this wide are packed on their way to pinned memory, given this many SMs. */
    PACKED_WIDTH = 2048,
    PACKED_SMS = 16,
    /* A brick is 256 bytes by 8 rows. */
    BRICK_X_SHIFT = 4,
    BRICK_Y_SHIFT = 3,
};

static xc_pitched side_make(const xcopy_box_side *side)
{
    if (side->array)
        return (xc_pitched){.at = side->x};
    return (xc_pitched){(uintptr_t)side->ptr, side->row_pitch, side->slice_pitch};
}

static uint64_t side_bits(const xc_pitched *side, const xcopy_box *box)
{
    return side->at | (box->height > 1 ? side->row_pitch : 0) |
           (box->depth > 1 ? side->slice_pitch : 0);
}

bool xc_pitched_is_contiguous(const xc_pitched *side, const xcopy_box *box)
{
    return (box->height == 1 || side->row_pitch == box->width) &&
           (box->depth == 1 || side->slice_pitch == box->width * box->height);
}

bool xc_box_is_aligned(const xcopy_box *box, const xc_box *described)
{
    return (box->width | side_bits(&described->src, box) | side_bits(&described->dst, box)) %
               XC_WORD ==
           0;
}

/* Fills in what does not depend on the method. */
static void box_place(const xcopy_box *box, xc_box *out)
{
    out->src = side_make(&box->src);
    out->dst = side_make(&box->dst);
    out->src_end = out->src.at + (box->depth - 1) * out->src.slice_pitch +
                   (box->height - 1) * out->src.row_pitch + box->width;
    out->width = (uint32_t)box->width;
}

/* Whether rows in small units should cross PCIe several units at a time, and if so how. */
static xc_method method_over_pcie(const xc_kernel_call *call, const xcopy_box *box,
                                  const xc_box *out, const xc_row_cut *cut)
{
    const bool from_host = xc_across_pcie(&call->request->src);
    const bool to_host = xc_across_pcie(&call->request->dst);
    if (from_host == to_host || cut->unit * XC_WARP >= XC_LINE || box->height * box->depth == 1)
        return cut->method;

    const bool narrow = cut->method == XC_METHOD_UNITS,
               packs = xc_pitched_is_contiguous(&out->dst, box);
    if (to_host) {
        /* The 16-byte mover needs fewer SMs, but writes the ends of rows in small pieces. */
        const bool gains = narrow || (box->width <= PACKED_WIDTH && call->sms >= PACKED_SMS);
        return packs && gains ? XC_METHOD_PACK : cut->method;
    }
    if (narrow && xc_pitched_is_contiguous(&out->src, box))
        return XC_METHOD_UNPACK;
    /* Rows so close together that a warp would otherwise read parts of lines. */
    const bool close = box->src.row_pitch < 2 * XC_LINE / XC_WARP;
    return narrow && packs && close ? XC_METHOD_PACK : cut->method;
}

bool xc_box_describe(const xc_kernel_call *call, const xcopy_box *box, xc_box *out)
{
    box_place(box, out);
    xc_row_cut cut =
        xc_cut_rows(call, box->width, side_bits(&out->src, box), side_bits(&out->dst, box),
                    !xc_pitched_is_contiguous(&out->dst, box));
    const xc_method method = method_over_pcie(call, box, out, &cut);
    if (method != cut.method)
        cut.slots = box->width / cut.unit;
    const uint64_t rows = box->height * box->depth, items = cut.slots * rows;
    if (box->width > XC_LAUNCH_LIMIT || rows > XC_LAUNCH_LIMIT || items > XC_LAUNCH_LIMIT)
        return false;

    out->slots = xc_divisor_for(cut.slots, rows > 1);
    out->rows = xc_divisor_for(box->height, box->depth > 1);
    out->units = out->items = (uint32_t)items;
    if (method != cut.method) {
        const uint64_t lead = (method == XC_METHOD_PACK ? out->dst.at : out->src.at) % XC_LINE;
        out->items = (uint32_t)xc_divide_up(lead / cut.unit + items, XC_PACKED_UNITS);
    }
    out->method = (uint8_t)method;
    out->unit = cut.unit;
    out->manner = cut.manner;
    if (method == XC_METHOD_UNITS)
        out->manner.prefetch = cut.unit < XC_WORD && box->height > 1 &&
                               box->dst.row_pitch >= box->width + XC_LINE &&
                               xc_call_writes_locally(call);
    return true;
}

static xc_surface side_surface(const xcopy_box_side *side)
{
    if (!side->array)
        return (xc_surface){.shape = XC_SURFACE_NONE};
    return xc_surface_make(side->array, side->level, side->y, side->z);
}

bool xc_array_box_describe(const xc_kernel_call *call, const xcopy_box *box, xc_array_box *out)
{
    box_place(box, &out->box);
    out->src = side_surface(&box->src);
    out->dst = side_surface(&box->dst);
    if (box->src.array)
        out->box.src_end = out->src.row_bytes;

    const xc_row_cut cut = xc_cut_words(call, box->width, side_bits(&out->box.dst, box),
                                        !xc_pitched_is_contiguous(&out->box.dst, box));
    out->x_shift = (uint16_t)xc_min(xc_log2_up(cut.slots), BRICK_X_SHIFT);
    out->y_shift = (uint16_t)xc_min(xc_log2_up(box->height), BRICK_Y_SHIFT);
    const uint64_t across = xc_divide_up(cut.slots, 1U << out->x_shift);
    const uint64_t down = xc_divide_up(box->height, 1U << out->y_shift);
    const uint64_t items = across * down * box->depth << (out->x_shift + out->y_shift);
    if (items > XC_LAUNCH_LIMIT)
        return false;

    out->box.slots = xc_divisor_make(across);
    out->box.rows = xc_divisor_make(down);
    out->box.items = (uint32_t)items;
    out->box.manner = cut.manner;
    out->height = (uint32_t)box->height;
    return true;
}
