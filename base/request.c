#include "base/request.h"

#include "base/pair.h"

xc_lists xc_request_lists(const xcopy_request *request)
{
    xcopy_request *r = (xcopy_request *)request;
    if (r->op == XCOPY_OP_DMA && xc_has_views(r)) {
        xcopy_view_work *w = &r->views;
        return (xc_lists){3, &w->count, {{&w->src_index, 1}, {&w->dst_index, 1}, {&w->live_count}}};
    }
    if (r->op == XCOPY_OP_DMA) {
        xcopy_dma_work *w = &r->dma;
        return (xc_lists){3, &w->count, {{&w->src.index, 1}, {&w->dst.index, 1}, {&w->live_count}}};
    }
    if (xc_has_patches(r)) {
        xcopy_patch_work *w = &r->patches;
        const uint32_t each = w->format->dimensions;
        return (xc_lists){
            4,
            &w->count,
            {{&w->origins, each}, {&w->sizes, each}, {&w->image_index, 1}, {&w->live_count}}};
    }
    if (r->op == XCOPY_OP_GATHER_SCATTER) {
        xcopy_tile_work *w = &r->gather_scatter;
        return (xc_lists){3, &w->count, {{&w->origins, 2}, {&w->image_index, 1}, {&w->live_count}}};
    }
    return (xc_lists){0};
}

/* How many contiguous stretches a pair has on one side, over all entries. */
static uint64_t stretches(const xcopy_view_work *work, const xcopy_layout *layout, xc_end end,
                          uint64_t bytes)
{
    const xcopy_paging *paging = end == XC_DST ? &layout->dst : &layout->src;
    xc_shape shape;
    xc_layout_shape(layout, end, NULL, &shape);
    if (!(end == XC_DST ? work->dst_index.ptr : work->src_index.ptr) && !paging->page_blocks)
        xc_shape_add(&shape, work->count, paging->stride);
    return xc_divide_up(bytes, xc_max(xc_shape_run(&shape), 1));
}

void xc_views_measure(xcopy_request *r)
{
    const xcopy_view_work *work = &r->views;
    uint64_t src_runs = 0, dst_runs = 0;
    r->bytes = r->count = 0;
    for (uint64_t first = 0, alike; first < work->pair_count; first += alike) {
        const xcopy_layout *layout = work->pairs[first].layout;
        alike = xc_pairs_alike(work, first);
        const uint64_t runs = xc_mul(xc_axes_points(layout->axes, layout->rank), work->count);
        const uint64_t bytes = xc_mul(runs, layout->width);
        r->count = xc_add(r->count, xc_mul(runs, alike));
        r->bytes = xc_add(r->bytes, xc_mul(bytes, alike));
        src_runs = xc_add(src_runs, xc_mul(stretches(work, layout, XC_SRC, bytes), alike));
        dst_runs = xc_add(dst_runs, xc_mul(stretches(work, layout, XC_DST, bytes), alike));
    }
    r->run = r->bytes / xc_or(r->count, 1);
    r->src_run = r->bytes / xc_or(src_runs, 1);
    r->dst_run = r->bytes / xc_or(dst_runs, 1);
}
